// The map. BokehJS draws the points and handles pan and zoom gestures. Labels and
// tooltips are DOM elements, so that no user text reaches Bokeh's HTML or TeX parsers.

const HIT_RADIUS = 14;
const MAX_LABEL_CANDIDATE_COUNT = 120;
// The fraction of the map that labels may cover.
const MAX_LABEL_COVERAGE = 0.11;

class ClusterMap {
  #container = document.getElementById("map");
  #labelLayer = document.getElementById("map-labels");
  #tooltip = document.getElementById("tooltip");
  #labelFrame = 0;
  #selected = null;
  #labeledClusters = [];
  #isMatch = () => true;

  /** `onSelect` receives a cluster index or null; `describePoint` returns nodes. */
  constructor(data, { onSelect, describePoint }) {
    this.data = data;
    this.points = data.points;
    this.onSelect = onSelect;
    this.describePoint = describePoint;
  }

  async load() {
    await Bokeh.embed.embed_item(this.data.figure, this.#container);
    const figure = Bokeh.documents.at(-1);
    this.plot = figure.get_model_by_name("plot");
    this.source = figure.get_model_by_name("points");
    this.ranges = [this.plot.x_range, this.plot.y_range];
    this.initialLimits = this.ranges.map(({ start, end }) => ({ start, end }));
    this.#connectEvents();
  }

  /** Emphasize the points that are in cluster `selected` and satisfy `isMatch`. */
  update(selected, isMatch, labeledClusters) {
    const { x, y, clusters, sizes } = this.points;
    const isEmphasized = x.map(
      (_, point) => (selected === null || clusters[point] === selected) && isMatch(point),
    );
    const emphasizedCount = isEmphasized.filter(Boolean).length;
    const minSize = emphasizedCount < Math.min(100, x.length) ? 8 : 0;
    const getLayer = (point) => 2 * isEmphasized[point] + (clusters[point] >= 0);
    const order = [...x.keys()].sort((a, b) => getLayer(a) - getLayer(b));
    this.source.data = {
      x: order.map((point) => x[point]),
      y: order.map((point) => y[point]),
      color: order.map((point) => this.data.clusters[clusters[point]]?.color ?? this.data.noise_color),
      alpha: order.map((point) => (isEmphasized[point] ? 0.8 : 0.1)),
      size: order.map((point) => Math.max(sizes[point], isEmphasized[point] ? minSize : 0)),
    };
    this.#selected = selected;
    this.#isMatch = isMatch;
    this.#labeledClusters = labeledClusters;
    this.#scheduleLabels();
  }

  /** Reset the view if the anchor of a cluster is outside it. */
  reveal(clusterIndex) {
    const { anchor } = this.data.clusters[clusterIndex];
    const isOutside = (value, axis) => value < this.ranges[axis].start || value > this.ranges[axis].end;
    if (anchor?.some(isOutside)) this.#resetView();
  }

  /** Return the position of data coordinates in pixels from the top left corner. */
  toPixels(x, y) {
    const [xRange, yRange] = this.ranges;
    const { inner_width: width, inner_height: height, outer_width: outerWidth } = this.plot;
    return [
      outerWidth - (width * (xRange.end - x)) / (xRange.end - xRange.start),
      (height * (yRange.end - y)) / (yRange.end - yRange.start),
    ];
  }

  #connectEvents() {
    addEventListener("map:tap", ({ detail }) => {
      const point = this.#findNearestPoint(detail);
      const cluster = this.points.clusters[point];
      this.onSelect(cluster >= 0 ? cluster : null);
      this.#showTooltip(point);
    });
    addEventListener("map:mousemove", ({ detail }) => this.#showTooltip(this.#findNearestPoint(detail)));
    addEventListener("map:change", () => {
      this.#showTooltip(null);
      this.#scheduleLabels();
    });
    this.#container.addEventListener("mouseleave", () => this.#showTooltip(null));

    const actions = {
      "+": () => this.#transformView(2 / 3, [0, 0]),
      "=": () => this.#transformView(2 / 3, [0, 0]),
      "-": () => this.#transformView(3 / 2, [0, 0]),
      0: () => this.#resetView(),
      ArrowLeft: () => this.#transformView(1, [-0.15, 0]),
      ArrowRight: () => this.#transformView(1, [0.15, 0]),
      ArrowDown: () => this.#transformView(1, [0, -0.15]),
      ArrowUp: () => this.#transformView(1, [0, 0.15]),
    };
    document.getElementById("zoom-in").addEventListener("click", actions["+"]);
    document.getElementById("zoom-out").addEventListener("click", actions["-"]);
    document.getElementById("zoom-reset").addEventListener("click", actions[0]);
    this.#container.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    });
  }

  /** Multiply each axis span by `scale`, and move it by `shifts` times the span. */
  #transformView(scale, shifts) {
    this.ranges.forEach((range, axis) => {
      const span = range.end - range.start;
      const center = range.start + span * (0.5 + shifts[axis]);
      range.setv({ start: center - (scale * span) / 2, end: center + (scale * span) / 2 });
    });
  }

