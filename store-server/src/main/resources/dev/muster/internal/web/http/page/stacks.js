// Every rank's stack, folded by the server. Taking them disturbs the job a little, so only the button does.
import { get, redraw, storePath } from "./api.js";
import { count, place, ranks, runKey } from "./format.js";
import { html, nothing } from "./lit.js";
import { advice, time } from "./text.js";

/** @import {Frame, Stack, Stacks, Store} from "./types.js" */

const MOST_PLACES = 2;
const MOST_STACKS = 50;
const MOST_KEPT = 64;
const TIMEOUT_MILLIS = 20_000;
const LIBRARY_FILE = /\/(site|dist)-packages\/|\/lib\/python[\d.]+t?\/|^<frozen /;

/** By the key of their run, so that they are never shown as a later run's. @type {Map<string, Stacks>} */
const taken = new Map();
/** By job. @type {Map<string, string>} */
const errors = new Map();
/** @type {Set<string>} */
const busy = new Set();

/** For processes that have not reached the init of the next run. @param {Store} store */
export function startingKey({ name, timeline }) {
  return `${name} after ${timeline.at(-1)?.openedAtMillis}`;
}

/** @param {Store} store @param {Stacks} answer */
function keep(store, answer) {
  const runs = [...store.timeline, ...store.runs];
  const newest = store.runs.at(-1);
  /** @param {Stack} stack */
  const keyOf = (stack) => {
    const run = stack.run ? runs.find((one) => one.number === stack.run) : newest;
    return run ? runKey(store.name, run) : startingKey(store);
  };
  // While a job starts again, the server gives the stacks of its last failure, which the history shows already.
  const stacks = answer.rootCause ? [] : answer.stacks;
  if (stacks.length === 0) errors.set(store.name, "No rank gave a stack.");
  for (const key of new Set(stacks.map(keyOf))) {
    taken.delete(key);
    taken.set(key, { ...answer, stacks: stacks.filter((stack) => keyOf(stack) === key) });
  }
  for (const key of [...taken.keys()].slice(0, -MOST_KEPT)) taken.delete(key);
}

/** @param {Store} store */
async function take(store) {
  if (busy.has(store.name)) return;
  busy.add(store.name);
  errors.delete(store.name);
  redraw();
  const { value, error } = await get(`${storePath(store.name)}/stacks?limit=${MOST_PLACES}`, TIMEOUT_MILLIS);
  busy.delete(store.name);
  if (value) keep(store, value);
  else errors.set(store.name, `No stacks were taken. ${error}`);
  redraw();
}

/** @param {Store} store */
export function stacksButton(store) {
  const isBusy = busy.has(store.name);
  return html`<button type="button" class="take-stacks" aria-disabled=${isBusy} @click=${() => take(store)}>
    ${isBusy ? "Taking stacks…" : "Take stacks"}
  </button>`;
}

/** @param {Map<string, unknown>} shown @param {string} key */
function closeButton(shown, key) {
  const close = () => {
    shown.delete(key);
    redraw();
  };
  return html`<button type="button" class="right" @click=${close}>Close</button>`;
}

/** @param {string} job */
export function stacksError(job) {
  const error = errors.get(job);
  return error ? html`<div class="line stacks-error"><p role="alert">${error}</p>${closeButton(errors, job)}</div>` : nothing;
}

/** @param {Frame} frame */
function frameLine(frame) {
  return html`<li class=${LIBRARY_FILE.test(frame.file) ? "library" : ""}>
    <b>${frame.function}</b> <span>${frame.file}:${frame.line}</span>
  </li>`;
}

/** @param {Stack} stack */
function stackBlock(stack) {
  const places = stack.workers.slice(0, MOST_PLACES).map(place);
  const rest = stack.rankCount - places.length;
  return html`<article class="stack">
    <div class="line">
      <b class="ranges" title=${stack.rankRanges.slice(0, 500)}>${stack.rankRanges ? ranks(stack.rankRanges) : "No rank yet"}</b>
      ${stack.call ? html`<span>in <code>${stack.call}</code></span>` : nothing}
      ${stack.note ? html`<span class="remark">${advice(stack.note)}</span>` : nothing}
      <span class="quiet right">${rest > 0 ? count(stack.rankCount, "rank") : places.join("; ")}</span>
    </div>
    <ol>${stack.frames.map(frameLine)}${stack.framesCut ? html`<li class="library">…</li>` : nothing}</ol>
  </article>`;
}

/** @param {Stack[]} stacks */
export function stackList(stacks) {
  return stacks.slice(0, MOST_STACKS).map(stackBlock);
}

/** Those that the button has taken. @param {string} key a run's, or {@link startingKey} */
export function takenStacks(key) {
  const answer = taken.get(key);
  if (!answer) return nothing;
  return html`<div class="stacks">
    <div class="line">
      <h3>Stacks</h3>
      <span class="quiet" role="status">at ${time(answer.atMillis)}; odd ranks first, innermost call on top</span>
      ${closeButton(taken, key)}
    </div>
    ${stackList(answer.stacks)}
    ${answer.stacksCut || answer.stacks.length > MOST_STACKS ? html`<p class="quiet">More stacks differ than are shown.</p>` : nothing}
  </div>`;
}
