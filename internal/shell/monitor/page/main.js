// Polls /status and fills the page. The recent past is kept here, not in the sidecar.

import { html, prose, setChildren, setRows, setText, sparkline } from "./draw.js";
import { bytes, capital, clock, count, dated, duration, losses, millis, name, percent, short } from "./format.js";
import { renderResults } from "./results.js";
import { drawTimeline, ranked } from "./timeline.js";

const POLL_MS = 1000;
const SAMPLES = 180;
const RATE_SAMPLES = 4; // a rate spans several commits, or it would flicker
const LISTED = 50;
const OUTCOMES = ["aggregated", "late", "invalid", "skipped"];

const TONES = { ok: "good", warning: "warn", failing: "bad", unknown: "idle" };

const $ = (id) => document.getElementById(id);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const stageName = (s) => `${s.kind} ${s.shard}`;

let status = null;
let answeredAt = 0; // by this browser's clock
let samples = [];

async function poll() {
  let answer = null;
  try {
    const response = await fetch("status", { signal: AbortSignal.timeout(5000) });
    if (response.ok) answer = parse(await response.text());
  } catch {
    // Shown below, like an error status.
  }
  setTimeout(poll, POLL_MS);
  document.body.classList.toggle("stale", !answer);
  $("offline").hidden = Boolean(answer);
  if (!answer) return showSilence();
  status = answer;
  answeredAt = Date.now();
remember();
  render();
}

// showSilence keeps the last figures, dimmed, but none of the verdicts.
function showSilence() {
  setText($("offline"), "The sidecar does not answer. " + (status ? `The figures are those of ${dated(status.now).slice(0, 19)} UTC.` : "Trying again."));
  if (status) {
    const headline = `No answer for ${duration(Math.round((Date.now() - answeredAt) / 1000))}`;
    const reason = "This page cannot tell how the job is. Another replica may be running it.";
    status.verdict = { level: "unknown", headline, reason, advice: "Ask another replica, or look at this one's log. The page goes on trying." };
    for (const stage of status.all_stages) stage.verdict = status.verdict;
    status.warnings = [];
    status.copies = [];
    render();
  }
  showRole("no answer", "bad");
}

// The listed results keep their numbers as written: a sum may have more digits than a double.
function parse(text) {
  const answer = JSON.parse(text);
  if (answer.results) answer.results.latest = JSON.parse(text, (_, v, context) => (typeof v === "number" ? (context?.source ?? v) : v)).results.latest;
  return answer;
}

function remember() {
  const last = samples.at(-1);
  const sample = { at: millis(status.now), records: status.records, dataLag: status.data_lag_seconds, systemLag: status.system_lag_seconds };
  const restarted = last && (sample.at <= last.at || OUTCOMES.some((o) => sample.records[o] < last.records[o]));
  samples = restarted ? [sample] : [...samples.slice(1 - SAMPLES), sample];
}

function render() {
  document.querySelector("main").hidden = false;
  document.title = `${status.verdict.level} · ${status.app_id} · tidemark`;
  setText($("app"), status.app_id);
  setText($("version"), `tidemark ${status.version} on ${status.replica}`);
  if (status.verdict.level === "unknown") showRole("no answer", "bad");
  else if (status.verdict.cause === "failed") showRole("failed", "bad");
  else showRole(status.role, status.waiting ? "warn" : "calm");
  renderJob();
  renderVerdict();
  renderShards();
  renderCopies();
  renderFields();
  renderResults(status.results, status.shards);
  renderProgress();
  renderRates();
  renderPartitions();
}

function showRole(text, tone) {
  $("role").className = `pill ${tone}`;
  setText($("role"), text);
}

function renderJob() {
  const { job } = status;
  const steps = job.steps.map((s) => [capital(s.setting.toLowerCase().replaceAll("_", " ")), s.value]);
  const facts = [["Input", job.input.join(", ")], ["Time", job.time], ["Window", job.window], ["Key", job.key], ["Aggregates", job.aggregates], ...steps, ["Results", job.results_topic]];
  setChildren($("job"), facts.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value))));
}

