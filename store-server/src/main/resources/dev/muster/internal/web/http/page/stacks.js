// Every rank's stack, folded by the server. Taking them disturbs the job a little, so only the button does.
import { get, redraw, storePath } from "./api.js";
import { count, place, ranks } from "./format.js";
import { html, nothing } from "./lit.js";
import { advice, time } from "./text.js";

/** @import {Frame, Stack, Stacks} from "./types.js" */

const MOST_PLACES = 2;
const MOST_STACKS = 50;
const TIMEOUT_MILLIS = 20_000;
const LIBRARY_FILE = /\/(site|dist)-packages\/|\/lib\/python[\d.]+t?\/|^<frozen /;

/** By job. @type {Map<string, import("./api.js").Feed<Stacks> & {busy?: boolean}>} */
const taken = new Map();

/** @param {string} job */
async function take(job) {
  if (taken.get(job)?.busy) return;
  taken.set(job, { ...taken.get(job), busy: true });
  redraw();
  taken.set(job, await get(`${storePath(job)}/stacks?limit=${MOST_PLACES}`, TIMEOUT_MILLIS));
  redraw();
}

/** @param {string} job */
export function stacksButton(job) {
  const { busy = false, value } = taken.get(job) ?? {};
  return html`<button type="button" class="take-stacks" aria-disabled=${busy} @click=${() => take(job)}>
    ${busy ? "Taking stacks…" : value ? "Take stacks again" : "Take stacks"}
  </button>`;
}

/** @param {Frame} frame */
function frameLine(frame) {
  return html`<li class=${LIBRARY_FILE.test(frame.file) ? "library" : ""}>
    <b>${frame.function}</b> <span>${frame.file}:${frame.line}</span>
  </li>`;
}

/** @param {Stack} stack @param {boolean} nameRun */
function stackBlock(stack, nameRun) {
  const places = stack.workers.slice(0, MOST_PLACES).map(place);
  const rest = stack.rankCount - places.length;
  return html`<article class="stack">
    <div class="line">
      <b class="ranges" title=${stack.rankRanges.slice(0, 500)}>${stack.rankRanges ? ranks(stack.rankRanges) : "No rank yet"}</b>
      ${nameRun && stack.run > 0 ? html`<span>of run ${stack.run}</span>` : nothing}
      ${stack.call ? html`<span>in <code>${stack.call}</code></span>` : nothing}
      ${stack.note ? html`<span class="remark">${advice(stack.note)}</span>` : nothing}
      <span class="quiet right">${rest > 0 ? count(stack.rankCount, "rank") : places.join("; ")}</span>
    </div>
    <ol>${stack.frames.map(frameLine)}${stack.framesCut ? html`<li class="library">…</li>` : nothing}</ol>
  </article>`;
}

/** @param {string} job */
export function stacksPanel(job) {
  const { value, error } = taken.get(job) ?? {};
  if (error) return html`<p class="stacks" role="alert">No stacks were taken. ${error}</p>`;
  if (!value) return nothing;
  const { stacks, stacksCut, atMillis } = value;
  const severalRuns = stacks.some((stack) => stack.run !== stacks[0].run);
  const close = () => {
    taken.delete(job);
    redraw();
  };
  return html`<div class="stacks">
    <div class="line">
      <h3>Stacks</h3>
      <span class="quiet" role="status">at ${time(atMillis)}; odd ranks first, innermost call on top</span>
      <button type="button" class="right" @click=${close}>Close</button>
    </div>
    ${stacks.slice(0, MOST_STACKS).map((stack) => stackBlock(stack, severalRuns))}
    ${stacks.length === 0 ? html`<p class="quiet">No rank gave a stack.</p>` : nothing}
    ${stacksCut || stacks.length > MOST_STACKS ? html`<p class="quiet">More stacks differ than are shown.</p>` : nothing}
  </div>`;
}
