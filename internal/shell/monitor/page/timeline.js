// The timeline: a row a partition, against the watermark and the open windows.
// With many partitions the slowest keep their rows and the rest share a band.

import { svg } from "./draw.js";
import { count, dated, duration, lateShare, losses, millis, name, short } from "./format.js";

const ALL_ROWS = 16; // up to here every partition has a row
const SLOWEST_ROWS = 6;
const ROW = 26;
const BAND = 110;
const LANE = 9;
const LANES = 4;
const HEAD = 24;
const CHAR = 7; // a generous width of one character
const STEPS = [0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map((s) => s * 1000);
const DAY = STEPS.at(-1);

// ranked gives the partitions with the holder first, then those that lose records, then from slow to fast,
// and last the idle ones, which hold nothing back.
export function ranked(view) {
  const rank = (p) => (p.holds ? -2 : losing(p) ? -1 : Number(p.state === "idle"));
  const time = (p) => (p.watermark ? Date.parse(p.watermark) : -Number.MAX_SAFE_INTEGER);
  return view.partitions
    .map((p, index) => ({ ...p, index, at: millis(p.watermark), holds: view.held_by !== null && name(p) === name(view.held_by) }))
    .sort((a, b) => rank(a) - rank(b) || time(a) - time(b));
}

export function drawTimeline(element, view, partitions) {
  const width = Math.max(element.clientWidth, 200);
  const narrow = width < 560;
  const few = partitions.length <= ALL_ROWS;
  // Rows that keep their places are easier to watch.
  const rows = few ? partitions.toSorted((a, b) => a.index - b.index) : partitions.slice(0, SLOWEST_ROWS);
  const crowd = partitions.slice(rows.length);
  const mark = millis(view.watermark);
  const windows = view.next_windows.map((w) => ({ ...w, from: Date.parse(w.start), to: Date.parse(w.end) }));

  const nameChars = narrow ? 12 : Math.min(30, Math.max(13, ...rows.map((p) => name(p).length)));
  const left = nameChars * CHAR + 14;
  const right = width - (narrow ? 10 : 200);
  const axis = newAxis(mark, windows, partitions, left, right);
  const lanes = windowLanes(windows, axis);
  const rowsTop = HEAD + Math.max(lanes.length * LANE, 18) + 8;
  const bandTop = rowsTop + rows.length * ROW + 6;
  const bottom = bandTop + (crowd.length ? BAND + 8 : 0);
  const frame = { axis, mark, nameChars, noteX: narrow ? null : width - 2 };

  element.setAttribute("height", bottom + 24);
  element.replaceChildren(
    ...drawTicks(axis, bottom, width),
    ...drawWindows(lanes, windows[0], axis, bottom),
    ...(mark === null ? [] : drawMark(axis, mark, bottom)),
    ...rows.map((p, i) => drawRow(p, rowsTop + (i + 0.5) * ROW, frame)),
    ...(crowd.length ? drawCrowd(crowd, bandTop, frame) : []),
  );
}

// newAxis spans what decides the next firing. An idle partition may be days
// behind and does not stretch it. Its ends are round times, so it moves in steps.
function newAxis(mark, windows, partitions, left, right) {
  const counted = partitions.filter((p) => p.state !== "idle" || mark === null || p.at > mark);
  const times = [mark, windows[0]?.from, windows[0]?.to, ...counted.map((p) => p.at)].filter(Number.isFinite);
  if (!times.length) return { left, right, ticks: [], x: () => left };
  const least = times.reduce((a, b) => Math.min(a, b));
  const most = times.reduce((a, b) => Math.max(a, b));
  const margin = Math.max((most - least) * 0.04, 500);
  const wanted = (most - least + 2 * margin) / Math.max(3, (right - left) / 110);
  const step = STEPS.find((s) => s >= wanted) ?? Math.ceil(wanted / DAY) * DAY;
  const grain = step / (right - left < 400 ? 5 : 2);
  const from = Math.floor((least - margin) / grain) * grain;
  const to = Math.ceil((most + margin) / grain) * grain;
  const ticks = [];
  for (let t = Math.ceil(from / step) * step; t <= to; t += step) ticks.push(t);
  const x = (t) => left + (right - left) * Math.min(1, Math.max(0, (t - from) / (to - from)));
  return { left, right, from, to, step, ticks, x };
}

function drawTicks(axis, bottom, width) {
  const [start, end] = axis.step >= DAY ? [0, 10] : [11, axis.step >= 60000 ? 16 : axis.step >= 1000 ? 19 : 22];
  const half = ((end - start) * CHAR) / 2;
  let free = 0;
  return axis.ticks.flatMap((t) => {
    const x = axis.x(t);
    const line = svg("line", { class: "grid", x1: x, x2: x, y1: HEAD, y2: bottom });
    if (x - half < free || x + half > width) return [line];
    free = x + half + 8;
    return [line, svg("text", { class: "middle", x, y: bottom + 14 }, new Date(t).toISOString().slice(start, end))];
  });
}

// windowLanes puts windows that overlap in lanes of their own, as far as there is room.
function windowLanes(windows, axis) {
  const lanes = [];
  for (const w of windows.filter((w) => w.from < axis.to && w.to > axis.from)) {
    const lane = lanes.find((l) => l.at(-1).to <= w.from);
    if (lane) lane.push(w);
    else if (lanes.length < LANES) lanes.push([w]);
  }
  return lanes;
}

function drawWindows(lanes, next, axis, bottom) {
  const pitch = Math.max(LANE, 18 / lanes.length);
  const shapes = lanes.flatMap((lane, i) =>
    lane.map((w) => {
      const x = axis.x(w.from);
      const box = { x: x + 1, y: HEAD + 2 + i * pitch, width: Math.max(1, axis.x(w.to) - x - 2), height: pitch - 2, rx: 3 };
      return svg("rect", { class: w === next ? "window next" : "window", ...box }, svg("title", {}, `${dated(w.start)} to ${dated(w.end)}`));
    }),
  );
  if (next) shapes.push(svg("line", { class: "fires", x1: axis.x(next.to), x2: axis.x(next.to), y1: HEAD, y2: bottom }));
  return [svg("text", { x: 0, y: HEAD + 10 }, next ? "next to fire" : "none to fire"), ...shapes];
}

function drawMark(axis, mark, bottom) {
  const x = axis.x(mark);
  return [
    svg("rect", { class: "passed", x: axis.left, y: HEAD, width: x - axis.left, height: bottom - HEAD }),
    svg("line", { class: "mark", x1: x, x2: x, y1: HEAD - 6, y2: bottom }),
    svg("text", { class: "mark-name middle", x: Math.min(x, axis.right - 26), y: 8 }, "watermark"),
  ];
}

const losing = ({ recent }) => recent && lateShare(recent) + recent.invalid / recent.records > 0.01;

function drawRow(p, y, { axis, mark, nameChars, noteX }) {
  const label = name(p).length > nameChars ? "…" + name(p).slice(1 - nameChars) : name(p);
  const row = svg(
    "g",
    { class: `row ${p.holds ? "holder" : p.state}${losing(p) ? " losing" : ""}` },
    svg("title", {}, `${name(p)}: ${p.state}, watermark ${dated(p.watermark)}, lag ${count(p.lag)}`),
    svg("text", { class: "name", x: 0, y }, label),
  );
  if (noteX) row.append(svg("text", { class: "end", x: noteX, y }, note(p, mark)));
  if (p.at === null) {
    row.append(svg("text", { x: axis.left + 8, y }, p.watermark ? "finished" : "no event yet"));
    return row;
  }
  const x = axis.x(p.at);
  if (mark !== null) row.append(svg("line", { class: "lead", x1: axis.x(mark), x2: x, y1: y, y2: y }));
  if (p.at < axis.from) row.append(svg("path", { class: "point", d: `M${x - 5} ${y}l9 -5v10z` }));
  else if (p.state === "paused") row.append(svg("rect", { class: "point", x: x - 4, y: y - 4, width: 8, height: 8, rx: 1 }));
  else row.append(svg("circle", { class: "point", cx: x, cy: y, r: 4.5 }));
  return row;
}

function note(p, mark) {
  const parts = [];
  if (p.at !== null && mark !== null) {
    parts.push(p.at === mark ? "at watermark" : (p.at > mark ? "+" : "−") + duration(Math.abs(p.at - mark) / 1000));
  }
  if (losses(p).length) parts.push(losses(p)[0]);
  else if (p.state !== "active") parts.push(p.state);
  else if (p.lag > 0) parts.push(`lag ${short(p.lag)}`);
  return parts.join(" · ");
}

// drawCrowd gives each partition a dot, in their order, so that the band reads as a distribution.
function drawCrowd(crowd, top, { axis, noteX }) {
  const states = Object.entries(Object.groupBy(crowd.map((p, i) => ({ ...p, y: top + (BAND * (i + 0.5)) / crowd.length })), (p) => p.state));
  const place = (p) => (p.at !== null ? axis.x(p.at) : p.watermark ? axis.right : axis.left);
  return [
    svg("text", { class: "name", x: 0, y: top + 12 }, `${count(crowd.length)} more`),
    ...states.flatMap(([state, members], i) => [
      svg("path", { class: `crowd ${state}`, d: members.map((p) => `M${place(p).toFixed(1)} ${p.y.toFixed(1)}h0.1`).join("") }),
      svg("text", noteX ? { class: "end", x: noteX, y: top + 12 + i * 18 } : { x: 0, y: top + 30 + i * 18 }, `${count(members.length)} ${state}`),
    ]),
  ];
}
