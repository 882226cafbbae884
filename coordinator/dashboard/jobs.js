import { button, jobButton, orderFor, orderJobs, redraw, refresh } from "./actions.js";
import * as api from "./api.js";
import { may } from "./caller.js";
import { h } from "./dom.js";
import { cause, count, counted, duration, KINDS, moment } from "./format.js";
import { badges, cells, empty, legend, miner, note, table, tenantChip, timeTaken } from "./parts.js";
import { findPage, findRetryable } from "./search.js";

const TYPING_PAUSE_MS = 250;
const FIELDS = {
  "": "in anything",
  miner: "as miner",
  sector: "as sector",
  label: "as whole label",
  tenant: "as tenant",
};
const CELL_STATES = ["queued", "synthesizing", "ready", "fetching", "proving", "verifying", "done"];

/** @type {Set<string>} */
const selected = new Set();
/** The API pages only forwards, so this remembers where each page came from. @type {Map<string, string>} */
const earlierPages = new Map();
/** @type {number | undefined} */
let typing;
/** @type {{query: string, page: JobPage} | undefined} */
let onScreen;

/** @type {Page} */
export async function jobsPage(_, query) {
  const mistake = (/** @type {api.Problem} */ problem) =>
    problem.code === "invalid_field" ? problem : Promise.reject(problem);
  const [overview, found] = await Promise.all([api.overview(), freshPage(query).catch(mistake)]);
  if (!(found instanceof Error)) onScreen = { query: String(query), page: found };
  return () => [
    filterBar(query, overview),
    h("section.card", {}, found instanceof Error ? empty(`The ${cause(found)}.`) : results(found, query, overview)),
  ];
}

/** Rows keep their places while one is pointed at or selected, so that a click reaches the job it was meant for. */
function isHeld() {
  const isSelected = (/** @type {Job} */ job) => selected.has(job.id) && orderFor(job);
  return Boolean(document.querySelector(".jobs tbody:hover") || onScreen?.page.jobs.some(isSelected));
}

/** @param {URLSearchParams} query @returns {Promise<JobPage>} */
async function freshPage(query) {
  const page = await findPage(query);
  if (onScreen?.query !== String(query) || !isHeld()) return page;
  const latest = (/** @type {Job} */ old) =>
    page.jobs.find((job) => job.id === old.id) ?? api.job(old.id).catch(() => old);
  return { next: onScreen.page.next, jobs: await Promise.all(onScreen.page.jobs.map(latest)) };
}

