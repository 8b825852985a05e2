import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";

import { open } from "feedlog";

/** A new log with its feed "orders", in a folder of its own. It is closed after the test. */
export async function shop(t) {
  const folder = resolve(mkdtempSync("shop-"));
  const path = `${folder}/shop.feedlog`;
  const log = await open(path);
  t.after(() => log.close());
  return { folder, path, log, feed: log.feed("orders") };
}

export async function fill(feed, letters) {
  return (await feed.append([...letters].map((type) => ({ type })))).ids;
}

export async function types(events) {
  return (await events.toArray()).map((event) => event.type).join("");
}

/** Starts a process, which is killed after the test. */
export function start(t, folder, program, ...parameters) {
  const child = spawn(program, parameters, { cwd: folder, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill("SIGKILL"));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const status = new Promise((done) => child.on("close", (code, signal) => done(code ?? signal)));
  return { status, line: async () => (await lines.next()).value };
}

export function startScript(t, folder, script) {
  return start(t, folder, process.execPath, "--input-type=module", "--eval", script);
}

export function examplesOf(page) {
  const text = readFileSync(`${process.env.PROJECT_FOLDER}/${page}`, "utf8");
  return [...text.matchAll(/```js\n(.*?)```/gs)].map((block) => block[1]).join("");
}
