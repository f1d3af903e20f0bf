// @ts-check
// The API's shapes, and the only ways in which text reaches the page: always as text, never as markup.

/**
 * @typedef {{address: string, port: number, pid: number | null, rank: number | null, host: string | null}} Worker
 * @typedef {{key: string, held: boolean, sinceMillis: number}} Wait
 * @typedef {Worker & {role: string, standing: string, waiting: Wait | null}} Connection
 * @typedef {Wait & {waiterCount: number, distinctKeys: number}} WaitGroup
 * @typedef {{reason: string, description: string, atMillis: number, cause: Worker | null}} Ending
 * @typedef {{number: number, prefix: string, state: string, openedAtMillis: number, formedAtMillis: number | null,
 *   ending: Ending | null, goneAtMillis: number | null, peakMembers: number, fenced: number,
 *   rendezvous: string | null, worldSize: number | null, outcome: string | null,
 *   firstFailure: {rank: number, host: string, pid: number, error: string} | null}} PastRun
 * @typedef {PastRun & {memberCount: number, members: Connection[], membersCut: boolean, waits: WaitGroup[],
 *   states: Record<string, {count: number, unranked: number, rankRanges: string}>}} Run
 * @typedef {{name: string, port: number, leased: boolean, declared: boolean, worldSize: number | null, atMillis: number,
 *   connections: number, keys: number, bytes: number, runs: Run[], timeline: PastRun[], timelineCut: boolean,
 *   launchers: {id: string, agentCount: number}[], otherCount: number, waits: WaitGroup[]}} Store
 * @typedef {{kind: string, store: string | null, run: number | null, group: string | null, message: string,
 *   advice: string, sinceMillis: number, rankRanges: string, workerCount: number, workers: Worker[]}} Finding
 * @typedef {Node | string | null | false} Child
 */

const REQUEST_TIMEOUT_MILLIS = 8000;

/** @param {string} tag with its classes, as in `span.pill.live` @param {...Child} children */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/** @param {HTMLElement} element @param {Record<string, string>} attributes */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/**
 * Makes a parent's children like the wanted ones with the fewest changes, so that selection, focus and open
 * details survive an update.
 * @param {Element} parent @param {Node[]} wanted
 */
export function patch(parent, wanted) {
  wanted.forEach((next, index) => {
    const current = parent.childNodes[index];
    if (!current) {
      parent.append(next);
    } else if (current instanceof Text && next instanceof Text) {
      if (current.data !== next.data) current.data = next.data;
    } else if (current instanceof HTMLElement && next instanceof HTMLElement && isSame(current, next)) {
      current.className = next.className;
      current.title = next.title;
      if (!(current instanceof HTMLCanvasElement)) current.style.cssText = next.style.cssText;
      patch(current, [...next.childNodes]);
    } else {
      current.replaceWith(next);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {HTMLElement} a @param {HTMLElement} b */
function isSame(a, b) {
  return a.tagName === b.tagName && a.dataset.key === b.dataset.key;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} path @returns {Promise<any>} */
export async function getJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MILLIS) });
  if (!response.ok) {
    const error = await response.json().catch(() => ({}));
    throw new RangeError(error.message ?? `It answered HTTP ${response.status}.`);
  }
  return response.json();
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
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

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {Worker} worker */
export function endpoint(worker) {
  // A worker behind an agent has no port of its own.
  if (worker.host !== null) return worker.host;
  return `${worker.address.includes(":") ? `[${worker.address}]` : worker.address}:${worker.port}`;
}

/** @param {Worker} worker */
export function place(worker) {
  return endpoint(worker) + (worker.pid === null ? "" : `, pid ${worker.pid}`);
}
