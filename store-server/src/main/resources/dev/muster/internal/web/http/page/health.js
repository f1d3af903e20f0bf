// How jobs are doing: each one's state and pace, and the line that sums them up. The server decides the state.
import { count, duration, number } from "./format.js";
import { html, nothing } from "./lit.js";

/** @import {Store} from "./types.js" */

/** The most urgent comes first. */
const STATES = ["failed", "stuck", "unknown", "slow", "warning", "paused", "starting", "moving", "connected", "idle"];
/** Of a job that was moving longer ago than this, nobody knows when it last moved. */
const FRESH_MILLIS = 5000;

/** @param {Store} store */
export function urgency(store) {
  return STATES.indexOf(store.health);
}

/** @param {string} health */
function nameOf(health) {
  return health === "unknown" ? "not known" : health;
}

/** @param {Store} store */
export function healthPill({ health }) {
  return html`<span class="pill health ${health}">${nameOf(health)}</span>`;
}

/** @param {{owner: string | null, jobName: string | null}} job */
export function ownerOf({ owner, jobName }) {
  const parts = [jobName, owner && `owner ${owner}`].filter(Boolean);
  return parts.length > 0 ? html`<span class="quiet owner">${parts.join(", ")}</span>` : nothing;
}

/** An old reading is not shown as the present pace. @param {Store} store */
export function pace({ progress, health, atMillis }) {
  if (!progress || health === "unknown") return html`<span class="pace quiet">Pace not known</span>`;
  const age = atMillis - progress.atMillis;
  const moved = duration(Math.max(1000, atMillis - progress.lastMovedAtMillis));
  const rate = progress.collectivesPerSecond;
  return html`<span class="pace">
    <span><b>${rate < 10 ? rate.toFixed(2) : number(Math.round(rate))}</b> collectives/s</span>
    <span class="quiet">${health === "moving" && age > FRESH_MILLIS ? `measured ${duration(age)}` : `last moved ${moved}`} ago</span>
  </span>`;
}

/** As `2 stuck, 198 moving`. @param {Store[]} stores */
export function tally(stores) {
  return STATES.map((state) => ({ state, jobs: stores.filter((store) => store.health === state).length }))
    .filter(({ jobs }) => jobs > 0)
    .map(({ state, jobs }) => `${number(jobs)} ${nameOf(state)}`)
    .join(", ");
}

/** Green only if every job is known to be moving. @param {Store[]} stores @param {boolean} isWhole whether nothing is hidden or down */
export function noFindings(stores, isWhole) {
  const busy = stores.filter((store) => store.health !== "idle");
  if (busy.length === 0) return html`<p class="card notice"><strong>No findings.</strong> No job is running.</p>`;
  if (isWhole && busy.every((store) => store.health === "moving")) {
    return html`<p class="card notice clear">
      <strong>No findings.</strong> ${busy.length === 1 ? "The job is" : `All ${number(busy.length)} jobs are`} moving.
    </p>`;
  }
  const isUnknown = busy.some((store) => store.health === "unknown");
  return html`<p class="card notice ${isUnknown ? "warning" : ""}">
    <strong>${isUnknown ? "Not known." : "No findings."}</strong> 
    ${busy.length > 1 ? `${count(busy.length, "job")}: ${tally(busy)}.` : `The job's state is “${nameOf(busy[0].health)}”.`}
  </p>`;
}
