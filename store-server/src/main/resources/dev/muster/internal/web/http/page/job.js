// A job's card: its store, its runs, and how to start one.
import { count, duration, number, runKey, size } from "./format.js";
import { html, nothing, repeat } from "./lit.js";
import { runBlock, waitLines } from "./run.js";
import { stacksButton, stacksPanel } from "./stacks.js";
import { copyable, jobLink, SERVER, time } from "./text.js";
import { WorkerList } from "./workers.js";

/** @import {Report, Store} from "./types.js" */

/** @param {Store} store */
function facts(store) {
  return [
    store.declared ? "under muster run" : `port ${store.port}${store.leased ? " (leased)" : ""}`,
    store.worldSize !== null && `world size ${number(store.worldSize)}`,
    count(store.connections, "connection"),
    count(store.keys, "key"),
    size(store.bytes),
  ]
    .filter(Boolean)
    .map((fact, index) => html`${index > 0 ? " · " : ""}${fact}`);
}

/** @param {Store} store */
function isUnused(store) {
  return !store.declared && store.runs.length === 0 && store.timeline.length === 0 && store.connections === 0;
}

/** @param {Store} store @param {Report} report */
function noRun(store, { startedAtMillis, atMillis }) {
  return isUnused(store) && !store.leased
    ? html`<p class="quiet">No run since the server started, ${duration(atMillis - startedAtMillis)} ago at ${time(startedAtMillis)}.</p>`
    : html`<p class="quiet">${store.starting ? "Starting: no rank has reached its init." : "No run is under way."}</p>`;
}

/** @param {Store} store */
function bystanders({ launchers, otherCount, waits, atMillis }) {
  if (launchers.length + otherCount === 0) return nothing;
  return html`<div class="bystanders">
    ${launchers.map((one) => html`<p class="quiet">Launcher <code>${one.id}</code>, ${count(one.agentCount, "agent")}</p>`)}
    ${otherCount > 0 ? html`<p class="quiet">${count(otherCount, "connection")} in no run</p>` : nothing}
    ${waitLines(waits, atMillis)}
  </div>`;
}

/** @param {Store} store @param {boolean} open */
function setUp(store, open) {
  const host = location.hostname.replace(/^\[|]$/g, "");
  const agent = "TORCHELASTIC_USE_AGENT_STORE=True TORCHELASTIC_RESTART_COUNT=0";
  return html`<details class="set-up" ?open=${open}>
    <summary>How to start a job here</summary>
    <p class="quiet">Give every worker these variables:</p>
    ${copyable(`export MASTER_ADDR=${host} MASTER_PORT=${store.port} ${agent}`)}
    <p class="quiet">Or, to have ranks, outcomes and stacks too, put this before the job's command on every node:</p>
    ${copyable(`muster run --server ${SERVER} --job my-job --`)}
  </details>`;
}

/**
 * @param {Store} store @param {Report} report
 * @param {boolean} alone whether the page is this job's own @param {string} sought a worker's host or pid, if any
 */
export function jobCard(store, report, alone, sought) {
  const runs = repeat(
    [...store.runs].reverse(),
    (run) => runKey(store.name, run),
    (run) => runBlock(store, run, new WorkerList(store, run, alone, sought)),
  );
  const canTakeStacks = store.declared && (store.runs.length > 0 || store.starting);
  return html`<section class="card job" aria-label="Job ${store.name}">
    <div class="line">
      <h2>${alone ? store.name : jobLink(store.name)}</h2>
      <span class="quiet right">${facts(store)}${canTakeStacks && !report.stacks ? " · stacks are switched off" : ""}</span>
      ${canTakeStacks && report.stacks ? stacksButton(store.name) : nothing}
    </div>
    ${stacksPanel(store.name)} ${runs} ${store.runs.length === 0 ? noRun(store, report) : nothing} ${bystanders(store)}
    ${store.declared ? nothing : setUp(store, isUnused(store) && (alone || report.stores.length === 1))}
  </section>`;
}
