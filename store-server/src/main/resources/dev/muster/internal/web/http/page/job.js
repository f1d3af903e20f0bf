// A job's card: how it is doing, its runs, and how to start one.
import { failedRun, failureOf } from "./failure.js";
import { count, duration, number, runKey, size } from "./format.js";
import { healthPill, ownerOf, pace } from "./health.js";
import { html, nothing, repeat } from "./lit.js";
import { pacePlot } from "./plot.js";
import { runBlock, waitLines } from "./run.js";
import { stacksButton, stacksError, startingKey, takenStacks } from "./stacks.js";
import { advice, copyable, jobLink, SERVER, time } from "./text.js";
import { WorkerList } from "./workers.js";

/** @import {Paces, Report, Store} from "./types.js" */

/** The other states have a finding or a pace that says the same. */
const NEEDS_SAYING = new Set(["unknown", "starting", "connected", "idle"]);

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

/** @param {Store} store @param {Report} report @param {Paces | undefined} paces */
function vitals(store, { startedAtMillis, atMillis }, paces) {
  if (isUnused(store) && !store.leased) {
    return html`<p class="quiet">No run since the server started, ${duration(atMillis - startedAtMillis)} ago at ${time(startedAtMillis)}.</p>`;
  }
  const words = [
    store.declared && store.runs.some((run) => run.state === "running") ? pace(store) : nothing,
    NEEDS_SAYING.has(store.health) ? html`<p class="summary">${advice(store.summary)}</p>` : nothing,
  ];
  const plot = pacePlot(store, paces, true);
  return [...words, plot].every((part) => part === nothing) ? nothing : html`<div class="vitals"><div>${words}</div>${plot}</div>`;
}

/** @param {Store} store */
function bystanders({ launchers, otherCount, waits, atMillis }) {
  if (launchers.length + otherCount === 0) return nothing;
  return html`<div class="bystanders">
    ${launchers.map((one) => html`<p class="quiet">Launcher <code>${one.id}</code>, ${count(one.agentCount, "node")}</p>`)}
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

/** For a server that shows no job, and has no port of its own to offer. */
export function noJobCard() {
  return html`<section class="card job" aria-label="No job">
    <div class="set-up">
      <p><strong>No job is here.</strong> To start one, put this before its command on every node:</p>
      ${copyable(`muster run --server ${SERVER} --job my-job --`)}
    </div>
  </section>`;
}

/**
 * @param {Store} store @param {Report} report @param {Paces | undefined} paces
 * @param {boolean} alone whether the page is this job's own @param {string} sought a worker's host or pid, if any
 */
export function jobCard(store, report, paces, alone, sought) {
  const failed = failedRun(store);
  const runs = repeat(
    [...store.runs].reverse(),
    (run) => runKey(store.name, run),
    (run) => runBlock(store, run, new WorkerList(store, run, alone, sought), run === failed),
  );
  const canTakeStacks = store.declared && (store.runs.length > 0 || store.starting);
  return html`<section class="card job state-${store.health}" aria-label="Job ${store.name}">
    <div class="line">
      <h2>${alone ? store.name : jobLink(store.name)}</h2>
      ${healthPill(store)} ${ownerOf(store)}
      <span class="quiet right">${facts(store)}${canTakeStacks && !report.stacks ? " · stacks are switched off" : ""}</span>
      ${canTakeStacks && report.stacks ? stacksButton(store) : nothing}
    </div>
    ${failureOf(store)} ${stacksError(store.name)} ${vitals(store, report, paces)}
    ${store.runs.length === 0 ? takenStacks(startingKey(store)) : nothing} ${runs} ${bystanders(store)}
    ${store.declared ? nothing : setUp(store, isUnused(store) && (alone || report.stores.length === 1))}
  </section>`;
}
