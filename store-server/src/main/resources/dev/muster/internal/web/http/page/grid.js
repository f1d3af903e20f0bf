// <rank-grid>: a run's cells with a tooltip. It is a canvas, because 16,000 elements would make every update slow.
import { SINGLED_OUT } from "./cells.js";
import { place, stateName } from "./format.js";
import { html, nothing, render } from "./lit.js";

/** @import {Cell} from "./cells.js" */

const HOLLOW = new Set(["missing", "lost", "absent"]);
const HALO = 4;
const DARK = matchMedia("(prefers-color-scheme: dark)");

/** @param {number} count @param {number} width */
function measure(count, width) {
  const pitch = count <= 128 ? 34 : width <= 600 ? (count <= 1024 ? 11 : 4) : count <= 1024 ? 17 : count <= 20_000 ? 7 : 4;
  const fit = Math.max(8, Math.floor(width / pitch));
  // Hosts hold eight ranks as a rule, so rows of a multiple of eight make a dead host one block.
  const columns = fit - (fit % 8);
  return { pitch, columns, gap: pitch > 20 ? 4 : pitch > 8 ? 2 : 1, rows: Math.ceil(count / columns) };
}

/** @param {HTMLCanvasElement} canvas @param {Cell[]} cells @param {number} room the width that it may take */
function paint(canvas, cells, room) {
  const { pitch, columns, gap, rows } = measure(cells.length, room);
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
  const odd = [];
  cells.forEach((cell, index) => {
    const [x, y] = [(index % columns) * pitch, Math.floor(index / columns) * pitch];
    pen.fillStyle = pen.strokeStyle = colours.get(cell.state) ?? "grey";
    if (pitch < 10) {
      pen.fillRect(x, y, side, side);
      if (SINGLED_OUT.has(cell.state)) odd.push({ x, y, colour: pen.fillStyle });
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
  for (const { x, y } of odd) pen.clearRect(x - HALO, y - HALO, side + 2 * HALO, side + 2 * HALO);
  for (const { x, y, colour } of odd) {
    pen.fillStyle = colour;
    pen.fillRect(x - 1, y - 1, side + 2, side + 2);
  }
}

/** Set its `cells`. A click sends a `pick` event, whose detail is the cell. */
class RankGrid extends HTMLElement {
  #canvas = document.createElement("canvas");
  #tip = document.createElement("div");
  /** @type {Cell[]} */
  #cells = [];
  /** @type {MouseEvent | null} */
  #pointer = null;
  #width = 0;
  #repaint = () => paint(this.#canvas, this.#cells, this.#width);
  #resizes = new ResizeObserver(() => {
    if (this.clientWidth === this.#width) return;
    this.#width = this.clientWidth;
    // Painting changes the height, which an observer must not do to what it observes.
    requestAnimationFrame(this.#repaint);
  });

  constructor() {
    super();
    this.#canvas.role = "img";
    this.#canvas.ariaLabel = "Ranks by state, as listed below";
    this.#tip.role = "tooltip";
    this.#canvas.addEventListener("mousemove", (event) => this.#point(event));
    this.#canvas.addEventListener("mouseleave", () => this.#point(null));
    this.#canvas.addEventListener("click", (event) => {
      const detail = this.#cellAt(event);
      if (detail) this.dispatchEvent(new CustomEvent("pick", { detail }));
    });
  }

  connectedCallback() {
    this.append(this.#canvas, this.#tip);
    this.#resizes.observe(this);
    DARK.addEventListener("change", this.#repaint);
    this.#width = this.clientWidth;
    this.#repaint();
    this.#point(null);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    DARK.removeEventListener("change", this.#repaint);
  }

  /** @param {Cell[]} cells */
  set cells(cells) {
    if (cells === this.#cells) return;
    this.#cells = cells;
    if (!this.isConnected) return;
    this.#repaint();
    this.#point(this.#pointer);
  }

  /** @param {MouseEvent} event @returns {Cell | undefined} */
  #cellAt({ clientX, clientY }) {
    const { pitch, columns } = measure(this.#cells.length, this.#width);
    const { left, top } = this.#canvas.getBoundingClientRect();
    const column = Math.min(columns - 1, Math.floor((clientX - left) / pitch));
    return this.#cells[Math.floor((clientY - top) / pitch) * columns + column];
  }

  /** @param {MouseEvent | null} pointer */
  #point(pointer) {
    this.#pointer = pointer;
    const cell = pointer && this.#cellAt(pointer);
    this.#tip.hidden = !cell;
    if (!pointer || !cell) return;
    const name = cell.rank === null ? "Unknown rank" : `Rank ${cell.rank}`;
    const hint = cell.member ? place(cell.member) : cell.rank === null || HOLLOW.has(cell.state) ? nothing : "Click for its host";
    render(html`<b>${name}: ${stateName(cell.state)}</b> <div>${hint}</div>`, this.#tip);
    this.#tip.style.left = `${Math.max(0, Math.min(pointer.clientX + 14, window.innerWidth - this.#tip.offsetWidth - 20))}px`;
    this.#tip.style.top = `${pointer.clientY + 16}px`;
  }
}

customElements.define("rank-grid", RankGrid);
