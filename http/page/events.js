// The newest events of one feed, followed with long polls. Unlike a stream, a poll can carry any
// token in a header, and can skip ahead when events come faster than anyone reads.

import { getJson, request } from "./api.js";
import { byId, element, keyedList, setText } from "./dom.js";
import { infoOf } from "./feeds.js";
import { formatClock, sentence } from "./format.js";
import { indented, partsOf } from "./json_text.js";
import { repeater, sleep, untilVisible } from "./repeat.js";

const most = 25;
const note = byId("events").querySelector(".note");

let feed = null;
let filters = {};
let paused = false;
let following = new AbortController();
let shown = [];
let erasuresAfter = null; // Where the page stands in the feed's list of erasures.
let erasures = 0; // How many pages of that list it has applied.

function createRow(json) {
  const { id, type, subject = "" } = JSON.parse(json);
  const data = partsOf(json).find((member) => /^"data(_base64)?":/.test(member)) ?? "";
  const valueAt = data.indexOf(":") + 1;
  const summary = element(
    "summary",
    "",
    element("time", "quiet", formatClock(parseInt(id, 10))),
    element("span", "type", type.slice(0, 200)),
    element("span", "", subject.slice(0, 200)),
    element("code", "quiet", data.slice(valueAt, valueAt + 200)),
  );
  const details = element("details", "", summary);
  details.ontoggle = () => {
    if (details.open) {
      setPaused(true);
    }
    if (details.childElementCount === 1) {
      details.append(element("pre", "", indented(json, 100_000)));
    }
  };
  return { element: element("li", "", details) };
}

const showRows = keyedList(byId("event-list"), (json) => json, createRow);

function show(events) {
  showRows(events);
  const filtered = Object.values(filters).some((value) => value);
  if (events.length === 0) {
    setText(note, `${filtered ? "No event matches" : "The feed holds no event"}. Waiting for one.`);
  } else {
    setText(note, events.length === most ? `The newest ${most} are shown.` : "");
  }
}

async function poll(start, signal) {
  const { text, headers } = await request(["feeds", feed], {
    query: { ...filters, ...start, limit: most },
    signal,
    timeoutMs: 120_000,
  });
  return { events: partsOf(text).reverse(), position: headers.get("feed-position") };
}

function countRemoved() {
  const info = infoOf(feed);
  return info && info.appended - info.count;
}

// This also runs while the list is paused, so that nothing erased stays on a screen.
async function dropErased(signal) {
  const after = erasuresAfter ?? Number.MAX_SAFE_INTEGER;
  const { ids, next } = await getJson(["feeds", feed, "erasures"], { query: { after }, signal });
  erasuresAfter = next;
  if (ids.length > 0) {
    erasures += 1;
    shown = shown.filter((json) => !ids.includes(JSON.parse(json).id));
    showRows(shown);
    await dropErased(signal);
  }
}

function clearRows() {
  shown = [];
  showRows(shown);
}

const erasureWatch = repeater(
  1000,
  (signal) => erasuresAfter !== null && dropErased(signal),
  (error) => error.status === 404 && clearRows(),
);

async function follow(signal) {
  let removed;
  let position = null;
  while (!signal.aborted) {
    try {
      if (erasuresAfter === null) {
        await dropErased(signal);
      }
      const erasuresBefore = erasures;
      let batch = position && (await poll({ lastEventId: position, timeout: 25_000 }, signal));
      // A full batch may be far from the tip, and a quiet list may hold events that were trimmed.
      const count = batch?.events.length;
      const restarts = !batch || count === most || (count === 0 && removed !== countRemoved());
      if (restarts) {
        removed = countRemoved();
        batch = await poll({ last: most }, signal);
      }
      // The batch may have been read before an erasure that the page has already applied.
      if (erasures !== erasuresBefore) {
        position = null;
        continue;
      }
      shown = [...batch.events, ...(restarts ? [] : shown)].slice(0, most);
      position = batch.position;
      show(shown);
      setText(byId("events-error"), "");
      await sleep(500);
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      position = null;
      // The page as a whole tells of a server that is gone and of a token that is void.
      if (![0, 401].includes(error.status)) {
        setText(byId("events-error"), sentence(error.message));
        setText(note, "");
        clearRows();
      }
      if (error.status === 400) {
        return;
      }
      await sleep(2000);
    }
    await untilVisible();
  }
}

function setPaused(wanted) {
  paused = wanted;
  setText(byId("pause"), paused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", paused);
  following.abort();
  following = new AbortController();
  if (paused) {
    setText(note, "Paused.");
  } else if (feed !== null) {
    setText(note, "Reading…");
    follow(following.signal);
  }
}

function restart() {
  clearRows();
  setText(byId("events-error"), "");
  setPaused(false);
}

// With `null`, no feed is followed.
export function browse(name) {
  if (name !== feed) {
    feed = name;
    erasuresAfter = null;
    if (feed === null) {
      erasureWatch.stop();
    } else {
      erasureWatch.start();
    }
    setText(byId("events-feed"), name ?? "");
    restart();
  }
}

byId("pause").onclick = () => setPaused(!paused);

// A row must not move away from under the focus.
byId("event-list").addEventListener("focusin", () => setPaused(true));

byId("filter").onsubmit = (event) => {
  event.preventDefault();
  filters = Object.fromEntries(new FormData(event.target));
  restart();
};
