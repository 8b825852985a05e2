import { inspect, types } from "node:util";

import { PermanentFailure } from "./errors";
import { callAtOnce, callForJson, checkedText, optionsJson } from "./native";
import { batchesOf, parseEvent } from "./reading";
import type {
  Event, GroupInfo, GroupSettings, PageOptions, ParkedChoice, ParkedPage, WorkOptions,
} from "./types";

/** Gives each of a feed's events to one worker, in any process. From `Feed.group`. */
export class Group {
  readonly name: string;
  readonly #place: [log: number, feed: string, group: string];

  /** @internal */
  constructor(feed: [log: number, feed: string], name: string) {
    this.name = checkedText(name, "a group's name");
    this.#place = [...feed, name];
  }

  /** Creates the group, or changes the settings given. Null turns one off. */
  async configure(settings: GroupSettings = {}): Promise<GroupInfo> {
    return this.#act("configure", settings);
  }

  /**
   * Calls `handler` with one event after another, and acks each that it completes. An event for
   * which it throws is tried again later, or given up at once after a `PermanentFailure`. Call this
   * several times to handle several events at once.
   */
  async work<Data = unknown>(
    handler: (event: Event<Data>) => unknown,
    { signal, onFailure, ...options }: WorkOptions<Data> = {},
  ): Promise<void> {
    // Calling a generator function runs none of it, and the event would count as done.
    if (typeof handler !== "function" || types.isGeneratorFunction(handler)) {
      throw new TypeError("the handler must be a function, and not a generator");
    }
    signal?.throwIfAborted();
    const worker = callAtOnce<number>("worker_open", ...this.#place, optionsJson(options));
    for await (const batch of batchesOf(worker, signal)) {
      const event = parseEvent<Data>(batch.texts[0]);
      try {
        await handler(event);
      } catch (failure) {
        const isPermanent = failure instanceof PermanentFailure;
        // A handler that the abort has cut short has not used up an attempt.
        if (!isPermanent) signal?.throwIfAborted();
        const reason = failure instanceof Error ? String(failure) : inspect(failure);
        callAtOnce("fail", worker, reason.replaceAll("\0", " "), Number(isPermanent));
        if (onFailure) await onFailure(failure, event);
        else console.error("the event %s failed in the group %j:", event.id, this.name, failure);
      }
    }
  }

  async info(): Promise<GroupInfo> {
    return this.#act("info");
  }

  /** A page of the events that have failed for good. */
  async parked(page: PageOptions = {}): Promise<ParkedPage> {
    return this.#act("parked", page);
  }

  /** Gives parked events to the workers again, by default all, and gives how many. */
  async retry(choice: ParkedChoice = {}): Promise<number> {
    return (await this.#act<{ retried: number }>("retry", choice)).retried;
  }

  /** Counts these parked events as done, or the oldest `limit`, and gives how many. */
  async discard(choice: ParkedChoice): Promise<number> {
    return (await this.#act<{ discarded: number }>("discard", choice)).discarded;
  }

  /** Removes the group. Gives false if it did not exist. */
  async remove(): Promise<boolean> {
    return (await this.#act<{ removed: number }>("remove")).removed > 0;
  }

  #act<Result>(action: string, request: object = {}): Promise<Result> {
    return callForJson("group", ...this.#place, action, optionsJson(request), 0);
  }
}
