// Each miner's latest PoSts, and the margin that each had.

import { h } from "./dom.js";
import { count, duration, kindName, moment } from "./format.js";
import { card, empty, legend, miner, row, table, tenantChip } from "./parts.js";

const CELLS_SHOWN = 24;
/** A margin is thin below this. */
const THIN_MS = { window_post: 10 * 60_000, winning_post: 20_000 };

/** A cancelled one was no longer wanted. @param {Post} post */
export const isMissed = (post) => post.state === "failed" || (post.late && post.state !== "cancelled");

/** @param {number} ms */
const margin = (ms) => (ms < 0 ? h("span.error", {}, `${duration(-ms)} late`) : duration(ms));

/** @param {Post} post */
function colour(post) {
  if (isMissed(post)) return "failed";
  if (post.margin_ms === null) return post.state === "cancelled" ? "stopped" : "proving";
  return post.margin_ms < Reflect.get(THIN_MS, post.kind) ? "verifying" : "done";
}

/** @param {Post} post */
function cell(post) {
  const { margin_ms: ms } = post;
  const outcome = ms === null ? post.state : `${duration(Math.abs(ms))} ${ms < 0 ? "late" : "to spare"}`;
  const title = `${moment(post.created_at_ms)}: ${outcome}`;
  return h("a.cell", { key: post.id, class: colour(post), href: `#/jobs/${post.id}`, title, "aria-label": title });
}

/** @param {Post[]} posts One miner's of one kind, newest first. */
function minerRow(posts) {
  const [latest] = posts;
  const margins = posts.flatMap((post) => post.margin_ms ?? []);
  const missed = posts.filter(isMissed).length;
  return row([
    [miner(latest), tenantChip(latest.tenant)],
    kindName(latest.kind),
    margins.length > 0 ? margin(margins[0]) : null,
    margins.length > 0 ? margin(Math.min(...margins)) : null,
    h("span", { class: missed > 0 && "error" }, `${count(missed)} of ${count(posts.length)}`),
    h("span.cells", {}, posts.slice(0, CELLS_SHOWN).toReversed().map(cell)),
  ]);
}

/** Miners that have missed one come first. @param {Post[]} posts */
export function postsByMiner(posts) {
  if (posts.length === 0) return card("PoSts by miner", null, empty("No PoSt has come in the last day."));
  const groups = [...Map.groupBy(posts, (post) => JSON.stringify([post.miner_id, post.kind, post.tenant]))];
  const hasMissed = (/** @type {Post[]} */ own) => Number(own.some(isMissed));
  groups.sort(
    ([name, own], [otherName, others]) => hasMissed(others) - hasMissed(own) || name.localeCompare(otherName),
  );
  const meanings = legend([
    ["done", "in good time"],
    ["verifying", "thin margin"],
    ["failed", "missed"],
    ["proving", "under way"],
  ]);
  const headings = ["Miner", "Kind", "Last margin", "Least", "Missed", "Latest"];
  return card(
    "PoSts by miner",
    meanings,
    table(
      headings,
      groups.map(([, own]) => minerRow(own)),
      "posts",
    ),
  );
}
