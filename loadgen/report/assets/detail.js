"use strict";

/**
 * Lists those of some figures that a point has.
 * @param {Point} point
 * @param {Shown[]} wanted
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
    ["Inputs/s", "inputs_per_second"],
    ["Median TTFT", "median_ttft_ms", formatTime],
    ["p99 TTFT", "p99_ttft_ms", formatTime],
    ["Median TPOT", "median_tpot_ms", formatTime],
    ["p99 TPOT", "p99_tpot_ms", formatTime],
    ["Median E2EL", "median_e2el_ms", formatTime],
    ["p99 E2EL", "p99_e2el_ms", formatTime],
    ["Acceptance length", "accept_length"],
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

/**
 * Returns the words that sum a point up.
 * @param {Point} point
 */
function notesOf(point) {
  const verdict = point.verdict ? [{ kind: point.verdict, code: point.verdict, message: `It ${point.verdict} the SLO` }] : [];
  const causes = (point.diagnosis ?? []).map(({ cause, evidence }) => ({ kind: "warning", code: cause, message: evidence }));
  return [...verdict, ...doubtsOf(point), ...causes];
}

/** @param {Point} point */
function badgesOf(point) {
  return notesOf(point).map(({ kind, code, message }) => html("span", { class: `badge ${kind}`, title: message }, code));
}

/**
 * @param {HTMLElement} host
 * @param {Point} point
 * @param {Look} look
 * @param {boolean} alone whether the conclusion is of this point, and so has said what is amiss with it
 */
function drawDetail(host, point, look, alone) {
  const doubts = doubtsOf(point).filter(({ kind }) => !alone || kind === "invalid")
    .map(({ kind, code, message }) => html("p", { class: `banner ${kind}` }, html("b", {}, `${code}: `), message));
  host.replaceChildren(...doubts, ...causeList(alone ? [] : (point.diagnosis ?? [])), factList([...headlineFacts(point), ...factsOf(point, [
    ["Requests/s", "request_throughput"],
    ["Goodput, requests/s", "request_goodput"],
    ["Completed", "completed"],
    ["Failed", "failed"],
    ["Cut off", "cancelled"],
    ["Never sent", "dropped"],
    ["Duration", "duration_s", (seconds) => `${formatNumber(seconds)} s`],
    ["Mean input tokens", "mean_input_tokens"],
    ["Mean output tokens", "mean_output_tokens"],
    ["Steady output tokens/s", "steady_output_throughput"],
    ["A million tokens", "cost_per_million_tokens", formatDollars],
    ["Joules per token", "joules_per_total_token"],
  ])], "facts"));

  const run = [
    latencyOverTime(point, "ttft", look),
    overTime("Queued in the server", "requests", point.server, "queued", look),
    overTime("Open requests", "requests", point.timeline, "open", look),
    latencyOverTime(point, "tpot", look),
    overTime("Running in the server", "requests", point.server, "running", look),
    overTime("KV cache use", "%", point.server, "kv", look),
    latencyOverTime(point, "e2el", look),
    point.timeline.tokens ? overTime("Output throughput", "tokens/s", point.timeline, "tokens", look)
      : overTime("Completed", "requests/s", point.timeline, "completed", look),
    overTime("Failed", "requests/s", point.timeline, "failed", look),
  ];
  let elapsed = 0;
  const stages = (point.stages ?? []).map(({ name, duration_ns: length }) => ({ label: name, at: ((elapsed += length) - length) / 1e9 }));
  for (const { chart } of run) Object.assign(chart, { stages, x: { title: "seconds", upTo: point.figures.duration_s } });
  addSection(host, "Over the run", factsOf(point, [
    ["Mean running", "mean_running"],
    ["Mean queued", "mean_queued"],
    ["Peak KV cache use", "max_kv_usage", formatShare],
    ["Preemptions", "preemptions"],
    ["Prefix cache hits", "cache_hit_rate", formatShare],
  ]), run);
  for (const [kind, groups] of groupBy(point.groups ?? [], (group) => group.kind)) {
    host.append(html("h3", {}, `By ${kind.replace("url", "URL")}`), groupTable(kind, groups, point.clauses ?? []));
  }
  addSection(host, "Latency distribution", [], [
    distribution("Time to first token", point.percentiles.ttft, look),
    distribution("Time per output token", point.percentiles.tpot, look),
    distribution("Gap between token events", point.percentiles.itl, look),
    distribution("End-to-end latency", point.percentiles.e2el, look),
  ], "small");
  const settings = factList([...Object.entries(point.labels), ...Object.entries(point.work)], "facts small");
  host.append(html("details", {}, html("summary", {}, "Settings"), settings), html("p", { class: "quiet" }, point.file));
}

/**
 * @param {string} kind
 * @param {NonNullable<Point["groups"]>} groups
 * @param {Clause[]} clauses
 */
