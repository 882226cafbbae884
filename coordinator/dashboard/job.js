import { jobButton } from "./actions.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { duration, fromNow, moment } from "./format.js";
import { badge, badges, card, cells, facts, miner, note, stateOf, table, tenantChip, timeTaken } from "./parts.js";
import { stageTimes, timeline } from "./timeline.js";
import { againstUsual } from "./usual.js";

/** @type {Page} */
export async function jobPage([, id]) {
  const [job, { now_ms }, circuits] = await Promise.all([api.job(id), api.overview(), api.circuits()]);
  const usual = circuits.find((circuit) => circuit.name === job.circuit)?.usual ?? {};
  const isStopped = job.state === "failed" || job.state === "cancelled";
  const headings = ["#", "State", "Attempts", "Synth node", "GPU node", "Device", "Kernels", "Last failed attempt"];
  return () => [
    card(
      [h("span.id", {}, job.id), " ", badges(job)],
      jobButton(job),
      job.label && h("p", {}, h("bdi.label", {}, job.label)),
      cells(job),
      note(job),
      facts([
        ["Circuit", job.circuit],
        ["Priority", job.priority],
        ["Miner", [miner(job) ?? "–", tenantChip(job.tenant)]],
        ["Sector", job.sector_number],
        ["Submitted", moment(job.created_at_ms)],
        [job.ended_at_ms ? "Took" : "So far", duration(timeTaken(job, now_ms))],
        [job.deadline_ms ? "Deadline" : "Due", job.due_ms && moment(job.due_ms)],
        ["Should end", job.eta_ms && fromNow(job.eta_ms, now_ms)],
      ]),
    ),
    againstUsual(job, usual, now_ms),
    card(
      "Timeline",
      h("span.muted", {}, isStopped ? "Hatched partitions were not finished" : "Each partition's latest attempt"),
      timeline(job, now_ms),
      stageTimes(job),
    ),
    card(
      "Partitions",
      null,
      table(
        headings,
        job.partitions.map((partition, index) => row(job, partition, index)),
      ),
    ),
  ];
}

/** @param {Job} job @param {Partition} partition @param {number} index */
function row(job, partition, index) {
  const { attempts, synth_node, node, device, timings, kernel_phases, last_error } = partition;
  const phases = Object.entries(kernel_phases).map(([phase, ms]) => `${phase.replace(/_ms$/, "")}: ${duration(ms)}`);
  return h(
    "tr",
    {},
    [index, badge(stateOf(job, partition)), attempts, synth_node, node, device].map((value) =>
      h("td.nowrap", {}, value ?? "–"),
    ),
    h("td.nowrap", { title: phases.join("\n") }, "kernel_ms" in timings ? duration(timings.kernel_ms) : "–"),
    h("td.wide", {}, last_error ? [last_error.detail, " ", h("code", {}, last_error.code)] : "–"),
  );
}
