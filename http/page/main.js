// Decides what the page shows: the form for a token, or the log, which is live or out of date.

import { readAddress, replaceAddress } from "./address.js";
import { hasToken, setToken } from "./api.js";
import { clearConsumers, watchConsumers } from "./consumers.js";
import { clearDamage, watchDamage } from "./damage.js";
import { byId, setBadge, setText } from "./dom.js";
import { browse } from "./events.js";
import { clearFeeds, refreshFeeds, setUpPager } from "./feeds.js";
import { formatClock, sentence } from "./format.js";
import { clearOverview, watchOverview } from "./overview.js";
import { showParked } from "./parked.js";
import { repeater } from "./repeat.js";
import { clearSubscriptions, watchSubscriptions } from "./subscriptions.js";

let firstFeed = ""; // It is shown if the address names none.
let updatedAt = null; // Set once the server has let the page in.

const feeds = repeater(1000, refresh, failed);

function showTrouble(text) {
  byId("loading").hidden = true;
  byId("trouble").hidden = text === "";
  setText(byId("trouble"), text);
  byId("board").classList.toggle("outdated", text !== "");
}

function showAddress() {
  const { feed, group } = readAddress();
  browse(feed || firstFeed);
  showParked(feed, group);
}

async function refresh(signal) {
  const names = await refreshFeeds(signal);
  if (updatedAt === null || !byId("trouble").hidden) {
    byId("sign-in").hidden = true;
    byId("board").hidden = false;
    byId("forget").hidden = !hasToken();
    document.querySelectorAll(".action-error").forEach((error) => setText(error, ""));
    watchOverview();
    watchConsumers();
    watchSubscriptions();
    watchDamage();
  }
  updatedAt = Date.now();
  if (firstFeed === "" || (byId("pager").hidden && !names.includes(firstFeed))) {
    firstFeed = names[0] ?? "";
  }
  showAddress();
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

// Nothing that one token was shown stays on the page or in its address. A shared address that has
// not been shown yet stays, and leads to its view after the form.
function askForToken(refusal) {
  setToken(null);
  if (updatedAt !== null) {
    replaceAddress({});
  }
  firstFeed = "";
  updatedAt = null;
  feeds.stop();
  clearFeeds();
  clearOverview();
  clearConsumers();
  clearSubscriptions();
  clearDamage();
  browse("");
  showParked("", "");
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

function goToAddress() {
  if (updatedAt !== null) {
    showAddress();
    const part = byId("parked").hidden ? "events" : "parked";
    byId(part).scrollIntoView();
    byId(`${part}-title`).focus();
  }
}

addEventListener("hashchange", goToAddress);

// A link to what is shown already changes no hash.
byId("board").addEventListener("click", (event) => {
  if (event.target.hash === location.hash) {
    event.preventDefault();
    goToAddress();
  }
});

setText(byId("host"), location.host);
setText(byId("loading"), "Loading…");
setUpPager(feeds.start);
feeds.start();
