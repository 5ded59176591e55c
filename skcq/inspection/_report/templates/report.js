// Page state (the selected cluster and the search query) and the views that show it.

const ROWS_PER_PAGE = 50;
const MAX_TOOLTIP_FIELD_COUNT = 8;
const LONG_CELL_LENGTH = 40;

const data = JSON.parse(document.getElementById("report-data").textContent);
const searchInput = document.getElementById("search");
const clusterTable = document.querySelector("#clusters tbody");
const clusterRows = [...clusterTable.querySelectorAll("[data-cluster]")];
const nameButtons = clusterRows.map((row) => row.querySelector(".name"));
const rowTable = document.querySelector("#rows tbody");
const clusterMap = new ClusterMap(data, { onSelect: selectCluster, describePoint });

const clusterTexts = data.clusters.map(({ name, details, profile, subtopics }) => {
  const terms = data.has_terms ? profile.map((entry) => data.features[entry.feature].title) : [];
  return foldText([name, details, ...terms, ...subtopics.map((subtopic) => subtopic.name)].join("\n"));
});
let rowTexts = null;

const state = { selected: null, words: [], isMatch: () => true, rowLimit: ROWS_PER_PAGE };

/** Remove differences of case and accents. */
function foldText(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function getClusterLabel(index) {
  return data.clusters[index]?.label ?? (index === UNLISTED ? "other" : "none");
}

function describePoint(point) {
  const index = data.points.clusters[point];
  const cluster = data.clusters[index];
  const name = cluster?.name ?? (index === NOISE ? "In no cluster" : "In a cluster that is not listed");
  const heading = createElement("p", "", createSwatch(cluster?.color ?? data.noise_color), createText("b", "", name));
  if (!data.rows) return [heading, createElement("p", "note", formatCount(cluster.size, "row"))];
  return [heading, ...createRowView(data.rows, point, MAX_TOOLTIP_FIELD_COUNT)];
}

function selectCluster(index) {
  state.selected = index;
  nameButtons.forEach((button, position) => button.setAttribute("aria-pressed", position === index));
  if (index !== null) {
    scrollToClusterRow(clusterRows[index]);
    clusterMap.reveal(index);
  }
  renderPanel(data, index);
  renderSelection();
}

/** Scroll the cluster table, and not the page, until `row` is visible. */
function scrollToClusterRow(row) {
  const scroller = row.closest(".scroller");
  const headerHeight = scroller.querySelector("thead").offsetHeight;
  const minScroll = row.offsetTop + row.offsetHeight - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, minScroll), row.offsetTop - headerHeight);
}

function renderSelection() {
  const visibleClusters = [...clusterRows.keys()].filter((index) => !clusterRows[index].hidden);
  const tabStop = visibleClusters.includes(state.selected) ? state.selected : visibleClusters[0];
  nameButtons.forEach((button, index) => (button.tabIndex = index === tabStop ? 0 : -1));
  clusterMap.update(state.selected, state.isMatch, visibleClusters);
  state.rowLimit = ROWS_PER_PAGE;
  renderRows();
}

function applySearch() {
  const words = foldText(searchInput.value).split(/\s+/).filter(Boolean);
  const hasAllWords = (text) => words.every((word) => text.includes(word));
  const isClusterMatch = clusterTexts.map(hasAllWords);
  rowTexts ??= data.rows?.cells.map((cells) => foldText(cells.join("\n"))) ?? [];
  const matchingRows = new Set([...rowTexts.keys()].filter((row) => hasAllWords(rowTexts[row])));
  const rowsByCluster = Map.groupBy(matchingRows, (row) => data.rows.clusters[row]);
  clusterRows.forEach((row, index) => {
    const matchCount = words.length ? (rowsByCluster.get(index)?.length ?? 0) : 0;
    row.hidden = !matchCount && !isClusterMatch[index];
    row.querySelector(".match-count").textContent = matchCount ? formatCount(matchCount, "matching row") : "";
  });
  state.words = words;
  // If no row contains the query, the clusters whose names contain it are emphasized.
  state.isMatch = matchingRows.size
    ? (point) => matchingRows.has(point)
    : (point) => !words.length || Boolean(isClusterMatch[data.points.clusters[point]]);

  let status = `Found ${formatCount(clusterRows.filter((row) => !row.hidden).length, "cluster")}`;
  if (data.rows) status += ` and ${matchingRows.size.toLocaleString("en-US")} of the ${formatCount(rowTexts.length, "row")} in this page`;
  document.getElementById("search-status").textContent = words.length ? `${status}.` : "";
  selectCluster(null);
}

