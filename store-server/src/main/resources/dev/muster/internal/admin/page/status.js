// @ts-check
import { byId, count, duration, endpoint, getJson, h, patch, place, set, size } from "./common.js";
import { cellAt, draw, layOut } from "./grid.js";

/** @typedef {import("./common.js").Finding} Finding @typedef {import("./common.js").Store} Store */
/** @typedef {import("./common.js").Run} Run @typedef {import("./common.js").PastRun} PastRun */
/** @typedef {import("./common.js").Connection} Connection @typedef {import("./common.js").Worker} Worker */
/** @typedef {{store: Store, run: Run, cells: import("./grid.js").Cell[]}} Grid */

const POLL_MILLIS = 2000;
const LIST_LIMIT = 64;
const MOST_FINDINGS = 50;
const MOST_STORES = 25;
const MOST_TIMELINE_ROWS = 12;
const WARNINGS = new Set(["stalled-wait", "refused-client", "store-bypassed"]);
const NOUNS = new Map([
  ["missing-rank", "waiting worker"],
  ["refused-client", "client"],
  ["store-bypassed", "agent"],
]);

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
/** @type {Map<string, Grid>} */
const grids = new Map();
/** @type {{key: string, rank: number, text: string} | null} */
let inspected = null;
/** @type {{stores: Store[], findings: Finding[], atMillis: number, receivedAt: Date} | null} */
let latest = null;

/** Muster's advice marks commands with backticks. @param {string} text */
function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

/** @param {Worker[]} workers @param {number} total @param {string} noun */
function workerTable(workers, total, noun) {
  const rows = [...workers]
    .sort((a, b) => (a.rank ?? 2 ** 31) - (b.rank ?? 2 ** 31))
    .map((one) => h("tr", ...[one.rank ?? "?", endpoint(one), one.pid ?? "?"].map((value) => h("td", String(value)))));
  return h(
    "details",
    h("summary", count(total, noun)),
    h("table", h("tr", h("th", "Rank"), h("th", "Address"), h("th", "Pid")), ...rows),
    total > workers.length && h("p.quiet", ...prose("`muster status --json --limit N` lists the rest.")),
  );
}

/** @param {Finding} finding @param {number} now */
function findingCard(finding, now) {
  const where = finding.store === null ? "admin port" : `store ${finding.store}`;
  const noun = NOUNS.get(finding.kind) ?? "worker";
  const card = h(
    `article.card.finding.${WARNINGS.has(finding.kind) ? "warning" : "error"}`,
    h(
      "div.line",
      h("span.kind", finding.kind),
      h("span.quiet", where + (finding.run === null ? "" : `, run ${finding.run}`)),
      h("span.quiet.right", `for ${duration(now - finding.sinceMillis)}`),
    ),
    h("p.message", finding.message),
    h("p.advice", ...prose(finding.advice)),
    finding.workerCount > 0 && workerTable(finding.workers, finding.workerCount, noun),
  );
  return set(card, { "data-key": `${finding.kind} ${finding.store} ${finding.run}` });
}

/** @param {Finding[]} findings @param {number} now */
function findingCards(findings, now) {
  if (findings.length === 0) {
    return [h("div.card.clear", h("strong", "No findings."), " Nobody is missing, stalled or left over.")];
  }
  const hidden = findings.length - MOST_FINDINGS;
  return [
    h("h2", count(findings.length, "finding")),
    ...findings.slice(0, MOST_FINDINGS).map((finding) => findingCard(finding, now)),
    ...(hidden > 0 ? [h("p.quiet", ...prose(`And ${hidden} more, which \`muster status\` lists.`))] : []),
  ];
}

/** @param {PastRun} run */
function failure({ firstFailure: first }) {
  return first && `rank ${first.rank} (${first.host}, pid ${first.pid}) failed first: ${first.error}`;
}

/** @param {PastRun} run @param {number} workers */
function headCount(run, workers) {
  return run.worldSize === null ? count(workers, "worker") : `${workers.toLocaleString("en")} of ${count(run.worldSize, "rank")}`;
}

