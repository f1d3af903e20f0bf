// The page as a whole: its header, and the sections that its URL asks for.
import { address, link, MOST_CHARS, refine } from "./address.js";
import { feed, LIST_LIMIT, redraw, start } from "./api.js";
import { clusterOf, clusterSection, clusterWarning } from "./cluster.js";
import { keepingFocus } from "./focus.js";
import { duration } from "./format.js";
import "./grid.js";
import { historySection } from "./history.js";
import { hostsSection } from "./hosts.js";
import { html, nothing, render } from "./lit.js";
import { outageNotice, quorumNotice, restartNotice, watchForRestart } from "./notices.js";
import { present } from "./present.js";
import { search } from "./search.js";
import { time } from "./text.js";

/** @import {Address} from "./address.js" */
/** @import {Cluster, Report} from "./types.js" */

const VIEWS = new Map([
  ["", "Jobs"],
  ["history", "History"],
  ["hosts", "Hosts"],
]);

/** @param {Event} event */
function typed(event) {
  refine({ q: /** @type {HTMLInputElement} */ (event.target).value });
  redraw();
}

/** The tone and the words. @param {Report | undefined} report @param {Cluster | undefined} cluster @param {string | undefined} error */
function serverState(report, cluster, error) {
  if (error) return ["error", "Unreachable"];
  if (!report) return ["", "Connecting"];
  if (!report.ready) return ["warning", report.clusterTrouble ? "No quorum" : "Draining"];
  return clusterWarning(cluster) ? ["warning", clusterWarning(cluster)] : ["", "Live"];
}

/** @param {Address} at @param {Report | undefined} report @param {Cluster | undefined} cluster @param {string | undefined} error */
function header(at, report, cluster, error) {
  const [tone, state] = serverState(report, cluster, error);
  return html`<header>
    <div class="bar">
      <h1><a href="./"><img src="icon.svg" alt="" width="24" height="24" />Muster</a></h1>
      <nav aria-label="Views">
        ${[...VIEWS].map(([view, name]) => html`<a href=${link({ view })} aria-current=${view === at.view && (view || !at.job) ? "page" : nothing}>${name}</a>`)}
      </nav>
      <input id="search" type="search" maxlength=${MOST_CHARS} aria-label="Search" .value=${at.q} @input=${typed}
        placeholder=${at.job ? `Search ${at.job}` : "Search jobs, owners, hosts, pids, dates"} />
      <span id="uptime" class="quiet">${report && !error ? `up ${duration(report.atMillis - report.startedAtMillis)}` : nothing}</span>
      <span id="link" class="pill ${tone}" role="status">${state}</span>
    </div>
    ${error ? outageNotice(error, report) : nothing}
  </header>`;
}

/** @param {Report} report */
function footer({ version, startedAtMillis }) {
  return html`<footer class="line quiet">
    <span>Muster ${version} at ${location.host}, started ${time(startedAtMillis)}</span>
    <a class="right" href="metrics">Metrics</a><a href="api/v1/stores">JSON</a>
  </footer>`;
}

/** What the server said before it fell silent says nothing of the present. @param {Report} report @returns {Report} */
function asLastSeen(report) {
  const summary = "The server does not answer, so the job is shown as it was last seen.";
  return { ...report, stores: report.stores.map((store) => ({ ...store, health: "unknown", summary })) };
}

/** @param {Address} at @param {Report} report @param {Cluster | undefined} cluster @param {boolean} isTrusted */
function sections(at, report, cluster, isTrusted) {
  if (at.view === "hosts") return hostsSection(at.q.trim());
  if (at.view === "history") return historySection(at);
  const isWhole = clusterWarning(cluster) === "";
  return html`${isWhole ? nothing : clusterSection(cluster)} ${present(at, report, cluster, isTrusted && isWhole)}
    ${isWhole && !at.job ? clusterSection(cluster) : nothing} ${historySection(at)}`;
}

function draw() {
  const at = address();
  /** @type {import("./api.js").Feed<Report>} */
  const { value, error: failure, isLate } = feed(`api/v1/stores?limit=${LIST_LIMIT}`);
  const error = failure ?? (isLate ? "Its answer is overdue." : undefined);
  const report = value && error ? asLastSeen(value) : value;
  const cluster = clusterOf(report);
  const hasLostJobs = report !== undefined && watchForRestart(report);
  const findings = report ? search(report, at.job, "").findings.length : 0;
  const mark = error ? "Unreachable: " : findings > 0 ? `(${findings}) ` : "";
  document.title = mark + [at.job, at.view && VIEWS.get(at.view), "Muster"].filter(Boolean).join(" · ");
  const page = html`${header(at, report, cluster, error)}
    <main class=${error ? "outdated" : ""}>
      ${restartNotice(report)} ${quorumNotice(report)}
      ${report ? html`${sections(at, report, cluster, !hasLostJobs && !error)} ${footer(report)}` : nothing}
    </main>`;
  keepingFocus(() => render(page, document.body));
}

start(draw);
