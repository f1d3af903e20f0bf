// The findings, each with its advice and its workers.
import { count, duration, hostOf, number, processOf } from "./format.js";
import { html, nothing, repeat } from "./lit.js";
import { advice, jobLink, steady } from "./text.js";

/** @import {Finding, Worker} from "./types.js" */

const MOST_FINDINGS = 50;
/** Above a list of jobs, whose rows say the same. */
const FEW_FINDINGS = 3;
const WARNINGS = new Set(["stalled-wait", "slow-rank", "refused-client", "store-bypassed"]);
const NOUNS = new Map([
  ["missing-rank", "waiting worker"],
  ["refused-client", "client"],
  ["store-bypassed", "torchrun agent"],
]);

/** The cards of the last drawing. @type {{finding: Finding, key: object}[]} */
let cards = [];

/** @param {string} kind */
export function toneOf(kind) {
  return WARNINGS.has(kind) ? "warning" : "error";
}

/**
 * Findings have no id, and their wording and age move. Each keeps the card of the one that began at the same moment in
 * its place, or else of one that has gone from there.
 * @param {Finding[]} findings
 */
function assignCards(findings) {
  const free = new Set(cards);
  /** @param {Finding} next @param {boolean} sameStart */
  const claim = (next, sameStart) => {
    const card = [...free].find(
      ({ finding: last }) =>
        last.kind === next.kind &&
        last.store === next.store &&
        last.run === next.run &&
        last.group === next.group &&
        (!sameStart || last.sinceMillis === next.sinceMillis),
    );
    if (card) free.delete(card);
    return card?.key;
  };
  const exact = findings.map((finding) => claim(finding, true));
  cards = findings.map((finding, index) => ({ finding, key: exact[index] ?? claim(finding, false) ?? {} }));
  return cards;
}

/** @param {Finding} finding */
function workerTable({ kind, workers, workerCount }) {
  const sorted = [...workers].sort((a, b) => (a.rank ?? 2 ** 31) - (b.rank ?? 2 ** 31));
  /** @param {Worker} one */
  const row = (one) => html`<tr><td>${one.rank ?? "?"}</td><td>${hostOf(one)}</td><td>${processOf(one)}</td></tr>`;
  const rest = `The first ${workers.length} are listed. \`muster status --json --limit ${workerCount}\` lists all.`;
  return html`<details>
    <summary>${count(workerCount, NOUNS.get(kind) ?? "worker")}</summary>
    <div class="scroll"><table>
      <thead><tr><th>Rank</th><th>Host</th><th>Pid</th></tr></thead>
      <tbody>${repeat(sorted, (one) => `${hostOf(one)} ${one.port} ${one.pid} ${one.rank}`, row)}</tbody>
    </table></div>
    ${workerCount > workers.length ? html`<p class="quiet">${advice(rest)}</p>` : nothing}
  </details>`;
}

/** @param {Finding} finding @param {number} now */
function findingCard(finding, now) {
  return html`<article class="card finding ${toneOf(finding.kind)}">
    <div class="line">
      <span class="kind">${finding.kind}</span>
      <span class="quiet">${finding.store === null ? "admin port" : jobLink(finding.store)}${finding.run === null ? "" : `, run ${finding.run}`}</span>
      <span class="quiet right">for ${duration(now - finding.sinceMillis)}</span>
    </div>
    <p class="message">${steady(finding.message)}</p>
    <p class="advice">${advice(finding.advice)}</p>
    ${finding.workerCount > 0 ? workerTable(finding) : nothing}
  </article>`;
}

/** @param {Finding[]} findings @param {number} total how many there are without the search @param {number} now @param {boolean} isCrowded */
export function findingList(findings, total, now, isCrowded) {
  const most = isCrowded ? FEW_FINDINGS : MOST_FINDINGS;
  const hidden = findings.length - most;
  return html`
    <h2>${findings.length < total ? `${number(findings.length)} of ` : ""}${count(total, "finding")}</h2>
    ${repeat(assignCards(findings.slice(0, most)), (card) => card.key, (card) => findingCard(card.finding, now))}
    ${hidden > 0 ? html`<p class="quiet">The other ${number(hidden)} are on their jobs' pages, and the search finds them.</p>` : nothing}`;
}
