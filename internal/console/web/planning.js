import {get} from "./api.js";
import {$, bytes, counted, meter, percent, setRows, setText, state} from "./dom.js";

function drawPlan(plan) {
  const version = plan.applied?.at(-1), announced = plan.announced?.length ?? 0;
  setText($("#plan p"), (version ? `Plan ${version} is in force, with ${counted(plan.titles.length, "title")}.` : "No plan is in force; “vipeer plan” makes one.") +
    ` Fill window: ${plan.window}.` + (announced > 0 ? ` Announced: ${counted(announced, "title")}.` : ""));
  setRows($("#plan table"), plan.nodes, node => node.node, node => [
    node.node, `${node.ready_titles} of ${node.titles}`, meter(node.ready_bytes / node.bytes, `${bytes(node.ready_bytes)} of ${bytes(node.bytes)}`),
    node.silent ? "it does not report" : node.faults?.join("; ") ?? "",
  ]);
}

function drawJobs({jobs, workers, scheduler}) {
  const slots = workers.reduce((sum, worker) => sum + worker.slots, 0);
  setText($("#jobs p"), `${counted(workers.length, "worker")} with ${counted(slots, "slot")}, under ${scheduler.split(":")[0]}.` + (jobs.length > 0 ? "" : " No job has been submitted."));
  setRows($("#jobs table"), jobs.filter((job, i) => !job.ended || i >= jobs.length - 8).toReversed(), job => job.id, job => [
    job.id, job.kind, job.user ?? "", state(job.state),
    job.ended ? job.error ?? `${((Date.parse(job.ended) - Date.parse(job.submitted)) / 1000).toFixed(1)} s` : meter(job.progress, `${percent(job.progress)} of ${job.step}`),
  ]);
}

// Each is asked for by itself, as a missing planner is waited for.
export function refreshPlanning(hasPlanner) {
  for (const [call, draw] of [["plan", drawPlan], ["jobs", drawJobs]]) {
    const section = $(`#${call}`);
    if (!hasPlanner) {
      setText($("p", section), "This needs a control plane and a planner.");
    } else if (!section.dataset.asking) {
      section.dataset.asking = true;
      get(call).then(draw).catch(error => setText($("p", section), `Not known now: ${error.message}`)).finally(() => delete section.dataset.asking);
    }
  }
}
