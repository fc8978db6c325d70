"use strict";

const pageOfRows = 100;
const collator = new Intl.Collator("en", { numeric: true });
const tableState = { sortBy: "", descending: false, rows: pageOfRows };

/**
 * @param {View} view
 * @returns {Column[]}
 */
function columnsOf(view) {
  /** @type {(title: string, name: string) => Column} */
  const figure = (title, name) => ({ title, value: (point) => point.figures[name] });
  /** @param {Point} point */
  const nameCell = (point) => {
    const look = view.looks.get(point.curve);
    return [html("button", { type: "button", title: view.nameOf(point) }, look ? drawSwatch(look) : "", view.nameOf(point))];
  };
  /** @type {Column[]} */
  const columns = [
    { title: "Curve", value: (point) => view.nameOf(point) || undefined, cell: nameCell },
    { title: "Load", value: (point) => point.pace, cell: (point) => [point.pace] },
    { title: "GPUs", value: (point) => point.gpus || undefined },
    figure("Req/s", "request_throughput"),
    figure("Good req/s", "request_goodput"),
    figure("Inputs/s", "inputs_per_second"),
    figure("Total per GPU", "total_per_gpu"),
    figure("Total", "total_token_throughput"),
    figure("Output", "output_throughput"),
    figure("Per user", "tokens_per_user"),
    figure("Median TTFT", "median_ttft_ms"),
    figure("p99 TTFT", "p99_ttft_ms"),
    figure("Median TPOT", "median_tpot_ms"),
    figure("p99 TPOT", "p99_tpot_ms"),
    figure("Median E2EL", "median_e2el_ms"),
    figure("p99 E2EL", "p99_e2el_ms"),
    figure("Accept length", "accept_length"),
    figure("$/M tokens", "cost_per_million_tokens"),
    figure("Replicas", "replicas"),
    figure("J/token", "joules_per_total_token"),
    figure("Failed", "failed"),
    { title: "Notes", value: (point) => notesOf(point).map(({ code }) => code).join(" ") || undefined, cell: badgesOf },
  ];
  return columns.filter((column) => view.points.some((point) => column.value(point) !== undefined));
}

/**
 * Returns the points that have every word of the search, in the chosen order.
 * @param {Point[]} points
 * @param {Column[]} columns
 */
function rowsOf(points, columns) {
  const words = byId("search", HTMLInputElement).value.toLowerCase().split(/\s+/);
  const rows = points.filter((point) => {
    const text = columns.map((column) => (column.cell ? column.value(point) : "")).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const sorted = columns.find((column) => column.title === tableState.sortBy);
  return sorted ? rows.sort((a, b) => compareCells(sorted.value(a), sorted.value(b))) : rows;
}

/**
 * Empty cells come last in either direction.
 * @param {number | string | undefined} a
 * @param {number | string | undefined} b
 */
function compareCells(a, b) {
  if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
  const order = typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b));
  return tableState.descending ? -order : order;
}

/** @param {View} view */
function drawTable(view) {
  const columns = columnsOf(view);
  const rows = rowsOf(view.points, columns);
  byId("table", HTMLTableElement).replaceChildren(
    html("thead", {}, html("tr", {}, ...columns.map((column, i) => drawHeading(view, column, i)))),
    html("tbody", {}, ...rows.slice(0, tableState.rows).map((point) => drawRow(view, columns, point))));

  const more = byId("more", HTMLButtonElement);
  more.hidden = rows.length <= tableState.rows;
  more.textContent = `Show all ${formatNumber(rows.length)} rows`;
  more.onclick = () => {
    tableState.rows = Infinity;
    drawTable(view);
  };
}

/**
 * @param {View} view
 * @param {Column} column
 * @param {number} index
 */
function drawHeading(view, column, index) {
  const sorted = tableState.sortBy === column.title;
  const heading = html("th", { class: column.cell ? "text" : "" }, html("button", { type: "button" }, column.title));
  if (sorted) heading.setAttribute("aria-sort", tableState.descending ? "descending" : "ascending");
  heading.addEventListener("click", () => {
    Object.assign(tableState, { sortBy: column.title, descending: sorted && !tableState.descending });
    drawTable(view);
    byId("table", HTMLTableElement).querySelectorAll("button")[index].focus({ preventScroll: true });
  });
  return heading;
}

/**
 * @param {View} view
 * @param {Column[]} columns
 * @param {Point} point
 */
function drawRow(view, columns, point) {
  const row = html("tr", { class: point.invalid ? "invalid" : "" }, ...columns.map((column) => {
    const value = column.value(point);
    if (column.cell) return html("td", { class: "text" }, ...column.cell(point));
    return html("td", {}, typeof value === "string" ? value : formatNumber(value));
  }));
  if (point === view.selected) row.setAttribute("aria-current", "true");
  row.addEventListener("click", () => view.select(point));
  return row;
}
