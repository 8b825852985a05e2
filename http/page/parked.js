// The parked events of the group that the address names.

import { hrefOf } from "./address.js";
import { getJson, request } from "./api.js";
import {
  byId,
  element,
  link,
  onSingleClick,
  setDisabled,
  setText,
  showOutdated,
  table,
} from "./dom.js";
import { formatCount, sentence } from "./format.js";
import { repeater } from "./repeat.js";

const pageSize = 25;

let chosen = { feed: "", group: "" };
let trail = [""]; // The id that each page on the way here starts after.
let next = null;
let acting = new AbortController();

function pathTo(last) {
  return ["feeds", chosen.feed, "groups", chosen.group, last];
}

// Without `ids`, it acts on all.
async function act(action, ids) {
  const { signal } = acting;
  setText(byId("parked-error"), "");
  try {
    await request(pathTo(action), { method: "POST", body: { ids }, signal, timeoutMs: 60_000 });
    watcher.start();
  } catch (error) {
    if (!signal.aborted) {
      setText(byId("parked-error"), `Could not ${action}: ${error.message}.`);
    }
  }
}

function actionButton(text, id, clicked) {
  const button = element("button", "", text);
  button.setAttribute("aria-label", `${text} ${id}`);
  onSingleClick(button, clicked);
  return button;
}

const showRows = table(
  byId("parked"),
  ({ id }) => id,
  ([title, why, tries, action], { id, type, subject = "" }) => {
    const name = `${type.slice(0, 200)} ${subject.slice(0, 200)}`.trim();
    const href = hrefOf({ feed: chosen.feed, event: id });
    title.append(link(name, href), element("div", "detail", id));
    why.classList.add("name", "reason");
    action.classList.add("action");
    const question = `Discard ${id}? The group will not get it again. It stays in the feed.`;
    action.append(
      actionButton("Retry", id, () => act("retry", [id])),
      actionButton("Discard", id, () => confirm(question) && act("discard", [id])),
    );
    return ({ reason, attempts }) => {
      setText(why, reason || "–");
      setText(tries, formatCount(attempts));
    };
  },
);

async function refresh(signal) {
  const query = { after: trail.at(-1), limit: pageSize };
  const page = await getJson(pathTo("parked"), { query, signal });
  if (page.events.length === 0 && trail.length > 1) {
    turnTo(trail.slice(0, -1));
    return;
  }
  next = page.next;
  const rows = page.events.map((event, index) => ({
    ...event,
    reason: page.reasons[index],
    attempts: page.attempts[index],
  }));
  showRows(rows, rows.length === 0 ? "No event is parked." : "");
  setDisabled(byId("retry-all"), rows.length === 0);
  setDisabled(byId("parked-previous"), trail.length === 1);
  setDisabled(byId("parked-next"), next === null);
}

function failed(error) {
  if ([400, 403, 404].includes(error.status)) {
    showRows([], sentence(error.message));
  } else {
    showOutdated(byId("parked"), error);
  }
}

const watcher = repeater(1000, refresh, failed);

function turnTo(pages) {
  trail = pages;
  next = null;
  watcher.start();
}

// With "" for either, the list is hidden.
export function showParked(feed, group) {
  if (feed === chosen.feed && group === chosen.group) {
    return;
  }
  chosen = { feed, group };
  acting.abort();
  acting = new AbortController();
  watcher.stop();
  showRows([]);
  setText(byId("parked-error"), "");
  setText(byId("parked-group"), group);
  byId("parked").hidden = !feed || !group;
  if (feed && group) {
    turnTo([""]);
  }
}

onSingleClick(byId("retry-all"), () => act("retry"));
byId("parked-next").onclick = () => next !== null && turnTo([...trail, next]);
byId("parked-previous").onclick = () => trail.length > 1 && turnTo(trail.slice(0, -1));
