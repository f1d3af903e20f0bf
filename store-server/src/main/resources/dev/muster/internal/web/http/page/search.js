// Which jobs, findings and workers a search leaves. The server searches the history itself.
import { EVERYONE, feed, paceFor } from "./api.js";

/** @import {Finding, Report, Store, Worker} from "./types.js" */

/** @param {string} text @param {(string | null)[]} fields */
function mentions(text, ...fields) {
  const wanted = text.toLowerCase();
  return fields.some((field) => field?.toLowerCase().includes(wanted));
}

/** By a part of its host, or by its whole pid. @param {Worker} worker @param {string} text */
export function isWorker(worker, text) {
  return String(worker.pid) === text || mentions(text, worker.host, worker.address);
}

/** @param {Finding} finding @param {string} text */
function isFinding(finding, text) {
  return (
    mentions(text, finding.kind, finding.message, finding.advice, finding.store, finding.group) ||
    finding.workers.some((worker) => isWorker(worker, text))
  );
}

/** @param {Store} store @param {string} text */
function isStore(store, text) {
  return (
    mentions(text, store.name, store.owner, store.jobName, store.health, ...store.launchers.map((launcher) => launcher.id)) ||
    (store.port !== 0 && String(store.port) === text) ||
    store.runs.some((run) => mentions(text, run.prefix, run.rendezvous))
  );
}

/** The jobs with such a worker. The poll lists only a big run's first, so all are asked for. @param {Store[]} stores @param {string} text */
function employers(stores, text) {
  const runs = stores.flatMap((store) => store.runs);
  const workers = runs.reduce((sum, run) => sum + run.memberCount, 0);
  const whole = runs.some((run) => run.membersCut) ? feed(`api/v1/stores?limit=${EVERYONE}`, paceFor(workers)) : null;
  /** @type {Store[]} */
  const all = [...stores, ...(whole?.value?.stores ?? [])];
  const found = all.filter((store) => store.runs.some((run) => run.members.some((one) => isWorker(one, text))));
  return { names: new Set(found.map((store) => store.name)), pending: whole !== null && !whole.value };
}

/**
 * A job that is found comes with all its findings, and a finding with its job.
 * @param {Report} report @param {string} job the only one to look at, if any @param {string} text
 * @returns {{stores: Store[], findings: Finding[], withWorker: Set<string>, pending: boolean}}
 */
export function search(report, job, text) {
  const stores = report.stores.filter((store) => !job || store.name === job);
  const findings = report.findings.filter((finding) => !job || finding.store === job);
  if (!text) return { stores, findings, withWorker: new Set(), pending: false };
  const { names: withWorker, pending } = employers(stores, text);
  const named = new Set([...withWorker, ...stores.filter((store) => isStore(store, text)).map((store) => store.name)]);
  const found = findings.filter((finding) => named.has(finding.store ?? "") || isFinding(finding, text));
  const troubled = new Set(found.map((finding) => finding.store));
  return {
    stores: stores.filter((store) => job || named.has(store.name) || troubled.has(store.name)),
    findings: found,
    withWorker,
    pending,
  };
}
