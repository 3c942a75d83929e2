// Recent results: a line for each of the best keys, and a list of the newest.

import { html, setChildren, setRows, setText, svg } from "./draw.js";
import { clock, dated, millis } from "./format.js";

const HEIGHT = 190;
const [TOP, BOTTOM, LEFT] = [10, HEIGHT - 24, 52];

const $ = (id) => document.getElementById(id);
const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const keyName = (key) => (key !== null && typeof key === "object" ? Object.values(key).map(text).join(", ") : text(key));
const figure = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

// A key keeps its colour while it is plotted, whatever its rank does.
const colours = new Map();

function coloured(series) {
  const ids = series.map((s) => JSON.stringify(s.key));
  for (const id of colours.keys()) if (!ids.includes(id)) colours.delete(id);
  for (const id of ids.filter((id) => !colours.has(id))) {
    let free = 0;
    while ([...colours.values()].includes(free)) free++;
    colours.set(id, free);
  }
  return series.map((s, i) => ({ ...s, colour: `key${colours.get(ids[i])}` }));
}

function caption({ column, window, shards }, allShards) {
  const parts = column ? [`${column} of the best keys${window ? ` in windows of ${window}` : ""}, by window end (UTC)`] : [];
  if (shards.length < allShards) parts.push(`only of this replica's shard${shards.length > 1 ? "s" : ""} ${shards.join(", ")}, of ${allShards}`);
  return parts.join(" · ");
}

// runs splits a key's points wherever a window between them has none.
function runs(points) {
  const all = [];
  for (const p of points) p.follows ? all.at(-1).push(p) : all.push([p]);
  return all.filter((run) => run.length > 1);
}

export function renderResults(results, allShards) {
  $("results").hidden = !results?.latest.length && !results?.series.length;
  if ($("results").hidden) return;
  const { latest } = results;
  const series = coloured(results.series);
  setText($("plotted"), caption(results, allShards));
  setChildren($("keys"), series.map((s) => html("li", { class: s.colour }, keyName(s.key))));
  drawPlot($("plot"), series);

const columns = [...new Set(latest.flatMap(Object.keys))];
  const table = $("latest").querySelector("table");
  setText($("latest").firstElementChild, latest.length === 1 ? "List the result" : `List ${latest.length} results, the newest and best first`);
  setChildren(table.tHead.rows[0], columns.map((c) => html("th", {}, c)));
  setRows(table, latest.map((r) => ["", columns.map((c) => (c in r ? text(r[c]) : ""))]));
}

function drawPlot(element, series) {
  const points = series.flatMap((s) => s.points);
  element.setAttribute("height", points.length ? HEIGHT : 0);
  if (!points.length) return element.replaceChildren();
  const right = Math.max(element.clientWidth, 200) - 6;
  const ends = [...new Set(points.map((p) => p.end))].sort();
  const [first, last] = [millis(ends[0]), millis(ends.at(-1))];
  const x = (end) => (first === last ? (LEFT + right) / 2 : LEFT + ((right - LEFT) * (millis(end) - first)) / (last - first));

  const values = [0, ...points.map((p) => p.value)];
  const wanted = (Math.max(...values) - Math.min(...values) || 1) / 4;
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(wanted))).find((s) => s >= wanted);
  const low = Math.floor(Math.min(...values) / step);
  const high = Math.max(Math.ceil(Math.max(...values) / step), low + 1);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value / step - low)) / (high - low);

  const grid = Array.from({ length: high - low + 1 }, (_, i) => (low + i) * step).flatMap((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { class: "end", x: LEFT - 10, y: y(value) }, figure(value)),
  ]);
  const label = (end, anchor) =>
    svg("text", { class: anchor, x: x(end), y: BOTTOM + 14 }, last - first < 86400000 ? clock(end).slice(0, 8) : dated(end).slice(0, 16));
  element.replaceChildren(
    ...grid,
    ...(first === last ? [label(ends[0], "middle")] : [label(ends[0], ""), label(ends.at(-1), "end")]),
    ...series.map((s) =>
      svg(
        "g",
        { class: s.colour },
        ...runs(s.points).map((run) => svg("polyline", { points: run.map((p) => `${x(p.end)},${y(p.value)}`).join(" ") })),
        ...s.points.map((p) => svg("circle", { cx: x(p.end), cy: y(p.value), r: 2.5 }, svg("title", {}, `${keyName(s.key)}: ${p.value} from ${dated(p.start)} to ${dated(p.end)}`))),
      ),
    ),
  );
}
