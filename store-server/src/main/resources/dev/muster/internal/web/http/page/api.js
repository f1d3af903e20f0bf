// Calls to the server. A view names the answers that it needs, and they are kept fresh for as long as it does.

/**
 * The last good answer stays when a later call fails.
 * @template T
 * @typedef {{value?: T, error?: string, isLate?: boolean}} Feed
 */
/** @typedef {Feed<any> & {everyMillis: number, dueAt: number, answeredAt: number, wanted: boolean}} Subscription */

export const POLL_MILLIS = 2000;
/** How many workers a regular call lists. */
export const LIST_LIMIT = 64;
/** The most that the API lists. */
export const EVERYONE = 1_000_000;
const TIMEOUT_MILLIS = 8000;
const TICK_MILLIS = 250;
/** A frozen server gives no error for a long while, and a tab that was hidden has not asked. */
const LATE_MILLIS = 4000;

/** @type {Map<string, Subscription>} */
const subscriptions = new Map();
let draw = () => {};

/** @param {string} name */
export function storePath(name) {
  return `api/v1/stores/${encodeURIComponent(name)}`;
}

/** Never rejects. @param {string} path @returns {Promise<Feed<any>>} */
export async function get(path, timeoutMillis = TIMEOUT_MILLIS) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(timeoutMillis) });
    if (response.ok) return { value: await response.json() };
    const refusal = await response.json().catch(() => ({}));
    return { error: refusal.message ?? `The server answered HTTP ${response.status}.` };
  } catch {
    return { error: "The server has stopped, or the way to it is cut." };
  }
}

/** What is known of this path now. Call it while drawing. @param {string} path @returns {Feed<any>} */
export function feed(path, everyMillis = POLL_MILLIS) {
  let subscription = subscriptions.get(path);
  if (!subscription) {
    subscription = { everyMillis, dueAt: 0, answeredAt: Date.now(), wanted: true };
    subscriptions.set(path, subscription);
    refresh(path, subscription);
  }
  return Object.assign(subscription, { everyMillis, wanted: true });
}

/** How often to ask for a list of so many workers: 16,000 of them are megabytes. @param {number} workers */
export function paceFor(workers) {
  return Math.max(POLL_MILLIS, 2 * workers);
}

export function redraw() {
  for (const subscription of subscriptions.values()) subscription.wanted = false;
  draw();
  for (const [path, { wanted }] of subscriptions) if (!wanted) subscriptions.delete(path);
}

/** @param {() => void} drawPage is called now, and after every answer */
export function start(drawPage) {
  draw = drawPage;
  redraw();
  setInterval(() => {
    // A forgotten tab should cost the server nothing.
    if (document.hidden) return;
    for (const [path, one] of subscriptions) if (performance.now() >= one.dueAt) refresh(path, one);
    // By the wall clock, which also runs while a laptop sleeps.
    const late = [...subscriptions.values()].filter((one) => !one.isLate && Date.now() - one.answeredAt > one.everyMillis + LATE_MILLIS);
    for (const one of late) one.isLate = true;
    if (late.length > 0) redraw();
  }, TICK_MILLIS);
}

/** @param {string} path @param {Subscription} subscription */
async function refresh(path, subscription) {
  subscription.dueAt = Infinity;
  const { value, error } = await get(path, Math.max(TIMEOUT_MILLIS, subscription.everyMillis));
  subscription.value = value ?? subscription.value;
  subscription.error = error;
  subscription.answeredAt = Date.now();
  subscription.isLate = false;
  subscription.dueAt = performance.now() + subscription.everyMillis;
  redraw();
}
