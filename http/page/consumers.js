// The cursors and groups of the whole log, those furthest behind first.

import { hrefOf } from "./address.js";
import { getJson } from "./api.js";
import { byId, element, link, setBadge, setText, showOutdated, table } from "./dom.js";
import { formatAge, formatCount, formatCounts } from "./format.js";
import { repeater } from "./repeat.js";

const most = 50;

const showRows = table(
  byId("consumers"),
  ({ feed, kind, name }) => JSON.stringify([feed, kind, name]),
  ([title, feedName, position, moved, lag], { feed, kind, name }) => {
    const detail = element("div", "detail");
    const missed = element("div", "detail error");
    const parked = link("", hrefOf({ feed, group: name }), "detail error");
    const deadLetters = link("", "", "detail");
    title.append(name, detail, missed, parked, deadLetters);
    feedName.append(link(feed, hrefOf({ feed })));
    feedName.classList.add("name");
    const id = position.appendChild(element("code"));
    const badge = lag.appendChild(element("span"));
    return (consumer) => {
      const isGroup = kind === "group";
      setText(detail, isGroup ? `Group, ${formatCount(consumer.pending)} pending` : "");
      setText(
        missed,
        consumer.overtaken ? "Missed trimmed events" : formatCounts({ lost: consumer.lost }),
      );
      setText(parked, formatCounts({ parked: consumer.parked }));
      setText(deadLetters, consumer.deadLetter ? "Dead letters" : "");
      deadLetters.href = hrefOf({ feed: consumer.deadLetter });
      setText(id, consumer.position ?? "start");
      setText(moved, isGroup ? "–" : formatAge(consumer.updatedAt));
      moved.title = consumer.updatedAt ?? "";
      if (consumer.lag === 0 && !consumer.pending && !consumer.parked && !missed.textContent) {
        setBadge(badge, "Caught up", "good");
      } else {
        setText(badge, `${consumer.lagIsExact ? "" : "about "}${formatCount(consumer.lag)}`);
        badge.className = "";
      }
    };
  },
);

async function refresh(signal) {
  const options = { query: { limit: most }, signal, timeoutMs: 60_000 };
  const { consumers, count } = await getJson(["consumers"], options);
  const some = count > most ? `These are furthest behind, of ${formatCount(count)}.` : "";
  showRows(consumers, count === 0 ? "No consumer keeps a cursor or a group here." : some);
}

const watcher = repeater(2000, refresh, (error) => showOutdated(byId("consumers"), error));

export const watchConsumers = watcher.start;

export function clearConsumers() {
  watcher.stop();
  showRows([]);
}
