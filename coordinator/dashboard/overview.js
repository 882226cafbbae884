// Whether everything is on time, and if not, whose proof, why and what to do.

import { jobButton } from "./actions.js";
import * as api from "./api.js";
import { may } from "./caller.js";
import { h } from "./dom.js";
import { count, counted, duration, fromNow, kindName, moment, percent } from "./format.js";
import { lostNodes } from "./nodes.js";
import { card, miner, tenantChip, tile } from "./parts.js";
import { isMissed, postsByMiner } from "./posts.js";

/** @type {Page} */
export async function overviewPage() {
  const [outlook, nodes] = await Promise.all([api.outlook(), may.watch() ? api.nodesWithGone() : []]);
  return () => [
    outlook.at_risk > 0 ? trouble(outlook) : allWell(outlook, nodes),
    h("div.tiles", { class: !may.watch() && "two" }, jobTiles(outlook), may.watch() && clusterTiles(outlook, nodes)),
    lostNodes(nodes, outlook.now_ms),
    postsByMiner(outlook.posts),
    refusals(outlook.refusals),
  ];
}

/** With no job waiting none is at risk, but the next may be. @param {Outlook} outlook @param {ClusterNode[]} nodes */
function allWell({ unfinished, posts }, nodes) {
  const isWorking = (/** @type {string} */ role) =>
    nodes.some((node) => node.role === role && node.state === "working");
  const missing = may.watch() && ["gpu", "synth"].find((role) => !isWorking(role));
  const missed = posts.find(isMissed);
  return h(
    "section.card.status",
    { class: missing || missed ? "uneasy" : "well" },
    h("h1", {}, missing ? "The next proof would wait" : "Everything is on time"),
    h("p", {}, unfinished > 0 ? `${counted(unfinished, "job")} to do, and none at risk.` : "No job is waiting."),
    missing && h("p", {}, `No ${missing === "gpu" ? "GPU" : "synth"} node takes work. Start or resume one.`),
    missed && h("p", {}, "Earlier, ", jobLink(missed), ` from ${moment(missed.created_at_ms)} was missed.`),
  );
}

/** @param {Job | Post} job */
const jobLink = (job) => h("a", { href: `#/jobs/${job.id}` }, job.miner_id && `${miner(job)}'s `, kindName(job.kind));

/** @param {Outlook} outlook */
function trouble({ at_risk, risks, now_ms }) {
  const more = at_risk - risks.length;
  return h(
    "section.card.status.bad",
    {},
    h("h1", {}, `${counted(at_risk, "proof")} ${at_risk === 1 ? "is" : "are"} at risk`),
    h(
      "ul.risks",
      {},
      risks.map((found) => risk(found, now_ms)),
    ),
    more > 0 && h("p", {}, h("a", { href: "#/jobs?state=queued" }, `And ${count(more)} more`)),
  );
}

/** @param {Risk} found @param {number} now */
function risk({ job, why, remedy }, now) {
  const times = [
    job.due_ms && `due ${fromNow(job.due_ms, now)}`,
    job.eta_ms && `should end ${fromNow(job.eta_ms, now)}`,
  ];
  const title = h(
    "div",
    {},
    h("strong", {}, jobLink(job)),
    tenantChip(job.tenant),
    " ",
    h("span.muted", {}, times.filter(Boolean).join(", ")),
  );
  return h(
    "li",
    { key: job.id },
    h("div.heading", {}, title, jobButton(job)),
    h("p.note", {}, why),
    h("p.note", {}, h("strong", {}, "To do: "), remedy),
  );
}

/** @param {Outlook} outlook */
function jobTiles({ unfinished, backlog_ends_ms: end, now_ms, posts }) {
  const missed = posts.filter(isMissed).length;
  const unknown = unfinished > 0 ? "unknown" : "none";
  return [
    tile("PoSts missed", count(missed), `of the last ${count(posts.length)}`, "jobs?kind=window_post", missed > 0),
    tile("Backlog", end ? duration(end - now_ms) : unknown, counted(unfinished, "unfinished job"), "jobs"),
  ];
}

/** @param {Outlook} outlook @param {ClusterNode[]} nodes */
function clusterTiles({ spare_share: spare }, nodes) {
  const gone = nodes.filter((node) => node.state === "gone").length;
  const working = nodes.filter((node) => node.state === "working").length;
  return [
    tile("Spare capacity", spare === null ? "–" : percent(spare), "of the cards' last minute", "pipeline"),
    tile("Nodes lost", count(gone), `${count(working)} working`, "nodes", gone > 0),
  ];
}

/** A refused job is in no list, so only this shows it. @param {Refusal[]} recent */
function refusals(recent) {
  const entry = (/** @type {Refusal} */ { at_ms, tenant, code, detail }) =>
    h("li.note", {}, h("strong", {}, moment(at_ms)), tenantChip(tenant), " ", detail, " ", h("code", {}, code));
  const scope = h("span.muted", {}, "At this coordinator, in the last hour");
  return recent.length > 0 && card("Jobs refused", scope, h("ul.refusals", {}, recent.map(entry)));
}
