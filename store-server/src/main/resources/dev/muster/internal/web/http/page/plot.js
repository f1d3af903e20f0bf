// A job's pace over the last hour, with its stalls and restarts. A gap in the line is time in which the pace was not known.
import { query } from "./address.js";
import { feed } from "./api.js";
import { clock, count, duration } from "./format.js";
import { html, nothing, svg } from "./lit.js";

/** @import {Paces, Plot, Store} from "./types.js" */

const WIDTH = 240;
const HEIGHT = 40;
const MARGIN = 2;
const SHORTEST_SPAN_MILLIS = 120_000;
/** The plots of hundreds of jobs are a large answer, and gain a point only this often. */
const MANY_JOBS_MILLIS = 15_000;

/** @param {string} job the only one that the page shows, if any @param {boolean} isCrowded @returns {Paces | undefined} */
export function paces(job, isCrowded) {
  return feed(`api/v1/pace?${query({ job })}`, isCrowded ? MANY_JOBS_MILLIS : undefined).value;
}

/** Each known stretch, as a line of steps. @param {Plot} plot @param {number} step @param {number} top @param {(millis: number) => number} x */
function stretches({ collectivesPerSecond: rates, fromMillis }, step, top, x) {
  /** @type {{from: number, line: string}[]} */
  const found = [];
  rates.forEach((rate, index) => {
    if (rate === null) return;
    const from = x(fromMillis + index * step);
    const y = (HEIGHT - MARGIN - (top > 0 ? rate / top : 0) * (HEIGHT - 2 * MARGIN)).toFixed(1);
    const until = x(fromMillis + (index + 1) * step);
    if ((rates[index - 1] ?? null) === null) found.push({ from, line: `M${from},${y}H${until}` });
    else found[found.length - 1].line += `V${y}H${until}`;
  });
  return found;
}

/** @param {Store} store @param {Paces | undefined} all @param {boolean} hasCaption */
export function pacePlot(store, all, hasCaption) {
  const plot = all?.jobs.find((one) => one.name === store.name);
  if (!all || !plot) return nothing;
  const { stalls, restartsAtMillis: restarts } = plot;
  const top = Math.max(-1, ...plot.collectivesPerSecond.map((rate) => rate ?? -1));
  if (top < 0 && stalls.length + restarts.length === 0) return nothing;
  const span = Math.max(SHORTEST_SPAN_MILLIS, all.atMillis - plot.fromMillis);
  /** @param {number} millis */
  const x = (millis) => Math.round(10 * WIDTH * Math.min(1, Math.max(0, 1 - (all.atMillis - millis) / span))) / 10;
  const lines = stretches(plot, all.stepMillis, top, x);
  const reach = `The last ${Math.round(span / 60_000)} minutes${top > 0 ? `, up to ${Number(top.toPrecision(3))}/s` : ""}`;
  const label = `${reach}: ${count(stalls.length, "stall")}, ${count(restarts.length, "restart")}`;
  return html`<figure class="plot">
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label=${label}>
      ${lines.map(({ from, line }) => svg`<path class="area" d="${line}V${HEIGHT}H${from}Z"></path><path class="rate" d=${line}></path>`)}
      ${stalls.map(
        ({ fromMillis, untilMillis }) =>
          svg`<rect class="stall" x=${Math.min(WIDTH - 1, x(fromMillis))} width=${Math.max(1, x(untilMillis) - x(fromMillis))} y="0" height=${HEIGHT}>
            <title>Stalled for ${duration(untilMillis - fromMillis)} from ${clock(fromMillis)}</title>
          </rect>`,
      )}
      ${restarts.map(
        (millis) => svg`<path class="restart" d="M${Math.min(WIDTH - 0.5, x(millis))},0V${HEIGHT}"><title>Restarted at ${clock(millis)}</title></path>`,
      )}
    </svg>
    ${
      hasCaption
        ? html`<figcaption class="line quiet">
            <span>${reach}</span>
            ${stalls.length > 0 ? html`<span><i class="key stall"></i>${count(stalls.length, "stall")}</span>` : nothing}
            ${restarts.length > 0 ? html`<span><i class="key restart"></i>${count(restarts.length, "restart")}</span>` : nothing}
            <span class="right">now</span>
          </figcaption>`
        : nothing
    }
  </figure>`;
}
