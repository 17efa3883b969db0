// All that the fleet says is put into the page as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (name, attributes = {}, ...children) => fill(document.createElement(name), attributes, children);

export const shape = (name, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

// Text that has not changed is left alone, so that it stays selected and is not read out again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Gives a parent one child for each item. A child lasts as long as its key, and with it the keyboard's focus.
export function keep(parent, items, keyOf, make, update) {
  const known = new Map([...parent.children].map(child => [child.dataset.key, child]));
  const wanted = items.map(item => {
    const key = String(keyOf(item)), child = known.get(key) ?? make(item);
    known.delete(key);
    child.dataset.key = key;
    update(child, item);
    return child;
  });
  for (const gone of known.values()) gone.remove();
  wanted.forEach((child, i) => parent.children[i] === child || parent.insertBefore(child, parent.children[i] ?? null));
}

// A cell is text, or a function that updates it.
export function setRows(table, items, keyOf, cellsOf) {
  const headings = [...table.tHead.rows[0].cells];
  keep(table.tBodies[0], items, keyOf,
    () => element("tr", {}, ...headings.map(heading => element("td", {class: heading.className}))),
    (row, item) => cellsOf(item).forEach((cell, i) => typeof cell === "function" ? cell(row.cells[i]) : setText(row.cells[i], String(cell))));
}

export const state = name => cell => {
  cell.className = name;
  setText(cell, name);
};

export const meter = (share, text) => cell => {
  if (!$("progress", cell)) cell.replaceChildren(element("progress", {"aria-hidden": true}), element("span"));
  $("progress", cell).value = share || 0;
  setText($("span", cell), text);
};

function scaled(value, step, units) {
  const power = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log(value * 1.0005) / Math.log(step))));
  return `${Number((value / step ** power).toPrecision(value / step ** power >= 1000 ? 4 : 3))} ${units[power]}`;
}

export const bits = value => scaled(Math.round(value), 1000, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]);
export const bytes = value => scaled(Math.round(value), 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
export const duration = seconds => scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]);
export const percent = share => `${Math.round(100 * share)}%`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