function renderVerdict() {
  const { level, headline, reason, advice } = status.verdict;
  $("verdict").className = `card ${TONES[level]}`;
  setText($("level"), level);
  setText($("headline").lastElementChild, headline);
  setChildren($("reason"), [prose(reason)]);
  setChildren($("advice"), [prose(advice)]);
  const last = status.last_result;
  const ago = Math.max(0, millis(status.now) - millis(last)) / 1000;
  const result = last ? `Last result ${duration(ago)} ago, at ${dated(last).slice(0, 19)} UTC` : "This replica has not heard of a result yet";
  const lost = losses(status).join(", ");
  setText($("last-result"), level === "unknown" ? "" : result + (lost && ` · The whole job's last minute: ${lost}`));
  setChildren($("warnings"), status.warnings.map((w) => html("p", { class: "notice" }, prose(w))));
}

function renderFields() {
  $("fields").hidden = !status.missing_fields.length;
  const cells = (f) => [f.field, f.topic, f.setting, percent(f.usual_share), percent(f.share)];
  setRows($("fields").querySelector("table"), status.missing_fields.map((f) => [f.fallen ? "fallen" : "", cells(f)]));
}

function renderShards() {
  const all = status.all_stages;
  const partial = all.some((s) => !s.here);
  $("shards").hidden = all.length < 2 && !partial;
  const replica = (s) => (s.silent ? `none${s.replica ? `, last ${s.replica}` : ""}` : (s.replica || "unknown") + (s.here ? " (this one)" : ""));
  const verdict = (v) => html("span", { class: `verdict ${TONES[v.level]}`, title: v.reason }, `${v.level}: ${v.headline}`);
  setRows($("stages"), all.map((s) => ["", [stageName(s), replica(s), dated(s.watermark), count(s.lag), bytes(s.state_bytes), verdict(s.verdict)]]));

  const here = all.filter((s) => s.here && s.kind === "windows").map((s) => s.shard);
  $("scope").hidden = !partial || !here.length;
  setText($("scope"), `On this replica: shard${here.length > 1 ? "s" : ""} ${here.join(", ")} of ${status.shards}`);
}

function renderCopies() {
  $("copies").hidden = !status.copies.length;
  const tones = { caught_up: "good", catching_up: "calm", dropped: "warn" };
  const cells = (c) => {
    const state = html("span", { class: `verdict ${tones[c.state]}` }, c.state.replace("_", " "));
    if (c.state === "dropped") return [stageName(c), state, "–", "–", "–"];
    return [stageName(c), state, dated(c.watermark), `${count(c.behind_records)} records, ${duration(c.behind_seconds)}`, bytes(c.state_bytes)];
  };
  setRows($("copies").querySelector("table"), status.copies.map((c) => ["", cells(c)]));
}

function tile(id, figure, notes, history) {
  setText($(id).querySelector("strong"), figure);
  notes.forEach((note, i) => setText($(id).querySelectorAll("p")[i], note));
  if (history) sparkline($(id).querySelector("svg"), history.filter((v) => v !== null));
}

