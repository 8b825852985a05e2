// Measures the Node package. Usage: node.mjs ROUNDS, in a folder where the package is installed.
// It prints the rounds as Google Benchmark does, for bench/report.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";

const { open } = createRequire(`${process.cwd()}/`)("feedlog");

const roundMs = process.env.BENCH_SHORT ? 10 : 500;
const warmUpCommits = process.env.BENCH_SHORT ? 2 : 1100;
const orders = Array.from({ length: 1000 }, (_, index) => ({
  specversion: "1.0", type: "com.example.order.updated", source: "/shop/eu-west",
  subject: `order-${100_000 + index}`, time: "2026-12-25T10:00:00.123Z",
  datacontenttype: "application/json",
  data: { order: 100_000 + index, status: "shipped", total: 129.95, currency: "EUR",
    items: [{ sku: "A-1002", qty: 2 }] },
}));

/** The rates of appending such batches from so many callers, and of reading it all back. */
async function measure(batch, callers) {
  const folder = mkdtempSync("node-");
  const log = await open(`${folder}/log`);
  const feed = log.feed("orders");
  for (let commit = 0; commit < warmUpCommits; ++commit) await feed.append(orders[0]);

  let count = 0;
  const start = performance.now();
  await Promise.all(Array.from({ length: callers }, async () => {
    while (performance.now() - start < roundMs) {
      const first = count % orders.length;
      count += batch;
      await feed.append(orders.slice(first, first + batch));
    }
  }));
  const appended = performance.now();

  let read = 0;
  for await (const event of feed.read()) read += event.data.currency === "EUR";
  const end = performance.now();
  assert.equal(read, warmUpCommits + count);
  await log.close();
  rmSync(folder, { recursive: true });
  return [(1000 * count) / (appended - start), (1000 * read) / (end - appended)];
}

const benchmarks = [];
for (let round = 0; round < Number(process.argv[2]); ++round) {
  const [single] = await measure(1, 1);
  const [callers] = await measure(1, 64);
  const [batches, read] = await measure(1000, 1);
  for (const [row, rate] of Object.entries({ single, callers, batches, read })) {
    benchmarks.push({ name: `cost/node_${row}`, run_type: "iteration", "feedlog.events_per_s": rate });
  }
}
console.log(JSON.stringify({ benchmarks }));
