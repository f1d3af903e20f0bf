// Many jobs at a glance: a row for each, the most urgent first.
import { redraw } from "./api.js";
import { count, headCount, number } from "./format.js";
import { healthPill, ownerOf, pace, tally } from "./health.js";
import { html, nothing, repeat } from "./lit.js";
import { pacePlot } from "./plot.js";
import { advice, jobLink } from "./text.js";

/** @import {Paces, Store} from "./types.js" */

const FIRST_ROWS = 25;
const SAID_BY_ITS_PACE = new Set(["moving", "paused", "connected"]);

let showsAll = false;

/** @param {Store} store @param {Paces | undefined} paces */
function row(store, paces) {
  const run = store.runs.at(-1);
  return html`<li class="state-${store.health}">
    ${healthPill(store)}
    <div class="line">
      <b>${jobLink(store.name)}</b> ${ownerOf(store)}
      ${run ? html`<span class="quiet">${headCount(run, run.memberCount)}</span>` : nothing}
    </div>
    ${store.runs.some((one) => one.state === "running") ? pace(store) : html`<span class="pace"></span>`}
    <div>${pacePlot(store, paces, false)}</div>
    ${SAID_BY_ITS_PACE.has(store.health) ? nothing : html`<p class="summary">${advice(store.summary)}</p>`}
  </li>`;
}

/** @param {Store[]} stores in their order @param {Paces | undefined} paces */
export function overview(stores, paces) {
  const shown = showsAll ? stores : stores.slice(0, FIRST_ROWS);
  const showAll = () => {
    showsAll = true;
    redraw();
  };
  return html`<section id="overview" aria-label="Jobs">
    <div class="line"><h2>${count(stores.length, "job")}</h2><span class="quiet">${tally(stores)}</span></div>
    <ol class="card">${repeat(shown, (store) => store.name, (store) => row(store, paces))}</ol>
    ${shown.length < stores.length ? html`<button type="button" @click=${showAll}>Show all ${number(stores.length)}</button>` : nothing}
  </section>`;
}
