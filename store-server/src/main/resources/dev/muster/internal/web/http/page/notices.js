// What is wrong with the server itself: it does not answer, or it has restarted.
import { redraw } from "./api.js";
import { count } from "./format.js";
import { html, nothing } from "./lit.js";
import { time } from "./text.js";

/** @import {Report} from "./types.js" */
/** @typedef {{startedAtMillis: number, jobs: string[], restart: {atMillis: number, jobs: string[]} | null}} Memory */

const MOST_NAMES = 5;
const STORAGE_KEY = "muster-server";

/** It lasts through reloads and links, for as long as the tab. @type {Memory | null} */
let memory = null;
try {
  memory = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "null");
} catch {
  // Where the browser allows no storage, the memory lasts until a reload.
}

/** @param {Memory} next */
function remember(next) {
  memory = next;
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(next));
  } catch {
    // As above.
  }
}

/** Whether the server has restarted, and the notice has not been dismissed. @param {Report} report */
export function watchForRestart(report) {
  let restart = memory?.restart ?? null;
  if (memory && memory.startedAtMillis !== report.startedAtMillis) {
    // A server in a crash loop must not wipe out the names of the jobs that its first crash hit.
    restart = { atMillis: report.startedAtMillis, jobs: [...new Set([...(restart?.jobs ?? []), ...memory.jobs])] };
  }
  const jobs = report.stores.filter((store) => store.runs.length > 0).map((store) => store.name);
  remember({ startedAtMillis: report.startedAtMillis, jobs, restart });
  return restart !== null;
}

function dismiss() {
  if (memory) remember({ ...memory, restart: null });
  redraw();
}

export function restartNotice() {
  if (!memory?.restart) return nothing;
  const { atMillis, jobs } = memory.restart;
  const names = jobs.slice(0, MOST_NAMES).join(", ") + (jobs.length > MOST_NAMES ? ", …" : "");
  return html`<div id="restart" class="card notice warning" role="alert">
    <p>
      <strong>Muster restarted at ${time(atMillis)}.</strong>
      ${jobs.length > 0 ? `It was last seen serving ${count(jobs.length, "job")}: ${names}.` : nothing}
      Workers from before have lost their store and are not shown. They may train on, and fail when they next use it.
    </p>
    <button type="button" @click=${dismiss}>Dismiss</button>
  </div>`;
}

/** @param {string} error @param {Report | undefined} last */
export function outageNotice(error, last) {
  return html`<div id="outage" role="alert">
    <p>
      <strong>Muster does not answer.</strong> ${error}
      ${last ? html`This is how things stood at ${time(last.atMillis)}.` : nothing} The page keeps trying.
    </p>
  </div>`;
}
