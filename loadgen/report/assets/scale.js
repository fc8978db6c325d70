"use strict";

/**
 * Maps values onto the pixels from one end of an axis to the other.
 * @param {Axis} axis
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 * @param {number} spacing the least pixels between ticks
 * @returns {Scale}
 */
function makeScale(axis, values, from, to, spacing) {
  const room = Math.max(Math.floor(Math.abs(to - from) / spacing), 2);
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b), axis.upTo ?? 0);
  const { low, high, ticks } = axis.log
    ? logRange(least, most, room, axis.log)
    : linearRange(axis.fitted ? least : 0, most, room);
  const warp = axis.log ? Math.log : Number;
  return { ticks, place: (value) => from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low)) };
}

/**
 * @param {number} least
 * @param {number} most
 * @param {number} room for this many ticks
 */
function linearRange(least, most, room) {
  const margin = Math.max((most - least) * 0.04, most * 0.005) || 1;
  const low = Math.max(least - margin, 0);
  const high = most + margin;
  const rough = (high - low) / (room + 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) ticks.push(i * step);
  return { low, high, ticks };
}

/**
 * @param {number} least
 * @param {number} most
 * @param {number} room for this many ticks
 * @param {number} base
 */
function logRange(least, most, room, base) {
  const margin = Math.max((most / least) ** 0.04, 1.05);
  const low = least / margin;
  const high = most * margin;
  /** @type {number[]} */
  const powers = [];
  for (let n = Math.floor(Math.log(low) / Math.log(base)); base ** n <= high; n++) powers.push(base ** n);
  /** @param {number[]} factors */
  const multiples = (factors) => powers.flatMap((power) => factors.map((f) => f * power)).filter((v) => v >= low && v <= high);

  let ticks = multiples(base === 10 ? [1, 2, 5] : [1]);
  if (ticks.length > room + 1) ticks = multiples([1]);
  const stride = Math.ceil(ticks.length / (room + 1));
  ticks = ticks.filter((_, i) => i % stride === 0);
  if (ticks.length < 2) ticks = linearRange(least, most, room).ticks.filter((v) => v >= low && v <= high);
  return { low, high, ticks };
}

const plainTick = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });
const compactTick = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

/**
 * @param {Axis} axis
 * @param {number[]} ticks
 */
function tickTexts(axis, ticks) {
  const compact = axis.log !== 2 && ticks.some((value) => value >= 10000);
  return ticks.map((value) => (compact ? compactTick : plainTick).format(value).replace("K", "k"));
}