/** @param {PastRun} run */
function ending(run) {
  if (!run.ending) return "";
  if (run.firstFailure) return `${run.outcome}; ${failure(run)}`;
  if (run.rendezvous !== null) return `${run.outcome}; ${run.ending.description}`;
  const rank = run.ending.cause?.rank ?? null;
  return run.ending.description + (rank === null ? "" : ` (rank ${rank})`) + (run.fenced ? `; ${run.fenced} fenced` : "");
}

/** @param {import("./common.js").WaitGroup[]} waits @param {number} now */
function waitLines(waits, now) {
  return waits.slice(0, 3).map((wait) =>
    h(
      "p.wait",
      `${wait.waiterCount.toLocaleString("en")} waiting ${duration(now - wait.sinceMillis)} for `,
      wait.held ? "their peers to come" : h("code", wait.key),
      !wait.held && wait.distinctKeys > 1 && ` and ${wait.distinctKeys - 1} like it`,
    ),
  );
}

/** @param {string} ranges */
function rankList(ranges) {
  return set(h("span.ranges", /^\d+$/.test(ranges) ? "rank " : "ranks ", ranges), { title: ranges.slice(0, 500) });
}

/** @param {Store} store @param {Run} run @param {Finding[]} findings */
function runBlock(store, run, findings) {
  const key = JSON.stringify([store.name, run.prefix, run.number]);
  const own = findings.filter((finding) => finding.store === store.name && finding.run === run.number);
  const { cells, legend } = layOut(run, own, run.worldSize ?? store.worldSize);
  grids.set(key, { store, run, cells });
  const entries = legend.map((entry) =>
    h(
      "li",
      h(`i.swatch.${entry.state}`),
      h("b", `${entry.count.toLocaleString("en")} ${entry.state.replace("-", " ")}`),
      entry.ranges && rankList(entry.ranges),
    ),
  );
  const search = { type: "number", min: "0", placeholder: "Find rank", "aria-label": "Find rank", "data-key": key };
  return h(
    "div.run",
    h(
      "div.line",
      h("h3", `Run ${run.number}`),
      run.prefix && h("code", run.prefix),
      run.rendezvous && h("code", run.rendezvous),
      h(`span.pill.${run.state}`, run.state),
      h("span.quiet", `${headCount(run, run.memberCount)}, opened ${duration(store.atMillis - run.openedAtMillis)} ago`),
      set(h("input.right"), search),
    ),
    h("div.grid", set(h("canvas"), { "data-key": key, role: "img", "aria-label": "Ranks by state, as listed below" })),
    h("ul.legend", ...entries),
    run.firstFailure && h("p.wait", failure(run)),
    inspected?.key === key && h("p.inspected", inspected.text),
    ...waitLines(run.waits, store.atMillis),
  );
}

/** @param {Store} store */
function timeline(store) {
  const all = [...store.timeline, ...store.runs].sort((a, b) => b.openedAtMillis - a.openedAtMillis);
  const runs = all.slice(0, MOST_TIMELINE_ROWS);
  if (runs.length === 0) return null;
  const now = store.atMillis;
  const start = runs[runs.length - 1].openedAtMillis;
  /** @param {string} phase @param {number} from @param {number} to */
  const bar = (phase, from, to) => {
    const element = h(`i.${phase}`);
    element.style.left = `${(100 * (from - start)) / Math.max(1, now - start)}%`;
    element.style.width = `${(100 * (to - from)) / Math.max(1, now - start)}%`;
    return to >= from && set(element, { title: `${phase} for ${duration(to - from)}` });
  };
  const rows = runs.map((run) => {
    const gone = run.goneAtMillis ?? now;
    const closed = run.ending?.atMillis ?? gone;
    // The moment of forming is known only a little after the run looks whole.
    const formed = run.formedAtMillis ?? (run.state === "running" ? run.openedAtMillis : null);
    return h(
      "div.row",
      h("b", `Run ${run.number}`),
      h("span.quiet", headCount(run, run.peakMembers)),
      h(
        "span.track",
        bar("forming", run.openedAtMillis, formed ?? closed),
        formed !== null && bar("running", formed, closed),
        run.ending && gone > closed && bar(run.state === "stale" ? "stale" : "draining", closed, gone),
      ),
      h("span.reason", run.ending ? `closed ${duration(now - closed)} ago: ${ending(run)}` : `${run.state} now`),
    );
  });
  const more = all.length > runs.length || store.timelineCut ? `, the latest ${runs.length} runs` : "";
  const phases = ["forming", "running", "draining", "stale"].map((phase) => h("li", h(`i.swatch.${phase}`), phase));
  const heading = h("h4", "Timeline", h("span.quiet", ` last ${duration(now - start)}${more}`));
  return h("div.timeline", h("div.line", heading, h("ul.legend.quiet.right", ...phases)), ...rows);
}