function groupTable(kind, groups, clauses) {
  /** @type {Shown[]} */
  const shown = [
    ["Completed", "completed"], ["Failed", "failed"], ["Never sent", "dropped"], ["Requests/s", "request_throughput"],
    ["Output tokens/s", "output_throughput"], ["Inputs/s", "inputs_per_second"], ["Good", "good_rate", formatShare],
    ["Median TTFT", "median_felt_ttft_ms", formatTime], ["p99 TTFT", "p99_felt_ttft_ms", formatTime],
    ["p99 TPOT", "p99_felt_tpot_ms", formatTime], ["p99 E2EL", "p99_felt_e2el_ms", formatTime], ["Cache hits", "cache_hit_rate", formatShare],
  ];
  const rows = groups.map(({ name, figures }) => {
    const verdicts = clauses.filter((clause) => kind === "class" && clause.class === name).map(({ clause, held }) =>
      html("span", { class: `badge ${held ? "meets" : "misses"}` }, `${clause} ${held ? "held" : "missed"}`));
    const cells = shown.map(([, figure, format = formatNumber]) => (figures[figure] === undefined ? undefined : format(figures[figure])));
    return [name, ...cells, verdicts.length > 0 ? html("span", {}, ...verdicts) : undefined];
  });
  return plainTable([["Name", "text"], ...shown.map(([title]) => /** @type {[string]} */ ([title])), ["SLO", "text"]], rows);
}

/**
 * @param {HTMLElement} host
 * @param {string} title
 * @param {Fact[]} facts
 * @param {Panel[]} panels
 */
function addSection(host, title, facts, panels, size = "") {
  const drawable = panels.filter(({ chart }) => chart.series.some(({ line }) => line.length > 1));
  if (facts.length + drawable.length === 0) return;
  host.append(html("h3", {}, title), facts.length > 0 ? factList(facts, "facts") : "");
  addPanels(host, drawable, size);
}

/**
 * Leaves out the panels that would be empty.
 * @param {HTMLElement} host
 * @param {Panel[]} panels
 */
function addPanels(host, panels, size = "") {
  const drawable = panels.filter(({ chart }) => chart.series.some(({ marks }) => marks.length > 0));
  const canvases = drawable.map(() => html("div", { class: "chart" }));
  const figures = drawable.map(({ caption }, i) => html("figure", {}, html("figcaption", {}, ...caption), canvases[i]));
  host.append(html("div", { class: `grid ${size}` }, ...figures));
  drawable.forEach(({ chart }, i) => drawChart(canvases[i], chart));
}

/**
 * Draws the percentiles that the run has enough requests for. An older result has only means.
 * @param {Point} point
 * @param {string} latency
 * @param {Look} look
 * @returns {Panel}
 */
function latencyOverTime(point, latency, look) {
  const series = ["p99", "p90", "median"].flatMap((key, i) => {
    const line = point.traces[`${key}_${latency}`] ?? [];
    const describe = (/** @type {XY} */ [seconds, millis]) => `${key} ${formatTime(millis)} around ${formatNumber(seconds)} s`;
    return line.length > 1 ? trace(line, { ...look, key }, describe, dashes[i]) : [];
  });
  if (series.length === 0) return overTime(`Mean ${latency.toUpperCase()}`, "ms", point.timeline, latency, look);
  const keys = series.map((line) => html("span", { class: "key" }, drawSwatch(line.look, false), line.look.key));
  const limits = (point.clauses ?? []).filter((clause) => !clause.class && latencyOf(clause.figure)?.[1] === latency)
    .map(({ limit, clause }) => ({ at: limit, label: clause }));
  return { caption: [latency.toUpperCase(), ...keys], chart: { x: { title: "seconds" }, y: { title: "ms" }, series, limits } };
}

/**
 * @param {string} caption
 * @param {XY[] | undefined} percentiles as [ms, percent]
 * @param {Look} look
 * @returns {Panel}
 */
function distribution(caption, percentiles = [], look) {
  const least = percentiles[0]?.[0] ?? 0;
  const most = percentiles.at(-1)?.[0] ?? 0;
  /** @type {Axis} */
  const x = least > 0 && most > 20 * least ? { title: "ms, log scale", log: 10 } : { title: "ms", fitted: true };
  const series = trace(percentiles, look, ([millis, percent]) => `${percent}% within ${formatTime(millis)}`);
  return { caption: [caption], chart: { x, y: { title: "percentile" }, series } };
}

/**
 * @param {string} caption
 * @param {string} unit
 * @param {Columns} columns
 * @param {string} name of the column to draw
 * @param {Look} look
 * @returns {Panel}
 */
function overTime(caption, unit, columns, name, look) {
  /** @type {XY[]} */
  const line = (columns[name] ?? []).flatMap((value, i) => (value === null ? [] : [[columns.seconds?.[i] ?? 0, value]]));
  const series = trace(line, look, ([seconds, value]) => `${formatNumber(value)} ${unit} at ${formatNumber(seconds)} s`);
  return { caption: [caption], chart: { x: { title: "seconds" }, y: { title: unit }, series } };
}

/**
 * @param {XY[]} line
 * @param {Look} look
 * @param {(at: XY) => string} describe
 * @returns {Series[]}
 */
function trace(line, look, describe, dash = "") {
  const kind = line.length > 6 ? "bare" : "plain";
  return [{ look: { ...look, dash }, line, marks: line.map((at) => ({ at, kind, describe: () => [new Text(describe(at))] })) }];
}
