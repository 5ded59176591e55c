// The details of one cluster.

const MAX_EXEMPLAR_FIELD_COUNT = 10;

function createSection(title, className, items, ...notes) {
  if (!items.length) return "";
  const list = createElement("ul", className, ...items);
  return createElement("section", "", createElement("h3", "", title), ...notes, list);
}

/** Overlay two histograms, each given in percent of its tallest bin. */
function createHistogram(percentages, overallPercentages) {
  const createColumn = (values, bin, className) => {
    const column = createElement("i", className);
    column.style.height = `${values[bin]}%`;
    return column;
  };
  const bins = percentages.map((_, bin) =>
    createElement("span", "", createColumn(overallPercentages, bin, "reference"), createColumn(percentages, bin, "")),
  );
  return createElement("div", "histogram", ...bins);
}

function createProfileItem(entry, features) {
  const feature = features[entry.feature];
  const values = createElement(
    "p",
    "note",
    feature.fraction === null ? "median " : "",
    createElement("b", "value", entry.value),
    " vs. ",
    createElement("span", "value", `${feature.value} overall`),
  );
  let chart = "";
  if (entry.histogram) {
    chart = createHistogram(entry.histogram, feature.histogram);
  } else if (feature.fraction !== null) {
    const bars = [createBar(entry.fraction), createBar(feature.fraction, "reference")];
    chart = createElement("div", "bars", ...bars.map((bar) => createElement("div", "track", bar)));
  }
  return createElement("li", "", createElement("div", "", createText("p", "", feature.title), values), chart);
}

function createSubtopicItem(subtopic, cluster) {
  return createElement(
    "li",
    "",
    createText("span", "", subtopic.name),
    createElement("span", "note numeric", formatCount(subtopic.size, "row")),
    createBar(subtopic.size / cluster.size),
  );
}

/** Show cluster `selected` or, if it is null, the largest cluster. */
function renderPanel(data, selected) {
  const panel = document.getElementById("panel");
  const cluster = data.clusters[selected ?? 0];
  if (!cluster) {
    panel.replaceChildren(createElement("p", "note", "There is no cluster to show."));
    return;
  }
  const legend = createElement(
    "p",
    "note legend",
    createElement("span", "swatch"),
    "this cluster",
    createElement("span", "swatch reference"),
    "all rows",
  );
  const exemplars = cluster.exemplars.map((row) =>
    createElement("li", "", ...createRowView(data.rows, row, MAX_EXEMPLAR_FIELD_COUNT)),
  );
  const profile = cluster.profile.map((entry) => createProfileItem(entry, data.features));
  const subtopics = cluster.subtopics.map((subtopic) => createSubtopicItem(subtopic, cluster));
  const isDefault = selected === null && data.clusters.length > 1;
  panel.style.setProperty("--color", cluster.color);
  panel.replaceChildren(
    createElement("p", "note", `Cluster ${cluster.label}`, isDefault ? " (the largest). Select any other to see it here." : ""),
    createText("h2", "", cluster.name),
    createText("p", "details", cluster.details),
    createElement("p", "", `${formatCount(cluster.size, "row")}, ${cluster.percentage} of all`),
    createElement(
      "div",
      "panel-sections",
      createSection(data.has_terms ? "Distinctive terms" : "Profile", "profile", profile, legend),
      createSection(data.has_terms ? "Subtopics" : "Subgroups", "subtopics", subtopics),
      createSection("Typical rows", "exemplars", exemplars),
    ),
  );
  panel.scrollTop = 0;
}
