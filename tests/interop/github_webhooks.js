// Sends GitHub's example webhook payloads through the official CloudEvents SDK, and reads them back.
// Usage: node github_webhooks.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { CloudEvent, HTTP } from "cloudevents";

const webhooks = createRequire(import.meta.url)("@octokit/webhooks-examples");
const program = process.argv[2];
const folder = mkdtempSync(join(tmpdir(), "feedlog-interop-"));
const file = join(folder, "github.feedlog");
process.on("exit", () => rmSync(folder, { recursive: true }));

const events = webhooks.flatMap(({ name, examples }) =>
  examples.map(
    (data, index) =>
      new CloudEvent({
        type: `com.github.${name}`,
        source: "/github",
        subject: `${name}/${index}`,
        datacontenttype: "application/json",
        delivery: `example-${index}`,
        data,
      }),
  ),
);

async function withServer(work) {
  const flags = ["--listen", "127.0.0.1:0", "--feed", "structured", "--feed", "binary"];
  const server = spawn(program, ["serve", file, ...flags], {
    env: {},
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(server, "exit");
  try {
    const [ready] = await once(createInterface(server.stdout), "line");
    await work(ready.replace("listening on ", ""));
  } finally {
    server.kill("SIGTERM");
  }
  assert.deepEqual(await exit, [0, null]);
}

async function send(url, encode) {
  const ids = [];
  for (const event of events) {
    const response = await fetch(url, { method: "POST", ...encode(event) });
    const answer = await response.json();
    assert.equal(response.status, 201, answer.detail);
    ids.push(...answer.ids);
  }
  return ids;
}

// Reads as any HTTP Feeds client does, and returns each event as JSON and as the SDK parses it.
async function follow(url) {
  const plain = [];
  const parsed = [];
  while (plain.length < events.length) {
    const response = await fetch(`${url}?timeout=30000&lastEventId=${plain.at(-1)?.id ?? ""}`);
    const body = await response.text();
    assert.equal(response.status, 200, body);
    plain.push(...JSON.parse(body));
    parsed.push(...HTTP.toEvent({ headers: Object.fromEntries(response.headers), body }));
  }
  return { plain, parsed };
}

async function roundTrip(url, encode) {
  const [{ plain, parsed }, ids] = await Promise.all([follow(url), send(url, encode)]);
  const expected = events.map((event, index) => ({
    ...JSON.parse(event.toString()),
    id: ids[index],
    originid: event.id,
  }));
  assert.deepEqual(plain, expected);
  assert.ok(parsed.every((event) => event.validate()));
  assert.deepEqual(JSON.parse(JSON.stringify(parsed)), expected);
  return expected;
}

function dump(feed) {
  const lines = execFileSync(program, ["dump", file, feed], { maxBuffer: 2 ** 26 });
  return lines.toString().trimEnd().split("\n").map((line) => JSON.parse(line));
}

assert.equal(events.length, 329);
const delivered = {};
await withServer(async (url) => {
  for (const mode of ["structured", "binary"]) {
    delivered[mode] = await roundTrip(`${url}/feeds/${mode}`, HTTP[mode]);
  }
});
await withServer(async (url) => {
  for (const [mode, expected] of Object.entries(delivered)) {
    assert.deepEqual((await follow(`${url}/feeds/${mode}`)).plain, expected);
    assert.deepEqual(dump(mode), expected);
  }
});