/** @param {Store} store */
function noRun(store) {
  const host = location.hostname.replace(/^\[|]$/g, "");
  const lines = [
    `export MASTER_ADDR=${host} MASTER_PORT=${store.port}`,
    "export TORCHELASTIC_USE_AGENT_STORE=True TORCHELASTIC_RESTART_COUNT=0",
  ];
  const unused = !store.declared && store.timeline.length === 0 && store.connections === 0;
  return h(
    "div.empty",
    h("p", unused ? "No job has used this store yet. Start one with these variables:" : "No run is under way."),
    unused && h("pre", lines.join("\n")),
  );
}

/** @param {Store} store @param {Finding[]} findings */
function storeCard(store, findings) {
  const facts = [
    store.declared ? "under muster run" : `port ${store.port}${store.leased ? " (leased)" : ""}`,
    store.worldSize !== null && `world size ${store.worldSize.toLocaleString("en")}`,
    count(store.connections, "connection"),
    count(store.keys, "key"),
    size(store.bytes),
  ];
  const runs = [...store.runs].reverse().map((run) => runBlock(store, run, findings));
  const bystanders = [
    ...store.launchers.map((one) => h("p.wait", "Launcher ", h("code", one.id), `, ${count(one.agentCount, "agent")}`)),
    ...(store.otherCount > 0 ? [h("p.wait", `${count(store.otherCount, "connection")} in no run`)] : []),
    ...waitLines(store.waits, store.atMillis),
  ];
  const card = h(
    "section.card.store",
    h("div.line.head", h("h2", `Store ${store.name}`), h("span.quiet.right", facts.filter(Boolean).join(" · "))),
    ...(runs.length > 0 ? runs : [noRun(store)]),
    bystanders.length > 0 && h("div.bystanders", ...bystanders),
    timeline(store),
  );
  return set(card, { "data-key": store.name });
}

function render() {
  if (!latest) return;
  const { stores, findings, atMillis } = latest;
  document.title = findings.length > 0 ? `(${findings.length}) Muster` : "Muster";
  patch(byId("findings"), findingCards(findings, atMillis));
  filter.hidden = stores.length < 4 && !filter.value;
  const troubled = new Set(findings.map((finding) => finding.store));
  const wanted = stores
    .filter((store) => `${store.name} ${store.port || ""}`.toLowerCase().includes(filter.value.trim().toLowerCase()))
    .sort((a, b) => Number(troubled.has(b.name)) - Number(troubled.has(a.name)));
  grids.clear();
  const cards = wanted.slice(0, MOST_STORES).map((store) => storeCard(store, findings));
  if (wanted.length === 0) cards.push(h("p.quiet", "No store matches."));
  if (wanted.length > MOST_STORES) cards.push(h("p.quiet", `The filter finds the other ${wanted.length - MOST_STORES}.`));
  patch(byId("stores"), cards);
  for (const canvas of document.querySelectorAll("canvas")) draw(canvas, gridOf(canvas)?.cells ?? []);
}

/** @param {EventTarget | null} target */
function gridOf(target) {
  return target instanceof HTMLElement ? grids.get(target.dataset.key ?? "") : undefined;
}

