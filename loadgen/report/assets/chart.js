"use strict";

const margin = { top: 10, right: 16, bottom: 42, left: 60 };
/** Past this many marks, a chart draws thinner and leaves out its notes. */
const crowd = 70;
/** How near the pointer must come to a mark, in pixels. */
const reach = 32;

const shapes = [
  "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
  "M-3.6 -3.6h7.2v7.2h-7.2z",
  "M0 -4.8l4.6 8h-9.2z",
  "M0 -5l5 5l-5 5l-5 -5z",
  "M0 4.8l4.6 -8h-9.2z",
];
const dashes = ["", "dashed", "dotted"];
const cross = "M-4.5 -4.5l9 9m0 -9l-9 9";

/**
 * Draws a chart to fill its host, in place of whatever was there.
 * @param {HTMLElement} host
 * @param {Chart} chart
 */
function drawChart(host, chart) {
  const marks = chart.series.flatMap((series) => series.marks);
  if (marks.length === 0) {
    host.replaceChildren(html("p", { class: "quiet" }, "No result shown has this figure."));
    return;
  }
  const { clientWidth: width, clientHeight: height } = host;
  const x = makeScale(chart.x, marks.map((mark) => mark.at[0]), margin.left, width - margin.right, 56);
  const limits = (chart.limits ?? []).map(({ at }) => at);
  const y = makeScale(chart.y, [...marks.map((mark) => mark.at[1]), ...limits], height - margin.bottom, margin.top, 40);
  const placed = marks.map((mark) => ({ mark, x: x.place(mark.at[0]), y: y.place(mark.at[1]) }));
  const crowded = marks.filter((mark) => mark.kind !== "bare").length > crowd;

  const label = `${chart.y.title} against ${chart.x.title}`;
  const picture = svg("svg", { width, height, role: "img", "aria-label": label, class: crowded ? "crowded" : "" },
    drawAxes(chart, x, y, width, height),
    svg("text", { class: "watermark", x: margin.left + 10, y: height - margin.bottom - 10 }, chart.watermark ?? ""),
    ...drawGuides(chart, x, y, width, height),
    ...(chart.frontiers ?? []).map((line) => drawLine(line, x, y, "frontier")),
    ...chart.series.map((series) => drawSeries(series, x, y, crowded ? 0.7 : 1)),
    ...(crowded ? [] : drawNotes(placed, width)),
    ...placed.filter((p) => p.mark.ringed).map((p) => svg("circle", { class: "ring", cx: p.x, cy: p.y, r: 9 })));
  followPointer(host, picture, placed);
  host.replaceChildren(picture);
}

/**
 * @param {Chart} chart
 * @param {Scale} x
 * @param {Scale} y
 * @param {number} width
 * @param {number} height
 */
function drawAxes(chart, x, y, width, height) {
  const right = width - margin.right;
  const bottom = height - margin.bottom;
  const across = tickTexts(chart.x, x.ticks).flatMap((text, i) => {
    const at = x.place(x.ticks[i]);
    return [svg("path", { class: "rule", d: `M${at} ${margin.top}V${bottom}` }), svg("text", { x: at, y: bottom + 16 }, text)];
  });
  const up = tickTexts(chart.y, y.ticks).flatMap((text, i) => {
    const at = y.place(y.ticks[i]);
    return [
      svg("path", { class: "rule", d: `M${margin.left} ${at}H${right}` }),
      svg("text", { x: margin.left - 6, y: at + 4, "text-anchor": "end" }, text),
    ];
  });
  return svg("g", { "text-anchor": "middle" }, ...across, ...up,
    svg("path", { class: "rule", d: `M${margin.left} ${bottom}H${right}` }),
    svg("text", { x: (margin.left + right) / 2, y: height - 6 }, chart.x.title),
    svg("text", { transform: `translate(11 ${(margin.top + bottom) / 2}) rotate(-90)` }, chart.y.title));
}

/**
 * @param {Chart} chart
 * @param {Scale} x
 * @param {Scale} y
 * @param {number} width
 * @param {number} height
 */
function drawGuides({ limits = [], stages = [] }, x, y, width, height) {
  const right = width - margin.right;
  const starts = stages.map(({ at }) => x.place(at)).filter((at) => at < right);
  return [
    ...limits.flatMap(({ at, label }) => [
      svg("path", { class: "limit", d: `M${margin.left} ${y.place(at)}H${right}` }),
      svg("text", { class: "note", x: margin.left + 4, y: y.place(at) - 4 }, label),
    ]),
    ...starts.flatMap((at, i) => {
      const fits = (starts[i + 1] ?? width) - at > 6.5 * stages[i].label.length;
      const name = svg("text", { class: "note", x: at + 3, y: margin.top - 2 }, fits ? stages[i].label : "");
      return [svg("path", { class: "stage", d: `M${at} ${margin.top}V${height - margin.bottom}` }), name];
    }),
  ];
}

