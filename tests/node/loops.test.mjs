import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { test } from "node:test";
import { Worker } from "node:worker_threads";

import { GapError, PermanentFailure } from "feedlog";

import { examplesOf, fill, shop, start, startScript, types } from "./support.mjs";

test("a read takes every kind of bound", async (t) => {
  const { feed } = await shop(t);
  const ids = await fill(feed, "abcde");
  assert.equal(await types(feed.read({ after: ids[0], through: ids[3] })), "bcd");
  assert.equal(await types(feed.read({ last: 3, limit: 2 })), "cd");
  assert.equal(await types(feed.read({ since: new Date(Date.now() + 3.6e6) })), "");
  const events = feed.read({ type: ["a", "b"], filter: { not: { exact: { type: "a" } } } });
  assert.equal(await types(events), "b");
  assert.equal(events.position, ids[4]);
  await fill(feed, "x".repeat(2500));
  assert.equal((await feed.read().toArray()).length, 2505);
});

test("leaving the loop does not move the cursor", async (t) => {
  const { feed } = await shop(t);
  const ids = await fill(feed, "abcd");
  const events = feed.consume("mailer", { follow: false });
  await assert.rejects(async () => {
    for await (const event of events) assert.notEqual(event.type, "b");
  });
  for await (const event of events) if (event.type === "b") break;
  assert.equal((await feed.cursor("mailer")).position, ids[0]);
  const chunks = await feed.consumeChunks("mailer", { limit: 2, follow: false }).toArray();
  assert.deepEqual(chunks.map((chunk) => chunk.map(({ type }) => type)), [["b", "c"], ["d"]]);
  assert.equal((await feed.cursor("mailer")).position, ids[3]);
});

test("an abort ends a wait, and lets the event in hand count as handled", async (t) => {
  const { feed } = await shop(t);
  await assert.rejects(feed.consume("n").toArray(), { code: "misuse" });
  const waiting = feed.consume("n", { signal: AbortSignal.timeout(20) })[Symbol.asyncIterator]();
  await assert.rejects(waiting.next(), { name: "TimeoutError" });
  const ids = await fill(feed, "ab");
  const stop = new AbortController();
  await assert.rejects(async () => {
    for await (const event of feed.consume("n", { signal: stop.signal })) stop.abort(event.type);
  }, (reason) => reason === "a");
  assert.equal((await feed.cursor("n")).position, ids[0]);
});

test("a gap throws until the caller goes on", async (t) => {
  const { feed } = await shop(t);
  await fill(feed, "a");
  await feed.consume("n", { follow: false }).toArray();
  const [lost] = await fill(feed, "bc");
  await feed.trim({ keep: 1 });
  const consumer = feed.consume("n", { follow: false });
  for (const loop of [feed.read({ after: "0-0" }), consumer, consumer]) {
    await assert.rejects(loop.toArray(), GapError);
  }
  const gaps = [];
  const onGap = ({ code, position }) => gaps.push([code, position]);
  assert.equal(await types(feed.consume("n", { follow: false, onGap })), "c");
  assert.deepEqual(gaps, [["gap", lost]]);
});

test("waiting readers leave the thread pool free, and end when the log is closed", async (t) => {
  const { path, log, feed } = await shop(t);
  await feed.create();
  const readers = Array.from({ length: 200 },
    () => feed.read({ follow: true })[Symbol.asyncIterator]());
  const firsts = Promise.all(readers.map((reader) => reader.next()));
  await stat(path);
  await feed.append({ type: "a" }, { ifNoneAfter: "0-0" });
  assert.ok((await firsts).every(({ value }) => value.type === "a"));
  await Promise.all([
    ...readers.map((reader) => assert.rejects(reader.next(), { code: "cancelled" })), log.close()]);
});

