import {get, post, setToken, token, tokenIsSafe} from "./api.js";
import {$, bytes, counted} from "./dom.js";
import {pair} from "./map.js";

// Shows what comes of an action, or why it failed.
export async function report(output, action) {
  output.className = "";
  output.textContent = "Working…";
  try {
    output.textContent = await action();
  } catch (error) {
    output.className = "failed";
    output.textContent = `Not done: ${error.message}`;
  }
}

function onSubmit(form, action) {
  let busy = false;
  form.addEventListener("submit", async event => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    await report($("output", form), () => action(form.elements, $("output", form)));
    busy = false;
  });
}

export function outcomes(nodes) {
  const rest = nodes.filter(node => node.state !== "done");
  return [`Done on ${nodes.length - rest.length} of ${counted(nodes.length, "node")}.`, ...rest.map(node => `${node.node}: ${node.error ?? "pending; it catches up when it is back"}`)].join("\n");
}

function explanation(x) {
  const legs = x.path.map(leg => `To the ${leg.to === "pop" ? "PoP" : leg.to}: ${leg.hops.join(" → ")}`);
  const edges = x.choice?.edges.filter(edge => edge.listed).map(edge => `${edge.name} (${edge.reason})`) ?? [];
  const holders = x.holders.map(h => `${h.node} (${counted(h.chunks, "chunk")}, ${h.ttl_seconds > 0 ? `fresh for ${h.ttl_seconds} s` : "stale"}${h.pinned ? ", pinned" : ""})`);
  return [
    `Service ${x.service}, from ${x.origin}`,
    ...x.old_tier ? [`The cutover keeps ${x.choice?.viewer ? "this viewer" : "some viewers"} on ${x.old_tier.old}`] : [],
    ...x.choice?.prefix ? [`The viewer is in ${x.choice.prefix}`] : [],
    ...x.choice?.falls_back ? [`No edge is left: the viewer goes to ${x.choice.fallback}`] : edges.length > 0 ? [`Edges: ${edges.join("; ")}`] : [],
    ...legs, `Held by: ${holders.join(", ") || "no node"}`, ...x.silent ? [`No answer from: ${x.silent.join(", ")}`] : [],
  ].join("\n");
}

// Trace is given the pairs of nodes on a URL's path.
export function wireForms(trace) {
  // The demo's link brings its token, which must not stay in the address bar.
  const given = new URLSearchParams(location.hash.slice(1)).get("token"), field = $("#token input");
  if (given) {
    setToken(given);
    history.replaceState(null, "", location.pathname);
  }
  field.value = token();
  field.disabled = !tokenIsSafe;
  field.addEventListener("input", () => setToken(field.value));
  $("#token").addEventListener("submit", event => event.preventDefault());
  if (!tokenIsSafe) $("#token output").textContent = "The token would cross the network in the clear. Come through an SSH tunnel or an HTTPS proxy.";

  onSubmit($("#explain"), async ({url, viewer}) => {
    trace([]);
    const x = await get("explain", {url: url.value.trim(), viewer: viewer.value.trim()});
    trace(x.path.flatMap(leg => leg.hops.slice(1).map((hop, i) => pair([leg.hops[i], hop]))));
    return explanation(x);
  });
  onSubmit($("#purge"), async ({paths, stale}) => {
    const list = paths.value.split("\n").map(path => path.trim()).filter(Boolean), wide = list.filter(path => path.endsWith("*"));
    if (wide.length > 0 && !confirm(`Purge all that starts with\n${wide.join("\n")}`)) return "Nothing was purged.";
    return outcomes((await post("purge", {paths: list, stale: stale.checked})).nodes);
  });
  onSubmit($("#prefetch"), async ({url}, output) => {
    const told = r => [`Stored ${r.stored} of ${counted(r.objects, "object")}, ${bytes(r.bytes)}.`, ...r.faults ?? []].join("\n");
    return told(await post("prefetch", {url: url.value.trim()}, progress => output.textContent = told(progress)));
  });
}