/** @param {Connection} member @param {number} now */
function describe(member, now) {
  const wait = member.waiting;
  const facts = [
    place(member),
    member.role === "clone" && "clone",
    !(wait && member.standing === "active") && member.standing,
    wait && `waiting ${duration(now - wait.sinceMillis)} for ${wait.held ? "its peers to come" : wait.key}`,
  ];
  return facts.filter(Boolean).join(", ");
}

/** A big run's members are not all in the poll, so one rank is asked for by itself. @param {string} key @param {number} rank */
async function inspect(key, rank) {
  const grid = grids.get(key);
  if (!grid) return;
  const asked = inspected?.key === key && inspected.rank === rank ? inspected : { key, rank, text: `Rank ${rank}` };
  inspected = asked;
  let text;
  try {
    /** @type {Store} */
    const store = await getJson(`api/v1/stores/${encodeURIComponent(grid.store.name)}?rank=${rank}&limit=8`);
    const run = store.runs.find((one) => one.number === grid.run.number && one.prefix === grid.run.prefix);
    text = run?.members.map((member) => describe(member, store.atMillis)).join("; ") || "not connected";
  } catch {
    text = "could not be looked up";
  }
  asked.text = `Rank ${rank}: ${text}`;
  render();
}

/** @param {MouseEvent} event */
function pointedAt(event) {
  const grid = gridOf(event.target);
  const cell = grid && event.target instanceof HTMLCanvasElement && cellAt(event.target, grid.cells, event);
  return grid && cell ? { ...grid, ...cell, key: /** @type {HTMLElement} */ (event.target).dataset.key ?? "" } : null;
}

/** @param {MouseEvent} event */
function showTip(event) {
  const tip = byId("tip");
  const cell = pointedAt(event);
  tip.hidden = !cell;
  if (!cell) return;
  const member = cell.rank === null ? undefined : cell.run.members.find((one) => one.rank === cell.rank);
  const hint = cell.rank !== null && cell.run.membersCut ? "Click for its address" : "";
  const title = `${cell.rank === null ? "Unknown rank" : `Rank ${cell.rank}`}: ${cell.state.replace("-", " ")}`;
  patch(tip, [h("b", title), h("div", member ? place(member) : hint)]);
  tip.style.left = `${Math.min(event.clientX + 14, window.innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

/** @param {string} state @param {string} label */
function showLink(state, label) {
  byId("link").className = `pill ${state}`;
  patch(byId("link"), [new Text(label)]);
  byId("outage").hidden = state !== "down";
  byId("content").classList.toggle("outdated", state === "down");
}

async function update() {
  try {
    const report = await getJson(`api/v1/stores?limit=${LIST_LIMIT}`);
    latest = { ...report, receivedAt: new Date() };
    byId("server").textContent = `${report.version} at ${location.host}`;
    showLink(report.ready ? "running" : "forming", report.ready ? "Live" : "Draining");
  } catch (error) {
    showLink("down", "Unreachable");
    document.title = "Unreachable: Muster";
    patch(byId("outage"), [
      h("strong", "Muster does not answer. "),
      new Text(error instanceof RangeError ? `${error.message} ` : "It has stopped, or the way to it is cut. "),
      new Text(latest ? `Below is how things stood at ${latest.receivedAt.toLocaleTimeString()}. ` : ""),
      new Text("This page keeps trying."),
    ]);
    return;
  }
  render();
  if (inspected) await inspect(inspected.key, inspected.rank);
}

async function poll() {
  try {
    // A forgotten tab should cost the server nothing.
    if (!document.hidden || !latest) await update();
  } finally {
    setTimeout(poll, POLL_MILLIS);
  }
}

document.addEventListener("mousemove", showTip);
document.addEventListener("click", (event) => {
  const cell = pointedAt(event);
  if (cell && cell.rank !== null) inspect(cell.key, cell.rank);
});
document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement && gridOf(target))) return;
  if (/^\d{1,9}$/.test(target.value)) {
    inspect(target.dataset.key ?? "", Number(target.value));
  } else {
    inspected = null;
    render();
  }
});
filter.addEventListener("input", render);
window.addEventListener("resize", render);
poll();
