// Pieces that several pages show.

import { may } from "./caller.js";
import { h } from "./dom.js";
import { percent } from "./format.js";

/** @param {Content} title @param {Content} aside @param {Content[]} content */
export function card(title, aside, ...content) {
  return h("section.card", {}, h("div.heading", {}, h("h2", {}, title), h("div.aside", {}, aside)), content);
}

/** @param {string} state */
export const badge = (state) => h("span.badge", { class: state }, state);

/** @param {Content[]} content */
export const empty = (...content) => h("p.empty", {}, content);

/** @param {number} share */
export function meter(share) {
  return h("span.meter", {}, h("span", { style: `width: ${percent(Math.min(share, 1))}` }));
}

/** @param {[string, Content][]} pairs */
export function facts(pairs) {
  return h(
    "dl.facts",
    {},
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value ?? "–"))),
  );
}

/** @param {[string, string][]} entries Each colour's class, and its meaning. */
export function legend(entries) {
  return h(
    "ul.legend",
    {},
    entries.map(([colour, name]) => h("li", {}, h("span.cell", { class: colour }), name)),
  );
}

/** @param {Content[]} headings @param {Content} rows @param {string} [kind] */
export function table(headings, rows, kind) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((heading) => h("th", {}, heading)),
    ),
  );
  return h("div.scroll", {}, h("table", { class: kind }, head, h("tbody", {}, rows)));
}

/** A stopped job's unfinished partitions count as queued, but nothing will take them. @param {Job} job @param {Partition} partition */
export const stateOf = (job, partition) =>
  job.ended_at_ms && partition.state !== "done" ? "stopped" : partition.state;

/** One for each partition. @param {Job} job */
export function cells(job) {
  const done = job.partitions.filter((partition) => partition.state === "done").length;
  const cell = (/** @type {Partition} */ partition, /** @type {number} */ index) => {
    const [state, error] = [stateOf(job, partition), partition.last_error];
    const title = `Partition ${index}: ${state}${error ? `. An attempt failed: ${error.detail}` : ""}`;
    return h("span.cell", { class: `${state} ${error ? "troubled" : ""}`, title });
  };
  const summary = `${done} of ${job.partitions.length} partitions done`;
  return h("span.cells", { role: "img", "aria-label": summary }, job.partitions.map(cell));
}

/** Why it failed or stands still. @param {Job} job */
export function note(job) {
  const setback = job.partitions.find((partition) => partition.last_error && partition.state !== "done")?.last_error;
  if (job.error) return h("p.note.error", {}, job.error.detail, " ", h("code", {}, job.error.code));
  return [
    job.waiting_for && h("p.note.muted", {}, `Waiting for ${job.waiting_for}`),
    setback && !job.ended_at_ms && h("p.note.warning", {}, `An attempt failed: ${setback.detail}`),
  ];
}

/** @param {Job} job @param {number} now */
export const timeTaken = (job, now) => (job.ended_at_ms ?? now) - job.created_at_ms;

/** @param {{miner_id: string | null}} job */
export const miner = (job) => job.miner_id && `f0${job.miner_id}`;

/** @param {string} name @param {string} figure @param {string} detail @param {string} address @param {boolean} [isBad] */
export function tile(name, figure, detail, address, isBad) {
  const parts = [
    h("span.muted", {}, name),
    h("strong", { class: isBad && "error" }, figure),
    h("span.muted", {}, detail),
  ];
  return h("a.card.tile", { href: `#/${address}` }, parts);
}

/** Its state, and whether it is late or may be. @param {Job} job */
export const badges = (job) => [
  badge(job.state),
  (job.late || job.at_risk) && [" ", h("span.badge.failed", {}, job.late ? "late" : "at risk")],
];

/** @param {Content[]} cells */
export const row = (cells) =>
  h(
    "tr",
    {},
    cells.map((cell) => h("td", {}, cell ?? "–")),
  );

/** Whose something is, for a caller who sees several tenants. @param {string} tenant */
export const tenantChip = (tenant) => tenant !== "default" && may.watch() && [" ", h("bdi.chip", {}, tenant)];