test("a worker retries and parks what fails", async (t) => {
  const { feed } = await shop(t);
  await fill(feed, "abc");
  const group = feed.group("mailers");
  await group.configure({ maxAttempts: 2 });
  const failed = [];
  const handle = async ({ type }) => {
    if (type !== "a") throw new (type === "b" ? RangeError : PermanentFailure)("no address");
  };
  while ((await group.info()).parked < 2) {
    await group.work(handle,
      { backoff: "1ms", follow: false, onFailure: (_, { type }) => failed.push(type) });
  }
  assert.deepEqual(failed.sort(), ["b", "b", "c"]);
  const { events, reasons } = await group.parked();
  assert.deepEqual(reasons, ["RangeError: no address", "PermanentFailure: no address"]);
  assert.equal(await group.discard({ ids: [events[1].id] }), 1);
  assert.equal(await group.retry(), 1);
  const handled = [];
  await group.work(({ type }) => handled.push(type), { follow: false });
  assert.deepEqual(handled, ["b"]);
  assert.deepEqual([await group.remove(), await group.remove()], [true, false]);
});

test("a worker thread that is ended gives its event back", async (t) => {
  const { path, feed } = await shop(t);
  await fill(feed, "a");
  await feed.group("g").configure({ maxAttempts: 1 });
  const thread = new Worker(`
    const { parentPort, workerData } = require("node:worker_threads");
    require("feedlog").open(workerData).then((log) => {
      log.feed("orders").read({ after: "$", follow: true }).toArray();
      log.feed("orders").group("g").work(() => new Promise(() => parentPort.postMessage("stuck")));
    });`, { eval: true, workerData: path });
  await once(thread, "message");
  await thread.terminate();
  const handled = [];
  await feed.group("g").work(({ type }) => handled.push(type), { follow: false });
  assert.deepEqual(handled, ["a"]);
});

test("a program ends by itself or by exit, with a log still open", async (t) => {
  const { folder, feed } = await shop(t);
  const opening = `const feed = (await (await import("feedlog")).open("shop.feedlog")).feed("orders");
    await feed.append({ type: "a" });`;
  for (const rest of ["", "for await (const event of feed.consume('n')) process.exit(0);"]) {
    assert.equal(await startScript(t, folder, opening + rest).status, 0);
  }
  assert.equal(await types(feed.consume("n", { follow: false })), "aa");
});

test("the README's example runs beside a sidecar", async (t) => {
  const { folder, path } = await shop(t);
  const server =
    start(t, folder, process.env.SIDECAR_PROGRAM, "serve", path, "--listen", "127.0.0.1:0");
  const url = `${(await server.line()).split(" ").at(-1)}/feeds/orders`;
  const script = startScript(t, folder, examplesOf("README.md"));
  assert.match(await script.line(), /19\.99/);
  await fetch(url, { method: "POST", body: '{"type":"order.placed","data":"from the sidecar"}' });
  assert.match(await script.line(), /from the sidecar/);
  assert.deepEqual((await (await fetch(url)).json())[0].data, { total: 19.99 });
});

test("the manual's examples run", async (t) => {
  const script = startScript(t, (await shop(t)).folder, examplesOf("docs/node.md"));
  assert.match(await script.line(), /order\.placed/);
  assert.equal(await script.status, 0);
});

test("a stream that is destroyed ends a loop that waits", async (t) => {
  const { feed } = await shop(t);
  await fill(feed, "a");
  const stream = Readable.from(feed.read({ follow: true }));
  await once(stream, "data");
  await once(stream.destroy(), "close");
});

test("many workers share a signal, and a generator is no handler", async (t) => {
  const { feed } = await shop(t);
  await assert.rejects(feed.group("g").work(function* () {}), TypeError);
  await feed.group("g").configure();
  const stop = new AbortController();
  const { signal } = stop;
  const workers = Array.from({ length: 12 }, () =>
    assert.rejects(feed.group("g").work(() => stop.abort(), { signal }), { name: "AbortError" }));
  assert.equal(getEventListeners(signal, "abort").length, 1);
  await fill(feed, "a");
  await Promise.all(workers);
});
