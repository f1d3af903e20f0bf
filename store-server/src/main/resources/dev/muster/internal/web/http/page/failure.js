// Why a job failed, and where its ranks were then. It comes first, as it is what people come for.
import { query } from "./address.js";
import { feed } from "./api.js";
import { ending } from "./ending.js";
import { ownerOf } from "./health.js";
import { html, nothing } from "./lit.js";
import { stackList } from "./stacks.js";
import { time } from "./text.js";

/** @import {History, PastRun, RunFacts, Store} from "./types.js" */

/** @param {string} job @returns {PastRun | undefined} */
export function lastEndedRun(job) {
  /** @type {import("./api.js").Feed<History>} */
  const { value } = feed(`api/v1/history?${query({ job, limit: "1" })}`);
  return value?.runs[0];
}

/** @param {RunFacts} run @param {PastRun | undefined} past the same run in the history, once all its ranks have gone */
function failure(run, past) {
  return html`<div class="failure">
    ${ending(run)}
    ${past?.stacks.length ? html`<h3>Where the ranks were</h3> ${stackList(past.stacks)}` : nothing}
  </div>`;
}

/** The run for which the job counts as failed. @param {Store} store @returns {RunFacts | undefined} */
export function failedRun(store) {
  const newest = [...store.timeline, ...store.runs].sort((a, b) => a.number - b.number).at(-1);
  return store.health === "failed" && (newest?.rootCause || newest?.firstFailure) ? newest : undefined;
}

/** @param {Store} store */
export function failureOf(store) {
  const run = failedRun(store);
  if (!run) return nothing;
  const past = lastEndedRun(store.name);
  return failure(run, past?.openedAtMillis === run.openedAtMillis ? past : undefined);
}

/** For a job that only the history knows. @param {PastRun} run its last */
export function endedJobCard(run) {
  return html`<section class="card job" aria-label="Job ${run.job}">
    <div class="line">
      <h2>${run.job}</h2>
      <span class="pill ${run.rootCause ? "failed" : ""}">${run.rootCause ? "failed" : "ended"}</span>
      ${ownerOf(run)}
      <span class="quiet right">Its last run ended at ${time(run.endedAtMillis)}.</span>
    </div>
    ${run.rootCause ? failure(run, run) : nothing}
  </section>`;
}
