// Calls into the C library, feedlog.h, through addon/addon.cpp.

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

export function closeAtExit(log: number): void {
  addon.close_at_exit(log);
}

/** Runs a long call with a canceller that follows the signal. */
export async function abortably<Result>(
  signal: AbortSignal | undefined,
  work: (canceller: number) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const canceller = callAtOnce<number>("canceller_open");
  const cancel = (): void => callAtOnce("cancel", canceller);
  signal?.addEventListener("abort", cancel);
  try {
    return await work(canceller);
  } catch (failure) {
    if (failure instanceof FeedlogError && failure.code === "cancelled") signal?.throwIfAborted();
    throw failure;
  } finally {
    signal?.removeEventListener("abort", cancel);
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

export function eventsJson(events: NewEvents): string {
  if (typeof events === "string") return checkedText(events, "the events' text") || "[]";
  if (typeof events !== "object") throw new TypeError(`an event cannot be ${typeof events}`);
  return JSON.stringify(events);
}

/** The text and its length, as two arguments. */
export function sized(text: string): [string, number] {
  return [text, Buffer.byteLength(text)];
}

/** Refuses what JSON would write as null, which would drop the option and whatever it guards. */
export function optionsJson(options: object): string {
  return JSON.stringify(options, function (this: Record<string, unknown>, name, value: unknown) {
    const isLost = typeof value === "number" ? !Number.isFinite(value)
      : value === null && this[name] instanceof Date;
    if (isLost) throw new FeedlogError("invalid_argument", `the option "${name}" is not valid`);
    return value;
  });
}
