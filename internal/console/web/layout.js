// Nodes hang from the PoPs by their cheapest ways: in rows if there is room for their names, and else in rings.

function tree(nodes, links) {
  const all = new Map(nodes.map(node => [node.name, {node, cost: node.roles.includes("pop") ? 0 : Infinity, neighbours: [], children: []}]));
  for (const {between, cost} of links) {
    const [one, other] = between.map(name => all.get(name));
    one.neighbours.push([other, cost]);
    other.neighbours.push([one, cost]);
  }
  const root = {children: []};
  for (const open = new Set(all.values()); open.size > 0;) {
    const next = [...open].reduce((best, candidate) => candidate.cost < best.cost ? candidate : best);
    open.delete(next);
    for (const [neighbour, cost] of next.neighbours) {
      if (next.cost + cost < neighbour.cost) Object.assign(neighbour, {cost: next.cost + cost, parent: next});
    }
  }
  for (const branch of all.values()) (branch.parent ?? root).children.push(branch);
  let leaves = 0, deepest = 0;
  (function place(branch, depth) {
    branch.children.forEach(child => place(child, depth + 1));
    branch.depth = depth;
    branch.at = branch.children.length > 0 ? (branch.children[0].at + branch.children.at(-1).at) / 2 : leaves++;
    deepest = Math.max(deepest, depth);
  })(root, -1);
  return {branches: [...all.values()], leaves, deepest, roots: root.children.length};
}

// Returns where each node is, by name, in a picture of some width.
export function layout(nodes, links, width) {
  const {branches, leaves, deepest, roots} = tree(nodes, links), places = new Map();
  if (width / leaves >= 56 && deepest <= 6) {
    const row = deepest > 0 ? Math.min(Math.max(90, width / 5), 420 / deepest) : 0;
    for (const {node, at, depth} of branches) places.set(node.name, {x: width * (at + .5) / leaves, y: 40 + row * depth});
    return {places, height: 90 + row * deepest, named: true, size: 11};
  }
  const height = Math.min(width, 640), inner = roots > 1 ? .6 : 0;
  for (const {node, at, depth} of branches) {
    const angle = 2 * Math.PI * at / leaves, reach = (depth + inner) / (deepest + inner || 1);
    places.set(node.name, {x: width / 2 + reach * (width / 2 - 44) * Math.sin(angle), y: height / 2 - reach * (height / 2 - 28) * Math.cos(angle)});
  }
  return {places, height, named: nodes.length <= width / 20, size: Math.max(3.5, Math.min(10, 1.2 * width / leaves))};
}
