// Subscriptions: what each is meant to do, what it does, and whether data flows.

import { hrefOf } from "./address.js";
import { getJson, request } from "./api.js";
import {
  byId,
  element,
  link,
  onSingleClick,
  setBadge,
  setFreshness,
  setText,
  showOutdated,
  table,
} from "./dom.js";
import { formatAge, formatCount, formatCounts } from "./format.js";
import { repeater } from "./repeat.js";

const states = {
  starting: ["Starting", "idle"],
  running: ["Running", "good"],
  retrying: ["Retrying", "bad"],
  stopped: ["Stopped", "idle"],
};

let acting = new AbortController();

async function act(name, action) {
  const { signal } = acting;
  setText(byId("subscriptions-error"), "");
  try {
    await request(["subscriptions", name, action], { method: "POST", signal });
    watcher.start();
  } catch (error) {
    if (!signal.aborted) {
      setText(byId("subscriptions-error"), `Could not ${action} ${name}: ${error.message}.`);
    }
  }
}

const showRows = table(
  byId("subscriptions"),
  ({ name }) => name,
  ([title, intent, state, freshness, last, lag, action], { name }) => {
    const route = element("div", "detail");
    const failure = element("div", "detail error");
    const gap = element("div", "detail error");
    const deadLetters = link("", "", "detail error");
    title.append(name, route, failure, gap, deadLetters);
    const stateBadge = state.appendChild(element("span"));
    const freshBadge = freshness.appendChild(element("span"));
    const button = action.appendChild(element("button"));
    action.classList.add("action");
    return (subscription) => {
      const wanted = subscription.desired === "running";
      setText(route, `${subscription.from} → ${subscription.to}`);
      setText(failure, subscription.lastError ?? "");
      setText(gap, subscription.lastGapAt ? `Gap ${formatAge(subscription.lastGapAt)}` : "");
      setText(deadLetters, formatCounts({ "dead-lettered": subscription.deadLettered }));
      deadLetters.href = hrefOf({ feed: subscription.deadLetter });
      setText(intent, wanted ? "Run" : "Stop");
      const orphaned = wanted && !subscription.hasRunner;
      setBadge(stateBadge, ...(orphaned ? ["No runner", "warning"] : states[subscription.state]));
      setFreshness(freshBadge, subscription.fresh);
      setText(last, formatAge(subscription.lastEventAt));
      last.title = subscription.lastEventAt ?? "";
      setText(lag, subscription.lag === null ? "–" : formatCount(subscription.lag));
      setText(button, wanted ? "Stop" : "Start");
      button.setAttribute("aria-label", `${button.textContent} ${name}`);
      onSingleClick(button, () => act(name, wanted ? "stop" : "start"));
    };
  },
);

async function refresh(signal) {
  const { subscriptions } = await getJson(["subscriptions"], { signal, timeoutMs: 60_000 });
  const none =
    "None yet. A subscription mirrors a remote feed, or pushes a feed to a URL. " +
    "The command “feedlog subscription add” makes one.";
  showRows(subscriptions, subscriptions.length === 0 ? none : "");
}

function failed(error) {
  if (error.status === 403) {
    showRows([], "This token may not see subscriptions. That takes the scope admin on all feeds.");
    watcher.stop();
  } else {
    showOutdated(byId("subscriptions"), error);
  }
}

const watcher = repeater(1000, refresh, failed);

export function watchSubscriptions() {
  watcher.start();
}

export function clearSubscriptions() {
  acting.abort();
  acting = new AbortController();
  watcher.stop();
  showRows([]);
  setText(byId("subscriptions-error"), "");
}
