"use strict";

/**
 * Makes an element. Strings become text nodes, so nothing from a result is read as markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} E
 * @param {string} id
 * @param {new () => E} type
 */
function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Sets a menu's options, keeps its choice if that is still among them, and hides a menu of one.
 * @param {HTMLSelectElement} menu
 * @param {[value: string, text: string][]} options
 */
function setOptions(menu, options) {
  const chosen = menu.value;
  menu.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
  menu.parentElement?.toggleAttribute("hidden", options.length < 2);
}

/** @param {Fact[]} facts */
function factList(facts, className = "") {
  const items = facts.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  return html("dl", { class: className }, ...items);
}

/**
 * Makes a table that is not sorted, without the columns that no row fills.
 * @param {[title: string, className?: string][]} columns
 * @param {(Node | string | undefined)[][]} rows
 */
function plainTable(columns, rows) {
  /** @type {(tag: string, cells: (Node | string | undefined)[]) => HTMLElement} */
  const row = (tag, cells) => html("tr", {}, ...columns.flatMap(([, className = ""], i) =>
    rows.some((other) => other[i] !== undefined) ? [html(tag, { class: className }, cells[i] ?? "–")] : []));
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, row("th", columns.map(([title]) => title))), html("tbody", {}, ...rows.map((cells) => row("td", cells)))));
}

const wholeNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

/** @param {number | undefined} value */
function formatNumber(value) {
  if (value === undefined) return "–";
  return value >= 100 || Number.isInteger(value) ? wholeNumber.format(value) : threeDigits.format(value);
}

/** @param {number} share */
const formatShare = (share) => `${formatNumber(100 * share)}%`;

/** @param {number} price */
const formatDollars = (price) => `$${price < 1 ? threeDigits.format(price) : price.toFixed(2)}`;

/** @param {number} millis */
function formatTime(millis) {
  return millis >= 10000 ? `${formatNumber(millis / 1000)} s` : `${formatNumber(millis)} ms`;
}

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}
