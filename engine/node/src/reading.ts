// The loops over a feed's events. Asking a reader for a batch marks the last one as handled.

import { FeedlogError, GapError } from "./errors";
import { call, callAtOnce, EndOfReader } from "./native";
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

/** Waits for the reader or the signal. It holds no thread of Node's pool. */
async function untilReady(reader: number, signal?: AbortSignal): Promise<void> {
  let stop = (): void => {};
  try {
    await new Promise<unknown>((resolve, reject) => {
      stop = () => resolve(undefined);
      signal?.addEventListener("abort", stop);
      call("notify", reader).then(resolve, reject);
    });
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}

/**
 * Gives a reader's batches, and closes it. An abort lets the batch in hand count as handled.
 * @internal
 */
export async function* batchesOf(reader: number, signal?: AbortSignal): AsyncGenerator<Batch> {
  try {
    for (;;) {
      const batch = callAtOnce<Batch | null>("next", reader, 0);
      signal?.throwIfAborted();
      if (batch) yield batch;
      else await untilReady(reader, signal);
    }
  } catch (failure) {
    if (!(failure instanceof EndOfReader)) throw failure;
  } finally {
    await call("reader_close", reader);
  }
}

/** Events for `for await`. Each loop starts anew: a consumer's, from its cursor. */
export class Events<Item> implements AsyncIterable<Item> {
  readonly #openReader: () => number;
  readonly #options: LoopOptions;
  readonly #inChunks: boolean;
  #position?: string;

  /** @internal */
  constructor(openReader: () => number, options: LoopOptions, inChunks = false) {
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

  async *[Symbol.asyncIterator](): AsyncGenerator<Item, void, undefined> {
    const { signal } = this.#options;
    signal?.throwIfAborted();
    for await (const batch of batchesOf(this.#openReader(), signal)) {
      if (batch.rewound) await this.#pass(new GapError("rewound", batch.rewound));
      if (batch.gap) await this.#pass(new GapError("gap", batch.gap));
      const events = batch.texts.map(parseEvent);
      if (!this.#inChunks) {
        for (const event of events) {
          signal?.throwIfAborted();
          this.#position = event.id;
          yield event as Item;
        }
      }
      this.#position = batch.position;
      if (this.#inChunks && events.length > 0) yield events as Item;
    }
  }

  /** Reads to the end. */
  async toArray(): Promise<Item[]> {
    const items = [];
    for await (const item of this) items.push(item);
    return items;
  }

  async #pass(gap: GapError): Promise<void> {
    if (!this.#options.onGap) throw gap;
    await this.#options.onGap(gap);
  }
}
