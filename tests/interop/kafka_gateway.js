// Stands in front of one broker of librdkafka's mock cluster, and adds what that lacks: TLS, SASL
// PLAIN, and a topic that gains a partition. It prints a line once it listens.

import { readFileSync } from "node:fs";
import net from "node:net";
import tls from "node:tls";
import { parseArgs } from "node:util";

const names = ["broker", "port", "cert", "key", "ca", "password"];
const { values: flags } = parseArgs({
  options: {
    ...Object.fromEntries(names.map((name) => [name, { type: "string" }])),
    // The topic seems to have one partition until a line comes on standard input.
    grow: { type: "boolean" },
  },
});
const [host, brokerPort] = flags.broker.split(":");
const [METADATA, HANDSHAKE, VERSIONS, AUTHENTICATE] = [3, 17, 18, 36];
const AUTHENTICATION_FAILED = 58;

let hidesPartitions = flags.grow;
process.stdin.on("data", () => (hidesPartitions = false));

function integer(value, size) {
  const bytes = Buffer.alloc(size);
  bytes.writeIntBE(value, 0, size);
  return bytes;
}
const int16 = (value) => integer(value, 2);
const int32 = (value) => integer(value, 4);
const string = (text) => Buffer.concat([int16(text.length), Buffer.from(text)]);

function send(socket, ...parts) {
  const frame = Buffer.concat(parts);
  socket.write(Buffer.concat([int32(frame.length), frame]));
}

function onFrames(socket, handle) {
  let unread = Buffer.alloc(0);
  socket.on("data", (data) => {
    unread = Buffer.concat([unread, data]);
    while (unread.length >= 4 && unread.length >= 4 + unread.readUInt32BE()) {
      const end = 4 + unread.readUInt32BE();
      handle(unread.subarray(4, end));
      unread = unread.subarray(end);
    }
  });
}

// The broker gets the gateway's address, so that clients go on using the gateway.
function editMetadata(frame) {
  const address = Buffer.concat([string(host), int32(Number(brokerPort))]);
  frame.writeInt32BE(Number(flags.port), frame.indexOf(address) + address.length - 4);
  const topic = frame.indexOf(string("orders"));
  if (hidesPartitions && topic >= 0) {
    frame.writeInt32BE(1, topic + string("orders").length + 1);
  }
  return frame;
}

// The list of requests follows the correlation id, the error and its own length.
function addSaslRequests(frame) {
  frame.writeInt32BE(frame.readInt32BE(6) + 2, 6);
  const added = [HANDSHAKE, 0, 1, AUTHENTICATE, 0, 0].map(int16);
  return Buffer.concat([frame.subarray(0, 10), ...added, frame.subarray(10)]);
}

function serve(client) {
  const broker = net.connect({ host, port: Number(brokerPort), noDelay: true });
  const kinds = new Map();
  let admitted = flags.password === undefined;
  for (const [socket, other] of [
    [client, broker],
    [broker, client],
  ]) {
    socket.on("error", () => other.destroy()).on("close", () => other.destroy());
  }
  onFrames(client, (frame) => {
    const [kind, id] = [frame.readInt16BE(), frame.subarray(4, 8)];
    kinds.set(id.readInt32BE(), kind);
    if (kind === HANDSHAKE) {
      send(client, id, int16(0), int32(1), string("PLAIN"));
    } else if (kind === AUTHENTICATE) {
      admitted = frame.toString().endsWith(`\0default\0${flags.password}`);
      const error = admitted ? 0 : AUTHENTICATION_FAILED;
      send(client, id, int16(error), string("Authentication failed"), int32(0));
    } else if (admitted || kind === VERSIONS) {
      send(broker, frame);
    } else {
      client.destroy();
    }
  });
  onFrames(broker, (frame) => {
    const kind = kinds.get(frame.readInt32BE());
    const listsRequests = kind === VERSIONS && frame.readInt16BE(4) === 0;
    const edit = listsRequests ? addSaslRequests : kind === METADATA ? editMetadata : Buffer.from;
    send(client, edit(frame));
  });
}

const pem = (name) => [name, readFileSync(flags[name])];
const server = flags.cert
  ? tls.createServer(
      { ...Object.fromEntries(["cert", "key", "ca"].map(pem)), requestCert: true },
      serve,
    )
  : net.createServer(serve);
server.listen(Number(flags.port), "127.0.0.1", () => console.log("listening"));
