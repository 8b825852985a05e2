// Builds and updates elements. Text only ever goes into text nodes.

export function byId(id) {
  return document.getElementById(id);
}

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function link(text, href, className = "") {
  return Object.assign(element("a", className, text), { href });
}

// A button that is `disabled` would drop the focus.
export function setDisabled(button, isDisabled) {
  button.setAttribute("aria-disabled", isDisabled);
}

// The second click of a double click would hit whatever the first has put in the button's place.
export function onSingleClick(button, clicked) {
  button.onclick = (event) => event.detail <= 1 && clicked();
}

// Text that stays the same is left alone, and so keeps its selection and is not announced again.
export function setText(target, text) {
  if (target.textContent !== text) {
    target.textContent = text;
  }
}

// `tone` is "good", "warning", "bad", "idle", or "plain" for no mark at all.
export function setBadge(target, text, tone) {
  target.className = `badge ${tone}`;
  setText(target, text);
}

export function setFreshness(target, fresh) {
  if (fresh === null) {
    setBadge(target, "Not tracked", "plain");
  } else {
    setBadge(target, fresh ? "Fresh" : "Stale", fresh ? "good" : "warning");
  }
}

// Gives a function that makes the children of `parent` show a list of items. `create(item)` gives
// an `element`, and perhaps an `update(item)`. An item that stays keeps its element, and so its
// focus.
export function keyedList(parent, keyOf, create) {
  let views = new Map();
  return (items) => {
    const before = views;
    views = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? create(item)]));
    before.forEach((view, key) => views.has(key) || view.element.remove());
    items.forEach((item, index) => {
      const view = views.get(keyOf(item));
      view.update?.(item);
      if (parent.children[index] !== view.element) {
        parent.insertBefore(view.element, parent.children[index] ?? null);
      }
    });
  };
}

// The same for the table of a section, with a note below it. `fill(cells, item)` sets up a new
// row's cells, and gives its `update`.
export function table(section, keyOf, fill) {
  const headings = [...section.querySelectorAll("thead th")];
  const show = keyedList(section.querySelector("tbody"), keyOf, (item) => {
    const cells = headings.map((heading, index) => {
      const cell = element(index === 0 ? "th" : "td", heading.className);
      // A narrow screen shows this in place of the headings.
      cell.dataset.label = heading.textContent;
      return cell;
    });
    cells[0].scope = "row";
    return { element: element("tr", "", ...cells), update: fill(cells, item) };
  });
  return (items, note = "") => {
    show(items);
    section.classList.remove("failing");
    section.querySelector("table").hidden = items.length === 0;
    setText(section.querySelector(".note"), note);
  };
}

// Greys a section's table until it is shown again.
export function showOutdated(section, error) {
  section.classList.add("failing");
  setText(section.querySelector(".note"), `This is out of date: ${error.message}. Trying again.`);
}
