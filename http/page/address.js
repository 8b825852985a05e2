// What the page's address holds after its "#", so that a view can be shared and reloaded.

const names = ["feed", "type", "subject", "filter", "before", "after", "since", "event", "group"];

// Gives each part, or "" for one that is absent.
export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const address = Object.fromEntries(names.map((name) => [name, parts.get(name) ?? ""]));
  // A browser would take such a name for a step in the path.
  for (const name of ["feed", "group"]) {
    address[name] = [".", ".."].includes(address[name]) ? "" : address[name];
  }
  return address;
}

export function hrefOf(address) {
  const parts = names.filter((name) => address[name]).map((name) => [name, address[name]]);
  return `#${new URLSearchParams(parts)}`;
}

// Neither of these fires `hashchange`.

export function pushAddress(address) {
  history.pushState(null, "", hrefOf(address));
}

export function replaceAddress(address) {
  history.replaceState(null, "", hrefOf(address));
}
