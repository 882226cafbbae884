// What the token allows, so that no page offers what the coordinator would refuse.

import * as api from "./api.js";

/** @type {{token: string | null, caller: Caller} | undefined} */
let known;

/** A token's role never changes, so each is asked after once. */
export async function learnCaller() {
  const token = api.token.get();
  if (known?.token === token) return;
  known = undefined;
  known = { token, caller: await api.me() };
}

/** The tenant whose jobs alone are shown, if there is one. */
export const ownTenant = () => known?.caller.tenant;

export const may = {
  administer: () => known?.caller.role === "admin",
  submit: () => may.administer() || known?.caller.role === "submit",
  /** To see the nodes, and all tenants. */
  watch: () => known?.caller.tenant === null,
};
