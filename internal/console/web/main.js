import {get} from "./api.js";
import {chart} from "./chart.js";
import {$, bits, bytes, counted, duration, element, keep, percent, setRows, setText} from "./dom.js";
import {wireForms} from "./forms.js";
import {drawMap} from "./map.js";
import {drawNodes} from "./nodes.js";
import {refreshPlanning} from "./planning.js";

const period = 2000;
const rate = key => point => 8 * point[key] / point.seconds;
const charts = [
  chart($("#throughput"), bits, 1000, [["To players", rate("served_bytes")], ["Transit", rate("transit_bytes")]]),
  chart($("#hits"), percent, 1, [["Edges", point => point.hit_ratios.edge], ["Cores", point => point.hit_ratios.core], ["PoPs", point => point.hit_ratios.pop]]),
  chart($("#latency"), duration, 1e-4, [["Median", point => point.header_seconds_p50], ["95th percentile", point => point.header_seconds_p95]]),
];
const {player} = await (await fetch("demo.json")).json();
let overview, points = [], span, traced = new Set();

function drawTiles() {
  const sum = (key, of = points) => of.reduce((total, point) => total + point[key], 0), recent = points.filter(point => point.start + point.seconds > points.at(-1).start + points.at(-1).seconds - 6);
  const now = key => sum(key, recent) / (sum("seconds", recent) || 1), served = sum("served_bytes"), saved = served - sum("transit_bytes");
  const states = Object.entries(Object.groupBy(overview.nodes, node => node.state)).filter(([state]) => state !== "up");
  keep($("#tiles"), [
    ["Transit saved", served > 0 ? percent(Math.max(0, saved) / served) : "–", `${bytes(Math.max(0, saved))} of ${bytes(served)}`],
    ["To players", bits(8 * now("served_bytes")), `${counted(Math.round(now("requests")), "request")} a second`],
    ["Transit", bits(8 * now("transit_bytes")), `${bytes(sum("transit_bytes"))} in all`],
    ["Failed requests", sum("failed_requests").toLocaleString("en"), `of ${sum("requests").toLocaleString("en")}`],
    ["Nodes up", `${overview.nodes.filter(node => node.state === "up").length} of ${overview.nodes.length}`, states.map(([state, nodes]) => `${nodes.length} ${state}`).join(", ") || `as ${overview.via} sees them`],
  ], ([name]) => name, () => element("div", {}, element("dt"), element("dd"), element("dd")), (tile, texts) => texts.forEach((text, i) => setText(tile.children[i], text)));
}

function readable(path) {
  try {
    return decodeURI(path).replace(/\p{C}/gu, encodeURI);
  } catch {
    return path;
  }
}

function chooseNode(name) {
  $("#filter").value = name;
  $("#filter").focus();
  draw();
}

function draw() {
  if (!overview) return;
  drawTiles();
  drawMap(overview, traced, chooseNode);
  drawNodes(overview, refresh);
  setRows($("#titles"), overview.titles.slice(0, player ? 5 : 10), title => title.title, title => [readable(title.title), title.views.toLocaleString("en")]);
  // A fleet that has just begun to serve gets the whole width.
  const shown = points.slice(Math.min(Math.max(0, points.findIndex(point => point.requests > 0) - 1), Math.max(0, points.length - 30)));
  for (const update of charts) update(shown, shown.at(-1)?.start - shown[0]?.start || span);
}

function showProblem(text) {
  $("#problem").hidden = !text;
  setText($("#problem"), text ?? "");
}

// The last two periods are asked for again, as they may not have been complete.
async function refresh() {
  const wanted = Number($("#span").value);
  try {
    const latest = await get("overview", {seconds: wanted, from: wanted === span ? points.at(-2)?.start ?? 0 : 0});
    if (wanted !== Number($("#span").value)) return;
    const first = latest.points[0]?.start ?? Infinity, last = latest.points.at(-1)?.start ?? 0;
    points = [...wanted === span ? points.filter(point => point.start < first && point.start > last - span) : [], ...latest.points];
    const serves = ({nodes}) => nodes.some(node => node.state === "up" && node.roles.includes("edge"));
    if (player && overview && !serves(overview) && serves(latest)) $("#demo iframe").src = player; // It may hold a refusal.
    [overview, span] = [{...latest, demo: Boolean(player)}, wanted];
    showProblem(overview.control_problem && `Only the traffic of ${overview.via} is shown: ${overview.control_problem}`);
    draw();
    refreshPlanning(overview.has_planner);
  } catch (error) {
    showProblem(`This node does not answer, so all below is out of date (${error.message}). Any node's admin address has the console.`);
  }
}

if (player) {
  $("#demo").hidden = false;
  for (const field of document.querySelectorAll("[name=url]")) field.placeholder = "/clip/manifest.mpd";
  $("[name=paths]").placeholder = "/clip/*";
  $("[name=viewer]").placeholder = "10.1.0.7";
  $("#demo iframe").src = player;
}
wireForms(pairs => {
  traced = new Set(pairs);
  draw();
});
$("#span").addEventListener("change", refresh);
$("#filter").addEventListener("input", draw);
window.addEventListener("resize", draw);
for (;; await new Promise(resolve => setTimeout(resolve, period))) {
  if (!document.hidden || !overview) await refresh();
}
