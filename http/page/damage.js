// The banner that says that the file is damaged.

import { getJson } from "./api.js";
import { byId, setText } from "./dom.js";
import { formatCount, sentence } from "./format.js";
import { repeater } from "./repeat.js";

function show(damage) {
  byId("damage").hidden = damage.length === 0;
  const more = damage.length > 1 ? ` There are ${formatCount(damage.length - 1)} more.` : "";
  const advice = " The command “feedlog verify --repair” mends what it can.";
  setText(byId("damage"), damage.length === 0 ? "" : sentence(damage[0].message) + more + advice);
}

async function refresh(signal) {
  show((await getJson(["damage"], { signal })).damage);
}

// The list of feeds reports a server that cannot be reached, or that wants a token.
const watcher = repeater(2000, refresh, () => {});

export const watchDamage = watcher.start;

export function clearDamage() {
  watcher.stop();
  show([]);
}
