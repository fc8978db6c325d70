"use strict";

/** @type {Page} */
const page = JSON.parse(byId("data", HTMLScriptElement).text);

const menus = {
  workload: byId("workload", HTMLSelectElement),
  throughput: byId("throughput", HTMLSelectElement),
  statistic: byId("statistic", HTMLSelectElement),
  selected: byId("selected", HTMLSelectElement),
};
const allWorkloads = "\n"; // no name has a control character

/** @type {[figure: string, title: string][]} */
const throughputs = [
  ["total_per_gpu", "Total tokens/s per GPU"],
  ["output_per_gpu", "Output tokens/s per GPU"],
  ["total_token_throughput", "Total tokens/s"],
  ["output_throughput", "Output tokens/s"],
];
const statistics = ["p99", "median", "mean", "p90", "p95", "p99.9"];

/**
 * The legend's keys that are switched off.
 * @type {Set<string>}
 */
const switchedOff = new Set();

/** @type {View} */
const view = {
  points: [],
  looks: new Map(),
  nameOf: (point) => curveName(page.curves[point.curve]),
  select(point) {
    view.selected = point;
    draw();
    byId("point", HTMLElement).scrollIntoView({ behavior: "smooth" });
  },
};

/** @param {Curve} curve */
function curveName(curve) {
  const withWorkload = menus.workload.value === allWorkloads || (curve.name === "" && page.curves.length > 1);
  return withWorkload ? [curve.name, curve.workload].filter(Boolean).join(" · ") : curve.name;
}

/** Starts with every workload if their curves can be told apart, or else with the largest. */
function offerWorkloads() {
  const workloads = [...groupBy(page.points, (point) => page.curves[point.curve].workload)];
  /** @type {[string, string][]} */
  const options = workloads.map(([name, points]) => [name, `${name} (${formatNumber(points.length)})`]);
  if (options.length > 1) options.unshift([allWorkloads, `All (${formatNumber(page.points.length)})`]);
  setOptions(menus.workload, options);
  if (page.curves.length > palette.length) {
    menus.workload.value = workloads.reduce((a, b) => (b[1].length > a[1].length ? b : a))[0];
  }
}

function chooseWorkload() {
  const shown = [...page.curves.keys()].filter((i) => [allWorkloads, page.curves[i].workload].includes(menus.workload.value));
  view.looks = chooseLooks(page.curves, shown, curveName);
  switchedOff.clear();
  drawLegends(view.looks, switchedOff, draw);

  const points = page.points.filter((point) => view.looks.has(point.curve));
  /** @param {string} figure */
  const having = (figure) => points.filter((point) => point.figures[figure] !== undefined).length;
  // The first on offer is the default, and should leave out as few results as it can.
  const offered = throughputs.filter(([figure]) => having(figure) > 0).sort((a, b) => having(b[0]) - having(a[0]));
  setOptions(menus.throughput, offered);
  setOptions(menus.statistic, statistics.filter((name) => having(`${name}_ttft_ms`) + having(`${name}_e2el_ms`) > 0).map((name) => [name, name]));
  draw();
}

function draw() {
  hideTooltip();
  view.points = page.points.filter((point) => {
    const look = view.looks.get(point.curve);
    return look !== undefined && !switchedOff.has(look.key);
  });
  if (!view.selected || !view.points.includes(view.selected)) {
    const best = view.points.filter((point) => point.best);
    view.selected = busiest(best.length > 0 ? best : view.points);
  }
  const alone = page.points.length === 1;
  for (const id of ["load", "results"]) byId(id, HTMLElement).hidden = alone;
  byId("speed", HTMLElement).hidden = alone || !page.points.some((point) => view.looks.has(point.curve) && point.figures.tokens_per_user);
  if (!alone) drawAgainstLoad(view, menus.statistic.value);
  if (!byId("speed", HTMLElement).hidden) drawTradeoff();
  drawErrors(view);
  drawSelected();
  drawTable(view);
}

/**
 * @param {Point[]} points
 * @returns {Point | undefined}
 */
function busiest(points) {
  /** @param {Point} point */
  const score = (point) => (point.invalid ? -1 : (point.figures[menus.throughput.value] ?? 0));
  return points.reduce((best, point) => (score(point) > score(best) ? point : best), points[0]);
}

function drawTradeoff() {
  const figure = menus.throughput.value;
  const series = seriesOf(view, (point) => point.figures.tokens_per_user, (point) => point.figures[figure], true);
  // Points that did different work are not rivals, so each workload has its own frontier.
  const rivals = [...groupBy(series, ({ curve }) => page.curves[curve].workload).values()];
  const log = byId("log", HTMLInputElement).checked ? 10 : undefined;
  drawChart(byId("tradeoff", HTMLElement), {
    x: { title: "Output tokens/s per user", log },
    y: { title: menus.throughput.selectedOptions[0]?.text ?? "", log },
    series,
    frontiers: rivals.map((group) => paretoFrontier(group.flatMap(({ line }) => line))),
    watermark: view.points.every((point) => point.simulated) ? "SIMULATED" : "",
  });
  const undrawn = view.points.length - series.reduce((sum, { marks }) => sum + marks.length, 0);
  byId("undrawn", HTMLElement).textContent =
    undrawn > 0 ? `Not drawn, for want of a TPOT or of this throughput: ${formatNumber(undrawn)}. The table has every result.` : "";
}

function drawSelected() {
  const look = view.selected && view.looks.get(view.selected.curve);
  byId("point", HTMLElement).hidden = !look;
  if (!view.selected || !look) return;
  setOptions(menus.selected, view.points.map((point, i) => [String(i), [view.nameOf(point), point.pace].filter(Boolean).join(" · ")]));
  menus.selected.selectedIndex = view.points.indexOf(view.selected);
  drawDetail(byId("detail", HTMLElement), view.selected, look, page.points.length === 1);
}

function start() {
  menus.workload.addEventListener("change", chooseWorkload);
  menus.selected.addEventListener("change", () => {
    view.selected = view.points[menus.selected.selectedIndex];
    draw();
  });
  for (const control of [menus.throughput, menus.statistic, byId("log", HTMLInputElement)]) control.addEventListener("change", draw);
  byId("search", HTMLInputElement).addEventListener("input", () => drawTable(view));
  window.addEventListener("scroll", hideTooltip);

  if (page.comparison) drawComparison(page.comparison);
  offerWorkloads();
  chooseWorkload();
  let width = document.body.clientWidth;
  window.addEventListener("resize", () => {
    if (width !== document.body.clientWidth) draw();
    width = document.body.clientWidth;
  });
}

start();
