// Finds and fixes failed events on the status page of a log with 1,000 feeds, in Chromium, behind
// nginx with a path prefix and TLS.
// Usage: node status_page_operator.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { join } from "node:path";

import { launchBrowser, manualProxy, waitsOn } from "./support/browser.js";
import { append, certificate, feedlog, folder, serve, until } from "./support/programs.js";

const file = join(folder, "operator.feedlog");
const flags = ["--durability", "process"];
let server = await serve(file, flags);
const [token] = feedlog(["token", "create", file, "--name", "operator", "--scope", "admin"]);
const proxy = await manualProxy(server, certificate());
const base = `${proxy.url}/feedlog/`;

async function send(method, path, body) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`${server.url}/${path}`, {
    method,
    headers,
    body: JSON.stringify(body),
  });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

// Two subjects take turns, with an event each minute from 10:00 UTC.
const idOf = (number) => `${Date.parse("2020-06-01T10:00:00Z") + 60_000 * number}-0`;
const subjectOf = (number) => `order-2020-06-01-00104${number % 2}`;
const orders = Array.from({ length: 120 }, (_, number) => ({
  id: idOf(number),
  type: "order.changed",
  subject: subjectOf(number),
  data: number,
}));
await send("POST", "feeds/orders?keepIds=true", orders);
for (let number = 0; number < 997; ++number) {
  await send("POST", `feeds/tenant-${number}`, { type: "t" });
}
await send("POST", "feeds/Billing%20EU", { type: "t" });
const [behind] = append(file, "zebra", 4901);
await send("PUT", "feeds/zebra/cursors/slow", { position: behind });
await send("PUT", "feeds/orders/cursors/quick", { position: idOf(117) });

const browser = await launchBrowser();
const page = await browser.newPage({ ignoreHTTPSErrors: true, timezoneId: "Europe/Berlin" });
const { shows, holds, button } = waitsOn(page);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));

async function signIn() {
  await page.locator("#token").fill(token);
  await page.keyboard.press("Enter");
}

// Waits for the list to have the orders with these numbers.
function lists(newest, oldest, step = 2) {
  const length = (newest - oldest) / step + 1;
  const wanted = Array.from({ length }, (_, index) => newest - step * index).join();
  const data = page.locator("summary code");
  return until(async () => (await data.allTextContents()).join() === wanted);
}

async function checkWholeLog() {
  await page.goto(base);
  await signIn();
  await shows("#total-feeds", /^1,000$/);
  await shows("#total-events", /^6,019$/);
  await shows("#consumers tbody tr:nth-child(1)", /^slowzebra.*4,900$/);
  await shows("#consumers tbody tr:nth-child(2)", /^quickorders.*2$/);

  const search = page.getByLabel("Search feeds");
  await search.fill("billing");
  await holds("#feeds tbody tr", 1);
  await shows("#feeds tbody tr", "Billing EU");
  await search.fill("NT-99");
  await holds("#feeds tbody tr", 8);
  await search.fill(".*");
  await shows("#feeds .note", "No feed has “.*” in its name");
  await search.fill("");
  await holds("#feeds tbody tr", 20);

  // One event still shows in the rate after some samples with none.
  await send("POST", "feeds/tenant-1", { type: "t" });
  await shows("#total-events", /^6,020$/);
  for (let sample = 0; sample < 2; ++sample) {
    await page.waitForResponse(/totals/);
  }
  assert.match(await page.locator("#total-rate").innerText(), /^0\.\d+$/);
}

async function checkHistory() {
  await page.locator("#feeds").getByRole("link", { name: "orders" }).click();
  await lists(119, 95, 1);
  await page.getByLabel("Subject").fill(subjectOf(0));
  await page.keyboard.press("Enter");
  await lists(118, 70);
  await shows("summary time", "2020-06-01 13:58:00 CEST");
  await shows("#events footer", "Append times, in the zone Europe/Berlin");
  for (const [name, newest, oldest] of [
    ["Older", 68, 20],
    ["Older", 18, 0],
    ["Newer", 68, 20],
  ]) {
    await button(name).click();
    await lists(newest, oldest);
  }
  await page.goBack();
  await lists(18, 0);
  await button("Older").click();
  await shows("#events .note", "No older event matches");
  await page.getByLabel("Append time").fill("2020-06-01T12:30");
  await button("Jump").click();
  await lists(78, 30);
  await button("Resume").click();
  await lists(118, 70);
}

