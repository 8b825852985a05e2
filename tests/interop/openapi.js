// Validates the server's OpenAPI document, then calls every operation in it and holds each request
// and answer to what the document says.
// Usage: node openapi.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";

import { sign } from "@octokit/webhooks-methods";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import WebSocket from "ws";

import { append, feedlog, folder, serve, until } from "./support/programs.js";

const file = join(folder, "openapi.feedlog");
const scopes = ["read", "consume", "write", "admin"];
const tokens = {};
for (const scope of scopes) {
  [tokens[scope]] = feedlog(["token", "create", file, "--name", scope, "--scope", scope]);
}
const server = await serve(file, [], undefined, { FEEDLOG_SECRET_HOOK: "secret" });

const document = await (await fetch(`${server.url}/openapi.json`)).json();
const validator = new Validator();
assert.deepEqual(await validator.validate(structuredClone(document)), { valid: true });
assert.equal(validator.version, "3.1");

const at = (pointer) => pointer.split("/").slice(1).reduce((node, key) => node[key], document);

// Puts what a `$ref` names in its place. It also closes each object, which the document leaves open
// for later releases, so that a member that is not listed fails.
function resolve(node) {
  if (typeof node !== "object" || node === null) return node;
  if (Array.isArray(node)) return node.map(resolve);
  const { $ref, ...rest } = node;
  return {
    ...(node.properties && { additionalProperties: false }),
    ...($ref && resolve(at($ref))),
    ...Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, resolve(value)])),
  };
}

const operations = new Map();
for (const [path, { parameters = [], ...methods }] of Object.entries(resolve(document.paths))) {
  for (const [method, operation] of Object.entries(methods)) {
    assert.ok(!operations.has(operation.operationId), `${operation.operationId} is there twice`);
    operations.set(operation.operationId, {
      ...operation,
      path,
      method: method.toUpperCase(),
      parameters: [...parameters, ...(operation.parameters ?? [])],
    });
  }
}
const uncalled = new Set(operations.keys());

const ajv = addFormats(new Ajv({ strict: true, allowUnionTypes: true }));
function check(what, schema, value) {
  assert.ok(ajv.validate(schema, value), `${what}: ${JSON.stringify([ajv.errors, value])}`);
}

// Headers that a client acts on, and which must be documented wherever they come.
const notable = /^(feed-.*|etag|retry-after|www-authenticate|content-disposition)$/;

function checkHead(id, status, headers) {
  const { responses } = operations.get(id);
  const documented = responses[status] ?? (status >= 400 && responses.default);
  assert.ok(documented, `${id}: ${status} is not documented`);
  const unlisted = new Set([...headers.keys()].filter((name) => notable.test(name)));
  for (const [name, { required, schema }] of Object.entries(documented.headers ?? {})) {
    unlisted.delete(name.toLowerCase());
    if (required || headers.has(name)) check(`${id}: ${name}`, schema, headers.get(name));
  }
  assert.deepEqual([...unlisted], [], `${id}: ${[...unlisted]} is not documented`);
  if (status < 400) uncalled.delete(id);
  return documented;
}

// Sends `given`, which has parameters by their names and perhaps a `body` and its `media` type.
// Gives the answer's body.
async function send(id, status, given, authorization) {
  const { path, method, parameters, requestBody } = operations.get(id);
  const { body, media = "application/json", accept = "*/*", ...values } = given;
  const headers = { accept, ...(authorization && { authorization }) };
  const query = new URLSearchParams();
  let target = path;
  for (const [name, value] of Object.entries(values)) {
    const parameter = parameters.find((candidate) => candidate.name === name);
    assert.ok(parameter, `${id}: ${name} is not documented`);
    const { schema } = parameter.content?.["application/json"] ?? parameter;
    check(`${id}: ${name}`, schema, value);
    if (parameter.in === "path") target = target.replace(`{${name}}`, encodeURIComponent(value));
    else if (parameter.in === "header") headers[name] = value;
    else if (parameter.content) query.append(name, JSON.stringify(value));
    else [value].flat().forEach((item) => query.append(name, item));
  }
  if (body === undefined) {
    assert.ok(!requestBody?.required, `${id} needs a body`);
  } else {
    const { schema = {} } = requestBody.content[media] ?? requestBody.content["*/*"];
    check(`${id}: request`, schema, body);
    headers["content-type"] = media;
  }

  const request = { method, headers, body: JSON.stringify(body) };
  const response = await fetch(`${server.url}${target}?${query}`, request);
  const type = response.headers.get("content-type")?.split(";")[0];
  const text = type === "text/event-stream" ? await response.body.cancel() : await response.text();
  assert.equal(response.status, status, `${id} gave ${response.status}, not ${status}: ${text}`);
  assert.ok(type || status !== 200 || response.headers.get("content-length") === "0");
  const { content } = checkHead(id, status, response.headers);
  assert.ok(content ? content[type] : !type && !text, `${id}: ${type} is not documented`);
  if (!type?.endsWith("json")) return text;
  check(`${id}: answer`, content[type].schema, JSON.parse(text));
  return JSON.parse(text);
}

