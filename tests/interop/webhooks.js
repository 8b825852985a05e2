// Receives webhooks that the senders' own packages sign, behind nginx under a public host name, and
// has `standardwebhooks` verify what a push and a replay sign.
// Usage: node webhooks.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

import { feedlog, folder, nginx, program, serve, start, until } from "./support/programs.js";

const file = join(folder, "webhooks.feedlog");
const [oldKey, newKey] = ["an old key of 24 bytes..", "a new key of 24 bytes..."].map(
  (key) => `whsec_${btoa(key)}`,
);
const env = {
  FEEDLOG_SECRET_github: "old, It's a Secret to Everybody",
  FEEDLOG_SECRET_stripe: "whsec_stripe",
  FEEDLOG_SECRET_standard: `${oldKey},${newKey}`,
};
for (const scheme of ["github", "stripe", "standard"]) {
  const variable = `FEEDLOG_SECRET_${scheme}`;
  feedlog(["configure", file, scheme, "--webhook", scheme, "--webhook-secret-env", variable]);
}
const server = await serve(file, ["--durability", "process"], undefined, env);
const proxy = await nginx({
  server: `location / { proxy_pass ${server.url}; proxy_set_header Host hooks.example; }`,
});

async function post(feed, body, headers) {
  const response = await fetch(`${proxy.url}/feeds/${feed}/webhook`, {
    method: "POST",
    body,
    headers: { "content-type": "application/json", ...headers },
  });
  await response.text();
  return response.status;
}

const stored = (feed) => feedlog(["dump", file, feed]).filter(Boolean);

async function checkGitHub() {
  const payloads = createRequire(import.meta.url)("@octokit/webhooks-examples").flatMap(
    ({ name, examples }) => examples.map((data) => ({ name, body: JSON.stringify(data) })),
  );
  assert.equal(payloads.length, 329);
  const deliver = async (secret, { name, body }, id, headers) =>
    post("github", body, {
      "x-github-event": name,
      "x-github-delivery": id,
      "x-hub-signature-256": await sign(secret, body),
      ...headers,
    });
  for (const [secret, status] of [["old", 201], ["It's a Secret to Everybody", 200]]) {
    for (const [index, payload] of payloads.entries()) {
      assert.equal(await deliver(secret, payload, `delivery-${index}`), status);
    }
  }
  assert.equal(await deliver("wrong", payloads[0], "forged"), 401);
  const lines = stored("github");
  assert.equal(lines.length, 329);
  for (const [index, { name, body }] of payloads.entries()) {
    const { type, originid } = JSON.parse(lines[index]);
    assert.deepEqual([type, originid], [`com.github.${name}`, `delivery-${index}`]);
    assert.ok(lines[index].endsWith(`"data":${body}}`));
  }

  const body = new URLSearchParams({ payload: '{"zen":"a + b & c"}' }).toString();
  const form = { "content-type": "application/x-www-form-urlencoded" };
  assert.equal(await deliver("old", { name: "ping", body }, "form", form), 201);
  assert.deepEqual(JSON.parse(stored("github").at(-1)).data, { zen: "a + b & c" });
}

async function checkStripe() {
  const payload = '{\n  "id": "evt_1",\n  "type": "invoice.paid",\n  "amount": 19.90\n}';
  const deliver = (secret, age, body = payload) =>
    post("stripe", body, {
      "stripe-signature": Stripe.webhooks.generateTestHeaderString({
        payload: body,
        secret,
        timestamp: Math.floor(Date.now() / 1000) - age,
      }),
    });
  assert.equal(await deliver("whsec_other", 0), 401);
  assert.equal(await deliver("whsec_stripe", 600), 401);
  assert.deepEqual(stored("stripe"), []);
  assert.equal(await deliver("whsec_stripe", 0), 201);
  assert.equal(await deliver("whsec_stripe", 60), 200);
  const [line, ...others] = stored("stripe");
  const { type, originid, data } = JSON.parse(line);
  assert.deepEqual([type, originid, data], ["invoice.paid", "evt_1", JSON.parse(payload)]);
  assert.deepEqual(others, []);
  assert.match(line, /19\.90/);
  for (const status of [201, 200]) {
    assert.equal(await deliver("whsec_stripe", 0, '{"id":"evt_2","cut":"\\ud800"}'), status);
  }
}

