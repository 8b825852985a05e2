// Sends GitHub's example webhook payloads through the official CloudEvents SDK, and reads them back.
// Also checks that the SDK reads events whose source was given as free text.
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

// Sources as people write them, which the SDK refuses unless they are percent-encoded.
async function looseSources(url) {
  const sources = ["my app", "café", "100%", "C:\\logs\\app", "jobs[3]", "a#b#c", "http://my host/{x}"];
  const body = JSON.stringify(sources.map((source) => ({ type: "t", source })));
  assert.equal((await fetch(url, { method: "POST", body })).status, 201);
  const read = async (query) => {
    const response = await fetch(url + query);
    const headers = Object.fromEntries(response.headers);
    return HTTP.toEvent({ headers, body: await response.text() });
  };
  const all = await read("");
  assert.ok(all.every((event) => event.validate()));
  assert.deepEqual(all.map(({ source }) => decodeURIComponent(source)), sources);
  for (const [index, { id, source }] of all.entries()) {
    for (const spelling of [source, sources[index]]) {
      const found = await read(`?source=${encodeURIComponent(spelling)}`);
      assert.deepEqual(found.map((event) => event.id), [id]);
    }
  }

  // In binary mode the SDK sends the escapes of a URI as they are.
  const sent = new CloudEvent({ type: "t", source: "my%20app", dataschema: "urn:my%20schema" });
  assert.equal((await fetch(url, { method: "POST", ...HTTP.binary(sent) })).status, 201);
  const received = (await read("")).at(-1);
  assert.deepEqual([received.source, received.dataschema], [sent.source, sent.dataschema]);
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
  await looseSources(`${url}/feeds/loose`);
});
await withServer(async (url) => {
  for (const [mode, expected] of Object.entries(delivered)) {
    assert.deepEqual((await follow(`${url}/feeds/${mode}`)).plain, expected);
    assert.deepEqual(dump(mode), expected);
  }
});
