// Chooses the page, keeps it fresh, and says when it cannot.

import * as api from "./api.js";
import { learnCaller, may, ownTenant } from "./caller.js";
import { byId, draw, h } from "./dom.js";
import { cause, moment } from "./format.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { empty } from "./parts.js";
import { pipelinePage } from "./pipeline.js";
import { setUpSubmitting } from "./submit.js";
import { tenantsPage } from "./tenants.js";

const PAUSE_MS = 1000;
/** A slow answer earns a pause this many times as long, so that watchers cannot swamp a coordinator. */
const BACK_OFF = 4;
/** What the address asked for is wrong, and the coordinator is well. */
const MISTAKES = ["no_such_job", "no_such_route", "invalid_field"];

const main = byId("page", HTMLElement);
const lost = byId("lost", HTMLElement);
const tokenDialog = byId("token-dialog", HTMLDialogElement);
const forgetToken = byId("forget-token", HTMLButtonElement);

/** @type {{address: string, at: number, sketch: () => Content} | undefined} */
let shown;
/** @type {number | undefined} */
let timer;
let latestRound = 0;

/** @param {string[]} path @returns {Page} */
function pageAt([section, id]) {
  if (section === "jobs") return id ? jobPage : jobsPage;
  if (section === "nodes" && may.watch()) return nodesPage;
  if (section === "pipeline" && may.watch()) return pipelinePage;
  return section === "tenants" ? tenantsPage : overviewPage;
}

function fitHeaderToCaller() {
  for (const link of document.querySelectorAll(".for-watchers")) link.toggleAttribute("hidden", !may.watch());
  byId("open-submit", HTMLElement).hidden = !may.submit();
  byId("tenants-link", HTMLElement).textContent = ownTenant() ? "Usage" : "Tenants";
  Object.assign(byId("own-tenant", HTMLElement), { hidden: !ownTenant(), textContent: ownTenant() });
}

async function refresh() {
  clearTimeout(timer);
  const [round, started] = [++latestRound, performance.now()];
  const [, address = "", query] = /^#\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const path = address.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${path[0]}` ? "page" : null;
  }
  forgetToken.hidden = !api.token.get();
  // Until the new page comes, the old one's buttons would seem to be its own.
  main.inert = shown?.address !== address;

  const fetched = learnCaller().then(() => pageAt(path)(path, new URLSearchParams(query)));
  const [outcome] = await Promise.allSettled([fetched]);
  if (round !== latestRound) return;
  fitHeaderToCaller();
  let pause = PAUSE_MS;
  if (outcome.status === "fulfilled") {
    show(address, outcome.value);
    pause = Math.max(pause, BACK_OFF * (performance.now() - started));
  } else if (outcome.reason.code === "unauthorized") {
    return askForToken();
  } else if (MISTAKES.includes(outcome.reason.code)) {
    show(address, () => empty(`Not found: ${cause(outcome.reason)}. `, h("a", { href: "#/jobs" }, "See all jobs")));
  } else {
    showLoss(address, outcome.reason);
  }
  if (!document.hidden) timer = setTimeout(refresh, pause);
}

/** @param {string} address @param {() => Content} sketch */
function show(address, sketch) {
  if (shown && shown.address !== address) scrollTo(0, 0);
  shown = { address, at: Date.now(), sketch };
  lost.hidden = true;
  main.inert = false;
  main.classList.remove("stale");
  tokenDialog.close();
  redraw();
}

function redraw() {
  draw(main, shown && h("div.stack", { key: shown.address }, shown.sketch()));
}

/** @param {string} address @param {api.Problem} problem */
function showLoss(address, problem) {
  if (shown?.address !== address) shown = undefined;
  const what = problem.code === "unreachable" ? "Lost the coordinator" : "The coordinator is in trouble";
  const age = shown ? ` This page is as it was at ${moment(shown.at)}.` : "";
  draw(lost, `${what}: ${cause(problem)}. Trying again.${age}`);
  lost.hidden = false;
  main.classList.add("stale");
  redraw();
}

function askForToken() {
  shown = undefined;
  lost.hidden = true;
  redraw();
  byId("token-error", HTMLElement).hidden = !api.token.get();
  api.token.forget();
  forgetToken.hidden = true;
  if (!tokenDialog.open) tokenDialog.showModal();
}

byId("token-form", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  const input = byId("token", HTMLInputElement);
  api.token.set(input.value.trim());
  input.value = "";
  refresh();
};
// Escape closes it, and then it must come back.
tokenDialog.onclose = () => shown ?? refresh();
forgetToken.onclick = () => {
  api.token.forget();
  refresh();
};
setUpSubmitting();
addEventListener("hashchange", refresh);
addEventListener("refresh", refresh);
addEventListener("redraw", redraw);
document.addEventListener("visibilitychange", refresh);
refresh();
