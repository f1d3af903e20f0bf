// How a run ended, in the same words for one that still has members and for one in the history.
import { who } from "./format.js";
import { html, nothing } from "./lit.js";
import { time } from "./text.js";

/** @import {RunFacts} from "./types.js" */

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {RunFacts} run */
export function ending(run) {
  return html`${run.rootCause ? html`<p class="cause"><b>Cause:</b> ${run.rootCause.message}</p>` : nothing}${firstToGo(run)}`;
}

/** @param {RunFacts} run */
function firstToGo({ firstFailure: failure, ending: end }) {
  // Which rank --hang-timeout ended first is chance, and that rank may be healthy.
  if (failure?.error === "it was ended by --hang-timeout") return nothing;
  if (failure) {
    return html`<p class="ending">
      ${capitalised(who(failure))} failed first, at ${time(failure.atMillis)}: <samp>${failure.error}</samp>
    </p>`;
  }
  if (!end) return nothing;
  if (end.reason === "member-left" && end.cause) {
    return html`<p class="ending">
      ${capitalised(who(end.cause))} left first, at ${time(end.atMillis)}.
      <span class="quiet">Whether it crashed or finished is unknown without <code>muster run</code>.</span>
    </p>`;
  }
  return html`<p class="ending">
    ${capitalised(end.description)}${end.cause ? `: ${who(end.cause)}` : ""}, at ${time(end.atMillis)}.
  </p>`;
}