  #resetView() {
    this.ranges.forEach((range, axis) => range.setv(this.initialLimits[axis]));
  }

  #findNearestPoint({ sx, sy }) {
    const { x, y, sizes } = this.points;
    const [xRange, yRange] = this.ranges;
    const [left, top] = this.toPixels(xRange.start, yRange.end);
    const [right, bottom] = this.toPixels(xRange.end, yRange.start);
    const xScale = (right - left) / (xRange.end - xRange.start);
    const yScale = (bottom - top) / (yRange.end - yRange.start);
    let nearest = null;
    let minDistance = Infinity;
    for (let point = 0; point < x.length; point++) {
      const distance = Math.hypot(
        left + (x[point] - xRange.start) * xScale - sx,
        top + (yRange.end - y[point]) * yScale - sy,
      );
      const isHit = distance < Math.max(HIT_RADIUS, sizes[point] / 2);
      if (isHit && distance < minDistance && this.#isMatch(point)) {
        nearest = point;
        minDistance = distance;
      }
    }
    return nearest;
  }

  #showTooltip(point) {
    const tooltip = this.#tooltip;
    tooltip.hidden = point === null;
    if (point === null) return;
    tooltip.replaceChildren(...this.describePoint(point));
    const [x, y] = this.toPixels(this.points.x[point], this.points.y[point]);
    const { clientWidth, clientHeight } = this.#container;
    const computeOffset = (position, extent, limit) =>
      Math.max(4, position + 12 + extent < limit ? position + 12 : position - 12 - extent);
    tooltip.style.left = `${computeOffset(x, tooltip.offsetWidth, clientWidth)}px`;
    tooltip.style.top = `${computeOffset(y, tooltip.offsetHeight, clientHeight)}px`;
  }

  #scheduleLabels() {
    cancelAnimationFrame(this.#labelFrame);
    this.#labelFrame = requestAnimationFrame(() => this.#drawLabels());
  }

  /** Label the selected cluster, then the largest ones whose labels do not overlap. */
  #drawLabels() {
    const { clientWidth } = this.#container;
    const { inner_width: frameWidth, inner_height: frameHeight } = this.plot;
    const frameLeft = clientWidth - frameWidth;
    const selected = this.#selected;
    const others = this.#labeledClusters.filter((index) => index !== selected);
    const candidates = (selected === null ? others : [selected, ...others])
      .filter((index) => this.data.clusters[index].anchor)
      .map((index) => ({ index, pixels: this.toPixels(...this.data.clusters[index].anchor) }))
      .filter(({ pixels: [x, y] }) => x >= frameLeft && x <= clientWidth && y >= 0 && y <= frameHeight)
      .slice(0, MAX_LABEL_CANDIDATE_COUNT);
    const labels = candidates.map(({ index }) => this.#createLabel(index));
    this.#labelLayer.replaceChildren(...labels);

    // All sizes are read before any position is written, to compute the layout once.
    const sizes = labels.map((label) => [label.offsetWidth, label.offsetHeight]);
    let availableArea = MAX_LABEL_COVERAGE * frameWidth * frameHeight;
    const controls = document.getElementById("map-controls");
    const boxes = [[controls.offsetLeft, 0, clientWidth, controls.offsetTop + controls.offsetHeight]];
    labels.forEach((label, position) => {
      const [x, y] = candidates[position].pixels;
      const [width, height] = sizes[position];
      const left = Math.max(frameLeft + 2, Math.min(x - width / 2, clientWidth - width - 2));
      const bubbleSize = this.data.rows ? 0 : this.points.sizes[this.points.clusters.indexOf(candidates[position].index)];
      const offset = 6 + bubbleSize / 2;
      const box = [y - height - offset, y + offset]
        .map((top) => [left, top, left + width, top + height])
        .find((box) => box[1] >= 0 && box[3] <= frameHeight && !boxes.some((other) => doBoxesOverlap(box, other)));
      if (!box || availableArea < 0) return label.remove();
      availableArea -= width * height;
      boxes.push(box);
      Object.assign(label.style, { left: `${box[0]}px`, top: `${box[1]}px` });
    });
  }

  #createLabel(index) {
    const cluster = this.data.clusters[index];
    const state = index === this.#selected ? "selected" : this.#selected === null ? "" : "dimmed";
    const label = createText("span", `map-label ${state}`, cluster.short_name);
    label.style.setProperty("--color", cluster.color);
    return label;
  }
}

function doBoxesOverlap([left, top, right, bottom], other) {
  return left < other[2] + 3 && other[0] < right + 3 && top < other[3] + 3 && other[1] < bottom + 3;
}