async function checkSharing() {
  await page.locator("summary").nth(3).click();
  await until(() => page.url().includes(`event=${idOf(112)}`));
  const shared = page.url();
  await button("Forget token").click();
  assert.doesNotMatch(page.url(), /order/);
  await signIn();
  await shows("#events-title", "Billing EU");
  assert.equal(await page.getByLabel("Subject").inputValue(), "");

  // The address leads through the form for a token, and outlasts a reload.
  await button("Forget token").click();
  await page.goto("about:blank");
  await page.goto(shared);
  await signIn();
  for (const again of [true, false]) {
    await shows("details[open] pre", `"id": "${idOf(112)}"`);
    await lists(112, 64);
    assert.equal(await page.getByLabel("Subject").inputValue(), subjectOf(0));
    again && (await page.reload());
  }

  await page.setViewportSize({ width: 390, height: 800 });
  const isCut = (one) => one.scrollWidth > one.clientWidth;
  assert.equal(await page.locator("summary .subject").first().evaluate(isCut), false);
  assert.equal(await page.locator("#events").evaluate(isCut), false);
  await page.setViewportSize({ width: 1280, height: 720 });
}

async function fail(group, limit, reason) {
  const { claim } = await send("POST", `${group}/claim`, { limit });
  await send("POST", `${group}/nack`, { claim, permanent: true, reason });
}

async function checkParked() {
  const group = "feeds/orders/groups/a%2Fb";
  await send("PUT", group, {});
  await fail(group, 3, "<b>no stock</b>");
  await page.getByRole("link", { name: "3 parked" }).click();
  await shows("#parked-title:focus", "a/b");
  await holds("#parked tbody tr", 3);
  await shows("#parked tbody tr", `${subjectOf(1)}${idOf(1)}<b>no stock</b>1`);

  await button(`Retry ${idOf(1)}`).dblclick({ delay: 100 });
  await holds("#parked tbody tr", 2);
  const { events } = await send("POST", `${group}/claim`, { limit: 2, lease: "1h" });
  assert.deepEqual(events.map(({ id }) => id), [idOf(1), idOf(3)]);
  page.once("dialog", (dialog) => dialog.accept());
  await button(`Discard ${idOf(0)}`).click();
  await holds("#parked tbody tr", 1);
  assert.deepEqual((await send("GET", `${group}/parked`)).events.map(({ id }) => id), [idOf(2)]);

  await fail(group, 30, "again");
  await holds("#parked tbody tr", 25);
  await button("Next parked").click();
  await holds("#parked tbody tr", 6);
  await button("Retry all").click();
  await shows("#parked .note", "No event is parked");
  assert.equal((await send("GET", group)).pending, 33);

  await send("PUT", group, { deadLetter: "failed" });
  await fail(group, 1, "for good");
  await page.getByRole("link", { name: "Dead letters" }).click();
  await shows("#events-title", "failed");
  await shows("#event-list li", subjectOf(0));
}

async function checkPush() {
  // With no token, the server refuses each request.
  const to = ["--to", `${server.url}/feeds/nowhere`, "--max-attempts", "1", "--dead-letter", "lost"];
  feedlog(["subscription", "add", file, "crm", "--from", "tenant-5", ...to]);
  await page.getByRole("link", { name: "1 dead-lettered" }).click();
  await shows("#events-title", "lost");
  await holds("#event-list li", 1);

  const orders = [];
  page.on("request", (request) => request.method() === "POST" && orders.push(request.url()));
  await button("Stop crm").hover();
  await page.mouse.down();
  await page.mouse.up();
  await button("Start crm").waitFor();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.waitForResponse(/totals/);
  assert.deepEqual(orders, [`${base}subscriptions/crm/stop`]);
  assert.equal((await send("GET", "subscriptions/crm")).desired, "stopped");

  await server.stop("SIGKILL");
  await shows("#trouble", "cannot be reached");
  await button("Start crm").click();
  await shows("#subscriptions-error", "Could not start");
  server = await serve(file, flags, new URL(server.url).host);
  await shows("#connection", "Live");
  await holds("[role=alert]:visible, .failing, .outdated", 0);
}

await checkWholeLog();
await checkHistory();
await checkSharing();
await checkParked();
await checkPush();

assert.deepEqual(faults, []);
await browser.close();
await proxy.stop();
assert.deepEqual(await server.stop(), [0, null]);
