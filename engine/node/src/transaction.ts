import { FeedlogError } from "./errors";
import { eventsJson, isText, optionsJson } from "./native";
import type { AppendOptions, NewEvents } from "./types";

/**
 * Appends and cursor moves for `Log.commit`. Nothing happens until then, and it holds no lock.
 * Feeds are given by name.
 */
export class Transaction {
  readonly #appends: string[] = [];
  readonly #advances: string[] = [];

  /** As `Feed.append`. It sees the transaction's earlier appends. */
  append(feed: string, events: NewEvents, options: AppendOptions = {}): this {
    const text = eventsJson(events);
    if (isText(events)) checkIsOneValue(text);
    const others = optionsJson({ ...options, feed: feed ?? null });
    this.#appends.push(`${others.slice(0, -1)},"events":${text}}`);
    return this;
  }

  /** Moves a consumer's cursor, which must still have `version`. With null, any will do. */
  advance(feed: string, consumer: string, position: string, options: { version: number | null }): this {
    if (options?.version === undefined) throw new TypeError("give the cursor's version as { version }");
    const version = options.version ?? undefined;
    this.#advances.push(optionsJson({ ...options, version, feed, cursor: consumer, position }));
    return this;
  }

  /** @internal */
  json(): string {
    return `{"append":[${this.#appends.join()}],"advance":[${this.#advances.join()}]}`;
  }
}

/** Text is pasted into the request, where anything more could pass for other parts of it. */
function checkIsOneValue(text: string): void {
  try {
    JSON.parse(text);
  } catch (cause) {
    throw new FeedlogError("invalid_event",
      `the text must be one event or an array of them: ${String(cause)}`);
  }
}
