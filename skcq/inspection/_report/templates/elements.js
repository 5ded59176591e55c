// DOM construction. Strings are appended as text nodes and never parsed as HTML.

const NOISE = -1;
const UNLISTED = -2;

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Create an element for user text, which may be right-to-left. */
function createText(tag, className, ...children) {
  return Object.assign(createElement(tag, className, ...children), { dir: "auto" });
}

function createSwatch(color) {
  const swatch = createElement("span", "swatch");
  swatch.style.setProperty("--color", color);
  return swatch;
}

function createBar(fraction, className = "") {
  const bar = createElement("span", `bar ${className}`);
  bar.style.width = `${100 * fraction}%`;
  return bar;
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Create a view of one embedded row, with at most `maxFieldCount` of its cells. */
function createRowView(rows, rowIndex, maxFieldCount) {
  const cells = rows.cells[rowIndex];
  const caption = createElement("p", "note", `Row ${rows.positions[rowIndex]}`);
  if (cells.length === 1) return [createText("p", "", cells[0] || "–"), caption];
  const fields = cells
    .slice(0, maxFieldCount)
    .flatMap((cell, column) => [
      createText("dt", "", rows.columns[column]),
      createText("dd", "", cell || "–"),
    ]);
  if (cells.length > maxFieldCount) {
    caption.append(`, ${formatCount(cells.length - maxFieldCount, "more column")}`);
  }
  return [createElement("dl", "fields", ...fields), caption];
}
