// Where the work is, stage by stage.

import * as api from "./api.js";
import { h } from "./dom.js";
import { count, counted, minute, percent } from "./format.js";
import { lane, laneLegend } from "./lanes.js";
import { card, empty, legend, meter, tile } from "./parts.js";

/** Each state of a partition, its meaning, and the stage that it belongs to or waits for. */
const STAGES = [
  ["queued", "Waiting their turn", "synthesis"],
  ["synthesizing", "Building the witness", "synthesis"],
  ["ready", "Waiting for a GPU worker", "proving"],
  ["fetching", "On its way there", "transfer"],
  ["proving", "With a GPU worker", "proving"],
  ["verifying", "With the coordinator", "verification"],
];
const RECENT_MINUTES = 10;

/** @type {Page} */
export async function pipelinePage() {
  const [overview, nodes, turns] = await Promise.all([api.overview(), api.nodes(), api.turns()]);
  const lanes = nodes.flatMap((node) => node.devices.map((device) => lane(node, device, turns)));
  return () => [
    h("div.tiles", {}, tiles(overview, nodes)),
    card("Partitions by stage", null, verdict(overview), h("ol.pipeline", {}, pipeline(overview))),
    card(
      "GPUs",
      lanes.length > 0 && laneLegend(),
      lanes.length > 0
        ? lanes
        : empty("No GPU node is running. Start one with ", h("code", {}, "proofyard gpu-node"), "."),
    ),
    card(
      "Jobs a minute",
      legend([
        ["done", "done"],
        ["failed", "failed or cancelled"],
      ]),
      chart(overview.throughput),
    ),
  ];
}

/** @param {Minute[]} minutes */
const doneIn = (minutes) => minutes.reduce((sum, { done }) => sum + done, 0);

/** @param {Overview} overview @param {ClusterNode[]} nodes */
function tiles({ jobs, throughput }, nodes) {
  const lately = `${count(doneIn(throughput.slice(-RECENT_MINUTES)))} in the last ${RECENT_MINUTES}\u00a0min`;
  const devices = nodes.flatMap((node) => node.devices);
  const busy = devices.reduce((sum, device) => sum + device.busy_share, 0) / devices.length;
  const synthNodes = counted(nodes.filter((node) => node.role === "synth").length, "synth node");
  return [
    tile("Proofs, last hour", count(doneIn(throughput)), lately, "jobs?state=done"),
    tile(
      "Unfinished jobs",
      count(jobs.running + jobs.queued),
      `${count(jobs.running)} running, ${count(jobs.queued)} queued`,
      "jobs",
    ),
    tile(
      "Failed jobs",
      count(jobs.failed),
      `and ${count(jobs.cancelled)} cancelled`,
      "jobs?state=failed",
      jobs.failed > 0,
    ),
    tile(
      "GPUs busy",
      devices.length > 0 ? percent(busy) : "–",
      `${counted(devices.length, "device")}, ${synthNodes}`,
      "nodes",
    ),
  ];
}

/** @param {Overview} overview */
function verdict({ bottleneck, jobs }) {
  if (bottleneck)
    return h("p.verdict.held-up", {}, h("strong", {}, `Bottleneck: ${bottleneck.stage}. `), bottleneck.advice);
  const [state, detail] =
    jobs.running + jobs.queued > 0
      ? ["Keeping up. ", "No stage holds the queue up."]
      : ["Idle. ", "No job is waiting."];
  return h("p.verdict", {}, h("strong", {}, state), detail);
}

/** @param {Overview} overview */
function pipeline({ partitions, bottleneck }) {
  const deepest = Math.max(1, ...STAGES.map(([state]) => partitions[state]));
  return STAGES.map(([state, meaning, stage]) =>
    h(
      "li",
      { class: `${state} ${stage === bottleneck?.stage ? "held-up" : ""}` },
      h("span.name", {}, state),
      h("strong", {}, count(partitions[state])),
      meter(partitions[state] / deepest),
      h("span.muted", {}, meaning),
    ),
  );
}

/** @param {Minute[]} minutes */
function chart(minutes) {
  const most = Math.max(...minutes.map(({ done, stopped }) => done + stopped));
  if (most === 0) return empty("No job has ended in the last hour.");
  const bar = (/** @type {Minute} */ { from_ms, done, stopped }) =>
    h(
      "div",
      { title: `${minute(from_ms)}: ${count(done)} done, ${count(stopped)} failed or cancelled` },
      stopped > 0 && h("span.failed", { style: `height: ${(100 * stopped) / most}%` }),
      done > 0 && h("span.done", { style: `height: ${(100 * done) / most}%` }),
    );
  const ticks = [minute(minutes[0].from_ms), minute(minutes[minutes.length / 2].from_ms), "now"];
  return [
    h("div.muted.scale", {}, count(most)),
    h(
      "div.bars",
      { role: "img", "aria-label": `${counted(doneIn(minutes), "job")} done in the last hour` },
      minutes.map(bar),
    ),
    h(
      "div.axis",
      {},
      ticks.map((tick) => h("span", {}, tick)),
    ),
  ];
}
