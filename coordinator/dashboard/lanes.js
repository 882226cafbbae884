// A device's workers, taking turns at its mutex.

import { h } from "./dom.js";
import { duration, percent } from "./format.js";
import { badge, legend } from "./parts.js";

const WINDOW_MS = 60_000;
/** The API gives no more. */
const MAX_TURNS = 100;

export function laneLegend() {
  return legend([
    ["holding", "holds the mutex"],
    ["waiting", "staged, waiting for it"],
  ]);
}

/** @param {ClusterNode} node @param {Device} device @param {Turns[]} reports */
export function lane(node, device, reports) {
  const report = reports.find((own) => own.node === node.name && own.device === device.ordinal);
  const [turns, end] = [report?.turns ?? [], report?.reported_at_ms ?? 0];
  const span = turns.length >= MAX_TURNS ? Math.min(WINDOW_MS, end - turns[0].acquired_at_ms) : WINDOW_MS;
  const place = (/** @type {number} */ from, /** @type {number} */ to) =>
    `right: ${(100 * (end - to)) / span}%; width: ${(100 * (to - from)) / span}%`;
  const bars = (/** @type {Turn} */ { job, partition, asked_at_ms, acquired_at_ms, released_at_ms }) => {
    const [released, waited] = [released_at_ms ?? end, duration(acquired_at_ms - asked_at_ms)];
    const title = `Job ${job.slice(0, 8)}, partition ${partition}: held ${duration(released - acquired_at_ms)}, after ${waited}`;
    const link = { key: `${job} ${partition}`, href: `#/jobs/${job}`, title, tabindex: -1 };
    return [
      h("span.waiting", { style: place(asked_at_ms, acquired_at_ms) }),
      h("a.holding", { ...link, style: place(acquired_at_ms, released) }),
    ];
  };
  const row = (/** @type {string} */ name, /** @type {Turn[]} */ own) => [
    h("span.muted", {}, name),
    h("div.track", {}, own.map(bars)),
  ];
  const ofWorker = (/** @type {number} */ worker) => turns.filter((turn) => !turn.express && turn.worker === worker);
  const express = turns.filter((turn) => turn.express);
  return h(
    "div.lane",
    { key: `${node.name} ${device.ordinal}` },
    h(
      "div.heading",
      {},
      h(
        "h3",
        {},
        `${device.name} `,
        h("span.muted", {}, `device ${device.ordinal} of ${node.name} `),
        node.state !== "working" && badge(node.state),
      ),
      h("span", {}, h("strong", {}, percent(device.busy_share)), h("span.muted", {}, " busy")),
    ),
    device.set_aside && h("p.note.error", {}, `Set aside: ${device.set_aside}`),
    h(
      "div.tracks",
      {},
      Array.from({ length: device.workers }, (_, worker) => row(`Worker ${worker}`, ofWorker(worker))),
      express.length > 0 && row("Express", express),
      h("span"),
      h(
        "div.axis",
        {},
        [`${Math.round(span / 1000)} s ago`, "now"].map((tick) => h("span", {}, tick)),
      ),
    ),
  );
}