/**
 * @param {XY[]} line
 * @param {Scale} x
 * @param {Scale} y
 * @param {string} className
 */
function drawLine(line, x, y, className) {
  const points = line.map((at) => `${x.place(at[0]).toFixed(1)},${y.place(at[1]).toFixed(1)}`).join(" ");
  return svg("polyline", { class: `line ${className}`, points });
}

/**
 * @param {Series} series
 * @param {Scale} x
 * @param {Scale} y
 * @param {number} size of the marks
 */
function drawSeries({ look, line, marks }, x, y, size) {
  const drawn = marks.filter((mark) => mark.kind !== "bare").map((mark) => svg("path", {
    class: `mark ${mark.kind}`,
    d: mark.kind === "invalid" ? cross : shapes[look.shape % shapes.length],
    transform: `translate(${x.place(mark.at[0])} ${y.place(mark.at[1])}) scale(${size})`,
  }));
  return svg("g", { color: look.color, "data-key": look.key }, drawLine(line, x, y, look.dash), ...drawn);
}

/**
 * Writes each mark's note above it and to the right, where that covers nothing.
 * @param {Placed[]} placed
 * @param {number} width
 */
function drawNotes(placed, width) {
  const taken = placed.map(({ x, y }) => ({ left: x - 5, right: x + 5, middle: y }));
  return placed.flatMap(({ mark: { note, ringed }, x, y }) => {
    if (!note) return [];
    const left = x + (ringed ? 11 : 7);
    const box = { left, right: left + 2 + 6.5 * note.length, middle: y - 7 };
    const covers = taken.some((other) => other.left < box.right && box.left < other.right && Math.abs(other.middle - box.middle) < 11);
    if (covers || box.right > width) return [];
    taken.push(box);
    return [svg("text", { class: "note", x: box.left, y: box.middle + 3 }, note)];
  });
}

/**
 * Describes the mark that is nearest to the pointer, and picks it on a click.
 * @param {HTMLElement} host
 * @param {SVGElement} picture
 * @param {Placed[]} placed
 */
function followPointer(host, picture, placed) {
  const ring = picture.appendChild(svg("circle", { class: "ring", r: 0 }));
  /** @param {MouseEvent} event */
  const hover = (event) => {
    const box = picture.getBoundingClientRect();
    /** @param {Placed} p */
    const distance = (p) => Math.hypot(box.left + p.x - event.clientX, box.top + p.y - event.clientY);
    const nearest = placed.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const near = distance(nearest) <= reach;
    fill(ring, { cx: nearest.x, cy: nearest.y, r: near ? 7 : 0 }, []);
    host.classList.toggle("pickable", near && nearest.mark.pick !== undefined);
    if (near) showTooltip(nearest.mark.describe(), box.left + nearest.x, box.top + nearest.y);
    else hideTooltip();
    return near ? nearest.mark : undefined;
  };
  picture.addEventListener("mousemove", hover);
  picture.addEventListener("click", (event) => hover(event)?.pick?.());
  picture.addEventListener("mouseleave", () => {
    ring.setAttribute("r", "0");
    hideTooltip();
  });
}

/**
 * @param {Node[]} content
 * @param {number} x
 * @param {number} y
 */
function showTooltip(content, x, y) {
  const tooltip = byId("tooltip", HTMLElement);
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const gap = 14;
  const left = x + gap + width < document.documentElement.clientWidth ? x + gap : x - gap - width;
  const top = y + gap + height < window.innerHeight ? y + gap : y - gap - height;
  tooltip.style.left = `${Math.max(left, 4)}px`;
  tooltip.style.top = `${Math.max(top, 4)}px`;
}

function hideTooltip() {
  byId("tooltip", HTMLElement).hidden = true;
}

/** @param {Look} look */
function drawSwatch(look, marked = true) {
  return svg("svg", { class: "swatch", viewBox: "-11 -6 22 12", color: look.color },
    svg("path", { class: `line ${look.dash}`, d: "M-11 0h22" }),
    marked ? svg("path", { class: "mark", d: shapes[look.shape % shapes.length], transform: "scale(0.8)" }) : "");
}