// Calls with the documented scope, after making sure that no token and no lesser scope will do.
async function call(id, status, given = {}) {
  const { security } = operations.get(id);
  if (security.length === 0) return send(id, status, given);
  const [scope] = security[0].bearer;
  assert.deepEqual(security, [{ bearer: [scope] }, { basic: [scope] }]);
  await send(id, 401, given);
  const enough = [scope, "admin", scope === "read" && "consume"];
  for (const other of scopes.filter((name) => !enough.includes(name))) {
    await send(id, 403, given, `Basic ${btoa(`user:${tokens[other]}`)}`);
  }
  return send(id, status, given, `Bearer ${tokens[scope]}`);
}

const feed = "a b/c";
const filter = { prefix: { type: "order." } };
const event = { type: "order.placed", id: "a81f", source: "/shop", subject: "s", data: { n: 1 } };
const single = { feed, media: "application/cloudevents+json", body: event };
const batch = (...body) => ({ feed, media: "application/cloudevents-batch+json", body });

// Feeds and events. A feed with no event and no setting shows what may be null.
await call("getInfo", 404, { feed });
await call("putSettings", 200, { feed: "empty", body: {} });
const limits = { maxEvents: 100, maxBytes: 1e6, maxScheduled: 10, keepUnconsumed: true };
const ages = { maxAge: "7d", tombstoneAge: "1d", dedupWindow: "1h", staleAfter: "1h" };
await call("putSettings", 200, { feed, body: { ...limits, ...ages, compact: false } });
await call("patchSettings", 200, { feed, body: { staleAfter: "1h", compact: false } });
await call("getSettings", 200, { feed });
const [first] = (await call("appendEvents", 201, { ...single, "If-Match": '"0-0"' })).ids;
await call("appendEvents", 200, single);
await call("appendEvents", 412, { ...batch({ type: "t" }), "If-Match": '"0-0"' });
await call("appendEvents", 400, batch({ type: "t", time: "noon" }));
await call("appendEvents", 201, batch({ type: "order.sent", data_base64: "AA==", urgent: true }));
await call("appendEvents", 201, { feed, type: "order.paid", subject: "s", body: { n: 2 } });
const { ids } = await call("appendEvents", 201, { feed, "ce-type": "order.seen", body: [3] });
const events = await call("readEvents", 200, { feed, lastEventId: "0-0", timeout: "1s" });
await call("appendEvents", 201, { ...batch(...events), feed: "copy", keepIds: true });
await call("readEvents", 200, { feed, since: events[0].time, limit: 1, filter, partial: true });
await call("readEvents", 200, { feed, last: 2, type: ["a", "b"], subject: ["s"], source: ["/"] });
await call("readEvents", 200, { feed, accept: "text/event-stream", "Last-Event-ID": first });
await call("readEvents", 200, { feed, last: 2, before: ids[0], until: "2999-01-01T00:00:00Z" });
const condition = { ifNoneAfter: "0-0", ifSubject: ["s"], ifFilter: filter };
const asAdmin = `Bearer ${tokens.admin}`;
await send("appendEvents", 412, { ...batch({ type: "t" }), ...condition }, asAdmin);
const part = { feed: "copy", events: [{ type: "t" }] };
const advance = [{ feed, cursor: "step", position: first, version: 0 }];
await call("commitTransaction", 201, { body: { append: [part] } });
await send("commitTransaction", 412, { body: { append: [{ ...part, ...condition }] } }, asAdmin);
await send("commitTransaction", 200, { body: { advance } }, asAdmin);
await send("commitTransaction", 412, { body: { advance } }, asAdmin);
await call("getEvent", 200, { feed, id: first });
await call("listFeeds", 200, { after: (await call("listFeeds", 200, { limit: 1 })).next });
await call("listFeeds", 200, { search: "B/" });

await call("allowDeliveries", 200, { feed, "WebHook-Request-Origin": "sender.example" });
const webhook = { scheme: "github", secretEnv: "FEEDLOG_SECRET_HOOK" };
await call("putSettings", 200, { feed: "inbox", body: { webhook } });
const hook = { feed: "inbox", body: {}, "X-GitHub-Event": "ping", "X-GitHub-Delivery": "1" };
await call("receiveWebhook", 401, hook);
await call("receiveWebhook", 201, { ...hook, "X-Hub-Signature-256": await sign("secret", "{}") });

