// One page of feeds, of all or of those that a search finds.

import { hrefOf } from "./address.js";
import { getJson, hasToken } from "./api.js";
import { byId, element, link, setDisabled, setFreshness, setText, table } from "./dom.js";
import { formatAge, formatBytes, formatCount, formatRate } from "./format.js";
import { Rate, chartIn } from "./rates.js";

const pageSize = 20;

let search = "";
let trail = [""]; // The name that each page on the way here starts after.
let next = null;
let shown = [];
let rates = new Map();

// What was last heard of a feed, if it is on the page.
export function infoOf(name) {
  return shown.find((feed) => feed.name === name);
}

const showRows = table(
  byId("feeds"),
  ({ name }) => name,
  ([title, count, bytes, freshness, last, rate], { name }) => {
    const scheduled = element("div", "detail");
    title.append(link(name, hrefOf({ feed: name })), scheduled);
    const badge = freshness.appendChild(element("span"));
    const pair = rate.appendChild(element("div", "rate"));
    const draw = chartIn(pair);
    const figure = pair.appendChild(element("span"));
    return (feed) => {
      setText(scheduled, feed.scheduled > 0 ? `${formatCount(feed.scheduled)} scheduled` : "");
      setText(count, formatCount(feed.count));
      setText(bytes, formatBytes(feed.bytes));
      setFreshness(badge, feed.fresh);
      badge.title = `staleAfter is ${feed.settings.staleAfter ?? "not set"}`;
      setText(last, formatAge(feed.lastAppendAt));
      last.title = feed.lastAppendAt ?? "";
      setText(figure, formatRate(rates.get(name).current));
      draw(rates.get(name));
    };
  },
);

function sampleRates(feeds) {
  const at = performance.now();
  rates = new Map(feeds.map(({ name }) => [name, rates.get(name) ?? new Rate()]));
  feeds.forEach(({ name, appended }) => rates.get(name).sample(appended, at));
}

function showFirstSteps(feeds, paged) {
  byId("empty").hidden = paged || feeds.some((feed) => feed.appended + feed.scheduled > 0);
  byId("empty-for-token").hidden = !hasToken();
  for (const id of ["overview", "feeds", "consumers", "events"]) {
    byId(id).hidden = feeds.length === 0 && !paged;
  }
  const { pathname } = new URL(
    `feeds/${encodeURIComponent(feeds[0]?.name ?? "orders")}`,
    location.href,
  );
  // The command is pasted into a shell, where no name may end its quotes.
  const lines = [
    `curl '${location.origin}${pathname.replaceAll("'", "%27")}'`,
    ...(hasToken() ? ['-H "Authorization: Bearer $TOKEN"'] : []),
    `-d '{"type":"order.placed","data":{"total":19.99}}'`,
  ];
  setText(byId("first-append"), lines.join(" \\\n  "));
}

// Shows the current page, and gives the names on it.
export async function refreshFeeds(signal) {
  const query = { search, after: trail.at(-1), limit: pageSize };
  const page = await getJson(["feeds"], { query, signal, timeoutMs: search ? 60_000 : undefined });
  shown = page.feeds;
  next = page.next;
  const paged = search !== "" || trail.length > 1 || next !== null;
  sampleRates(shown);
  const none = search ? `No feed has “${search}” in its name.` : "There is no further feed.";
  showRows(shown, shown.length === 0 ? none : "");
  showFirstSteps(shown, paged);
  byId("pager").hidden = !paged && !byId("pager").matches(":focus-within");
  setDisabled(byId("previous"), trail.length === 1);
  setDisabled(byId("next"), next === null);
  return shown.map(({ name }) => name);
}

function turnTo(pages) {
  trail = pages;
  next = null;
}

export function clearFeeds() {
  search = byId("search").value = "";
  rates = new Map();
  turnTo([""]);
  showRows([]);
}

// `turned` is called when another page is wanted.
export function setUpPager(turned) {
  const turn = (pages) => {
    turnTo(pages);
    turned();
  };
  byId("next").onclick = () => next !== null && turn([...trail, next]);
  byId("previous").onclick = () => trail.length > 1 && turn(trail.slice(0, -1));
  byId("search").oninput = () => {
    search = byId("search").value.trim();
    turn([""]);
  };
}
