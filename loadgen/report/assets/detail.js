"use strict";

/** @param {number} share */
const formatShare = (share) => `${formatNumber(100 * share)}%`;

/**
 * Lists those of some figures that a point has.
 * @param {Point} point
 * @param {[name: string, figure: string, format?: (value: number) => string][]} wanted
 * @returns {Fact[]}
 */
function factsOf(point, wanted) {
  return wanted.flatMap(([name, figure, format = formatNumber]) => {
    const value = point.figures[figure];
    return value === undefined ? [] : [[name, format(value)]];
  });
}

/** @param {Point} point */
function headlineFacts(point) {
  return factsOf(point, [
    ["Tokens/s per user", "tokens_per_user"],
    ["Total tokens/s per GPU", "total_per_gpu"],
    ["Total tokens/s", "total_token_throughput"],
    ["Output tokens/s", "output_throughput"],
    ["Median TTFT", "median_ttft_ms", formatTime],
    ["p99 TTFT", "p99_ttft_ms", formatTime],
    ["Median TPOT", "median_tpot_ms", formatTime],
    ["p99 TPOT", "p99_tpot_ms", formatTime],
  ]);
}

/**
 * Returns a point's doubts, the gravest first.
 * @param {Point} point
 */
function doubtsOf(point) {
  const invalid = (point.invalid ? [point.invalid.join("; ")] : []).map((message) => ({ kind: "invalid", code: "invalid", message }));
  const warnings = (point.warnings ?? []).map((warning) => ({ kind: warning.code === "simulated" ? "simulated" : "warning", ...warning }));
  return [...invalid, ...warnings];
}

/** @param {Point} point */
function badgesOf(point) {
  return doubtsOf(point).map(({ kind, code, message }) => html("span", { class: `badge ${kind}`, title: message }, code));
}

/**
 * @param {HTMLElement} host
 * @param {Point} point
 * @param {Look} look
 */
function drawDetail(host, point, look) {
  const doubts = doubtsOf(point).map(({ kind, code, message }) => html("p", { class: `banner ${kind}` }, html("b", {}, `${code}: `), message));
  host.replaceChildren(...doubts, factList([...headlineFacts(point), ...factsOf(point, [
    ["Completed", "completed"],
    ["Failed", "failed"],
    ["Duration", "duration_s", (seconds) => `${formatNumber(seconds)} s`],
    ["Mean input tokens", "mean_input_tokens"],
    ["Mean output tokens", "mean_output_tokens"],
    ["Steady output tokens/s", "steady_output_throughput"],
  ])], "facts"));

  addPanels(host, "Latency distribution", [], [
    distribution("Time to first token", point.percentiles.ttft, look),
    distribution("Time per output token", point.percentiles.tpot, look),
    distribution("Gap between token events", point.percentiles.itl, look),
    distribution("End-to-end latency", point.percentiles.e2el, look),
  ]);
  addPanels(host, "Over the run", [], [
    overTime("Output throughput", "tokens/s", point.timeline, "tokens", look),
    overTime("Open requests", "requests", point.timeline, "open", look),
    overTime("Mean TTFT", "ms", point.timeline, "ttft", look),
    overTime("Mean TPOT", "ms", point.timeline, "tpot", look),
  ]);
  addPanels(host, "Server metrics", factsOf(point, [
    ["Mean running", "mean_running"],
    ["Mean queued", "mean_queued"],
    ["Peak KV cache use", "max_kv_usage", formatShare],
    ["Preemptions", "preemptions"],
    ["Prefix cache hits", "cache_hit_rate", formatShare],
    ["Acceptance length", "accept_length"],
  ]), [
    overTime("Running", "requests", point.server, "running", look),
    overTime("Queued", "requests", point.server, "queued", look),
    overTime("KV cache use", "%", point.server, "kv", look),
  ]);
  const settings = factList([...Object.entries(point.labels), ...Object.entries(point.work)], "facts small");
  host.append(html("h3", {}, "Settings"), settings, html("p", { class: "quiet" }, point.file));
}

/**
 * @param {HTMLElement} host
 * @param {string} title
 * @param {Fact[]} facts
 * @param {{caption: string, chart: Chart}[]} panels
 */
function addPanels(host, title, facts, panels) {
  const drawable = panels.filter(({ chart }) => chart.series[0].line.length > 1);
  const canvases = drawable.map(() => html("div", { class: "chart" }));
  const figures = drawable.map(({ caption }, i) => html("figure", {}, html("figcaption", {}, caption), canvases[i]));
  host.append(html("h3", {}, title));
  if (facts.length > 0) host.append(factList(facts, "facts"));
  else if (figures.length === 0) host.append(html("p", { class: "quiet" }, "This result has none."));
  host.append(html("div", { class: "grid" }, ...figures));
  drawable.forEach(({ chart }, i) => drawChart(canvases[i], chart));
}

/**
 * @param {string} caption
 * @param {XY[] | undefined} percentiles as [ms, percent]
 * @param {Look} look
 */
function distribution(caption, percentiles = [], look) {
  const least = percentiles[0]?.[0] ?? 0;
  const most = percentiles.at(-1)?.[0] ?? 0;
  /** @type {Axis} */
  const x = least > 0 && most > 20 * least ? { title: "ms, log scale", log: 10 } : { title: "ms", fitted: true };
  const series = trace(percentiles, look, ([millis, percent]) => `${percent}% within ${formatTime(millis)}`);
  return { caption, chart: { x, y: { title: "percentile" }, series } };
}

/**
 * @param {string} caption
 * @param {string} unit
 * @param {Columns} columns
 * @param {string} name of the column to draw
 * @param {Look} look
 */
function overTime(caption, unit, columns, name, look) {
  /** @type {XY[]} */
  const line = (columns[name] ?? []).flatMap((value, i) => (value === null ? [] : [[columns.seconds?.[i] ?? 0, value]]));
  const series = trace(line, look, ([seconds, value]) => `${formatNumber(value)} ${unit} at ${formatNumber(seconds)} s`);
  return { caption, chart: { x: { title: "seconds" }, y: { title: unit }, series } };
}

/**
 * @param {XY[]} line
 * @param {Look} look
 * @param {(at: XY) => string} describe
 * @returns {Series[]}
 */
function trace(line, look, describe) {
  const kind = line.length > 6 ? "bare" : "plain";
  return [{ look: { ...look, dashed: false }, line, marks: line.map((at) => ({ at, kind, describe: () => [new Text(describe(at))] })) }];
}
