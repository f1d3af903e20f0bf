// The runs that have ended, newest first, a page at a time.
import { link, query, refine } from "./address.js";
import { feed, redraw } from "./api.js";
import { ending } from "./ending.js";
import { toneOf } from "./findings.js";
import { count, duration, headCount, runKey } from "./format.js";
import { html, nothing, repeat } from "./lit.js";
import { advice, jobLink, time } from "./text.js";
import { ownerOf } from "./health.js";
import { stackList, takenStacks } from "./stacks.js";

/** @import {Address} from "./address.js" */
/** @import {History, Note, PastRun} from "./types.js" */

const OUTCOMES = ["completed", "failed", "stopped", "unformed", "unknown"];
/** An ended run has no workers, and its number may be another run's by now. */
const ABOUT_THE_PRESENT = /`muster (reap|stacks)/;
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
/** To find it as it is shown, the server needs the zone. */
const PART_OF_A_TIME = /^\d+[-:][\d :-]*$/;
const ROWS_ALONE = 50;
const ROWS_BELOW_JOBS = 10;

/** It stays up while the answer to a changed search is on its way. @type {History | undefined} */
let shown;

/** @param {Note} note */
function pastFinding(note) {
  return html`<div class="note ${toneOf(note.kind)}">
    <p><span class="kind">${note.kind}</span> <span class="quiet">from ${time(note.sinceMillis)}</span></p>
    <p>${note.message}</p>
    ${note.advice && !ABOUT_THE_PRESENT.test(note.advice) ? html`<p class="advice">${advice(note.advice)}</p>` : nothing}
  </div>`;
}

/** @param {PastRun} run */
function row(run) {
  const kinds = [...new Set(run.findings.map((note) => note.kind))].join(", ");
  return html`<li>
    <span class="pill ${run.outcome}">${run.outcome}</span>
    <div class="line">
      <b>${jobLink(run.job)}, ${run.number === 0 ? "outside its runs" : `run ${run.number}`}</b>
      ${ownerOf(run)} ${run.prefix ? html`<code>${run.prefix}</code>` : nothing}
      ${run.number === 0 ? nothing : html`<span class="quiet">${headCount(run, run.peakMembers)}</span>`}
      <span class="quiet right">from ${time(run.openedAtMillis)}, for ${duration(run.endedAtMillis - run.openedAtMillis)}</span>
    </div>
    ${ending(run)} ${takenStacks(runKey(run.job, run))}
    ${run.stacks.length > 0 ? html`<details class="kept"><summary>Where the ranks were</summary>${stackList(run.stacks)}</details>` : nothing}
    ${
      run.findings.length > 0
        ? html`<details>
            <summary>${run.findingsCut ? "More than " : ""}${count(run.findings.length, "finding")}: ${kinds}</summary>
            ${run.findings.map(pastFinding)}
          </details>`
        : nothing
    }
  </li>`;
}

/** @param {string} chosen */
function outcomeFilter(chosen) {
  /** @param {Event} event */
  const choose = (event) => {
    refine({ outcome: /** @type {HTMLSelectElement} */ (event.target).value });
    redraw();
  };
  return html`<select class="right" aria-label="Outcome" @change=${choose}>
    <option value="">Any outcome</option>
    ${OUTCOMES.map((outcome) => html`<option ?selected=${outcome === chosen}>${outcome}</option>`)}
  </select>`;
}

/** @param {Address} at */
export function historySection(at) {
  const { view, job, q, outcome, before } = at;
  const limit = String(view === "history" ? ROWS_ALONE : ROWS_BELOW_JOBS);
  const search = q.trim();
  const zone = PART_OF_A_TIME.test(search) ? ZONE : "";
  const { value, error } = feed(`api/v1/history?${query({ job, outcome, before, limit, search, zone })}`);
  shown = value ?? (error ? undefined : shown);
  const runs = shown?.runs ?? [];
  const none = q || outcome || before ? "No ended run matches." : "No ended run is on record.";
  return html`<section id="history" aria-label="History">
    <div class="line">
      <h2>History${job && view === "history" ? html` of ${jobLink(job)}` : nothing}</h2>
      <span class="quiet">Times are in ${ZONE}</span>
      ${outcomeFilter(outcome)}
    </div>
    ${
      runs.length > 0
        ? html`<ol class="card">${repeat(runs, (run) => `${run.id} ${run.openedAtMillis}`, row)}</ol>`
        : html`<p class="card quiet">${shown ? none : (error ?? "Looking…")}</p>`
    }
    <nav aria-label="Pages of the history">
      ${before ? html`<a href=${link({ ...at, before: "" })}>Newest runs</a>` : nothing}
      ${shown?.runsCut ? html`<a href=${link({ ...at, view: "history", before: String(runs.at(-1)?.id) })}>Older runs</a>` : nothing}
    </nav>
  </section>`;
}
