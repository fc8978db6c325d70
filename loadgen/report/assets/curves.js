"use strict";

// These stay apart on a light or a dark page.
const palette = [
  "#2f74d0", "#e8710a", "#1e9e6a", "#d6409f", "#8e5bd9", "#b59400",
  "#16a3b8", "#e0483e", "#74a12e", "#9c6b4e", "#6b7fa3", "#f08cae",
];

/**
 * Gives each curve its own look while there are colours enough, and then each family.
 * @param {Curve[]} curves
 * @param {number[]} shown indexes into curves
 * @param {(curve: Curve) => string} nameOf
 */
function chooseLooks(curves, shown, nameOf) {
  const byFamily = shown.length > palette.length && new Set(shown.map((i) => curves[i].family)).size > 1;
  const groups = groupBy(shown, (i) => (byFamily ? curves[i].family : nameOf(curves[i])));
  const workloads = [...new Set(shown.map((i) => curves[i].workload))];
  /** @type {Map<number, Look>} */
  const looks = new Map();
  [...groups].forEach(([key, members], n) => {
    // Once the shapes run out, the dashes tell curves apart without colour.
    const kind = groups.size > shapes.length ? Math.floor(n / shapes.length) : workloads.indexOf(curves[members[0]].workload);
    const dash = dashes[kind % dashes.length];
    for (const i of members) looks.set(i, { key, color: palette[n % palette.length], shape: n, dash });
  });
  return looks;
}

/**
 * Makes a series of each curve. Every result is a mark, and the line goes through the
 * geometric mean of each load's valid results.
 * @param {View} view
 * @param {(point: Point) => number | undefined} xOf
 * @param {(point: Point) => number | undefined} yOf
 * @param {boolean} noted whether marks say their load
 * @returns {(Series & {curve: number})[]}
 */
function seriesOf(view, xOf, yOf, noted) {
  const located = view.points
    .map((point) => ({ point, at: /** @type {XY} */ ([xOf(point) ?? 0, yOf(point) ?? -1]) }))
    .filter(({ at }) => at[0] > 0 && at[1] >= 0);
  const byCurve = groupBy(located, ({ point }) => point.curve);
  return [...view.looks].map(([curve, look]) => {
    const all = byCurve.get(curve) ?? [];
    const loads = groupBy(all.filter(({ point }) => !point.invalid), ({ point }) => point.pace);
    const line = [...loads.values()].map((repeats) => centre(repeats.map(({ at }) => at)));
    const marks = all.map(({ point, at }, i) => {
      const first = all[i - 1]?.point.pace !== point.pace;
      return markOf(view, point, at, noted && first ? point.pace.replace(/^conc (\d+)$/, "$1").replace(/ req\/s.*/, "/s") : undefined);
    });
    return { curve, look, line, marks };
  });
}

/**
 * @param {XY[]} places
 * @returns {XY}
 */
function centre(places) {
  /** @param {0 | 1} axis */
  const mean = (axis) => Math.exp(places.reduce((sum, at) => sum + Math.log(at[axis]), 0) / places.length);
  return [mean(0), mean(1)];
}

/**
 * @param {View} view
 * @param {Point} point
 * @param {XY} at
 * @param {string | undefined} note
 * @returns {Mark}
 */
function markOf(view, point, at, note) {
  const validKind = point.simulated ? "simulated" : "plain";
  return {
    at,
    note,
    kind: point.invalid ? "invalid" : validKind,
    ringed: point === view.selected,
    pick: () => view.select(point),
    describe: () => [html("b", {}, view.nameOf(point)), html("p", {}, `${point.pace} `, ...badgesOf(point)), factList(headlineFacts(point))],
  };
}

/**
 * Returns the places that no other beats on both axes, from left to right.
 * @param {XY[]} places
 */
function paretoFrontier(places) {
  /** @type {XY[]} */
  const frontier = [];
  for (const at of [...places].sort((a, b) => b[0] - a[0] || b[1] - a[1])) {
    if (frontier.length === 0 || at[1] > frontier[0][1]) frontier.unshift(at);
  }
  return frontier;
}

/**
 * @param {Map<number, Look>} looks
 * @param {Set<string>} hidden the keys that are switched off
 * @param {() => void} redraw
 */
function drawLegends(looks, hidden, redraw) {
  /** @param {string} [key] */
  const highlight = (key) => {
    for (const series of document.querySelectorAll("#tradeoff [data-key], #panels [data-key]")) {
      series.classList.toggle("dimmed", key !== undefined && !hidden.has(key) && series.getAttribute("data-key") !== key);
    }
  };
  const keys = [...groupBy([...looks.values()], (look) => look.key)];
  const buttons = () => keys.map(([key, [look]]) => {
    const button = html("button", { class: "key", type: "button", "aria-pressed": "true", title: "Hide or show" }, drawSwatch(look), key);
    button.addEventListener("mouseenter", () => highlight(key));
    button.addEventListener("mouseleave", () => highlight());
    button.addEventListener("click", () => {
      if (!hidden.delete(key)) hidden.add(key);
      for (const twin of document.querySelectorAll(".legend button")) twin.ariaPressed = String(!hidden.has(twin.textContent ?? ""));
      redraw();
    });
    return button;
  });
  for (const legend of document.querySelectorAll(".legend")) {
    const band = svg("svg", { class: "swatch" }, svg("path", { class: "line frontier", d: "M6 6h10" }));
    const ring = svg("svg", { class: "swatch" }, svg("circle", { class: "ring", cx: 14, cy: 6, r: 5 }));
    legend.replaceChildren(legend.id === "legend" ? html("span", { class: "key quiet" }, band, "Pareto frontier") : "",
      html("span", { class: "key quiet" }, ring, "In detail below"), ...(keys.length > 1 ? buttons() : []));
  }
}