function renderProgress() {
  const { watermark, output_watermark: output, processing_watermark: processing, stages } = status;
  $("progress").hidden = $("records").hidden = !stages.length;
  tile("watermark", clock(watermark), [
    millis(watermark) === null ? "" : `${watermark.slice(0, 10)} UTC`,
    millis(output) === null ? "" : `output ${clock(output)}`,
    millis(output) === null ? "" : `output delay ${duration(status.watermark_delay_seconds)}`,
  ]);
  tile("data-lag", duration(status.data_lag_seconds), [], samples.map((s) => s.dataLag));
  tile("system-lag", duration(status.system_lag_seconds), [processing ? `all work done up to ${clock(processing).slice(0, 8)}` : ""], samples.map((s) => s.systemLag));

  const limit = status.state_limit_bytes;
  const { early, on_time: onTime, late, withheld = 0, outranked = 0, retractions = 0, empty = 0, oversized = 0 } = status.firings;
  const also = {
    "ids remembered": sum(stages, (s) => s.remembered_ids),
    "keys watched": sum(stages, (s) => s.watched_keys),
    "lookup rows": sum(status.lookup_tables, (t) => t.rows),
    withheld,
    outranked,
    retracted: retractions,
    "empty windows": empty,
    "too large to write": oversized,
  };
  const allFired = stages.some((s) => s.open_windows > 0) && stages.every((s) => !s.next_windows.length);
  tile("state", count(sum(stages, (s) => s.open_windows)), [
    `state ${bytes(status.state_bytes)}` + (limit ? ` of ${bytes(limit)}` : "") + (allFired ? ", kept for late events" : ""),
    `${count(early + onTime + late)} results written`,
    Object.entries(also).filter(([, n]) => n > 0).map(([what, n]) => `${short(n)} ${what}`).join(" · "),
  ]);
}

function renderRates() {
  for (const outcome of OUTCOMES) {
    const rates = samples.slice(1).map((sample, i) => {
      const before = samples[Math.max(0, i + 1 - RATE_SAMPLES)];
      return (1000 * (sample.records[outcome] - before.records[outcome])) / (sample.at - before.at);
    });
    const reasons = Object.entries(status.records[`${outcome}_by_reason`] ?? {}).filter(([, n]) => n > 0);
    if (outcome === "aggregated" && status.records.lookup_misses) reasons.push(["lookup misses", status.records.lookup_misses]);
    const total = `${count(status.records[outcome])} since start` + reasons.map(([reason, n]) => ` · ${reason}\u00a0${short(n)}`).join("");
    tile(outcome, rates.length ? `${short(rates.at(-1))}/s` : "–", [total], rates);
  }
}

function renderViews() {
  const { stages } = status;
  $("view").hidden = stages.length < 2;
  // Replacing the options would close the menu under the reader's hand.
  const views = ["input partitions", ...stages.map(stageName)];
  const chosen = $("view").value;
  if ($("view").textContent !== views.join("")) {
    $("view").replaceChildren(...views.map((v) => new Option(v, v, false, v === chosen)));
  }
}

function renderPartitions() {
  if (!status) return;
  renderViews();
  const view = status.stages.find((s) => stageName(s) === $("view").value) ?? status;
  const partitions = ranked(view);
  $("event-time").hidden = !status.stages.some((s) => s.partitions.length);
  drawTimeline($("timeline"), view, partitions);
  const hold = view.held_by;
  const where = partitions.some((p) => p.holds) ? "" : ", which another stage reads";
  setChildren($("held"), hold ? [prose(`Held by ${name(hold)}${where}: ${hold.reason}`)] : []);

  setText($("list").firstElementChild, partitions.length === 1 ? "List the partition" : `List all ${count(partitions.length)} partitions`);
  const wanted = $("filter").value.trim().toLowerCase();
  const found = partitions.filter((p) => `${name(p)} ${p.state} ${losses(p)}`.toLowerCase().includes(wanted));
  const recent = (p) => [`${count(p.recent?.records ?? 0)} records`, ...losses(p)].join(", ");
  setRows($("partitions"), found.slice(0, LISTED).map((p) => [p.holds ? "holder" : "", [name(p), p.state, dated(p.watermark), count(p.lag), recent(p)]]));
  setText($("unlisted"), found.length > LISTED ? `The slowest ${LISTED} of ${count(found.length)}. Search to see others.` : found.length ? "" : "No partition matches.");
}

$("view").addEventListener("change", renderPartitions);
$("filter").addEventListener("input", renderPartitions);
addEventListener("resize", () => status && render());
poll();
