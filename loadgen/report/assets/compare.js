"use strict";

/** @param {Diagnosis[]} causes */
function causeList(causes) {
  return causes.map(({ cause, evidence, advice }) =>
    html("p", { class: "banner warning" }, html("b", {}, `${cause}: `), evidence, advice && html("br"), advice && `Try: ${advice}`));
}

/** @param {Comparison} comparison */
function drawComparison({ passed, summary, points, diagnosis, changed_labels: changed, invalid, missing, added, notes }) {
  const host = byId("comparison", HTMLElement);
  host.hidden = false;
  if (points.length + invalid.length === 0) {
    host.append(html("p", { class: "quiet" }, "The two were not compared: they have no point in common."));
    return;
  }
  /** @param {number} share */
  const percent = (share) => (share >= 9 ? `${formatNumber(share + 1)}×` : `${share < 0 ? "" : "+"}${(100 * share).toFixed(1)}%`);
  const rows = points.flatMap((point) => [point, ...(point.groups ?? [])]).flatMap(({ name, changes, accept_length: accept }) => [
    ...(changes ?? []).map((c, i) => [
      i === 0 ? name : "", figureTitle(c.figure), formatNumber(c.old), formatNumber(c.new), percent(c.change),
      c.verdict === "regression" ? html("span", { class: "failed" }, "REGRESSION") : c.verdict.replace("unclear", "within the noise"),
      `${percent(c.low)} to ${percent(c.high)}${c.basis === "assumed" ? " (assumed)" : ""}`,
    ]),
    ...(accept ? [["", "acceptance length", formatNumber(accept.old), formatNumber(accept.new), "", "", ""]] : []),
  ]);
  const remarks = [
    ...(changed ?? []).map((label) => `Changed: ${label.name}, from ${label.old} to ${label.new}.`),
    ...points.flatMap(({ name, shortfalls = [] }) => shortfalls.map((text) => `Fell short at ${name}: ${text}.`)),
    missing.length > 0 ? `Missing from the new results: ${missing.join("; ")}.` : "",
    added.length > 0 ? `Only in the new results: ${added.join("; ")}.` : "",
    ...notes,
  ];
  const table = plainTable([["Point", "text"], ["Figure", "text"], ["Old"], ["New"], ["Change"], ["Verdict", "text"], ["95% interval"]], rows);
  host.append(html("article", {}, html("p", { class: "quiet" }, "The second path (new) against the first (old)"),
    html("h2", { class: passed ? "" : "failed" }, `${passed ? "Passed" : "Failed"}: ${summary}`)), ...causeList(diagnosis ?? []),
    rows.length > 0 ? html("details", rows.length <= 30 ? { open: "" } : {}, html("summary", {}, "Every figure"), table) : "",
    ...remarks.map((text) => html("p", { class: "quiet remark" }, text)));
}

/** @param {string} figure */
function figureTitle(figure) {
  const [statistic, latency] = latencyOf(figure) ?? [];
  if (latency) return `${statistic} ${latency.toUpperCase()}, ms`;
  return figure.replace("total_token", "total").replace("_throughput", " tokens/s").replace("_per_second", "/s");
}