await call("openMonitor", 426);
const monitor = `${server.url.replace("http", "ws")}/monitor`;
const socket = new WebSocket(`${monitor}?access_token=${tokens.read}`);
const [[upgrade]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
checkHead("openMonitor", upgrade.statusCode, new Headers(upgrade.headers));
socket.close();

const cursor = { feed, name: "mailer" };
const creation = { ...cursor, "If-None-Match": "*", body: { position: null } };
const { version } = await call("putCursor", 200, creation);
await call("putCursor", 412, creation);
await call("getCursor", 304, { ...cursor, "If-None-Match": `"${version}"` });
await call("putCursor", 200, { ...cursor, "If-Match": `"${version}"`, body: { position: "$" } });
await call("getCursor", 200, cursor);
await call("listCursors", 200, { feed });
await call("deleteCursor", 204, cursor);

const group = { feed, group: "packers" };
await call("putGroup", 200, { feed, group: "idle", body: { start: "$", deadLetter: "failed" } });
await call("claimEvents", 200, { feed, group: "idle" });
await call("putGroup", 200, { ...group, body: { maxAttempts: 3, filter, ordered: false } });
const wish = { limit: 4, wait: "1s", lease: "10m" };
const { claim } = await call("claimEvents", 200, { ...group, body: wish });
await call("extendClaim", 204, { ...group, body: { claim, lease: "20m" } });
await call("ackEvents", 204, { ...group, body: { claim, ids: [first] } });
await call("ackEvents", 409, { ...group, body: { claim, ids: [first] } });
await call("nackEvents", 204, { ...group, body: { claim, ids, delay: "1m" } });
await call("nackEvents", 204, { ...group, body: { claim, permanent: true } });
await call("listParked", 200, { ...group, limit: 1 });
await call("retryParked", 200, { ...group, body: { limit: 1 } });
await call("discardParked", 200, { ...group, body: { ids } });
await call("releaseEvents", 204, {
  ...group,
  body: { claim: (await call("claimEvents", 200, group)).claim },
});
await call("listConsumers", 200, { limit: 10 });
await call("getTotals", 200);
await call("getGroup", 200, group);
await call("listGroups", 200, { feed });
await call("deleteGroup", 204, group);

await call("appendEvents", 200, { ...single, "Feed-Producer": "p", "Feed-Sequence": 1 });
await call("getProducer", 200, { feed, name: "p" });
await call("forgetProducer", 204, { feed, name: "p" });
await call("scheduleEvents", 202, { ...single, in: "1h", key: "later" });
await call("scheduleEvents", 202, { feed, at: "2999-01-01T00:00:00Z", type: "t" });
await call("listScheduled", 200, { feed, limit: 1 });
await call("cancelScheduled", 204, { feed, key: "later" });

await call("compactFeed", 409, { feed });
await call("compactFeed", 200, { feed, body: { bySubject: true } });
for (const body of [{ ids }, { subject: "other" }, { filter: { exact: { type: "t" } } }]) {
  await call("eraseEvents", 200, { feed, body });
}
await call("listErasures", 200, { feed, after: 0 });
for (const body of [{ through: first }, { before: events[0].time }, { keep: 0 }]) {
  await call("trimFeed", 200, { feed, body });
}
await call("readEvents", 200, { feed, lastEventId: first });
await call("readEvents", 410, { feed, lastEventId: first, onGap: "error" });
await call("getInfo", 200, { feed });
await call("dropFeed", 204, { feed });

const name = "pull";
const sourceFile = join(folder, "source.feedlog");
append(sourceFile, "f", 1);
const source = await serve(sourceFile, []);
feedlog(["subscription", "add", file, name, "--from", `${source.url}/feeds/f`, "--to", "pulled"]);
await until(async () => (await call("getSubscription", 200, { name })).lastEventAt);
await call("listSubscriptions", 200);
for (const order of ["restart", "stop", "start"]) await call(`${order}Subscription`, 200, { name });

const rights = { scopes: ["read"], feeds: ["copy"], expiresAt: "2999-01-01T00:00:00Z" };
const { id } = await call("createToken", 201, { body: { name: "reader", ...rights } });
await call("listTokens", 200);
await call("revokeToken", 204, { id });

await call("getBackup", 200);
await call("shrinkFile", 200);
await call("getDamage", 200);
await call("checkHealth", 200, { write: true });
await call("getMetrics", 200, { feed: ["copy", "empty"] });
await call("getOpenApi", 200);
await call("getStatusPage", 200);
for (const file of ["main.js", "style.css", "icon.svg"]) await call("getStatusFile", 200, { file });

assert.deepEqual([...uncalled], [], `never called with success: ${[...uncalled]}`);
assert.deepEqual(await server.stop(), [0, null]);
assert.deepEqual(await source.stop(), [0, null]);
