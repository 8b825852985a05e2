// Drives the status page in Chromium, behind nginx as docs/monitoring.md sets it up.
// Usage: node status_page.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

import { launchBrowser, manualProxy, waitsOn } from "./support/browser.js";
import { append, feedlog, folder, serve, until } from "./support/programs.js";

const file = join(folder, "status.feedlog");
const flags = ["--durability", "process"];
let server = await serve(file, flags);
const proxy = await manualProxy(server);
const base = `${proxy.url}/feedlog/`;

const browser = await launchBrowser();
const page = await browser.newPage();
const urls = [];
const faults = [];
page.on("request", (request) => urls.push(request.url()));
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => /Policy|Trusted/.test(line.text()) && faults.push(line.text()));

const { shows, holds, button } = waitsOn(page);

function hasFocus(locator) {
  return locator.evaluate((element) => element.matches(":focus"));
}

async function send(method, path, body) {
  const response = await fetch(`${server.url}/${path}`, { method, body });
  assert.ok(response.ok, await response.text());
}

async function checkFirstSteps() {
  await page.goto(base.slice(0, -1));
  await shows("#empty", "No events yet");
  assert.ok(await page.locator("#feeds").isHidden());
  await send("PUT", "feeds/orders/settings", "{}");
  await shows("#feeds tbody tr", "orders");
  const command = await page.locator("#first-append").innerText();
  assert.ok(command.startsWith(`curl '${base}feeds/orders' `));
  execSync(command, { env: { PATH: process.env.PATH }, stdio: "pipe" });
  await shows("#event-list li", "19.99");
  await page.locator("#empty").waitFor({ state: "hidden" });
}

async function checkFigures() {
  // The feed's count then stands still, and its rate must not.
  await send("PUT", "feeds/orders/settings", '{"maxEvents":100,"staleAfter":"1h"}');
  const ids = append(file, "orders", 100);
  await send("PUT", "feeds/orders/cursors/mailer", JSON.stringify({ position: ids[57] }));
  await shows("#feeds tbody tr", /^orders100.*Fresh/);
  await shows("#consumers td[data-label=Lag]", /^42$/);
  const rate = async () => Number(await page.locator("#feeds .rate").innerText());
  // The batch above may outweigh these appends at first, so any rise counts.
  let latest = await rate();
  await until(async () => {
    await send("POST", "feeds/orders", '{"type":"t"}');
    const before = latest;
    latest = await rate();
    return latest > before;
  });
  assert.match(await page.locator("#chart .line").getAttribute("d"), /^M[\d. ]+L/);
  await send("PUT", "feeds/orders/settings", '{"staleAfter":"1ms"}');
  await shows("#feeds tbody tr", "Stale");
}

async function checkBrowsing() {
  await holds("#event-list li", 25);
  await page.getByLabel("JSON filter").fill('{"exact": 1}');
  await page.keyboard.press("Enter");
  await shows("#events-error", "filter");
  await page.getByLabel("JSON filter").fill('{"data": {"path": "/total", "gte": 100}}');
  await page.keyboard.press("Enter");
  await shows("#events .note", "No event matches");
  const order = (total) => `{"type":"t","data":{"total":${total},"a":[],"b":"\\"],"}}`;
  await send("POST", "feeds/orders", order(5) + order("12345678901234567890.10"));
  await holds("#event-list li", 1);

  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows("#event-list pre", '"total": 12345678901234567890.10,');
  const stored = await (await fetch(`${server.url}/feeds/orders?last=1`)).json();
  assert.deepEqual([JSON.parse(await page.locator("#event-list pre").innerText())], stored);
  await send("POST", "feeds/orders", order(200));
  await send("PUT", "feeds/orders/cursors/mailer", '{"position":"$"}');
  await shows("#consumers tbody tr", "Caught up");
  assert.equal(await page.locator("#event-list li").count(), 1);
  await button("Resume").press("Enter");
  await holds("#event-list li", 2);

  // An erased event leaves the list, whether that is paused or not.
  for (const pauses of [false, true]) {
    await send("POST", "feeds/orders", '{"type":"t","subject":"secret","data":{"total":300}}');
    await shows("#event-list li", "secret");
    if (pauses) {
      await button("Pause").click();
    }
    await send("POST", "feeds/orders/erase", '{"subject":"secret"}');
    await holds("#event-list li", 2);
  }
  await page.getByLabel("JSON filter").fill("");
  await button("Apply").click();
}

async function checkTextStaysText() {
  const markup = '<img src=x onerror="alert(1)"> &amp; a/b?#%2e';
  const path = `feeds/${encodeURIComponent(markup)}`;
  await send("POST", path, JSON.stringify({ type: markup, subject: markup, data: markup }));
  await send("PUT", `${path}/cursors/${encodeURIComponent(markup)}`, '{"position":"$"}');
  await page.locator("#feeds").getByRole("link", { name: markup }).press("Enter");
  await shows("#events-title:focus", markup);
  await shows("#event-list .type", markup);
  await page.locator("summary").click();
  await shows("#event-list pre", "onerror");
  await shows("#consumers tbody tr", `${markup}${markup}`);
  assert.equal(await page.locator("main img").count(), 0);
  await assert.rejects(
    page.locator("main").evaluate((main) => (main.innerHTML = "<b>markup</b>")),
    /TrustedHTML/,
  );
  await until(() => faults.length > 0);
  assert.match(faults.shift(), /TrustedHTML/);
}

