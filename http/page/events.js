// One page of a feed's events: the newest, followed with long polls, or the page that the address
// names. Unlike a stream, a poll can carry any token in a header, and can skip ahead when events
// come faster than anyone reads.

import { hrefOf, pushAddress, readAddress, replaceAddress } from "./address.js";
import { getJson, request } from "./api.js";
import { byId, setDisabled, setText } from "./dom.js";
import { eventRows } from "./event_rows.js";
import { infoOf } from "./feeds.js";
import { formatLocalTime, sentence } from "./format.js";
import { partsOf } from "./json_text.js";
import { repeater, sleep, untilVisible } from "./repeat.js";

const most = 25;
const filterNames = ["type", "subject", "filter"];
const noPlace = { before: "", after: "", since: "", event: "" };
const note = byId("events").querySelector(".note");

let view = { feed: "" }; // The parts of the address that the list shows.
let paused = false;
let reading = new AbortController();
let shown = [];
let erasuresAfter = null; // Where the page stands in the feed's list of erasures.
let erasures = 0; // How many pages of that list it has applied.

function idOf(json) {
  return json && JSON.parse(json).id;
}

function isFiltered() {
  return filterNames.some((name) => view[name]);
}

// The query for the page that the address names, or null for the newest events.
function fixedPage() {
  if (view.before) {
    return { before: view.before, last: most };
  }
  if (view.after || view.since) {
    return { lastEventId: view.after, since: view.since };
  }
  const [, ms, seq] = view.event.match(/^(\d+)-(\d+)$/) ?? [];
  return ms ? { before: `${ms}-${BigInt(seq) + 1n}`, last: most } : null;
}

const showRows = eventRows((id, isOpen) => {
  if (isOpen || view.event === id) {
    // The page that was found by its opened event stays the page once that is closed.
    const before = view.after || view.since ? "" : (fixedPage()?.before ?? "");
    const place = isOpen ? { event: id } : { event: "", before };
    if (view.event !== place.event) {
      view = { ...view, ...place };
      replaceAddress({ ...view, group: readAddress().group });
    }
    pause();
  }
});

function show(events) {
  shown = events;
  showRows(shown, view.event);
  setDisabled(byId("older"), shown.length === 0);
}

async function read(start, signal) {
  const filters = Object.fromEntries(filterNames.map((name) => [name, view[name]]));
  const { text, headers } = await request(["feeds", view.feed], {
    query: { ...filters, ...start, limit: most },
    signal,
    timeoutMs: 120_000,
  });
  return { events: partsOf(text).reverse(), position: headers.get("feed-position") };
}

function countRemoved() {
  const info = infoOf(view.feed);
  return info && info.appended - info.count;
}

// This also runs while the list is paused, so that nothing erased stays on a screen.
async function dropErased(signal) {
  const query = { after: erasuresAfter ?? Number.MAX_SAFE_INTEGER };
  const { ids, next } = await getJson(["feeds", view.feed, "erasures"], { query, signal });
  erasuresAfter = next;
  if (ids.length > 0) {
    erasures += 1;
    show(shown.filter((json) => !ids.includes(idOf(json))));
    await dropErased(signal);
  }
}

const erasureWatch = repeater(
  1000,
  (signal) => erasuresAfter !== null && dropErased(signal),
  (error) => error.status === 404 && show([]),
);

// `step(afresh)` reads events, and gives a function that shows them and says whether the work is
// done. With `afresh`, it must not build on an earlier step.
async function keepReading(step, signal) {
  let afresh = true;
  while (!signal.aborted) {
    try {
      if (erasuresAfter === null) {
        await dropErased(signal);
      }
      const erasuresBefore = erasures;
      const apply = await step(afresh);
      // The events may have been read before an erasure that the page has already applied.
      afresh = erasures !== erasuresBefore;
      if (!afresh) {
        setText(byId("events-error"), "");
        if (apply()) {
          return;
        }
        await sleep(500);
      }
    } catch (error) {
      if (signal.aborted) {
        return;
      }
      afresh = true;
      // The page as a whole tells of a server that is gone and of a token that is void.
      if (![0, 401].includes(error.status)) {
        setText(byId("events-error"), sentence(error.message));
        setText(note, "");
        show([]);
      }
      if (error.status === 400) {
        return;
      }
      await sleep(2000);
    }
    await untilVisible();
  }
}

