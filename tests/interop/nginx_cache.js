// Reads feeds through nginx's cache, in front of a server with --public-cache.
// Usage: node nginx_cache.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { join } from "node:path";

import { eventStream } from "./support/listeners.js";
import { append, createToken, feedlog, folder, nginx, serve, until } from "./support/programs.js";

const file = join(folder, "cached.feedlog");
const ids = append(file, "open", 3500);
const secretIds = append(file, "secret", 1500);
const authorized = { authorization: `Bearer ${createToken(file)}` };
const server = await serve(file, ["--public-cache", "--public-read", "open"]);
const proxy = await nginx({
  http: "proxy_cache_path cache keys_zone=feeds:1m;",
  server: `location / {
             proxy_pass ${server.url};
             proxy_cache feeds;
             add_header Cache-Status $upstream_cache_status always;
           }`,
});

async function read(feed, after, headers = {}, through = proxy) {
  const response = await fetch(`${through.url}/feeds/${feed}?lastEventId=${after}`, { headers });
  const body = await response.text();
  return {
    status: response.status,
    cache: response.headers.get("cache-status"),
    ids: response.ok ? JSON.parse(body).map((event) => event.id) : [],
  };
}

// Reads the whole feed, and gives what the cache did for each page.
async function catchUp(feed, expected, headers) {
  const got = [];
  const outcomes = [];
  for (let more = true; more; ) {
    const page = await read(feed, got.at(-1) ?? "0-0", headers);
    got.push(...page.ids);
    outcomes.push(page.cache);
    more = page.ids.length > 0;
  }
  assert.deepEqual(got, expected);
  return outcomes.join(" ");
}

assert.equal(await catchUp("open", ids), "MISS MISS MISS MISS MISS");
assert.equal(await catchUp("open", ids), "HIT HIT HIT MISS MISS");

// Neither the empty page at the tip nor the short one before it stands in the way of new events.
const tip = ids.at(-1);
ids.push(...append(file, "open", 1));
assert.deepEqual((await read("open", tip)).ids, [ids.at(-1)]);
assert.equal(await catchUp("open", ids), "HIT HIT HIT MISS MISS");

// A stream has the URL of a cached page, and must not be answered with it.
const stream = await eventStream(proxy.url, "open", { lastEventId: "0-0" });
await until(() => stream.caughtUp);
assert.deepEqual(stream.ids, ids);

assert.equal(await catchUp("secret", secretIds, authorized), "MISS MISS MISS");
assert.equal(await catchUp("secret", secretIds, authorized), "MISS MISS MISS");
assert.equal((await read("secret", "0-0")).status, 401);

// A cache must ask again within a minute. This one does so when its copy is a second old.
const brief = await serve(file, ["--public-cache", "--public-read", "open", "--cache-max-age", "1s"]);
const asking = await nginx({
  http: "proxy_cache_path brief keys_zone=feeds:1m;",
  server: `location / {
             proxy_pass ${brief.url};
             proxy_cache feeds;
             proxy_cache_revalidate on;
             add_header Cache-Status $upstream_cache_status always;
           }`,
});
const firstPage = () => read("open", "0-0", {}, asking);
await until(async () => (await firstPage()).cache === "REVALIDATED");
feedlog(["erase", file, "open", "--id", ids[5]]);
await until(async () => !(await firstPage()).ids.includes(ids[5]));
await asking.stop();
await brief.stop();

// With the server gone, only the cache can answer.
assert.deepEqual(await server.stop(), [0, null]);
for (const first of [0, 1000, 2000]) {
  assert.deepEqual((await read("open", ids[first - 1] ?? "0-0")).ids, ids.slice(first, first + 1000));
}
assert.equal((await read("open", ids[2999])).status, 502);
assert.equal((await read("secret", "0-0", authorized)).status, 502);
await proxy.stop();
