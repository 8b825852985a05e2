// Runs feedlog, whose path is the script's argument, and nginx. Nothing outlives the script.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

export const program = process.argv[2];
export const folder = mkdtempSync(join(tmpdir(), "feedlog-interop-"));

const children = [];
process.on("exit", () => {
  children.forEach((child) => child.kill("SIGKILL"));
  rmSync(folder, { recursive: true, maxRetries: 3 });
});

// Gives the child, with `exit` for its code and signal, and `stop`, which waits for them.
export function start(command, args, options) {
  const child = spawn(command, args, { env: {}, stdio: ["pipe", "pipe", "inherit"], ...options });
  children.push(child);
  child.exit = once(child, "exit");
  child.stop = (signal = "SIGTERM") => {
    child.kill(signal);
    return child.exit;
  };
  return child;
}

export async function until(condition) {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `waited a minute for ${condition}`);
    await pause(10);
  }
}

// Runs a command of feedlog, and gives the lines that it prints.
export function feedlog(args, input = "") {
  return execFileSync(program, args, { env: {}, input, maxBuffer: 2 ** 26 })
    .toString()
    .trimEnd()
    .split("\n");
}

// Appends from a process of its own, and gives the ids.
export function append(file, feed, count) {
  return feedlog(["append", file, feed, "--print-ids"], '{"type":"t"}\n'.repeat(count));
}

export function createToken(file) {
  return feedlog(["token", "create", file, "--name", "reader", "--scope", "read"])[0];
}

// Gives the server's process, with its `url`.
export async function serve(file, flags, address = "127.0.0.1:0", env = {}) {
  const server = start(program, ["serve", file, "--listen", address, ...flags], { env });
  for await (const line of createInterface(server.stdout)) {
    return Object.assign(server, { url: line.replace("listening on ", "") });
  }
  assert.fail("the server ended before it listened");
}

// Gives the paths of a new `cert` for 127.0.0.1, and of its `key`.
export function certificate() {
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(folder, name));
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=feedlog " +
    "-addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "pipe" });
  return { cert, key };
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

// Gives nginx's process, with its `url`. With no master process it keeps its user, so the scratch
// folder serves root as it does others.
export async function nginx({ http = "", server, tls }) {
  const prefix = mkdtempSync(join(folder, "nginx-"));
  const port = await freePort();
  const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  writeFileSync(
    join(prefix, "nginx.conf"),
    `daemon off;
     master_process off;
     ${process.getuid() === 0 ? "user root;" : ""}
     pid nginx.pid;
     error_log stderr;
     events {}
     http {
       access_log off;
       ${scratch.map((name) => `${name}_temp_path ${name};`).join("\n")}
       ${http}
       ${tls ? `ssl_certificate ${tls.cert}; ssl_certificate_key ${tls.key};` : ""}
       server { listen 127.0.0.1:${port} ${tls ? "ssl" : ""}; ${server} }
     }`,
  );
  const proxy = start("nginx", ["-p", prefix, "-c", "nginx.conf", "-e", "stderr"], {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });
  // It writes this file once it listens.
  await until(() => {
    assert.equal(proxy.exitCode, null, "nginx ended before it listened");
    return existsSync(join(prefix, "nginx.pid"));
  });
  return Object.assign(proxy, { url: `${tls ? "https" : "http"}://127.0.0.1:${port}` });
}
