/** @param {number} number */
export const count = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(ms, 0) / 1000;
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds / 60) % 60)} min`;
}

/** @param {number} number */
export function bytes(number) {
  return number < 2 ** 30 ? `${Math.round(number / 2 ** 20)} MiB` : `${(number / 2 ** 30).toFixed(1)} GiB`;
}

/** @param {number} ms */
export const minute = (ms) => new Date(ms).toLocaleTimeString([], { timeStyle: "short", hourCycle: "h23" });

/** Today's moments have no date. @param {number} ms */
export function moment(ms) {
  const date = new Date(ms);
  const day = date.toDateString() === new Date().toDateString() ? undefined : "medium";
  return date.toLocaleString([], { dateStyle: day, timeStyle: "medium", hourCycle: "h23" });
}

/** @param {unknown} error */
export const cause = (error) => (error instanceof Error ? error.message : String(error));

/** @type {Record<string, string>} */
export const KINDS = {
  porep: "PoRep",
  window_post: "WindowPoSt",
  winning_post: "WinningPoSt",
  snap_deals: "SnapDeals",
  circom: "circom",
};

/** @param {string} kind */
export const kindName = (kind) => KINDS[kind] ?? kind;

/** @param {number} ms @param {number} now */
export const fromNow = (ms, now) => (ms < now ? `${duration(now - ms)} ago` : `in ${duration(ms - now)}`);