function follow(signal) {
  let removed;
  let position;
  keepReading(async (afresh) => {
    let batch = afresh ? null : await read({ lastEventId: position, timeout: 25_000 }, signal);
    // A full batch may be far from the tip, and a quiet list may hold events that were trimmed.
    const count = batch?.events.length;
    const restarts = !batch || count === most || (count === 0 && removed !== countRemoved());
    if (restarts) {
      removed = countRemoved();
      batch = await read({ last: most }, signal);
    }
    position = batch.position;
    return () => {
      show([...batch.events, ...(restarts ? [] : shown)].slice(0, most));
      const none = isFiltered() ? "No event matches" : "The feed holds no event";
      setText(note, shown.length === 0 ? `${none}. Waiting for one.` : "");
      return false;
    };
  }, signal);
}

function noteOnPage() {
  if (view.event && !shown.some((json) => idOf(json) === view.event)) {
    return `The event ${view.event} is not here. It may have been trimmed or erased.`;
  }
  const which = view.before ? "older" : "later";
  return shown.length > 0 ? "" : `No ${which} event ${isFiltered() ? "matches" : "is left"}.`;
}

function showPage(query, signal) {
  keepReading(async () => {
    const { events } = await read(query, signal);
    return () => {
      if (events.length === 0 && view.after && !view.event) {
        goTo({}, replaceAddress);
      } else {
        show(events);
        setText(note, noteOnPage());
      }
      return true;
    };
  }, signal);
}

function setPaused(wanted) {
  paused = wanted;
  setText(byId("pause"), paused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", paused);
  setDisabled(byId("newer"), !paused);
  reading.abort();
  reading = new AbortController();
}

function pause() {
  if (!paused) {
    setPaused(true);
    // A note that appears under a row that is being pressed may move it, and so lose the click.
    setText(note, shown.length === 0 ? "Paused." : "");
  }
}

function restart() {
  const page = fixedPage();
  show([]);
  setText(byId("events-error"), "");
  setText(note, "Reading…");
  setPaused(page !== null);
  if (view.feed) {
    page ? showPage(page, reading.signal) : follow(reading.signal);
  }
}

function goTo(changes, record = pushAddress) {
  view = { ...view, ...noPlace, ...changes };
  record({ ...view, group: readAddress().group });
  restart();
}

// Shows what the address names, in `feed`. With "", nothing is read.
export function browse(feed) {
  const wanted = { ...readAddress(), feed, group: "" };
  if (feed && hrefOf(wanted) === hrefOf(view)) {
    return;
  }
  if (feed !== view.feed) {
    erasuresAfter = null;
    feed ? erasureWatch.start() : erasureWatch.stop();
    setText(byId("events-feed"), feed);
  }
  view = wanted;
  filterNames.forEach((name) => (byId("filter").elements[name].value = view[name]));
  byId("since").value = formatLocalTime(Date.parse(view.since));
  restart();
}

byId("pause").onclick = () => (paused ? goTo({}) : pause());
byId("older").onclick = () => shown.length > 0 && goTo({ before: idOf(shown.at(-1)) });
byId("newer").onclick = () => {
  if (paused) {
    goTo({ after: idOf(shown[0]) ?? (view.before ? "0-0" : "") });
  }
};

// A row must not move away from under the focus.
byId("event-list").addEventListener("focusin", pause);

byId("filter").onsubmit = (event) => {
  event.preventDefault();
  goTo(Object.fromEntries(new FormData(event.target)));
};

byId("jump").onsubmit = (event) => {
  event.preventDefault();
  goTo({ since: new Date(byId("since").value).toISOString() });
};

setText(byId("zone"), Intl.DateTimeFormat().resolvedOptions().timeZone);
