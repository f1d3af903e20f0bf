// The hosts that have run jobs, the ones that keep causing trouble first.
import { link } from "./address.js";
import { feed } from "./api.js";
import { count, number } from "./format.js";
import { html, nothing } from "./lit.js";
import { time } from "./text.js";

/** @import {Host} from "./types.js" */

const MOST_HOSTS = 10_000;
const MOST_ROWS = 200;
const EVERY_MILLIS = 10_000;

/** @param {Host} host */
function row({ host, runs, troubledRuns, failures, hangs, slowRuns, lastTrouble, lastTroubleAtMillis }) {
  const kinds = [failures && count(failures, "failure"), hangs && count(hangs, "hang"), slowRuns && count(slowRuns, "slow run")];
  return html`<li>
    <div class="line">
      <b><a href=${link({ view: "history", q: host })}>${host}</a></b>
      <span class="pill ${troubledRuns > 0 ? "warning" : ""}">at fault in ${number(troubledRuns)} of ${count(runs, "run")}</span>
      <span class="quiet">${kinds.filter(Boolean).join(", ")}</span>
    </div>
    ${lastTrouble && lastTroubleAtMillis ? html`<p class="summary">Last at ${time(lastTroubleAtMillis)}: ${lastTrouble}</p>` : nothing}
  </li>`;
}

/** @param {string} text a part of the host's name */
export function hostsSection(text) {
  /** @type {import("./api.js").Feed<{hosts: Host[]}>} */
  const { value, error } = feed(`api/v1/hosts?limit=${MOST_HOSTS}`, EVERY_MILLIS);
  const hosts = value?.hosts.filter(({ host }) => host.toLowerCase().includes(text.toLowerCase())) ?? [];
  const none = text ? "No host matches." : "No run under muster run has ended yet.";
  return html`<section id="hosts" aria-label="Hosts">
    <div class="line">
      <h2>Hosts</h2>
      <span class="quiet">From the runs in the history, the worst first. A bug that strikes one rank also counts against its host.</span>
    </div>
    ${hosts.length > 0 ? html`<ol class="card">${hosts.slice(0, MOST_ROWS).map(row)}</ol>` : html`<p class="card quiet">${value ? none : (error ?? "Looking…")}</p>`}
    ${hosts.length > MOST_ROWS ? html`<p class="quiet">The search finds the other ${number(hosts.length - MOST_ROWS)}.</p>` : nothing}
  </section>`;
}
