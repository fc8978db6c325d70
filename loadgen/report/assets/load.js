"use strict";

/** @param {Clause} clause */
const clauseName = (clause) => (clause.class ? `${clause.clause} for class ${clause.class}` : clause.clause);

/**
 * Splits a figure such as p99_felt_ttft_ms into its statistic and its latency.
 * @param {string} figure
 */
const latencyOf = (figure) => /^(mean|median|min|max|std|p[\d.]+)_(?:felt_)?(\w+?)(?:_ms)?$/.exec(figure.replace(/^p50_/, "median_"))?.slice(1);

/**
 * Draws each clause of the SLO against the load, then the other latencies, throughput and goodput.
 * @param {View} view
 * @param {string} statistic
 */
function drawAgainstLoad(view, statistic) {
  const byRate = view.points.every((point) => point.rate > 0);
  /** @param {Point} point */
  const loadOf = (point) => (byRate ? point.rate : point.concurrency);
  const loads = view.points.map(loadOf).filter((load) => load > 0);
  /** @type {Axis} */
  const x = { title: byRate ? "Offered rate, arrivals/s" : "Concurrent requests", fitted: true };
  if (Math.max(...loads) > (byRate ? 20 : 4) * Math.min(...loads)) Object.assign(x, { title: `${x.title}, log scale`, log: byRate ? 10 : 2 });

  /** @type {(caption: string, unit: string, valueOf: (point: Point) => number | undefined, limits?: Guide[]) => Panel} */
  const panel = (caption, unit, valueOf, limits = []) => {
    const values = [...view.points.flatMap((point) => valueOf(point) ?? []), ...limits.map(({ at }) => at)];
    const log = unit === "ms" && Math.min(...values) > 0 && Math.max(...values) > 20 * Math.min(...values) ? 10 : undefined;
    const series = seriesOf(view, loadOf, valueOf, false);
    return { caption: [caption], chart: { x, y: { title: log ? `${unit}, log scale` : unit, log }, series, limits } };
  };
  /** @param {string} name */
  const has = (name) => view.points.some((point) => point.figures[name] !== undefined);

  const clauses = [...groupBy(view.points.flatMap((point) => point.clauses ?? []), clauseName)];
  const panels = clauses.map(([name, [{ figure, limit, class: group }]]) => {
    const [of, latency] = latencyOf(figure) ?? [];
    const scale = figure.endsWith("_rate") ? 100 : 1;
    const unit = latency ? "ms" : scale > 1 ? "%" : figure.replaceAll("_", " ");
    const caption = (latency ? `${of} ${latency.toUpperCase()}` : figure) + (group ? `, class ${group}` : "");
    return panel(caption, unit, (point) => {
      const value = point.clauses?.find((clause) => clauseName(clause) === name)?.value;
      return typeof value === "number" ? scale * value : undefined;
    }, [{ at: scale * limit, label: `SLO ${latency ? formatTime(limit) : formatNumber(scale * limit)}` }]);
  });
  for (const latency of ["ttft", "tpot", "e2el"]) {
    const caption = `${statistic} ${latency.toUpperCase()}`;
    const drawn = panels.some((other) => other.caption[0] === caption) && view.points.every((point) => point.clauses);
    if (!drawn) panels.push(panel(caption, "ms", (point) => point.figures[`${statistic}_${latency}_ms`]));
  }
  for (const [caption, unit, name] of [
    ["Output throughput", "tokens/s", "output_throughput"],
    ["Input throughput", "tokens/s", "input_throughput"],
    ["Inputs", "inputs/s", "inputs_per_second"],
    has("request_goodput") ? ["Goodput", "requests/s", "request_goodput"] : ["Completed (--goodput gives goodput)", "requests/s", "request_throughput"],
    ["Acceptance length", "tokens per step", "accept_length"],
    ["Cost", "$ per million tokens", "cost_per_million_tokens"],
    ["Energy", "J per token", "joules_per_total_token"],
  ]) panels.push(panel(caption, unit, (point) => point.figures[name]));

  byId("against", HTMLElement).textContent = `Latency and throughput against ${byRate ? "offered rate" : "concurrency"}`;
  byId("panels", HTMLElement).replaceChildren();
  addPanels(byId("panels", HTMLElement), panels);
}

/** @param {View} view */
function drawErrors(view) {
  const rows = view.points.flatMap((point) => Object.entries(point.errors ?? {}).map(([kind, { count, example }]) => {
    const { completed = 0, failed = 0 } = point.figures;
    return [view.nameOf(point) || undefined, point.pace, kind, formatNumber(count), formatShare(count / (completed + failed)), example];
  }));
  const host = byId("errors", HTMLElement);
  host.hidden = rows.length === 0;
  host.replaceChildren(html("h2", {}, "Errors by kind"),
    plainTable([["Curve", "text"], ["Load", "text"], ["Kind", "text"], ["Requests"], ["Share"], ["First message", "text long"]], rows));
}
