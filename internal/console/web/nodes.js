import {post} from "./api.js";
import {$, bits, bytes, element, keep, setRows, setText, state} from "./dom.js";
import {outcomes, report} from "./forms.js";
import {load} from "./map.js";

function actionsOf(node, {via, demo}) {
  const undo = node.state === "drained" || Boolean(node.notes?.includes("drained")), start = node.state === "down";
  const drain = {key: "drain", label: undo ? "Undrain" : "Drain", async run() {
    if (!undo && !confirm(`Take ${node.name} out of service?`)) return "";
    return `${node.name} is ${undo ? "back in service" : "drained"}. ${outcomes((await post("drain", {node: node.name, undo})).nodes)}`;
  }};
  const stop = {key: "stop", label: start ? "Start" : "Stop", async run() {
    await post("demo", {node: node.name, running: start});
    return `${node.name} has been ${start ? "started" : "stopped without warning"}.`;
  }};
  return demo && node.name !== via ? [drain, stop] : [drain];
}

export function drawNodes(overview, refresh) {
  const words = $("#filter").value.toLowerCase().split(/\s+/), onLinks = new Map();
  for (const link of overview.links) link.between.forEach(name => onLinks.set(name, (onLinks.get(name) ?? 0) + load(link)));
  const shown = overview.nodes.filter(node => words.every(word => [node.name, node.state, ...node.roles].join(" ").toLowerCase().includes(word)));
  setRows($("#nodes table"), shown, node => node.name, node => [
    node.name, state(node.state),
    cell => keep(cell, actionsOf(node, overview), action => action.key, () => element("button"), (button, action) => {
      setText(button, action.label);
      button.ariaLabel = `${action.label} ${node.name}`;
      button.onclick = () => report($("#nodes-result"), action.run).then(refresh);
    }),
    node.roles.join(", "), node.bits_per_second >= 1 ? bits(node.bits_per_second) : "", onLinks.get(node.name) >= 1e3 ? bits(onLinks.get(node.name)) : "",
    node.capacity_bytes ? `${bytes(node.stored_bytes)} of ${bytes(node.capacity_bytes)}` : "", node.notes?.join("; ") ?? "",
  ]);
}
