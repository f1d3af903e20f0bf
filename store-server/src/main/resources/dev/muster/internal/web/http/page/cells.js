// A run as one cell for each rank. The legend is counted from the cells, so that the two always agree.

/** @import {Member, Run} from "./types.js" */
/** @typedef {{rank: number | null, state: string, member?: Member}} Cell */
/** @typedef {{state: string, count: number, ranges: string, unranked: number}} LegendEntry */
/** @typedef {{cells: Cell[], legend: LegendEntry[]}} Layout */

const MOST_CELLS = 200_000;
const MOST_RANGE_CHARS = 500;

/** The conditions that findings give, which must be seen among thousands of cells. */
export const SINGLED_OUT = new Set(["flagged", "slow", "missing", "lost", "duplicate"]);

/** @param {string} ranges such as `0-5,7` */
function* unfold(ranges) {
  let left = MOST_CELLS;
  for (const range of ranges.split(",")) {
    const [first, last = first] = range.split("-").map((end) => parseInt(end, 10));
    for (let rank = first; rank <= last && left > 0; rank++, left--) yield rank;
  }
}

/** @param {number[]} ranks in rising order */
function fold(ranks) {
  let text = "";
  for (let first = 0, last = 0; first < ranks.length; first = ++last) {
    if (text.length > MOST_RANGE_CHARS) return `${text},…`;
    while (ranks[last + 1] === ranks[last] + 1) last++;
    text += `${text && ","}${ranks[first]}${last > first ? `-${ranks[last]}` : ""}`;
  }
  return text;
}

/** @param {Cell[]} cells @returns {LegendEntry[]} */
function legendOf(cells) {
  return [...new Set(cells.map((cell) => cell.state))]
    .map((state) => {
      const its = cells.filter((cell) => cell.state === state);
      const known = its.flatMap((cell) => cell.rank ?? []);
      return { state, count: its.length, ranges: fold(known), unranked: its.length - known.length };
    })
    .sort((a, b) => b.count - a.count);
}

/** @param {Run} run @param {number | null} worldSize @returns {Layout} */
export function layOut(run, worldSize) {
  const members = run.members.filter((member) => member.role !== "clone");
  /** @type {Map<number, string>} */
  const ranked = new Map();
  /** @type {Cell[]} */
  const unranked = [];
  for (const [state, group] of Object.entries(run.conditions)) {
    for (const rank of unfold(group.rankRanges)) ranked.set(rank, state);
    const listed = members.filter((member) => member.rank === null && member.condition === state);
    for (let i = 0; i < Math.min(group.unranked, MOST_CELLS); i++) unranked.push({ rank: null, state, member: listed[i] });
  }
  const byRank = new Map(members.map((member) => [member.rank, member]));
  /** @param {number} rank @returns {Cell} */
  const cellOf = (rank) => ({ rank, state: ranked.get(rank) ?? "absent", member: byRank.get(rank) });
  const ranks = [...ranked.keys()].sort((a, b) => a - b);
  const expected = Math.min(MOST_CELLS, run.worldSize ?? (run.prefix || run.ending ? run.peakMembers : (worldSize ?? 0)));
  const span = Math.max(expected, (ranks.at(-1) ?? -1) + 1);
  /** @type {Cell[]} */
  let cells;
  if (unranked.length === 0 && ranks.length > 0 && span <= MOST_CELLS) {
    cells = Array.from({ length: span }, (_, rank) => cellOf(rank));
  } else {
    // A member of unknown rank may fill any gap, so no gap can be called absent.
    cells = [...ranks.map(cellOf), ...unranked].slice(0, MOST_CELLS);
    while (cells.length < expected) cells.push({ rank: null, state: "absent" });
  }
  return { cells, legend: legendOf(cells) };
}
