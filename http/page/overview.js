// The totals of all the feeds that the token may read.

import { getJson } from "./api.js";
import { byId, setText } from "./dom.js";
import { formatBytes, formatCount, formatRate } from "./format.js";
import { Rate, chartIn } from "./rates.js";
import { repeater } from "./repeat.js";

const draw = chartIn(byId("chart"));
let rate = new Rate();

function show(totals) {
  byId("overview").classList.remove("outdated");
  setText(byId("total-rate"), formatRate(rate.current));
  setText(byId("total-feeds"), totals ? formatCount(totals.feeds) : "–");
  setText(byId("total-events"), totals ? formatCount(totals.count) : "–");
  setText(byId("total-bytes"), totals ? formatBytes(totals.bytes) : "–");
  setText(byId("peak"), rate.peak > 0 ? `peak ${formatRate(rate.peak)} a second` : "");
  draw(rate);
}

async function refresh(signal) {
  const totals = await getJson(["totals"], { signal, timeoutMs: 60_000 });
  rate.sample(totals.appended, performance.now());
  show(totals);
}

const watcher = repeater(1000, refresh, () => byId("overview").classList.add("outdated"));

export const watchOverview = watcher.start;

export function clearOverview() {
  watcher.stop();
  rate = new Rate();
  show(null);
}
