import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";

import { FeedlogError, open, Transaction, verify } from "feedlog";

import { fill, shop, types } from "./support.mjs";

test("require and import give the same package", () => {
  assert.equal(createRequire(import.meta.url)("feedlog").open, open);
});

test("events are appended as objects or as text", async (t) => {
  const { feed } = await shop(t);
  const ids = [];
  for (const events of [{ type: "a", data: "Zoë \u{1f680}\0" }, [{ type: "b" }, { type: "c" }],
    '{"type":"d","data":"\u{1f680}"}\n{"type":"e"}', [], ""]) {
    ids.push(...(await feed.append(events)).ids);
  }
  const events = await feed.read().toArray();
  assert.equal(await types(feed.read()), "abcde");
  assert.deepEqual(events.map((event) => event.id), ids);
  assert.equal(events[0].data, "Zoë \u{1f680}\0");
});

test("numbers keep their spelling in the text", async (t) => {
  const { feed } = await shop(t);
  await feed.append('{"type":"a","data":12345678901234567891}');
  const [event] = await feed.read().toArray();
  assert.match(event.jsonText, /"data":12345678901234567891[,}]/);
  assert.ok(!Object.keys(event).includes("jsonText"));
});

test("appends that are not awaited keep their order, and outlast a close", async (t) => {
  const { path, log, feed } = await shop(t);
  const numbers = [...Array(2000).keys()];
  const appends = numbers.map((data) => feed.append({ type: "a", data }));
  await log.close();
  await Promise.all(appends);
  const again = await open(path, { access: "read" });
  t.after(() => again.close());
  assert.deepEqual((await again.feed("orders").read().toArray()).map(({ data }) => data), numbers);
});

test("bad input names its cause, and stores nothing", async (t) => {
  const { path, log, feed } = await shop(t);
  const event = { type: "a" };
  for (const [attempt, expected] of [
    [() => feed.append([event, { data: 1 }]), { code: "invalid_event", message: /type/ }],
    [() => feed.append({ type: "a", data: "x".repeat(2 ** 21) }), { code: "too_large" }],
    [() => feed.append(undefined), TypeError],
    [() => feed.append(event, { ifNoneAftr: "0-0" }), { message: /ifNoneAftr/ }],
    [() => feed.append(event, { ifNoneAfter: null }), { code: "invalid_argument" }],
    [() => log.feed("orders\0 of another").append(event), { message: /zero/ }],
    [() => log.feed("\ud800").append(event), { message: /surrogate/ }],
    [() => feed.read({ since: new Date("soon") }).toArray(), { message: /since/ }],
    [() => feed.read({ limit: NaN }).toArray(), { message: /limit/ }],
    [() => feed.read().toArray(), { code: "not_found" }],
    [() => open(`${path}-missing`, { access: "write" }), FeedlogError],
    [() => new Transaction().append("a", '[]},{"feed":"b","events":[]'), { code: "invalid_event" }],
  ]) {
    await assert.rejects(async () => attempt(), expected);
  }
  assert.deepEqual(await log.feeds(), []);
  await log.close();
  await assert.rejects(feed.append(event), { code: "misuse", message: /closed/ });
});

test("only one of many callers books a seat", async (t) => {
  const { feed } = await shop(t);
  await feed.append({ type: "offered", subject: "7A" });
  const history = feed.read({ subject: "7A" });
  assert.throws(() => history.position, { code: "misuse" });
  await history.toArray();
  const book = () => feed
    .append({ type: "booked", subject: "7A" }, { ifNoneAfter: history.position, ifSubject: "7A" })
    .then((receipt) => receipt.tip, (failure) => failure.conflict);
  const outcomes = new Set(await Promise.all(Array.from({ length: 8 }, book)));
  const booked = await feed.read({ type: "booked" }).toArray();
  assert.equal(booked.length, 1);
  assert.deepEqual([...outcomes], [booked[0].id]);
});

test("a transaction has its effect once", async (t) => {
  const { log, feed } = await shop(t);
  const [id] = await fill(feed, "a");
  const step = new Transaction()
    .append("invoices", { type: "b" })
    .append("invoices", '[{"type":"c"}]')
    .advance("orders", "billing", id, { version: (await feed.cursor("billing")).version });
  const { advance } = await log.commit(step);
  assert.deepEqual(await feed.cursor("billing"), { position: id, version: advance[0].version });
  await assert.rejects(log.commit(step), { code: "condition_failed", message: /billing/ });
  assert.equal(await types(log.feed("invoices").read()), "bc");
});

test("a cursor is moved whatever its version only on request", async (t) => {
  const { log, feed } = await shop(t);
  const [first, second] = await fill(feed, "ab");
  assert.throws(() => new Transaction().advance("orders", "billing", first), TypeError);
  for (const id of [second, first]) {
    await log.commit(new Transaction().advance("orders", "billing", id, { version: null }));
  }
  assert.equal((await feed.cursor("billing")).position, first);
});

test("scheduled events wait for their time", async (t) => {
  const { feed } = await shop(t);
  const later = await feed.schedule({ type: "a" }, { in: "1h", key: "later" });
  assert.deepEqual(await feed.scheduled(), { scheduled: [later], next: null });
  await feed.schedule({ type: "b" }, { at: new Date() });
  assert.equal(await types(feed.read({ follow: true, limit: 1 })), "b");
  assert.deepEqual([await feed.cancel("later"), await feed.cancel("later")], [true, false]);
});

test("events are trimmed, erased and backed up", async (t) => {
  const { path, log, feed } = await shop(t);
  await feed.configure({ maxEvents: 5 });
  await feed.configure({ maxAge: "7d" });
  assert.equal((await feed.info()).settings.maxEvents, 5);
  await feed.append([{ type: "a" }, { type: "b", subject: "ann@example.test" }, { type: "c" }]);
  await assert.rejects(feed.erase({ subject: undefined }), { code: "invalid_argument" });
  assert.equal(await feed.trim({ keep: 2 }), 1);
  assert.equal(await feed.erase({ subject: "ann@example.test" }), 1);
  assert.ok(!readFileSync(path).includes("ann@"));
  await assert.rejects(log.backup(`${path}-copy`, { signal: AbortSignal.abort() }),
    { name: "AbortError" });
  await log.backup(`${path}-copy`);
  assert.deepEqual([await feed.drop(), await feed.drop()], [true, false]);
  assert.deepEqual(await verify(`${path}-copy`),
    { sound: true, feeds: 1, events: 1, damage: [], notes: [] });
});

test("bytes are JSON text, and what JSON would lose is refused", async (t) => {
  const { feed } = await shop(t);
  const bytes = Buffer.from('{"type":"a","data":{"none":null}}');
  await feed.append(bytes);
  await feed.append({ type: "b", subject: undefined, data: { none: null, empty: {} } });
  await assert.rejects(feed.append([bytes]), TypeError);
  await assert.rejects(feed.append(Buffer.from([0xff])), { code: "invalid_event" });
  for (const lost of [NaN, [Infinity], new Date(NaN), new Map([[1, 2]])]) {
    await assert.rejects(feed.append({ type: "c", data: lost }), { code: "invalid_event" });
  }
  for (const filter of [{ exact: { type: "a", subject: undefined } }, () => true]) {
    await assert.rejects(feed.erase({ filter }), { code: "invalid_argument" });
  }
  assert.deepEqual((await feed.read().toArray()).map(({ type }) => type), ["a", "b"]);
});
