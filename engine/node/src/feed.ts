import { Group } from "./group";
import {
  abortably, call, callAtOnce, callForJson, callForNumber, checkedText, eventsJson, optionsJson,
  sized,
} from "./native";
import { Events } from "./reading";
import type {
  AppendOptions, ConsumeOptions, Cursor, EraseOptions, Event, FeedInfo, LoopOptions, NewEvents,
  PageOptions, ReadOptions, Receipt, Scheduled, ScheduleOptions, Settings, TrimOptions,
} from "./types";

/**
 * A named sequence of events, from `Log.feed`. A change is on disk when its promise resolves.
 * Appending, scheduling, `create` and `configure` bring the feed into being.
 */
export class Feed {
  readonly name: string;
  readonly #place: [log: number, feed: string];

  /** @internal */
  constructor(log: number, name: string) {
    this.name = checkedText(name, "a feed's name");
    this.#place = [log, name];
  }

  /**
   * Appends all the events or none. Appends with no `ifNoneAfter` commit in the order of the calls,
   * and those that are under way together share a commit.
   */
  async append(events: NewEvents, options?: AppendOptions): Promise<Receipt> {
    // The search for a condition may be long, so it goes to the thread pool.
    const name = options?.ifNoneAfter === undefined ? "append_async" : "append_with";
    const [receipt] = await call<[Receipt]>(name, ...this.#place, ...sized(eventsJson(events)),
      options ? optionsJson(options) : null);
    return receipt;
  }

  /** The events that pass every test given, oldest first, with a batch in memory at a time. */
  read<Data = unknown>(options: ReadOptions = {}): Events<Event<Data>> {
    return this.#loop("range_open", [], options);
  }

  /**
   * The events after a consumer's cursor. The cursor passes an event when the loop asks for the
   * next. So after an exception, a `break` or a crash, the next loop starts with the same event.
   */
  consume<Data = unknown>(consumer: string, options: ConsumeOptions = {}): Events<Event<Data>> {
    return this.#loop("consumer_open", [checkedText(consumer, "a consumer's name")], options);
  }

  /** As `consume`, in arrays of up to `limit` events. It saves the cursor once for each. */
  consumeChunks<Data = unknown>(
    consumer: string,
    options: ConsumeOptions & { limit?: number } = {},
  ): Events<Event<Data>[]> {
    return this.#loop("consumer_open", [checkedText(consumer, "a consumer's name")], options, true);
  }

  /** A consumer's stored position. `Transaction.advance` moves it. */
  async cursor(consumer: string): Promise<Cursor> {
    const [position, version] = await call<[string, number]>("cursor_load", ...this.#place,
      checkedText(consumer, "a consumer's name"));
    return { position, version };
  }

  /** The group of this name, which need not exist yet. */
  group(name: string): Group {
    return new Group(this.#place, name);
  }

  /** Stores events that enter the feed `at` a time or `in` a while. */
  async schedule(events: NewEvents, options: ScheduleOptions): Promise<Scheduled> {
    return callForJson("schedule", ...this.#place, ...sized(eventsJson(events)),
      optionsJson(options ?? {}));
  }

  /** A page of the pending requests. */
  async scheduled(page: PageOptions = {}): Promise<{ scheduled: Scheduled[]; next: string | null }> {
    return callForJson("scheduled", ...this.#place, optionsJson(page));
  }

  /** Removes a pending request. Gives false if there is none with this key. */
  async cancel(key: string): Promise<boolean> {
    return (await callForNumber("cancel_scheduled", ...this.#place, checkedText(key, "a key"))) > 0;
  }

  /** Creates the feed, empty, unless it exists. */
  async create(): Promise<void> {
    await call("create", ...this.#place);
  }

  async info(): Promise<FeedInfo> {
    return callForJson("info", ...this.#place);
  }

  /** Changes the settings given. Null turns one off. */
  async configure(settings: Settings): Promise<void> {
    await call("patch_settings", ...this.#place, optionsJson(settings));
  }

  /** Removes the oldest events, and gives how many. */
  async trim(options: TrimOptions): Promise<number> {
    return callForNumber("trim", ...this.#place, optionsJson(options ?? {}));
  }

  /** Removes the chosen events with their bytes, and gives how many. */
  async erase({ signal, ...choice }: EraseOptions): Promise<number> {
    return abortably(signal, (canceller) =>
      callForNumber("erase", ...this.#place, optionsJson(choice), canceller));
  }

  /** Removes the feed with all that belongs to it. Gives false if it did not exist. */
  async drop(): Promise<boolean> {
    return (await callForNumber("drop", ...this.#place)) > 0;
  }

  #loop<Item>(opener: string, names: string[], options: LoopOptions, chunks = false): Events<Item> {
    const { signal, onGap, ...others } = options;
    const json = optionsJson({ ...others, chunks: chunks || undefined });
    const isEndless = opener === "consumer_open" && (options as ConsumeOptions).follow !== false;
    return new Events(() => callAtOnce(opener, ...this.#place, ...names, json),
      { signal, onGap, isEndless }, chunks);
  }
}
