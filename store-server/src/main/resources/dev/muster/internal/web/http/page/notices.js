// What is wrong with the server itself: it does not answer, or it has restarted.
import { redraw } from "./api.js";
import { count, runKey } from "./format.js";
import { html, nothing } from "./lit.js";
import { time } from "./text.js";

/** @import {Report} from "./types.js" */
/** @typedef {{name: string, run: string, declared: boolean, carriedOn?: boolean}} Served a job, with the key of its newest run */
/** @typedef {{startedAtMillis: number, jobs: Served[], restart: {atMillis: number, jobs: Served[]} | null}} Memory */

const MOST_NAMES = 5;
const STORAGE_KEY = "muster-server-jobs";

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

/** Whether a restart may have cost a job its store, and the notice has not been dismissed. @param {Report} report */
export function watchForRestart(report) {
  let restart = memory?.restart ?? null;
  if (memory && memory.startedAtMillis !== report.startedAtMillis) {
    // A server in a crash loop must not wipe out the names of the jobs that its first crash hit.
    const hit = new Map([...(restart?.jobs ?? []), ...memory.jobs].map((job) => [job.name, job]));
    restart = { atMillis: report.startedAtMillis, jobs: [...hit.values()] };
  }
  const kept = new Set(report.stores.filter((store) => store.health !== "unknown").flatMap((store) => [...store.timeline, ...store.runs].map((run) => runKey(store.name, run))));
  for (const job of restart?.jobs ?? []) job.carriedOn ||= kept.has(job.run);
  const jobs = report.stores.flatMap(({ name, declared, runs }) => runs.slice(-1).map((run) => ({ name, declared, run: runKey(name, run) })));
  remember({ startedAtMillis: report.startedAtMillis, jobs, restart });
  return restart?.jobs.some((job) => !job.carriedOn) ?? false;
}

function dismiss() {
  if (memory) remember({ ...memory, restart: null });
  redraw();
}

/** @param {Served[]} jobs @param {string} fate */
function told(jobs, fate) {
  const names = jobs.slice(0, MOST_NAMES).map((job) => job.name).join(", ") + (jobs.length > MOST_NAMES ? ", …" : "");
  return jobs.length > 0 ? ` ${count(jobs.length, "job")} (${names}) ${fate}` : "";
}

/** @param {Report | undefined} report */
export function restartNotice(report) {
  if (!memory?.restart || !report) return nothing;
  const { atMillis, jobs } = memory.restart;
  const unknown = new Set(report.stores.filter((store) => store.health === "unknown").map((store) => store.name));
  const missing = jobs.filter((job) => !job.carriedOn && !unknown.has(job.name));
  const fateOfTheRest = !report.ready
    ? "may yet be read back from the data folder."
    : "cannot be shown. A job of one muster run goes on without its server. The others have lost their store, and fail when they next use it.";
  return html`<div id="restart" class="card notice ${missing.length > 0 ? "warning" : ""}" role="alert">
    <p>
      <strong>Muster restarted at ${time(atMillis)}.</strong>
      ${told(jobs.filter((job) => job.carriedOn), "carried on.")}
      ${told(jobs.filter((job) => !job.carriedOn && unknown.has(job.name)), "may yet carry on, and cannot be vouched for now.")}
      ${told(missing.filter((job) => !job.declared), "lost the store. The workers may train on, and fail when they next use it.")}
      ${told(missing.filter((job) => job.declared), fateOfTheRest)}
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

/** @param {Report | undefined} report */
export function quorumNotice(report) {
  if (!report?.clusterTrouble) return nothing;
  return html`<p id="quorum" class="card notice warning" role="alert">
    <strong>This server cannot serve its jobs:</strong> ${report.clusterTrouble}. They wait, and are shown as they were last seen.
  </p>`;
}
