// Follows a feed with both kinds of stream, through nginx as docs/streams.md sets it up, and over
// TLS with a token.
// Usage: node streams_nginx_tls.js PATH_OF_FEEDLOG

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { eventStream, monitor } from "./support/listeners.js";
import {
  append,
  certificate,
  createToken,
  folder,
  nginx,
  serve,
  until,
} from "./support/programs.js";

const file = join(folder, "streams.feedlog");
const ids = append(file, "f", 20_000);

// A buffer on the way would hold back the single events, which are far too small to fill it.
async function checkStreams(server, url, options) {
  const listeners = [await eventStream(url, "f", options), await monitor(url, "f", options)];
  await until(() => listeners.every(({ caughtUp }) => caughtUp));
  for (let round = 0; round < 3; ++round) {
    ids.push(...append(file, "f", 1));
    await until(() => listeners.every(({ position }) => position === ids.at(-1)));
  }
  assert.deepEqual(await server.stop(), [0, null]);
  await until(() => listeners.every(({ closed }) => closed));
  listeners.forEach((listener) => assert.deepEqual(listener.ids, ids));
}

const plain = await serve(file, []);
const manual = readFileSync(new URL("../../docs/streams.md", import.meta.url), "utf8");
const locations = manual.match(/```nginx\n([^`]*)```/)[1];
const proxy = await nginx({ server: locations.replaceAll("http://127.0.0.1:7420", plain.url) });
await checkStreams(plain, proxy.url, {});
await proxy.stop();

const { cert, key } = certificate();
const ca = readFileSync(cert);
const token = createToken(file);
const secure = await serve(file, ["--tls-cert", cert, "--tls-key", key]);
await assert.rejects(monitor(secure.url, "f", { ca }), /401/);
await checkStreams(secure, secure.url, { ca, token });
