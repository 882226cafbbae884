// From the jobs page's filters to calls of the API.

import { orderFor } from "./actions.js";
import * as api from "./api.js";

const PAGE_JOBS = 50;
/** A search has no index, and each call looks at 2,000 jobs. Past this many, the reader pages on. */
const MAX_CALLS = 5;

/** @param {URLSearchParams} query @returns {Record<string, string>} */
function filters(query) {
  const text = query.get("text") ?? "";
  const field = query.get("in") || (/^[ft]0\d{1,6}$/.test(text.trim()) ? "miner" : "search");
  return {
    state: query.get("state") ?? "",
    kind: query.get("kind") ?? "",
    [field]: field === "label" ? text : text.trim(),
  };
}

/** @param {URLSearchParams} query @returns {Promise<JobPage>} */
export async function findPage(query) {
  const wanted = filters(query);
  /** @type {JobPage} */
  const page = { jobs: [], next: query.get("after") ?? "" };
  for (let calls = 0; page.next !== null && page.jobs.length < PAGE_JOBS && calls < MAX_CALLS; calls++) {
    const more = await api.jobs({ ...wanted, after: page.next, limit: String(PAGE_JOBS - page.jobs.length) });
    Object.assign(page, { jobs: [...page.jobs, ...more.jobs], next: more.next });
  }
  return page;
}

/** Those that could be retried, on every page and oldest first. @param {URLSearchParams} query */
export async function findRetryable(query) {
  const ids = [];
  for (let after = /** @type {string | null} */ (""); after !== null; ) {
    const page = await api.jobs({ ...filters(query), after, limit: "500" });
    ids.push(...page.jobs.filter((job) => orderFor(job) === "retry").map((job) => job.id));
    after = page.next;
  }
  return ids.reverse();
}
