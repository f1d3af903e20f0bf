// A run that has members: its ranks, what they wait for, and its workers.
import { layOut } from "./cells.js";
import { ending } from "./ending.js";
import { awaited, duration, headCount, number, ranks, stateName, runKey } from "./format.js";
import "./grid.js";
import { html, nothing } from "./lit.js";
import { unknownRanks } from "./workers.js";
import { takenStacks } from "./stacks.js";

/** @import {Cell, Layout, LegendEntry} from "./cells.js" */
/** @import {Run, Store, WaitGroup} from "./types.js" */
/** @import {WorkerList} from "./workers.js" */

const MOST_WAITS = 3;

/** Typing redraws the page, and should not lay out 16,000 cells again. @type {WeakMap<Run, Layout>} */
const layouts = new WeakMap();

/** @param {WaitGroup[]} waits @param {number} now */
export function waitLines(waits, now) {
  return waits.slice(0, MOST_WAITS).map(
    (wait) => html`<p class="quiet">
      ${number(wait.waiterCount)} waiting ${duration(now - wait.sinceMillis)} for
      ${wait.held ? awaited(wait) : html`<code>${wait.key}</code>`}
      ${!wait.held && wait.distinctKeys > 1 ? `and ${number(wait.distinctKeys - 1)} like it` : nothing}
    </p>`,
  );
}

/** @param {LegendEntry} entry */
function legendEntry({ state, count, ranges, unranked }) {
  return html`<li>
    <i class="swatch ${state}"></i><b>${number(count)} ${stateName(state)}</b>
    ${ranges ? html`<span class="ranges" title=${ranges}>${ranks(ranges)}${unranked > 0 ? ` and ${number(unranked)} unknown` : ""}</span>` : nothing}
  </li>`;
}

/** @param {Store} store @param {Run} run @param {WorkerList} workers @param {boolean} isEndingShown above it */
export function runBlock(store, run, workers, isEndingShown) {
  const layout = layouts.get(run) ?? layOut(run, store.worldSize);
  layouts.set(run, layout);
  return html`<div class="run">
    <div class="line">
      <h3>Run ${run.number}</h3>
      <span class="pill ${run.condition}">${store.health === "unknown" ? "last seen " : ""}${run.condition}</span>
      ${[run.prefix, run.rendezvous].map((name) => (name ? html`<code>${name}</code>` : nothing))}
      <span class="quiet">${headCount(run, run.memberCount)}, opened ${duration(store.atMillis - run.openedAtMillis)} ago</span>
      ${workers.finder()}
    </div>
    <rank-grid .cells=${layout.cells} @pick=${(/** @type {CustomEvent<Cell>} */ event) => workers.pick(event.detail)}></rank-grid>
    <ul class="legend">${layout.legend.map(legendEntry)}</ul>
    ${unknownRanks(run)} ${isEndingShown ? nothing : ending(run)} ${waitLines(run.waits, store.atMillis)}
    ${takenStacks(runKey(store.name, run))} ${workers.list()}
  </div>`;
}
