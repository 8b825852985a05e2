// Numbers and times, as a person reads them.

import { serverNow } from "./api.js";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const twoDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const zoned = new Intl.DateTimeFormat("en-GB", { timeZoneName: "short" });

export function formatCount(count) {
  return whole.format(count);
}

// Gives "3 parked, 1 lost", without the counts that are 0.
export function formatCounts(counts) {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([what, count]) => `${formatCount(count)} ${what}`)
    .join(", ");
}

export function formatRate(rate) {
  return rate === undefined ? "–" : (rate < 10 ? twoDigits : whole).format(rate);
}

export function formatBytes(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let unit = 0;
  for (; bytes >= 999.95 && unit < units.length - 1; ++unit) {
    bytes /= 1000;
  }
  return `${rough.format(bytes)} ${units[unit]}`;
}

export function formatAge(time) {
  if (time === null) {
    return "never";
  }
  const seconds = (serverNow() - Date.parse(time)) / 1000;
  const [size, unit] =
    [
      [86_400, "d"],
      [3600, "h"],
      [60, "min"],
      [1, "s"],
    ].find(([least]) => seconds >= 2 * least) ?? [];
  return unit ? `${Math.floor(seconds / size)} ${unit} ago` : "just now";
}

export function formatClock(ms) {
  const time = new Date(ms);
  if (Number.isNaN(time.getTime())) {
    return "–";
  }
  const today = time.toDateString() === new Date(serverNow()).toDateString();
  // Swedish writes dates and times as ISO 8601 does.
  const clock = today ? time.toLocaleTimeString("sv") : time.toLocaleString("sv");
  return `${clock} ${zoned.formatToParts(time).at(-1).value}`;
}

// The value for an input of the type "datetime-local".
export function formatLocalTime(ms) {
  return Number.isNaN(ms) ? "" : new Date(ms).toLocaleString("sv").replace(" ", "T");
}

export function sentence(text) {
  return `${text[0].toUpperCase()}${text.slice(1)}.`;
}