async function checkStandard() {
  const body = '{"type":"user.created","data":{"name":"Zoë"}}';
  const deliver = (key, id, age = 0) => {
    const time = new Date(Date.now() - 1000 * age);
    return post("standard", body, {
      "webhook-id": id,
      "webhook-timestamp": Math.floor(time / 1000),
      "webhook-signature": new Webhook(key).sign(id, time, body),
    });
  };
  assert.equal(await deliver(`whsec_${btoa("another key")}`, "msg_0"), 401);
  assert.equal(await deliver(newKey, "msg_0", -600), 401);
  assert.equal(await deliver(oldKey, "msg_1"), 201);
  assert.equal(await deliver(newKey, "msg_1"), 200);
  assert.equal(await deliver(newKey, "msg_2"), 201);
  assert.deepEqual(
    stored("standard").map(JSON.parse).map(({ type, originid, data }) => [type, originid, data]),
    ["msg_1", "msg_2"].map((id) => ["user.created", id, JSON.parse(body)]),
  );
}

async function checkSending() {
  const received = [];
  const endpoint = createServer(async (request, response) => {
    const body = await text(request);
    // A receiver that has either key of a rotation accepts it.
    const [payload] = [oldKey, newKey].map((key) => new Webhook(key).verify(body, request.headers));
    received.push({ payload, headers: request.headers });
    response.writeHead([503, 204, 400][received.length - 1] ?? 204).end();
  });
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  const to = ["--to", `http://127.0.0.1:${endpoint.address().port}/hook`];
  const signed = ["--sign-from-env", "FEEDLOG_SECRET_standard"];
  const push = ["--from", "standard", "--dead-letter", "dead", ...to, ...signed];
  feedlog(["subscription", "add", file, "out", ...push]);
  await until(() => /"deadLettered":1/.test(feedlog(["subscription", "list", file, "--json"])));
  assert.deepEqual(received.map(({ payload }) => payload.originid), ["msg_1", "msg_1", "msg_2"]);
  const [failed, repeated, next] = received.map(({ headers }) => headers["webhook-id"]);
  assert.equal(failed, repeated);
  assert.notEqual(repeated, next);
  await start(program, ["replay", file, "dead", ...to, ...signed], { env }).exit;
  assert.equal(received[3].headers["webhook-id"], next);

  const header = ["--header-from-env", "X-Key=FEEDLOG_SECRET_stripe"];
  for (const mode of ["structured", "binary", "batch"]) {
    const args = ["replay", file, "stripe", ...to, ...signed, ...header, "--mode", mode];
    args.push("--limit", "1");
    assert.deepEqual(await start(program, args, { env }).exit, [0, null]);
  }
  const keys = received.slice(4).map(({ headers }) => headers["x-key"]);
  assert.deepEqual(keys, Array(3).fill("whsec_stripe"));

  const twin = { type: "t", id: "1", source: "/s", time: "2020-01-01T00:00:00Z" };
  const twins = ["MQ==", "Mg=="].map((data_base64) => ({ ...twin, data_base64 }));
  feedlog(["append", file, "twins"], JSON.stringify(twins));
  await start(program, ["replay", file, "twins", ...to, ...signed], { env }).exit;
  assert.equal(new Set(received.slice(7).map(({ headers }) => headers["webhook-id"])).size, 2);
  endpoint.close();
  endpoint.closeAllConnections();
}

await checkGitHub();
await checkStripe();
await checkStandard();
await checkSending();
assert.equal((await fetch(`${server.url}/feeds/github`)).status, 401);
await proxy.stop();
assert.deepEqual(await server.stop(), [0, null]);
