// Numbers, times and workers as plain text.

/** @import {RunFacts, Wait, Worker} from "./types.js" */

/** @param {number} n */
export function number(n) {
  return n.toLocaleString("en");
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} millis */
export function duration(millis) {
  const s = Math.floor(Math.max(0, millis) / 1000);
  if (s === 0) return `${Math.max(0, Math.round(millis))}ms`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d${Math.floor(s / 3600) % 24}h`;
}

/** As `2026-03-01 02:15:07`, in the browser's time zone. @param {number} millis */
export function clock(millis) {
  const local = new Date(millis - new Date(millis).getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace("T", " ");
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {string} ranges such as `0-5,7` */
export function ranks(ranges) {
  return `${/^\d+$/.test(ranges) ? "rank" : "ranks"} ${ranges}`;
}

/** @param {Partial<Worker>} worker */
export function hostOf(worker) {
  return worker.host ?? worker.address ?? "an unknown host";
}

/** For a column of pids. A plain client of a port that an agent holds has neither. @param {Partial<Worker>} worker */
export function processOf(worker) {
  return worker.pid ?? (worker.port ? `port ${worker.port}` : "?");
}

/** As `node-b, pid 4242`. Without a pid, only the port tells two processes apart. @param {Partial<Worker>} worker */
export function place(worker) {
  return hostOf(worker) + (worker.pid ? `, pid ${worker.pid}` : worker.port ? `, port ${worker.port}` : "");
}

/** As `rank 2 (node-b, pid 4242)`. @param {Partial<Worker> & {rank: number | null}} worker */
export function who(worker) {
  return `${worker.rank === null ? "a worker" : `rank ${worker.rank}`} (${place(worker)})`;
}

/** @param {string} state */
export function stateName(state) {
  return state.replaceAll("-", " ");
}

/** @param {Wait} wait */
export function awaited(wait) {
  return wait.held ? "peers to come" : wait.key;
}

/** @param {RunFacts} run @param {number} workers */
export function headCount(run, workers) {
  return run.worldSize === null ? count(workers, "worker") : `${number(workers)} of ${count(run.worldSize, "rank")}`;
}

/** Numbers are used again once a store has gone. @param {string} job @param {RunFacts} run */
export function runKey(job, run) {
  return `${job} ${run.number} ${run.openedAtMillis}`;
}
