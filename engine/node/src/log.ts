import { Feed } from "./feed";
import {
  abortably, call, callForJson, callForNumber, checkedText, optionsJson, sized,
} from "./native";
import type { Transaction } from "./transaction";
import type { Abortable, Committed, FeedInfo, OpenOptions, PageOptions, Verdict } from "./types";

/** An open file of feeds. Other processes, such as `feedlog serve`, may have it open too. */
export class Log {
  readonly #handle: number;
  #closed?: Promise<unknown>;

  /** @internal */
  constructor(handle: number) {
    this.#handle = handle;
  }

  /** The feed of this name, which need not exist yet. */
  feed(name: string): Feed {
    return new Feed(this.#handle, name);
  }

  /** Up to `limit` feeds, whose names follow `after`. */
  async feeds({ after = "", limit = 1000 }: PageOptions = {}): Promise<FeedInfo[]> {
    const most = Math.min(Math.max(limit, 0), Number.MAX_SAFE_INTEGER);
    return callForJson("feeds", this.#handle, checkedText(after, "after"), most);
  }

  /** Makes all of a transaction's changes, or none and rejects with `condition_failed`. */
  async commit(transaction: Transaction): Promise<Committed> {
    return callForJson("commit", this.#handle, ...sized(transaction.json()));
  }

  /** The file's format, size and durability. */
  async info(): Promise<Record<string, unknown>> {
    return callForJson("info", this.#handle, null);
  }

  /** Copies the log as it is now to a new file, while others go on writing. */
  async backup(destination: string, { signal }: Abortable = {}): Promise<void> {
    await abortably(signal, (canceller) =>
      call("backup", this.#handle, checkedText(destination, "a path"), canceller));
  }

  /** Closes the log. Loops that are under way throw `cancelled`. */
  async close(): Promise<void> {
    await (this.#closed ??= call("close", this.#handle));
  }
}

/** Opens a log, and by default creates it if it is missing. */
export async function open(path: string, options: OpenOptions = {}): Promise<Log> {
  return new Log(await callForNumber("open", checkedText(path, "a path"), optionsJson(options)));
}

/** Checks a whole file, which may be in use. */
export async function verify(path: string, { signal }: Abortable = {}): Promise<Verdict> {
  return abortably(signal, (canceller) =>
    callForJson("verify", checkedText(path, "a path"), canceller));
}
