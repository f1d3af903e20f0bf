// The page as a whole: its header, and the sections that its URL asks for.
import { address, link, MOST_CHARS, refine } from "./address.js";
import { feed, LIST_LIMIT, redraw, start } from "./api.js";
import { findingList } from "./findings.js";
import { keepingFocus } from "./focus.js";
import { duration, number } from "./format.js";
import { historySection } from "./history.js";
import { jobCard } from "./job.js";
import { html, nothing, render, repeat } from "./lit.js";
import { outageNotice, restartNotice, watchForRestart } from "./notices.js";
import { search } from "./search.js";
import { time } from "./text.js";

/** @import {Address} from "./address.js" */
/** @import {Report, Store} from "./types.js" */

const MOST_JOBS = 25;

/** @param {Event} event */
function typed(event) {
  refine({ q: /** @type {HTMLInputElement} */ (event.target).value });
  redraw();
}

/** @param {Address} at @param {Report | undefined} report @param {string | undefined} error */
function header(at, report, error) {
  const [tone, state] = error ? ["error", "Unreachable"] : !report ? ["", "Connecting"] : report.ready ? ["running", "Live"] : ["warning", report.clusterTrouble ? "No quorum" : "Draining"];
  const inHistory = at.view === "history";
  return html`<header>
    <div class="bar">
      <h1><a href="./"><img src="icon.svg" alt="" width="24" height="24" />Muster</a></h1>
      <nav aria-label="Views">
        <a href="./" aria-current=${!inHistory && !at.job ? "page" : nothing}>Jobs</a>
        <a href=${link({ view: "history" })} aria-current=${inHistory ? "page" : nothing}>History</a>
      </nav>
      <input id="search" type="search" maxlength=${MOST_CHARS} aria-label="Search" .value=${at.q} @input=${typed}
        placeholder=${at.job ? `Search ${at.job}` : "Search jobs, findings, hosts, pids"} />
      <span id="uptime" class="quiet">${report && !error ? `up ${duration(report.atMillis - report.startedAtMillis)}` : nothing}</span>
      <span id="link" class="pill ${tone}" role="status">${state}</span>
    </div>
    ${error ? outageNotice(error, report) : nothing}
  </header>`;
}

/** Green only when there is something to vouch for. @param {Store[]} stores @param {boolean} trusted */
function noFindings(stores, trusted) {
  const busy = stores.filter((store) => store.runs.length > 0);
  if (!trusted || !busy.some((store) => store.runs.some((run) => run.state === "running"))) {
    return html`<p class="card notice"><strong>No findings.</strong> Muster sees only the workers that are connected to it.</p>`;
  }
  return html`<p class="card notice clear">
    <strong>No findings.</strong> Nobody is missing, stalled or left over.
    ${busy.every((store) => store.declared) ? nothing : html`A hang inside a collective shows only under <code>muster run</code>.`}
  </p>`;
}

/** @param {Address} at @param {Report} report @param {boolean} trusted */
function present({ job, q }, report, trusted) {
  const text = q.trim();
  const all = search(report, job, "");
  const { stores, findings, withWorker, pending } = search(report, job, text);
  if (job && stores.length === 0) {
    const where = report.storesCut ? `among the first ${number(report.stores.length)} of this server` : "on this server now";
    return html`<p id="jobs" class="card notice"><strong>No job named “${job}” is ${where}.</strong> Its ended runs are below.</p>`;
  }
  const troubled = new Set(all.findings.map((finding) => finding.store));
  /** @param {Store} store */
  const urgency = (store) => (troubled.has(store.name) ? 2 : store.runs.length > 0 ? 1 : 0);
  // A job is kept for some minutes after its end, and the history says more of it.
  const current = stores.filter((store) => job || text || !store.declared || store.connections > 0 || urgency(store) > 0);
  const listed = current.sort((a, b) => urgency(b) - urgency(a)).slice(0, MOST_JOBS);
  /** @param {Store} store */
  const card = (store) => jobCard(store, report, job !== "", withWorker.has(store.name) ? text : "");
  return html`
    <section id="findings" aria-label="Findings">
      ${all.findings.length > 0 ? findingList(findings, all.findings.length, report.atMillis) : noFindings(all.stores, trusted)}
    </section>
    <div id="jobs">
      ${repeat(listed, (store) => store.name, card)}
      ${stores.length === 0 ? html`<p class="card quiet">${pending ? "Looking…" : text ? "No job matches." : "No job is here."}</p>` : nothing}
      ${current.length > MOST_JOBS ? html`<p class="quiet">The search finds the other ${number(current.length - MOST_JOBS)} jobs.</p>` : nothing}
    </div>`;
}

/** @param {Report} report */
function footer({ version, startedAtMillis }) {
  return html`<footer class="line quiet">
    <span>Muster ${version} at ${location.host}, started ${time(startedAtMillis)}</span>
    <a class="right" href="metrics">Metrics</a><a href="api/v1/stores">JSON</a>
  </footer>`;
}

function draw() {
  const at = address();
  /** @type {import("./api.js").Feed<Report>} */
  const { value: report, error } = feed(`api/v1/stores?limit=${LIST_LIMIT}`);
  const restarted = report !== undefined && watchForRestart(report);
  const findings = report ? search(report, at.job, "").findings.length : 0;
  const mark = error ? "Unreachable: " : findings > 0 ? `(${findings}) ` : "";
  document.title = mark + [at.job, at.view === "history" && "History", "Muster"].filter(Boolean).join(" · ");
  const page = html`${header(at, report, error)}
    <main>
      ${restartNotice()} ${report && at.view !== "history" ? present(at, report, !restarted && !error) : nothing}
      ${report ? historySection(at) : nothing} ${report ? footer(report) : nothing}
    </main>`;
  keepingFocus(() => render(page, document.body));
}

start(draw);
