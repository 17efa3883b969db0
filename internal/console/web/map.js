import {$, bits, counted, keep, percent, setText, shape} from "./dom.js";
import {layout} from "./layout.js";

const symbols = {
  pop: r => `M0 ${-1.3 * r}L${1.3 * r} 0L0 ${1.3 * r}L${-1.3 * r} 0Z`,
  edge: r => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0Z`,
  core: r => `M${-r} ${-r}H${r}V${r}H${-r}Z`,
  other: r => `M0 ${-r}L${r} ${r}H${-r}Z`,
};

const map = $("#map"), [linkLayer, rateLayer, nodeLayer] = [shape("g"), shape("g"), shape("g")];
map.append(linkLayer, rateLayer, nodeLayer);

export const pair = between => between.toSorted().join(" ");
export const load = link => link.down ? 0 : link.bits_per_second[0] + link.bits_per_second[1];

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
}

function describe(link) {
  const [one, other] = link.between, [there, back] = link.bits_per_second;
  if (link.down) return `${one} – ${other} is down`;
  return `${one} → ${other}: ${bits(there)}\n${other} → ${one}: ${bits(back)}` + (link.rate ? `\n${percent(Math.max(there, back) / link.rate)} of ${bits(link.rate)}` : "");
}

// Only a change of the fleet or of the window moves the nodes, not one of their traffic.
let drawn = {};

// Traced is the pairs of nodes on a URL's path.
export function drawMap({nodes, links}, traced, choose) {
  const width = map.clientWidth, key = [width, ...nodes.map(node => node.name)].join();
  if (drawn.key !== key) drawn = {key, ...layout(nodes, links, width)};
  const {places, height, named, size} = drawn, busiest = Math.max(1e5, ...links.map(load)), unwell = nodes.filter(node => node.state !== "up");
  set(map, {height, "aria-label": `${counted(nodes.length, "node")}, of which ${unwell.length} not up, and ${counted(links.filter(link => link.down).length, "link")} down. The table of nodes has the details.`});

  keep(linkLayer, links, link => pair(link.between), () => shape("line", {}, shape("title")), (line, link) => {
    const [from, to] = link.between.map(name => places.get(name)), onPath = traced.has(pair(link.between));
    set(line, {
      x1: from.x, y1: from.y, x2: to.x, y2: to.y, "stroke-width": Math.max(onPath ? 3 : 1.2, size * Math.sqrt(load(link) / busiest)),
      class: `link ${link.down ? "down" : onPath ? "traced" : load(link) < 1e3 ? "idle" : ""}`,
    });
    setText(line.firstChild, describe(link));
  });
  const labelled = links.length <= width / 40 ? links.filter(link => load(link) >= busiest / 50) : [];
  keep(rateLayer, labelled, link => pair(link.between), () => shape("text"), (text, link) => {
    const [upper, lower] = link.between.map(name => places.get(name)).toSorted((a, b) => a.y - b.y || a.x - b.x), along = upper.x < lower.x ? .42 : .62; // Links that cross keep theirs apart.
    set(text, {x: upper.x + along * (lower.x - upper.x), y: upper.y + along * (lower.y - upper.y) + 4});
    setText(text, bits(load(link)));
  });
  keep(nodeLayer, nodes, node => node.name, node => {
    const group = shape("g", {}, shape("path"), shape("text"), shape("title"));
    group.addEventListener("click", () => choose(node.name));
    return group;
  }, (group, node) => {
    const {x, y} = places.get(node.name), [symbol, label, tip] = group.children, well = node.state === "up";
    const role = Object.keys(symbols).find(role => node.roles.includes(role)) ?? "other";
    set(group, {class: `node ${node.state}`, transform: `translate(${x} ${y})`});
    set(symbol, {d: symbols[role](role === "edge" && well ? size : Math.max(size, 6))});
    set(label, {y: role === "pop" ? -size - 10 : size + 17});
    setText(label, named || role === "pop" || !well && unwell.length <= 12 ? node.name + (well ? "" : ` (${node.state})`) : "");
    setText(tip, `${node.name}: ${node.roles.join(", ")}; ${node.state}`);
  });
}
