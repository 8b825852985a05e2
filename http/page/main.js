// Decides what the page shows: the form for a token, or the log, which is live or out of date.

import { hasToken, setToken } from "./api.js";
import { refreshConsumers, showConsumers } from "./consumers.js";
import { clearDamage, watchDamage } from "./damage.js";
import { byId, setBadge, setText, showOutdated } from "./dom.js";
import { browse } from "./events.js";
import { chosenFeed, clearFeeds, refreshFeeds, setUpPager } from "./feeds.js";
import { formatClock, sentence } from "./format.js";
import { repeater } from "./repeat.js";
import { clearSubscriptions, watchSubscriptions } from "./subscriptions.js";

let names = null; // Of the feeds on the page, once the server has let the page in.
let firstFeed = null;
let updatedAt = null;

const consumers = repeater(
  2000,
  (signal) => refreshConsumers(names, signal),
  (error) => showOutdated(byId("consumers"), error),
);
const feeds = repeater(1000, refresh, failed);

function showTrouble(text) {
  byId("loading").hidden = true;
  byId("trouble").hidden = text === "";
  setText(byId("trouble"), text);
  byId("board").classList.toggle("outdated", text !== "");
}

async function refresh(signal) {
  const before = names;
  names = await refreshFeeds(signal);
  updatedAt = Date.now();
  if (before === null) {
    byId("sign-in").hidden = true;
    byId("board").hidden = false;
    byId("forget").hidden = !hasToken();
    watchSubscriptions();
    watchDamage();
  }
  if (JSON.stringify(names) !== JSON.stringify(before)) {
    consumers.start();
  }
  if (firstFeed === null || (byId("pager").hidden && !names.includes(firstFeed))) {
    firstFeed = names[0] ?? null;
  }
  browse(chosenFeed() ?? firstFeed);
  showTrouble("");
  setBadge(byId("connection"), "Live", "good");
}

function failed(error) {
  if (error.status === 401 || error.status === 403) {
    askForToken(hasToken() ? sentence(error.message) : "");
    return;
  }
  const gone = error.status === 0;
  const cause = gone ? "The server cannot be reached" : "The server cannot list its feeds";
  const age = updatedAt === null ? "" : ` What you see is from ${formatClock(updatedAt)}.`;
  showTrouble(`${cause}: ${error.message}.${age} Trying again.`);
  setBadge(byId("connection"), gone ? "Unreachable" : "Failing", "bad");
}

// Nothing that one token was shown is left for the next.
function askForToken(refusal) {
  setToken(null);
  names = firstFeed = updatedAt = null;
  feeds.stop();
  consumers.stop();
  clearFeeds();
  showConsumers([]);
  clearSubscriptions();
  clearDamage();
  browse(null);
  showTrouble("");
  setBadge(byId("connection"), "Locked", "idle");
  setText(byId("refusal"), refusal);
  byId("board").hidden = byId("forget").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  byId("token").value = "";
  setText(byId("refusal"), "");
  feeds.start();
};

byId("forget").onclick = () => askForToken("");

function showChosenFeed() {
  if (names !== null) {
    browse(chosenFeed() ?? firstFeed);
    byId("events").scrollIntoView();
    byId("events-title").focus();
  }
}

addEventListener("hashchange", showChosenFeed);

// The link to the feed that is chosen already changes no hash.
byId("feeds").addEventListener("click", (event) => {
  if (event.target.hash === location.hash) {
    event.preventDefault();
    showChosenFeed();
  }
});

setText(byId("host"), location.host);
setText(byId("loading"), "Loading…");
setUpPager(feeds.start);
feeds.start();
