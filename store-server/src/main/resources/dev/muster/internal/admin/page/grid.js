// @ts-check
// A run as a grid of ranks. It is a canvas, because 16,000 elements would make every update slow.

/** @typedef {import("./common.js").Run} Run @typedef {import("./common.js").Finding} Finding */
/** @typedef {{rank: number | null, state: string}} Cell */
/** @typedef {{state: string, count: number, ranges: string}} LegendEntry */

const MOST_CELLS = 200_000;
const HOLLOW = new Set(["missing", "lost", "absent"]);
const STATE_OF_FINDING = new Map([
  ["missing-rank", "missing"],
  ["lost-worker", "lost"],
  ["duplicate-rank", "duplicate"],
]);
const BLAMED = new Set(STATE_OF_FINDING.values());
const HALO = 4;

/** @param {string} ranges such as `0-5,7` @param {(rank: number) => void} visit */
function forEachRank(ranges, visit) {
  let left = MOST_CELLS;
  for (const range of ranges.split(",")) {
    const [first, last = first] = range.split("-").map((end) => parseInt(end, 10));
    for (let rank = first; rank <= last && left > 0; rank++, left--) visit(rank);
  }
}

/**
 * The members' states, with the ranks that findings blame laid over them.
 * @param {Run} run @param {Finding[]} findings those of this run @param {number | null} worldSize
 * @returns {{cells: Cell[], legend: LegendEntry[]}}
 */
export function layOut(run, findings, worldSize) {
  /** @type {Map<number, string>} */
  const ranked = new Map();
  /** @type {Cell[]} */
  const unranked = [];
  /** @type {LegendEntry[]} */
  const legend = [];
  for (const [state, members] of Object.entries(run.states)) {
    forEachRank(members.rankRanges, (rank) => ranked.set(rank, state));
    for (let i = 0; i < Math.min(members.unranked, MOST_CELLS); i++) unranked.push({ rank: null, state });
    legend.push({ state, count: members.count, ranges: members.rankRanges });
  }
  for (const [kind, state] of STATE_OF_FINDING) {
    for (const finding of findings.filter((one) => one.kind === kind && one.group === null && one.rankRanges)) {
      let count = 0;
      forEachRank(finding.rankRanges, (rank) => {
        ranked.set(rank, state);
        count++;
      });
      legend.push({ state, count, ranges: finding.rankRanges });
    }
  }
  const ranks = [...ranked.keys()].sort((a, b) => a - b);
  const expected = Math.min(MOST_CELLS, run.prefix || run.ending ? run.peakMembers : (worldSize ?? 0));
  const span = Math.max(expected, (ranks.at(-1) ?? -1) + 1);
  /** @type {Cell[]} */
  let cells;
  if (unranked.length === 0 && span <= MOST_CELLS) {
    cells = Array.from({ length: span }, (_, rank) => ({ rank, state: ranked.get(rank) ?? "absent" }));
  } else {
    // A member of unknown rank may fill any gap, so no gap can be called absent.
    cells = [...ranks.map((rank) => ({ rank, state: ranked.get(rank) ?? "absent" })), ...unranked];
    while (cells.length < expected) cells.push({ rank: null, state: "absent" });
  }
  const absent = cells.filter((cell) => cell.state === "absent").length;
  if (absent > 0) legend.push({ state: "absent", count: absent, ranges: "" });
  return { cells: cells.slice(0, MOST_CELLS), legend };
}

/** @param {number} count @param {number} width */
function measure(count, width) {
  const pitch = count <= 128 ? 34 : count <= 1024 ? 17 : count <= 4096 ? 11 : count <= 20_000 ? 7 : 4;
  const fit = Math.max(8, Math.floor(width / pitch));
  // Hosts hold eight ranks as a rule, so rows of a multiple of eight make a dead host one block.
  const columns = fit - (fit % 8);
  return { pitch, columns, gap: pitch > 20 ? 4 : pitch > 8 ? 2 : 1, rows: Math.ceil(count / columns) };
}

/** @param {HTMLCanvasElement} canvas @param {Cell[]} cells */
export function draw(canvas, cells) {
  const { pitch, columns, gap, rows } = measure(cells.length, canvas.parentElement?.clientWidth ?? 0);
  const [width, height] = [Math.min(columns, cells.length) * pitch, rows * pitch];
  const scale = Math.min(2, window.devicePixelRatio);
  canvas.width = width * scale;
  canvas.height = height * scale;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas);
  const colours = new Map(
    [...new Set(cells.map((cell) => cell.state))].map((state) => [state, style.getPropertyValue(`--${state}`)]),
  );
  pen.scale(scale, scale);
  pen.font = `600 12px ${style.fontFamily}`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.lineWidth = 2;
  const side = pitch - gap;
  /** @type {{x: number, y: number, colour: string}[]} */
  const blamed = [];
  cells.forEach((cell, index) => {
    const [x, y] = [(index % columns) * pitch, Math.floor(index / columns) * pitch];
    pen.fillStyle = pen.strokeStyle = colours.get(cell.state) ?? "grey";
    if (pitch < 10) {
      pen.fillRect(x, y, side, side);
      if (BLAMED.has(cell.state)) blamed.push({ x, y, colour: pen.fillStyle });
      return;
    }
    pen.beginPath();
    pen.roundRect(x + 1, y + 1, side - 2, side - 2, pitch / 8);
    pen.stroke();
    if (!HOLLOW.has(cell.state)) {
      pen.fill();
      pen.fillStyle = "#0c1116";
    }
    if (pitch > 20) pen.fillText(String(cell.rank ?? "?"), x + side / 2, y + side / 2 + 1, side - 4);
  });
  // One small cell among thousands is easily missed, so it gets a halo.
  for (const { x, y } of blamed) pen.clearRect(x - HALO, y - HALO, side + 2 * HALO, side + 2 * HALO);
  for (const { x, y, colour } of blamed) {
    pen.fillStyle = colour;
    pen.fillRect(x - 1, y - 1, side + 2, side + 2);
  }
}

/** @param {HTMLCanvasElement} canvas @param {Cell[]} cells @param {MouseEvent} event @returns {Cell | undefined} */
export function cellAt(canvas, cells, event) {
  const { pitch, columns } = measure(cells.length, canvas.parentElement?.clientWidth ?? 0);
  const column = Math.min(columns - 1, Math.floor(event.offsetX / pitch));
  return cells[Math.floor(event.offsetY / pitch) * columns + column];
}