/** Split `text` into strings and, where a search word occurs, mark elements. */
function markMatches(text) {
  if (!state.words.length) return [text];
  const alternatives = state.words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const parts = text.split(new RegExp(`(${alternatives.join("|")})`, "i"));
  return parts.map((part, position) => (position % 2 ? createElement("mark", "", part) : part));
}

function createTableRow(row) {
  const index = data.rows.clusters[row];
  const color = data.clusters[index]?.color ?? data.noise_color;
  return createElement(
    "tr",
    "",
    createElement("td", "numeric", data.rows.positions[row]),
    createElement("td", "", createSwatch(color), getClusterLabel(index)),
    ...data.rows.cells[row].map((cell) =>
      createText("td", cell.length > LONG_CELL_LENGTH ? "long" : "", ...markMatches(cell)),
    ),
  );
}

function renderRows() {
  if (!rowTable) return;
  const { selected, isMatch, rowLimit, words } = state;
  const rows = [...data.rows.cells.keys()].filter(
    (row) => (selected === null || data.rows.clusters[row] === selected) && isMatch(row),
  );
  rowTable.replaceChildren(...rows.slice(0, rowLimit).map(createTableRow));
  document.getElementById("more-rows").hidden = rows.length <= rowLimit;
  document.getElementById("rows-status").textContent = [
    formatCount(rows.length, data.rows.is_sample ? "sampled row" : "row"),
    selected === null ? "" : `in cluster ${getClusterLabel(selected)}`,
    words.length ? "matching the search" : "",
  ].join(" ");
}

function sortClusters(button) {
  const { sortKey } = button.dataset;
  const header = button.parentElement;
  const defaultOrder = sortKey === "size" ? "descending" : "ascending";
  const order = { ascending: "descending", descending: "ascending" }[header.getAttribute("aria-sort")] ?? defaultOrder;
  for (const other of header.parentElement.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const keys = data.clusters.map((cluster) => String(cluster[sortKey]));
  const sign = order === "ascending" ? 1 : -1;
  const indices = [...keys.keys()].sort((a, b) => sign * compare(keys[a], keys[b]));
  clusterTable.append(...indices.map((index) => clusterRows[index]));
}

function moveSelection(event) {
  const rows = [...clusterTable.querySelectorAll("[data-cluster]:not([hidden])")];
  const position = rows.indexOf(event.target.closest("tr"));
  const target = rows[{ ArrowUp: position - 1, ArrowDown: position + 1, Home: 0, End: rows.length - 1 }[event.key]];
  if (!target) return;
  event.preventDefault();
  selectCluster(Number(target.dataset.cluster));
  nameButtons[state.selected].focus({ preventScroll: true });
}

function connectEvents() {
  const mapCard = document.getElementById("map-card");
  clusterRows.forEach((row, index) =>
    row.addEventListener("click", (event) => {
      selectCluster(index === state.selected ? null : index);
      nameButtons[index].focus({ preventScroll: true });
      // In the one-column layout, the map and the panel are below the table.
      const isPointerEvent = event.detail > 0;
      if (isPointerEvent && state.selected !== null && matchMedia("(max-width: 719px)").matches) {
        mapCard.scrollIntoView({ behavior: "smooth" });
      }
    }),
  );
  for (const link of document.querySelectorAll(".cluster-link")) {
    link.addEventListener("click", () => {
      selectCluster(Number(link.dataset.cluster));
      mapCard.scrollIntoView({ block: "nearest" });
    });
  }
  for (const button of document.querySelectorAll("[data-sort-key]")) {
    button.addEventListener("click", () => sortClusters(button));
  }
  clusterTable.addEventListener("keydown", moveSelection);
  searchInput.addEventListener("input", applySearch);
  document.getElementById("more-rows")?.addEventListener("click", () => {
    state.rowLimit += ROWS_PER_PAGE;
    renderRows();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") selectCluster(null);
    if (event.key === "/" && event.target !== searchInput) {
      event.preventDefault();
      searchInput.focus();
    }
  });
}

await clusterMap.load();
connectEvents();
if (searchInput.value) applySearch();
else selectCluster(null);
document.body.dataset.ready = "true";
