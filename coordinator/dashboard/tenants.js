// Usage, and for those who may see them, the tenants' terms and tokens.

import { button } from "./actions.js";
import * as api from "./api.js";
import { may } from "./caller.js";
import { h } from "./dom.js";
import { count, duration, kindName, moment } from "./format.js";
import { badge, card, empty, miner, row, table } from "./parts.js";

const DAY_MS = 86_400_000;
/** Each by its name in the address. Months are UTC's, as are the dates of `proofyard usage`. */
const SPANS = { "": "This month", "last-month": "Last month", day: "Last 24 hours" };

/** @param {string} name @returns {[number, number]} */
function span(name) {
  const now = new Date();
  const month = (/** @type {number} */ offset) => Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + offset);
  if (name === "day") return [now.getTime() - DAY_MS, now.getTime() + DAY_MS];
  return name === "last-month" ? [month(-1), month(0)] : [month(0), month(1)];
}

/** @type {Page} */
export async function tenantsPage(_, query) {
  const chosen = query.get("span") ?? "";
  const [{ usage }, tenants, tokens] = await Promise.all([
    api.usage(...span(chosen)),
    may.watch() && api.tenants(),
    may.administer() && api.tokens(),
  ]);
  return () => [usageCard(usage, chosen), tenants && termsCard(tenants), tokens && tokensCard(tokens)];
}

/** @param {string} name */
const tenantLink = (name) =>
  h("a", { href: `#/jobs?${new URLSearchParams({ in: "tenant", text: name })}` }, h("bdi", {}, name));

/** @param {string} text */
const command = (text) => h("code", {}, `proofyard ${text}`);

/** @param {UsageRow[]} usage @param {string} chosen */
function usageCard(usage, chosen) {
  const tabs = Object.entries(SPANS).map(([name, title]) =>
    h("a", { href: `#/tenants?span=${name}`, "aria-current": name === chosen && "true" }, title),
  );
  const rows = usage.map((used) =>
    row([
      tenantLink(used.tenant),
      miner(used),
      kindName(used.kind),
      count(used.done),
      count(used.failed),
      duration(1000 * used.gpu_seconds),
    ]),
  );
  const headings = ["Tenant", "Miner", "Kind", "Done", "Failed", "GPU time"];
  return card(
    "Usage",
    h("div.tabs.spans", {}, tabs),
    rows.length > 0 ? table(headings, rows, "usage") : empty("No job ended in that time."),
    h("p.muted", {}, "For a spreadsheet: ", command("usage --from 30d --csv")),
  );
}

/** @param {Tenant[]} tenants */
function termsCard(tenants) {
  const rows = tenants.map(({ name, weight, max_jobs, counted_jobs }) =>
    row([tenantLink(name), weight, count(counted_jobs), max_jobs === null ? "none" : count(max_jobs)]),
  );
  const headings = ["Tenant", "Weight", "Unfinished, PoSts aside", "Limit"];
  return card("Tenants", may.administer() && command("tenant set NAME --weight N"), table(headings, rows, "terms"));
}

/** @param {Token[]} tokens */
function tokensCard(tokens) {
  const entry = (/** @type {Token} */ { id, tenant, role, created_at_ms, revoked }) => {
    const revoke = async () => {
      if (!confirm(`Revoke token ${id.slice(0, 8)} for good?`)) return undefined;
      return api.revoke(id).then(() => "The token is revoked.");
    };
    const state = revoked ? badge("revoked") : button("Revoke", revoke);
    return row([h("span.id", {}, id.slice(0, 8)), tenant && tenantLink(tenant), role, moment(created_at_ms), state]);
  };
  const list = table(["Token", "Tenant", "Role", "Made", ""], tokens.map(entry), "tokens");
  return card(
    "Tokens",
    command("token create --tenant NAME --role submit"),
    tokens.length > 0 ? list : empty("None has been made."),
  );
}
