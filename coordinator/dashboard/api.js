// The public HTTP API. Paths are relative, so that a proxy may serve it all under a prefix.

const TOKEN_KEY = "proofyard-token";
const PATIENCE_MS = 10_000;

export class Problem extends Error {
  /** @param {string} code @param {string} detail */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

export const token = {
  get: () => localStorage.getItem(TOKEN_KEY),
  /** @param {string} text */
  set: (text) => localStorage.setItem(TOKEN_KEY, text),
  forget: () => localStorage.removeItem(TOKEN_KEY),
};

/** @param {string} path @param {RequestInit} options @returns {Promise<Blob>} */
async function call(path, options) {
  const headers = new Headers(token.get() ? { Authorization: `Bearer ${token.get()}` } : {});
  const signal = options.body ? null : AbortSignal.timeout(PATIENCE_MS);
  const unreachable = () => Promise.reject(new Problem("unreachable", "the coordinator does not answer"));
  const response = await fetch(path, { ...options, headers, signal, cache: "no-store" }).catch(unreachable);
  const body = await response.blob().catch(unreachable);
  if (response.ok) return body;
  if (body.type !== "application/problem+json") {
    throw new Problem("unreachable", `a proxy answered ${response.status} in place of the coordinator`);
  }
  const { code, detail } = JSON.parse(await body.text());
  throw new Problem(code, detail);
}

/** @param {string} key @param {unknown} value @param {{source?: string}} [context] */
function keepingDigits(key, value, context) {
  const isName = (key === "miner_id" || key === "sector_number") && value !== null;
  return isName ? (context?.source ?? String(value)) : value;
}

/** @param {string} path @param {RequestInit} [options] */
async function json(path, options = {}) {
  return JSON.parse(await (await call(path, options)).text(), keepingDigits);
}

/** @returns {Promise<Caller>} */
export const me = () => json("v1/me");

/** @returns {Promise<Outlook>} */
export const outlook = () => json("v1/outlook");

/** @returns {Promise<Circuit[]>} */
export const circuits = () => json("v1/circuits");

/** @returns {Promise<Tenant[]>} */
export const tenants = () => json("v1/tenants");

/** @returns {Promise<Token[]>} */
export const tokens = () => json("v1/tokens");

/** @param {string} id @returns {Promise<Token>} */
export const revoke = (id) => json(`v1/tokens/${id}/revoke`, { method: "POST" });

/** @param {number} from @param {number} to @returns {Promise<{usage: UsageRow[]}>} */
export const usage = (from, to) => json(`v1/usage?from_ms=${from}&to_ms=${to}`);

/** @returns {Promise<ClusterNode[]>} */
export const nodesWithGone = () => json("v1/nodes?gone=true");

/** @returns {Promise<Overview>} */
export const overview = () => json("v1/overview");

/** @returns {Promise<ClusterNode[]>} */
export const nodes = () => json("v1/nodes");

/** @returns {Promise<Turns[]>} */
export const turns = () => json("v1/turns");

/** @param {Record<string, string>} query @returns {Promise<JobPage>} */
export const jobs = (query) => json(`v1/jobs?${new URLSearchParams(query)}`);

/** @param {string} id @returns {Promise<Job>} */
export const job = (id) => json(`v1/jobs/${encodeURIComponent(id)}`);

/** @param {string} id */
export const proof = (id) => call(`v1/jobs/${id}/proof`, {});

/** @param {string} id @param {"cancel" | "retry"} order @returns {Promise<Job>} */
export const orderJob = (id, order) => json(`v1/jobs/${id}/${order}`, { method: "POST" });

/** @param {string} name @param {"drain" | "resume" | "forget"} order @returns {Promise<ClusterNode>} */
export const orderNode = (name, order) => json(`v1/nodes/${encodeURIComponent(name)}/${order}`, { method: "POST" });

/** @param {File} file @param {URLSearchParams} particulars @returns {Promise<Job>} */
export const submit = (file, particulars) => json(`v1/job-files?${particulars}`, { method: "POST", body: file });
