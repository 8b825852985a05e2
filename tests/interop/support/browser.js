import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";

import { chromium } from "playwright-core";

import { nginx, until } from "./programs.js";

// Starts the Chromium on the path, which can then reach nothing but loopback.
export function launchBrowser() {
  return chromium.launch({
    executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: [
      "--disable-background-networking",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

// Puts nginx in front of a server, under the prefix /feedlog/, as docs/monitoring.md sets it up.
export function manualProxy(server, tls) {
  const manual = readFileSync(new URL("../../../docs/monitoring.md", import.meta.url), "utf8");
  const locations = manual.match(/```nginx\n([^`]*)```/)[1];
  return nginx({
    server: `error_log stderr crit; ${locations.replace("http://127.0.0.1:7420", server.url)}`,
    tls,
  });
}

export function waitsOn(page) {
  return {
    shows: (selector, text) =>
      page.locator(selector).filter({ hasText: text, visible: true }).first().waitFor(),
    holds: (selector, count) => until(async () => (await page.locator(selector).count()) === count),
    button: (name) => page.getByRole("button", { name, exact: true }),
  };
}
