// Figures as people read them. Times are UTC, as in the results.

const END = "9999-12-31T23:59:59.999Z";

// millis returns null for a time that has no place on an axis.
export const millis = (time) => (time && time !== END ? Date.parse(time) : null);

export const name = (p) => `${p.topic}/${p.partition}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// losses lists the shares of some recent records that are in no result.
export function losses({ recent }) {
  const shares = [];
  if (recent?.late > 0) shares.push(`${percent(lateShare(recent))} late${recent.late_of ? " here" : ""}`);
  if (recent?.invalid > 0) shares.push(`${percent(recent.invalid / recent.records)} invalid`);
  return shares;
}

// With routed shards, a replica knows the fate only of the events that reach it.
export const lateShare = (recent) => recent.late / (recent.late_of ?? recent.records);

export function percent(share) {
  const rounded = Number((100 * share).toPrecision(2));
  return rounded === 100 && share < 1 ? "over 99%" : `${rounded}%`;
}

export const count = (n) => n.toLocaleString("en");

export const short = (n) => n.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

export function clock(time) {
  if (!time) return "none yet";
  return time === END ? "end of input" : time.slice(11, 23);
}

export const dated = (time) => (millis(time) === null ? clock(time) : `${time.slice(0, 10)} ${clock(time)}`);

export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds === 0) return "0 s";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const two = (size, unit, part, partUnit) => {
    const rest = Math.floor((whole % size) / part);
    return `${count(Math.floor(whole / size))} ${unit}` + (rest ? ` ${rest} ${partUnit}` : "");
  };
  if (whole < 3600) return two(60, "min", 1, "s");
  return whole < 86400 ? two(3600, "h", 60, "min") : two(86400, "d", 3600, "h");
}

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
