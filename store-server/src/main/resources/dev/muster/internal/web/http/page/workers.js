// A run's workers by host and pid, and the box that finds one.
import { MOST_CHARS } from "./address.js";
import { redraw } from "./api.js";
import { awaited, count, duration, hostOf, number, processOf, runKey, stateName } from "./format.js";
import { html, nothing, repeat } from "./lit.js";
import { lookUp, unrankedIn } from "./lookup.js";
import { isWorker } from "./search.js";
import { time } from "./text.js";

/** @import {Cell} from "./cells.js" */
/** @import {Gpu, Member, Run, Store} from "./types.js" */
/** @typedef {{open: boolean, text: string, rows: number}} Choice */

const FIRST_ROWS = 16;
const MOST_ROWS = 1024;

/** What the user has made of each run's list. @type {Map<string, Partial<Choice>>} */
const choices = new Map();

export class WorkerList {
  #store;
  #run;
  /** @type {Choice} */
  #choice;

  /** @param {Store} store @param {Run} run @param {boolean} open at first @param {string} sought a host or pid from the page's search */
  constructor(store, run, open, sought) {
    this.#store = store;
    this.#run = run;
    const text = sought && (run.membersCut || run.members.some((one) => isWorker(one, sought))) ? sought : "";
    const unasked = { open: text !== "" || (open && run.memberCount <= MOST_ROWS), text, rows: FIRST_ROWS };
    this.#choice = { ...unasked, ...choices.get(runKey(store.name, run)) };
  }

  /** @param {Cell} cell */
  pick({ rank, member }) {
    this.#find(rank !== null ? `rank ${rank}` : member?.pid ? `pid ${member.pid}` : "");
  }

  finder() {
    /** @param {Event} event */
    const typed = (event) => this.#find(/** @type {HTMLInputElement} */ (event.target).value);
    return html`<input class="right" type="search" placeholder="Rank, host or pid" maxlength=${MOST_CHARS}
      aria-label="Find a worker of run ${this.#run.number}" .value=${this.#choice.text} @input=${typed} />`;
  }

  list() {
    const { open } = this.#choice;
    /** @param {Event} event */
    const toggle = (event) => {
      event.preventDefault();
      this.#choose({ open: !open });
    };
    return html`<details class="workers" ?open=${open}>
      <summary @click=${toggle}>Workers</summary>
      ${open ? this.#contents() : nothing}
    </details>`;
  }

  /** @param {string} text */
  #find(text) {
    this.#choose({ text, open: true, rows: FIRST_ROWS });
  }

  /** @param {Partial<Choice>} change */
  #choose(change) {
    const key = runKey(this.#store.name, this.#run);
    choices.set(key, { ...choices.get(key), ...change });
    redraw();
  }

  #contents() {
    const { rows } = this.#choice;
    const text = this.#choice.text.trim();
    const { members, error, listedAtMillis, unknownRank } = lookUp(this.#store, this.#run, text);
    if (!members) return html`<p class="quiet" role="status">${error ?? "Looking…"}</p>`;
    const processes = members.filter((member) => member.role !== "clone");
    const total = `${count(processes.length, "worker")} on ${count(new Set(members.map(hostOf)).size, "host")}`;
    const summary =
      unknownRank !== undefined
        ? `Ranks are unknown here, so rank ${unknownRank} may be ${processes.length === 1 ? "this worker" : `any of these ${total}`}.`
        : members.length > 0
          ? `${total}${text && " found"}.`
          : `No connected worker${text && ` matches “${text}”`}.`;
    const more = () => this.#choose({ rows: Math.min(MOST_ROWS, rows * 4) });
    return html`
      <p class="quiet">
        <span role="status">${summary}</span>
        ${members.length > rows ? `The first ${number(rows)} are shown.` : nothing}
        ${listedAtMillis ? html`Listed at ${time(listedAtMillis)}.` : nothing}
      </p>
      ${members.length > 0 ? table(members.slice(0, rows), listedAtMillis ?? this.#store.atMillis) : nothing}
      ${members.length > rows && rows < MOST_ROWS ? html`<button type="button" @click=${more}>Show more</button>` : nothing}`;
  }
}

/** @param {Run} run */
export function unknownRanks(run) {
  const unranked = unrankedIn(run);
  if (unranked === 0 || run.state === "forming") return nothing;
  return html`<p class="quiet unranked">
    Ranks are unknown here${unranked < run.memberCount ? ` for ${count(unranked, "worker")}` : ""}: NCCL and its kin do not
    tell the store. Under <code>muster run</code> every worker has its rank.
  </p>`;
}

/** @param {Gpu} gpu */
function gpuChip({ index, uuid, ownerRank }) {
  const foreign = ownerRank !== null;
  return html`<span class="gpu ${foreign ? "warning" : ""}" title=${uuid}>GPU ${index}${foreign ? `, rank ${ownerRank}'s` : ""}</span> `;
}

/** @param {Member[]} members @param {number} now */
function table(members, now) {
  const gpus = members.some((member) => member.gpus?.length);
  const waits = members.some((member) => member.waiting);
  /** @param {Member} one @param {number} index */
  const row = (one, index) => html`<tr class=${index > 0 && hostOf(one) === hostOf(members[index - 1]) ? "same-host" : ""}>
    <td>${hostOf(one)}</td>
    <td>${processOf(one)}</td>
    <td>${one.rank ?? "?"}</td>
    <td class="words"><i class="swatch ${one.condition}"></i>${stateName(one.condition)}${one.role === "clone" ? ", a clone" : ""}</td>
    ${gpus ? html`<td class="words">${one.gpus?.map(gpuChip)}${one.gpusCut ? "…" : ""}</td>` : nothing}
    ${waits ? html`<td>${one.waiting ? html`${duration(now - one.waiting.sinceMillis)} for ${awaited(one.waiting)}` : nothing}</td>` : nothing}
  </tr>`;
  return html`<div class="scroll"><table>
    <thead><tr>
      <th>Host</th><th>Pid</th><th>Rank</th><th>State</th>
      ${gpus ? html`<th>GPU contexts</th>` : nothing}${waits ? html`<th>Wait</th>` : nothing}
    </tr></thead>
    <tbody>${repeat(members, (one) => `${hostOf(one)} ${one.port} ${one.pid} ${one.role}`, row)}</tbody>
  </table></div>`;
}
