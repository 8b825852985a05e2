// Calls into the C library, feedlog.h, through addon/addon.cpp.

import { isUtf8 } from "node:buffer";

import { FeedlogError, type ErrorCode } from "./errors";
import type { NewEvents } from "./types";

export type Input = number | string | null;

/** The name of the code, the outputs, and the message. */
type Outcome = [ErrorCode | "ok" | "end", ...unknown[]];

// eslint-disable-next-line @typescript-eslint/no-require-imports -- An addon cannot be imported.
const addon = require("./feedlog.node") as Record<string, (...inputs: Input[]) => unknown>;

/** What a reader's `next` throws at its end. It never reaches the application. */
export class EndOfReader extends Error {}

function outputsOf([code, ...outputs]: Outcome): unknown[] {
  if (code === "ok") return outputs;
  if (code === "end") throw new EndOfReader();
  const failure = new FeedlogError(code, String(outputs.at(-1)));
  const conflict = outputs.at(-2);
  if (code === "condition_failed" && typeof conflict === "string") failure.conflict = conflict;
  throw failure;
}

/** For a function that does not block. Gives its first output. */
export function callAtOnce<Output>(name: string, ...inputs: Input[]): Output {
  return outputsOf(addon[name](...inputs) as Outcome)[0] as Output;
}

export async function call<Outputs extends unknown[]>(name: string, ...inputs: Input[]) {
  return outputsOf((await addon[name](...inputs)) as Outcome) as Outputs;
}

export async function callForJson<Result>(name: string, ...inputs: Input[]): Promise<Result> {
  const [json] = await call<[string]>(name, ...inputs);
  return JSON.parse(json) as Result;
}

export async function callForNumber(name: string, ...inputs: Input[]): Promise<number> {
  const [number] = await call<[number]>(name, ...inputs);
  return number;
}

const abortListeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` on an abort, and gives the function that undoes this. A signal gets one listener
 * of ours, since Node warns of more than ten.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return () => {};
  const listeners = abortListeners.get(signal) ?? new Set();
  if (!abortListeners.has(signal)) {
    abortListeners.set(signal, listeners);
    signal.addEventListener("abort", () => listeners.forEach((each) => each()));
  }
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Runs a long call with a canceller that follows the signal. */
export async function abortably<Result>(
  signal: AbortSignal | undefined,
  work: (canceller: number) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const canceller = callAtOnce<number>("canceller_open");
  const stopListening = onAbort(signal, () => callAtOnce("cancel", canceller));
  try {
    return await work(canceller);
  } catch (failure) {
    if (failure instanceof FeedlogError && failure.code === "cancelled") signal?.throwIfAborted();
    throw failure;
  } finally {
    stopListening();
    callAtOnce("canceller_close", canceller);
  }
}

/** Text as C takes it. A zero would cut it short, and half of a surrogate pair would be replaced. */
export function checkedText(text: string, what: string): string {
  if (typeof text !== "string") throw new TypeError(`${what} must be a string, not ${typeof text}`);
  if (/[\0\p{Surrogate}]/u.test(text)) {
    throw new FeedlogError("invalid_argument", `${what} has a zero or a lone surrogate`);
  }
  return text;
}

/** Whether JSON would write the value as null or as an empty object. */
function isLostInJson(value: unknown): boolean {
  if (typeof value === "number") return !Number.isFinite(value);
  if (value instanceof Date) return Number.isNaN(value.getTime());
  return value instanceof Map || value instanceof Set;
}

/** Whether the events are given as JSON text. */
export function isText(events: NewEvents): events is string | Uint8Array {
  return typeof events === "string" || events instanceof Uint8Array;
}

function decoded(bytes: Uint8Array): string {
  if (!isUtf8(bytes)) throw new FeedlogError("invalid_event", "the events' text is not UTF-8");
  return new TextDecoder().decode(bytes);
}

export function eventsJson(events: NewEvents): string {
  if (isText(events)) {
    const text = typeof events === "string" ? events : decoded(events);
    return checkedText(text, "the events' text") || "[]";
  }
  if (typeof events !== "object") throw new TypeError(`an event cannot be ${typeof events}`);
  // The JSON of a Buffer has a type and data, and so would pass for an event.
  if (Array.isArray(events) && events.some((event) => ArrayBuffer.isView(event))) {
    throw new TypeError("an array of events cannot hold a Buffer");
  }
  const text = JSON.stringify(events);
  // A replacer is slow, so it runs only where something may have been lost.
  if (!/[:,[](null|\{\})/.test(text)) return text;
  return JSON.stringify(events, function (this: Record<string, unknown>, name, value: unknown) {
    if (isLostInJson(this[name] instanceof Date ? this[name] : value)) {
      throw new FeedlogError("invalid_event", `JSON cannot hold the value of "${name}"`);
    }
    return value;
  });
}

/** The text and its length, as two arguments. */
export function sized(text: string): [string, number] {
  return [text, Buffer.byteLength(text)];
}

/**
 * Refuses what JSON would lose, which would drop the option and whatever it guards. Only a whole
 * option may be undefined: a filter that lacked one of its tests would choose more events.
 */
export function optionsJson(options: object): string {
  return JSON.stringify(options, function (this: Record<string, unknown>, name, value: unknown) {
    const isDropped = ["function", "symbol"].includes(typeof value)
      || (value === undefined && this !== options);
    if (isDropped || isLostInJson(this[name] instanceof Date ? this[name] : value)) {
      throw new FeedlogError("invalid_argument", `the option "${name}" is not valid`);
    }
    return value;
  });
}