async function checkSubscriptions() {
  let status = 503;
  const endpoint = createServer((request, response) => response.writeHead(status).end());
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  append(file, "outbox", 3);
  const to = `http://user:hunter2@127.0.0.1:${endpoint.address().port}/hook`;
  const options = ["--from", "outbox", "--to", to, "--stale-after", "1h"];
  feedlog(["subscription", "add", file, "web/hook", ...options]);
  const row = "#subscriptions tbody tr";
  await shows(row, /503.*RunRetryingStale/);
  assert.doesNotMatch(await page.content(), /hunter2/);

  await button("Stop web/hook").press("Enter");
  await shows(row, /StopStoppedStalenever3/);
  const stored = await (await fetch(`${server.url}/subscriptions/web%2Fhook`)).json();
  assert.equal(stored.desired, "stopped");
  assert.ok(await hasFocus(button("Start web/hook")));
  status = 204;
  await page.keyboard.press("Enter");
  await shows(row, /RunRunningFresh.*0Stop$/);
  endpoint.close();
  endpoint.closeAllConnections();
}

async function checkTrouble() {
  const ids = append(file, "jobs", 5);
  await send("PUT", "feeds/jobs/groups/packers", "{}");
  await send("PUT", "feeds/jobs/cursors/slow", JSON.stringify({ position: ids[0] }));
  await send("POST", "feeds/jobs/trim", '{"keep":0}');
  await shows("#consumers tbody tr", /packersGroup, 0 pending5 lost/);
  await shows("#consumers tbody tr", /slowMissed/);
  await send("DELETE", "feeds/jobs");

  const slow = /\/(subscriptions|consumers)/;
  await page.route(slow, (route) => route.fulfill({ status: 504 }));
  await shows("#consumers.failing .note", "504");
  await shows("#subscriptions.failing .note", "504");
  await page.unroute(slow);
  await holds(".failing", 0);
}

async function checkDamage() {
  // An event of this size is written once, to pages that no later commit moves.
  const data = "a fragile event".padEnd(600_000);
  await send("POST", "feeds/frail", JSON.stringify({ type: "t", data }));
  const descriptor = openSync(file, "r+");
  writeSync(descriptor, "A", readFileSync(file).indexOf("a fragile event"));
  closeSync(descriptor);
  await fetch(`${server.url}/feeds/frail`);
  await shows("#damage", 'The feed "frail" is damaged');
  feedlog(["verify", file, "--repair"]);
  await holds("#damage:visible", 0);
  await send("DELETE", "feeds/frail");
}

async function checkNarrow() {
  await send("POST", `feeds/${"w".repeat(200)}`, '{"type":"t"}');
  await shows("#feeds tbody tr", "www");
  for (const width of [320, 870, 1280]) {
    await page.setViewportSize({ width, height: 720 });
    const cut = await page.locator("html, .card").evaluateAll((all) =>
      all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.id || one.tagName),
    );
    assert.deepEqual(cut, [], `${cut} does not fit a width of ${width}`);
  }
}

async function checkPaging() {
  for (let number = 10; number < 50; ++number) {
    await send("PUT", `feeds/tenant-${number}/settings`, "{}");
  }
  const first = "#feeds tbody tr:first-child";
  await button("Next").press("Enter");
  await shows(first, "tenant-27");
  await holds("#feeds tbody tr", 20);
  await page.keyboard.press("Enter");
  await shows(first, "tenant-47");
  assert.ok(await button("Next").isDisabled());
  await button("Previous").click();
  await shows(first, "tenant-27");
  await button("Previous").click();
  await shows(first, "<img");
}

async function checkOutage() {
  await page.locator("#feeds").getByRole("link", { name: "orders" }).click();
  await holds("#event-list li", 25);
  await server.stop("SIGKILL");
  await shows("#trouble", "cannot be reached");
  await shows("#feeds tbody tr", "orders");
  feedlog(["append", file, "orders"], '{"type":"meanwhile"}');
  server = await serve(file, flags, new URL(server.url).host);
  await shows("#connection", "Live");
  await shows("#event-list li", "meanwhile");
}

async function checkTokens() {
  const create = (...rights) => feedlog(["token", "create", file, "--name", "t", ...rights])[0];
  const admin = create("--scope", "admin");
  const writer = create("--scope", "write");
  const confined = create("--scope", "read", "--feed", "orders");
  const enter = async (token) => {
    await page.locator("#token:focus").waitFor();
    await page.keyboard.insertText(token);
    await page.keyboard.press("Enter");
  };
  await enter("wrong");
  await shows("#refusal", "unknown");
  await enter(writer);
  await shows("#refusal", "scope read");
  await enter(admin);
  await shows("#subscriptions tbody tr", "web/hook");
  await page.locator("#feeds").getByRole("link", { name: "orders" }).click();
  await page.reload();
  await shows("#event-list li", "meanwhile");

  await button("Forget token").click();
  await enter(confined);
  await shows("#subscriptions .note", "may not see subscriptions");
  await shows("#consumers tbody tr", "mailer");
  await holds("#feeds tbody tr", 1);
  assert.doesNotMatch(await page.content(), /tenant|outbox/);
  assert.ok(urls.every((url) => ![admin, writer, confined].some((token) => url.includes(token))));
}

await checkFirstSteps();
await checkFigures();
await checkBrowsing();
await checkTextStaysText();
await checkSubscriptions();
await checkTrouble();
await checkDamage();
await checkNarrow();
await checkPaging();
await checkOutage();
await checkTokens();

assert.deepEqual(urls.slice(1).filter((url) => !url.startsWith(base)), []);
assert.deepEqual(faults, []);
await browser.close();
await proxy.stop();
assert.deepEqual(await server.stop(), [0, null]);
