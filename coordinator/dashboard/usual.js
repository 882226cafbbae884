// Where a slow job's time went, beside its circuit's usual.

import { h } from "./dom.js";
import { duration } from "./format.js";
import { card, row, table } from "./parts.js";
import { STEPS } from "./timeline.js";

/** A step is slow if it takes this many times the usual, and loses more than a blink by that. */
const SLOW_FACTOR = 1.5;
const LEAST_LOSS_MS = 250;
/** The timing that a partition in each state is adding to. A GPU worker's are known only at its end. */
const RUNNING = {
  queued: "queue_ms",
  synthesizing: "synthesis_ms",
  ready: "ready_ms",
  fetching: "transfer_ms",
  verifying: "verify_ms",
};

/** The mean over the partitions that have come so far. @param {Job} job @param {string} key @param {number} now */
function meanTime(job, key, now) {
  const times = job.partitions.flatMap(({ state, since_ms, timings }) => {
    if (!job.ended_at_ms && Reflect.get(RUNNING, state) === key) return [now - since_ms];
    // A queued partition's timings are those of an attempt that is over.
    return state !== "queued" && key in timings ? [timings[key]] : [];
  });
  return times.reduce((sum, ms) => sum + ms, 0) / Math.max(times.length, 1);
}

/** Nothing, unless some step was slow. @param {Job} job @param {Record<string, number>} usual @param {number} now */
export function againstUsual(job, usual, now) {
  const steps = STEPS.filter(([key]) => key in usual).map(([key, name]) => {
    const own = meanTime(job, key, now);
    return { name, own, usually: usual[key], loss: own - usual[key] };
  });
  const slow = steps.filter(({ own, usually, loss }) => own > SLOW_FACTOR * usually && loss > LEAST_LOSS_MS);
  if (slow.length === 0) return null;
  slow.sort((one, other) => other.loss - one.loss);
  const rows = slow.map(({ name, own, usually, loss }) =>
    row([name, duration(own), duration(usually), h("span.warning", {}, `+${duration(loss)}`)]),
  );
  return card(
    "Slower than usual",
    h("span.muted", {}, `For each partition, beside recent jobs of ${job.circuit}`),
    table(["Step", "This job", "Usually", "Lost"], rows, "slow"),
  );
}
