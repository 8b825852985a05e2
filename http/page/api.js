// Requests to the server. Every URL is relative, so that the page works under a path prefix.

// Servers under different prefixes share an origin, and must not get each other's tokens.
const tokenKey = `feedlog token for ${location.pathname}`;

// A browser may deny storage, and the token then lasts until the page is left.
function inStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let token = inStorage((storage) => storage.getItem(tokenKey));
let clockLeadMs = 0;

export function hasToken() {
  return token !== null;
}

export function setToken(secret) {
  token = secret;
  inStorage((storage) =>
    secret === null ? storage.removeItem(tokenKey) : storage.setItem(tokenKey, secret),
  );
}

// The time on the server's clock, which stamped all the times that the page shows.
export function serverNow() {
  return Date.now() + clockLeadMs;
}

export class Problem extends Error {
  // The status is 0 if no answer came from feedlog.
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

function problemOf(response, text) {
  if (response.headers.get("content-type") === "application/problem+json") {
    return new Problem(response.status, JSON.parse(text).detail);
  }
  return new Problem(0, `a proxy answered with status ${response.status}`);
}

// Gives the answer's `text` and `headers`, or throws a `Problem`, or the reason of `signal`.
// `path` is a list of segments. Parameters that are empty are left out. `body` is sent as JSON.
export async function request(path, { method, query = {}, body, signal, timeoutMs = 10_000 }) {
  const url = new URL(`./${path.map(encodeURIComponent).join("/")}`, location.href);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  // The browser refuses a URL with a password, which the page's own may have for a proxy.
  url.username = url.password = "";
  let response;
  let text;
  try {
    response = await fetch(url, {
      method,
      headers: token === null ? {} : { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]),
    });
    text = await response.text();
  } catch (error) {
    signal.throwIfAborted();
    const late = error.name === "TimeoutError";
    throw new Problem(0, late ? "no answer came in time" : "the connection failed");
  }
  signal.throwIfAborted();
  if (!response.ok) {
    throw problemOf(response, text);
  }
  // The header counts whole seconds, so a small difference says nothing.
  const lead = Date.parse(response.headers.get("date")) - Date.now();
  clockLeadMs = Math.abs(lead) > 3000 ? lead : 0;
  return { text, headers: response.headers };
}

export async function getJson(path, options) {
  return JSON.parse((await request(path, options)).text);
}
