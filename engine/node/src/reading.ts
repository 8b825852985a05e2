// The loops over a feed's events. Asking a reader for a batch marks the last one as handled.

import { setImmediate } from "node:timers/promises";

import { FeedlogError, GapError } from "./errors";
import { call, callAtOnce, EndOfReader, onAbort } from "./native";
import type { Event, LoopOptions } from "./types";

/** @internal */
export interface Batch {
  texts: string[];
  position: string;
  gap: string | null;
  rewound: string | null;
}

/** @internal */
export function parseEvent<Data>(text: string): Event<Data> {
  return Object.defineProperty(JSON.parse(text) as Event<Data>, "jsonText", { value: text });
}

/** Waits for the reader or one of the signals. It holds no thread of Node's pool. */
async function untilReady(reader: number, signals: (AbortSignal | undefined)[]): Promise<void> {
  let listening: (() => void)[] = [];
  try {
    await new Promise<unknown>((resolve, reject) => {
      listening = signals.map((signal) => onAbort(signal, () => resolve(undefined)));
      call("notify", reader).then(resolve, reject);
    });
  } finally {
    for (const stop of listening) stop();
  }
}

/**
 * Gives a reader's batches, and closes it. An abort lets the batch in hand count as handled.
 * `left` ends the batches with no error.
 * @internal
 */
export async function* batchesOf(
  reader: number,
  signal?: AbortSignal,
  left?: AbortSignal,
): AsyncGenerator<Batch> {
  try {
    while (!left?.aborted) {
      const batch = callAtOnce<Batch | null>("next", reader, 0);
      signal?.throwIfAborted();
      if (batch) yield batch;
      else await untilReady(reader, [signal, left]);
    }
  } catch (failure) {
    if (!(failure instanceof EndOfReader)) throw failure;
  } finally {
    await call("reader_close", reader);
  }
}

/** `isEndless` marks a consumer that follows, whose cursor `toArray` would move for nothing. */
type Looping = LoopOptions & { isEndless: boolean };

/** Events for `for await`. Each loop starts anew: a consumer's, from its cursor. */
export class Events<Item> implements AsyncIterable<Item> {
  readonly #openReader: () => number;
  readonly #options: Looping;
  readonly #inChunks: boolean;
  #position?: string;

  /** @internal */
  constructor(openReader: () => number, options: Looping, inChunks: boolean) {
    this.#openReader = openReader;
    this.#options = options;
    this.#inChunks = inChunks;
  }

  /** How far the last loop has read. Use it as `ifNoneAfter`, or as the next `after`. */
  get position(): string {
    if (this.#position === undefined) {
      throw new FeedlogError("misuse", "the events have no position until they are read");
    }
    return this.#position;
  }

  [Symbol.asyncIterator](): AsyncGenerator<Item, void, undefined> {
    // A generator that waits does not see `return` or `throw`, with which a stream leaves it.
    const left = new AbortController();
    const items = this.#items(left.signal);
    const [leave, fail] = [items.return.bind(items), items.throw.bind(items)];
    items.return = (value) => (left.abort(), leave(value));
    items.throw = (failure) => (left.abort(), fail(failure));
    return items;
  }

  /** Reads to the end. A consumer's cursor passes the events before you get them. */
  async toArray(): Promise<Item[]> {
    if (this.#options.isEndless) {
      throw new FeedlogError("misuse", "a consumer that follows has no end: give follow: false");
    }
    const items = [];
    for await (const item of this) items.push(item);
    return items;
  }

  async *#items(left: AbortSignal): AsyncGenerator<Item, void, undefined> {
    const { signal } = this.#options;
    signal?.throwIfAborted();
    for await (const batch of batchesOf(this.#openReader(), signal, left)) {
      if (batch.rewound) await this.#pass(new GapError("rewound", batch.rewound));
      if (batch.gap) await this.#pass(new GapError("gap", batch.gap));
      // Batches that are ready one after another would otherwise hold up the event loop.
      if (batch.texts.length > 1) await setImmediate();
      if (!this.#inChunks) {
        for (const text of batch.texts) {
          signal?.throwIfAborted();
          const event = parseEvent(text);
          this.#position = event.id;
          yield event as Item;
        }
      }
      this.#position = batch.position;
      if (this.#inChunks && batch.texts.length > 0) yield batch.texts.map(parseEvent) as Item;
    }
  }

  async #pass(gap: GapError): Promise<void> {
    if (!this.#options.onGap) throw gap;
    await this.#options.onGap(gap);
  }
}
