// Where each partition of a job spent its time.

import { h } from "./dom.js";
import { duration } from "./format.js";

const MAX_ROOMY_ROWS = 24;
/** In order: each timing, its name and its colour. */
export const STEPS = [
  ["queue_ms", "Queued", "queued"],
  ["synthesis_ms", "Synthesis", "synthesizing"],
  ["ready_ms", "Waiting for a worker", "ready"],
  ["transfer_ms", "Transfer", "fetching"],
  ["load_ms", "Loading the circuit", "loading"],
  ["stage_ms", "Upload", "uploading"],
  ["lock_wait_ms", "Waiting for the mutex", "waiting"],
  ["lock_hold_ms", "Holding the mutex", "holding"],
  ["finish_ms", "Finishing", "finishing"],
  ["verify_ms", "Verification", "verifying"],
];

/**
 * Finished steps are laid out backwards from the moment at which the present one began.
 * @param {Job} job @param {Partition} partition @param {number} end
 */
function stretches(job, { state, since_ms, timings }, end) {
  if (job.ended_at_ms && state !== "done")
    return [{ name: "Not finished", colour: "stopped", from: job.created_at_ms, ms: end - job.created_at_ms }];
  const found = state === "done" ? [] : [{ name: `Now ${state}`, colour: state, from: since_ms, ms: end - since_ms }];
  let from = since_ms;
  // A queued partition's timings are those of an attempt that is over.
  for (const [key, name, colour] of state === "queued" ? [] : STEPS.toReversed().filter(([key]) => key in timings)) {
    from -= timings[key];
    found.unshift({ name, colour, from, ms: timings[key] });
  }
  return found;
}

/** @param {Job} job @param {number} now */
export function timeline(job, now) {
  const [end, isDense] = [job.ended_at_ms ?? now, job.partitions.length > MAX_ROOMY_ROWS];
  const span = Math.max(end - job.created_at_ms, 1);
  const share = (/** @type {number} */ ms) => `${(100 * Math.max(ms, 0)) / span}%`;
  const bar = (/** @type {ReturnType<typeof stretches>[number]} */ { name, colour, from, ms }) =>
    h("span", {
      class: colour,
      title: `${name}: ${duration(ms)}`,
      style: `left: ${share(from - job.created_at_ms)}; width: ${share(ms)}`,
    });
  return h(
    "div.tracks.timeline",
    { class: isDense && "dense" },
    job.partitions.map((partition, index) => [
      h("span.muted", {}, (!isDense || index % 10 === 0) && index),
      h("div.track", {}, stretches(job, partition, end).map(bar)),
    ]),
    h("span"),
    h(
      "div.axis",
      {},
      ["0", duration(span / 2), duration(span)].map((tick) => h("span", {}, tick)),
    ),
  );
}

/** The timeline's legend, with each step's mean over the partitions that are done. @param {Job} job */
export function stageTimes(job) {
  const done = job.partitions.filter((partition) => partition.state === "done");
  const step = (/** @type {string[]} */ [key, name, colour]) => {
    const mean = done.reduce((sum, { timings }) => sum + (timings[key] ?? 0), 0) / done.length;
    return h(
      "li",
      {},
      h("span.cell", { class: colour }),
      name,
      done.length > 0 && h("strong", { title: "The mean" }, duration(mean)),
    );
  };
  return h("ul.legend.steps", {}, STEPS.map(step));
}
