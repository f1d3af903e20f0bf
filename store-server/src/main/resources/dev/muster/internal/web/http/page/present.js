// What is happening now: the findings and the jobs.
import { otherLeaseCard } from "./cluster.js";
import { endedJobCard, lastEndedRun } from "./failure.js";
import { findingList } from "./findings.js";
import { number } from "./format.js";
import { noFindings, urgency } from "./health.js";
import { jobCard, noJobCard } from "./job.js";
import { html, nothing, repeat } from "./lit.js";
import { overview } from "./overview.js";
import { paces } from "./plot.js";
import { search } from "./search.js";

/** @import {Address} from "./address.js" */
/** @import {Cluster, Report, Store} from "./types.js" */

/** More jobs than this get a row each, in place of a card. */
const MOST_CARDS = 6;

/** @param {string} job @param {Report} report */
function absentJob(job, report) {
  const last = report.storesCut ? undefined : lastEndedRun(job);
  if (last) return html`<div id="jobs">${endedJobCard(last)}</div>`;
  const where = report.storesCut ? `among the first ${number(report.stores.length)} of this server` : "on this server now";
  return html`<p id="jobs" class="card notice"><strong>No job named “${job}” is ${where}.</strong></p>`;
}

/** @param {Address} at @param {Report} report @param {Cluster | undefined} cluster @param {boolean} isTrusted */
export function present({ job, q }, report, cluster, isTrusted) {
  const text = q.trim();
  const all = search(report, job, "");
  const { stores, findings, withWorker, pending } = search(report, job, text);
  const leases = report.otherLeases.filter(({ name }) => (job ? name === job : name.toLowerCase().includes(text.toLowerCase())));
  if (job && stores.length === 0) {
    return leases.length > 0 ? html`<div id="jobs">${otherLeaseCard(leases[0], cluster)}</div>` : absentJob(job, report);
  }
  // A command may fail after its runs have completed, which only the history knows.
  const last = job && stores[0].declared && stores[0].health === "idle" ? lastEndedRun(job) : undefined;
  if (last?.rootCause) return html`<div id="jobs">${endedJobCard(last)}</div>`;
  // A job is kept for some minutes after its end, and the history says more of one that ended well.
  const current = stores.filter((store) => job || text || !store.declared || store.connections > 0 || store.health !== "idle");
  const listed = current.sort((a, b) => urgency(a) - urgency(b));
  const isCrowded = listed.length > MOST_CARDS;
  const plots = listed.some((store) => store.declared) ? paces(job, isCrowded) : undefined;
  /** @param {Store} store */
  const card = (store) => jobCard(store, report, plots, job !== "", withWorker.has(store.name) ? text : "");
  const isWhole = isTrusted && !report.storesCut && (job !== "" || report.otherLeases.length === 0);
  const findingsSection = html`<section id="findings" aria-label="Findings">
    ${all.findings.length > 0 ? findingList(findings, all.findings.length, report.atMillis, isCrowded) : noFindings(all.stores, isWhole)}
  </section>`;
  const none = pending || text ? html`<p class="card quiet">${pending ? "Looking…" : "No job matches."}</p>` : noJobCard();
  const hasFailed = job !== "" && listed[0].health === "failed";
  return html`
    ${hasFailed ? nothing : findingsSection}
    <div id="jobs">
      ${isCrowded ? overview(listed, plots) : repeat(listed, (store) => store.name, card)}
      ${leases.slice(0, MOST_CARDS).map((lease) => otherLeaseCard(lease, cluster))}
      ${leases.length > MOST_CARDS ? html`<p class="quiet">The search finds the other ${number(leases.length - MOST_CARDS)} leases.</p>` : nothing}
      ${listed.length + leases.length === 0 ? none : nothing}
    </div>
    ${hasFailed && all.findings.length > 0 ? findingsSection : nothing}`;
}
