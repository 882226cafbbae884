// What the buttons do, and how they report it.

import * as api from "./api.js";
import { may } from "./caller.js";
import { byId, draw, h } from "./dom.js";
import { cause, counted } from "./format.js";

const NOTICE_MS = 5000;
const AT_ONCE = 6;

/** Has the page fetched and drawn again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Has it drawn again from what was last fetched. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** @type {number | undefined} */
let fading;

/** An error stays until it is dismissed. @param {string} text @param {boolean} [isError] */
function notify(text, isError) {
  const dismiss = () => draw(byId("notices", HTMLElement), null);
  const close = h("button", { type: "button", onclick: dismiss }, "Dismiss");
  draw(byId("notices", HTMLElement), h("p.notice", { class: isError && "failure" }, h("span", {}, text), close));
  clearTimeout(fading);
  if (!isError) fading = setTimeout(dismiss, NOTICE_MS);
}

/** @param {string} name @param {() => Promise<string | undefined>} work Returns what to tell. */
export function button(name, work) {
  const onclick = async (/** @type {Event} */ event) => {
    // By a double click's second half, Cancel may have become Retry.
    if (event instanceof MouseEvent && event.detail > 1) return;
    try {
      const outcome = await work();
      if (outcome) notify(outcome);
    } catch (error) {
      notify(`${name}: ${cause(error)}`, true);
    }
    refresh();
  };
  return h("button", { type: "button", key: name, onclick }, name);
}

/** The order that the caller could give it. @param {Job} job @returns {"cancel" | "retry" | undefined} */
export function orderFor(job) {
  if (job.state === "done" || !may.submit()) return undefined;
  if (!job.ended_at_ms) return "cancel";
  // A circom job loses its witness when it ends.
  return job.kind === "circom" ? undefined : "retry";
}

/**
 * It stops at the first refusal, such as a full queue, and says how far it got.
 * @param {string[]} ids @param {"cancel" | "retry"} order
 */
export async function orderJobs(ids, order) {
  const past = order === "cancel" ? "Cancelled" : "Retried";
  let obeyed = 0;
  for (let start = 0; start < ids.length; start += AT_ONCE) {
    const outcomes = await Promise.allSettled(ids.slice(start, start + AT_ONCE).map((id) => api.orderJob(id, order)));
    obeyed += outcomes.filter((outcome) => outcome.status === "fulfilled" && took(order, outcome.value)).length;
    const refusal = outcomes.find((outcome) => outcome.status === "rejected");
    if (refusal) throw new Error(`${cause(refusal.reason)}. ${past} ${obeyed} of ${counted(ids.length, "job")}.`);
  }
  const late = obeyed < ids.length ? ` ${counted(ids.length - obeyed, "job")} had already ended.` : "";
  return `${past} ${counted(obeyed, "job")}.${late}`;
}

/** @param {"cancel" | "retry"} order @param {Job} job */
const took = (order, job) => order === "retry" || job.state === "cancelled";

/** A link could not carry the token. @param {Job} job */
async function downloadProof(job) {
  const href = URL.createObjectURL(await api.proof(job.id));
  const download = `${job.id}.${job.kind === "circom" ? "json" : "proof"}`;
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return undefined;
}

/** The one thing that can be done with a job in its state. @param {Job} job */
export function jobButton(job) {
  if (job.state === "done") return button("Download", () => downloadProof(job));
  const order = orderFor(job);
  return order && button(order === "cancel" ? "Cancel" : "Retry", () => orderJobs([job.id], order));
}