/** @param {Record<string, string>} changes */
function addressWith(changes) {
  const query = { ...Object.fromEntries(new URLSearchParams(location.hash.split("?")[1])), after: "", ...changes };
  return `#/jobs?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
}

/** @param {Event} event */
function applyFilter({ target }) {
  const { name, value } = /** @type {HTMLInputElement} */ (target);
  // At once, so that no refresh can put older text back under the cursor.
  history.replaceState(null, "", addressWith({ [name]: value }));
  redraw();
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_PAUSE_MS);
}

/** @param {URLSearchParams} query @param {Overview} overview */
function filterBar(query, { jobs }) {
  const latest = new URLSearchParams(location.hash.split("?")[1]);
  const field = (/** @type {string} */ name, /** @type {string} */ title) => ({
    name,
    "aria-label": title,
    value: latest.get(name) ?? "",
    oninput: applyFilter,
  });
  const options = (/** @type {Record<string, string>} */ names) =>
    Object.entries(names).map(([value, name]) => h("option", { value }, name));
  const tab = (/** @type {[string, number]} */ [state, total]) =>
    h(
      "a",
      { href: addressWith({ state }), "aria-current": state === (query.get("state") ?? "") && "true" },
      state || "all",
      h("span.muted", {}, ` ${count(total)}`),
    );
  const { queued, running, done, failed, cancelled } = jobs;
  const totals = { "": queued + running + done + failed + cancelled, queued, running, done, failed, cancelled };
  return h(
    "div.filters",
    {},
    h("div.tabs", {}, Object.entries(totals).map(tab)),
    h("input", { type: "search", placeholder: "Id, miner, sector or label", ...field("text", "Search") }),
    h("select", field("in", "Search in"), options(FIELDS)),
    h("select", field("kind", "Kind"), options({ "": "Any kind", ...KINDS })),
  );
}

/** @param {JobPage} page @param {URLSearchParams} query @param {Overview} overview */
function results({ jobs, next }, query, overview) {
  if (jobs.length === 0) return [nothingFound(next, overview), pager(query, next)];
  const open = jobs.filter(orderFor);
  const headings = [
    checkbox(open, "Select all on this page"),
    "Job",
    "State",
    "Partitions",
    "Miner",
    "Sector",
    "Submitted",
    "Time",
    "",
  ];
  return [
    h(
      "div.heading.toolbar",
      {},
      h("div.buttons", {}, bulkButtons(jobs, query), isHeld() && h("span.muted.held", {}, "Rows are held in place")),
      legend(CELL_STATES.map((state) => [state, state])),
    ),
    table(
      headings,
      jobs.map((job) => row(job, overview.now_ms)),
      "jobs",
    ),
    pager(query, next),
  ];
}

/** @param {string | null} next @param {Overview} overview */
function nothingFound(next, { jobs }) {
  if (!Object.values(jobs).some(Boolean)) return empty("No jobs yet. Submit one, or point Curio at this cluster.");
  return empty(
    next
      ? "No job matches so far. There are older ones to search."
      : "No job matches. An id needs its first six characters.",
  );
}

/** @param {Job[]} jobs @param {string} title */
function checkbox(jobs, title) {
  const checked = jobs.every((job) => selected.has(job.id));
  const onchange = () => {
    for (const job of jobs) selected[checked ? "delete" : "add"](job.id);
    redraw();
  };
  return jobs.length > 0 && h("input", { type: "checkbox", "aria-label": title, checked, onchange });
}

/** @param {Job[]} jobs @param {URLSearchParams} query */
function bulkButtons(jobs, query) {
  const forSelected = (/** @type {"cancel" | "retry"} */ order, /** @type {string} */ verb) => {
    const ids = jobs.filter((job) => selected.has(job.id) && orderFor(job) === order).map((job) => job.id);
    const work = () => orderJobs(ids, order).finally(() => selected.clear());
    return ids.length > 0 && button(`${verb} ${count(ids.length)} selected`, work);
  };
  const state = query.get("state");
  const retryAll = async () => {
    const ids = await findRetryable(query);
    return confirm(`Retry ${counted(ids.length, `${state} job`)}?`) ? orderJobs(ids, "retry") : undefined;
  };
  return [
    may.submit() && (state === "failed" || state === "cancelled") && button("Retry all that match", retryAll),
    forSelected("retry", "Retry"),
    forSelected("cancel", "Cancel"),
  ];
}

/** @param {Job} job @param {number} now */
function row(job, now) {
  const name = [h("a.id", { href: `#/jobs/${job.id}` }, job.id.slice(0, 8)), h("span.muted", {}, ` ${job.circuit}`)];
  return h(
    "tr",
    { key: job.id },
    h("td.pick", {}, checkbox([job].filter(orderFor), `Select job ${job.id.slice(0, 8)}`)),
    h("td.job", {}, h("div.nowrap", {}, name), job.label && h("bdi.label", { title: job.label }, job.label)),
    h("td.state.nowrap", {}, badges(job)),
    h("td.progress", {}, cells(job), note(job)),
    h("td.fact", { "data-name": "miner" }, miner(job), tenantChip(job.tenant)),
    h("td.fact", { "data-name": "sector" }, job.sector_number),
    h("td.fact", { "data-name": "at" }, moment(job.created_at_ms)),
    h("td.fact", { "data-name": job.ended_at_ms ? "took" : "for" }, duration(timeTaken(job, now))),
    h("td.action", {}, jobButton(job)),
  );
}

/** @param {URLSearchParams} query @param {string | null} next */
function pager(query, next) {
  const here = query.get("after") ?? "";
  if (next) earlierPages.set(next, here);
  const link = (/** @type {string} */ name, /** @type {string | null | undefined} */ after) =>
    after != null && h("a.button", { key: name, href: addressWith({ after }), onclick: () => scrollTo(0, 0) }, name);
  return (
    (here || next) &&
    h("div.buttons.pager", {}, here && [link("Newest", ""), link("Newer", earlierPages.get(here))], link("Older", next))
  );
}
