// Finds a run's workers by rank, pid, host or state. The poll lists only a big run's first, so the rest are asked for.
import { EVERYONE, feed, LIST_LIMIT, POLL_MILLIS, paceFor, storePath } from "./api.js";
import { hostOf, stateName } from "./format.js";
import { isWorker } from "./search.js";

/** @import {Member, Run, Store} from "./types.js" */
/**
 * There are no members until the server has answered. A list that is renewed less often than the page has its time.
 * @typedef {{members?: Member[], error?: string, listedAtMillis?: number, cut?: boolean}} Found
 */

const NUMBER = /^(rank|pid)? *(\d{1,9})$/i;
const NAMES = new Intl.Collator("en", { numeric: true });

/** @type {WeakMap<Member[], Member[]>} */
const sorted = new WeakMap();

/** A clone is a further connection of a listed process, and matters only while it waits. @param {Member[]} members */
function byHost(members) {
  const known =
    sorted.get(members) ??
    members
      .filter((member) => member.role !== "clone" || member.waiting)
      .sort(
        (a, b) =>
          NAMES.compare(hostOf(a), hostOf(b)) ||
          (a.rank ?? 2 ** 31) - (b.rank ?? 2 ** 31) ||
          (a.pid ?? a.port) - (b.pid ?? b.port),
      );
  sorted.set(members, known);
  return known;
}

/** @param {Store} store @param {Run} run @param {string} parameters @param {number} pace @returns {Found} */
function ask(store, run, parameters, pace) {
  /** @type {import("./api.js").Feed<Store>} */
  const { value, error } = feed(`${storePath(store.name)}?${parameters}`, pace);
  const same = value?.runs.find((one) => one.number === run.number && one.openedAtMillis === run.openedAtMillis);
  const listedAtMillis = pace > POLL_MILLIS ? value?.atMillis : undefined;
  return { members: same && byHost(same.members), error, listedAtMillis, cut: same?.membersCut };
}

/** @param {Store} store @param {Run} run @returns {Found} */
function everyone(store, run) {
  return run.membersCut ? ask(store, run, `limit=${EVERYONE}`, paceFor(run.memberCount)) : { members: byHost(run.members) };
}

/** @param {Store} store @param {Run} run @param {"rank" | "pid"} field @param {number} wanted @returns {Found} */
function having(store, run, field, wanted) {
  const few = run.membersCut ? ask(store, run, `${field}=${wanted}&limit=${LIST_LIMIT}`, POLL_MILLIS) : null;
  // In containers, thousands of workers may have one pid.
  return few && !few.cut ? few : only(everyone(store, run), (member) => member[field] === wanted);
}

/** @param {Found} found @param {(member: Member) => boolean} test @returns {Found} */
function only(found, test) {
  return { ...found, members: found.members?.filter(test) };
}

/** @param {Run} run */
export function unrankedIn(run) {
  return Object.values(run.conditions).reduce((sum, state) => sum + state.unranked, 0);
}

/**
 * A bare number is a rank, or else a pid. A rank that nobody is known to have may be any unranked worker's, so those
 * are given, with `unknownRank`.
 * @param {Store} store @param {Run} run @param {string} text
 * @returns {Found & {unknownRank?: number}}
 */
export function lookUp(store, run, text) {
  if (!text) return everyone(store, run);
  const [, word = "", digits] = NUMBER.exec(text) ?? [];
  if (!digits) {
    return only(everyone(store, run), (one) => isWorker(one, text) || stateName(one.condition) === text.toLowerCase());
  }
  const field = word.toLowerCase();
  for (const tried of /** @type {const} */ (["rank", "pid"])) {
    const found = field === "" || field === tried ? having(store, run, tried, Number(digits)) : { members: [] };
    if (found.members?.length !== 0) return found;
  }
  if (field === "pid" || unrankedIn(run) === 0) return { members: [] };
  return { ...only(everyone(store, run), (one) => one.rank === null), unknownRank: Number(digits) };
}
