// The rows of the list of events. Each opens to show its JSON.

import { byId, element, keyedList } from "./dom.js";
import { formatClock } from "./format.js";
import { indented, partsOf } from "./json_text.js";

// A feed whose ids are ahead of the clock has the time in `seq`, as docs/clocks.md says.
function appendTime(id) {
  const [ms, seq] = id.split("-").map(BigInt);
  const microseconds = seq % 10n ** 16n;
  return Number(microseconds >= 10n ** 15n ? microseconds / 1000n : ms);
}

// Gives the function that shows a list of events, each as its JSON text, and opens the one with
// the id `opened`. `toggled(id, isOpen)` hears of each row that opens or closes.
export function eventRows(toggled) {
  let wanted = "";
  const show = keyedList(
    byId("event-list"),
    (json) => json,
    (json) => {
      const { id, type, subject = "" } = JSON.parse(json);
      const data = partsOf(json).find((member) => /^"data(_base64)?":/.test(member)) ?? "";
      const valueAt = data.indexOf(":") + 1;
      const summary = element(
        "summary",
        "",
        element("time", "quiet", formatClock(appendTime(id))),
        element("span", "type", type.slice(0, 200)),
        element("span", "subject", subject.slice(0, 200)),
        element("code", "quiet", data.slice(valueAt, valueAt + 200)),
      );
      const details = element("details", "", summary);
      details.ontoggle = () => {
        if (details.childElementCount === 1) {
          details.append(element("pre", "", indented(json, 100_000)));
        }
        if (details.isConnected) {
          toggled(id, details.open);
        }
      };
      details.open = id === wanted;
      return { element: element("li", "", details) };
    },
  );
  return (events, opened = "") => {
    wanted = opened;
    show(events);
  };
}
