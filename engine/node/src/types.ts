import type { GapError } from "./errors";

/** A `Date`, or RFC 3339 with an offset. */
export type Time = Date | string;

/** A number and a unit, such as "500ms", "30s" or "7d". */
export type Duration = string;

/** An expression of the CloudEvents Subscriptions API, or several that must all hold. */
export type Filter = Record<string, unknown> | Record<string, unknown>[];

export interface NewEvent {
  type: string;
  /** The producer's own id, which is stored as `originid`. */
  id?: string;
  source?: string;
  subject?: string;
  time?: Time;
  data?: unknown;
  [attribute: string]: unknown;
}

/** One event, several, or CloudEvents JSON as text. */
export type NewEvents = NewEvent | readonly NewEvent[] | string | Uint8Array;

/** A stored CloudEvent. `Data` is what the application knows its `data` to be, and is not checked. */
export interface Event<Data = unknown> {
  specversion: string;
  id: string;
  type: string;
  source: string;
  time: string;
  subject?: string;
  data: Data;
  /** The event as it is stored, with numbers that JavaScript would round. It is not enumerable. */
  readonly jsonText: string;
  [attribute: string]: unknown;
}

export interface Abortable {
  signal?: AbortSignal;
}

export interface OpenOptions {
  /** By default "create". With "write" or "read", the file must exist. */
  access?: "create" | "write" | "read";
  /** What an acknowledged change survives. It is stored in the file, as is `maxFileBytes`. */
  durability?: "disk" | "process";
  maxFileBytes?: number;
  maxEventBytes?: number;
  /** The source of events that have none. */
  source?: string;
  /** Whether background threads apply retention and deliver scheduled events, as by default. */
  upkeep?: boolean;
}

export interface AppendOptions {
  /**
   * The position of a read. The append fails if a later event has the subject `ifSubject` and
   * passes `ifFilter`. With "0-0" there must be no such event at all.
   */
  ifNoneAfter?: string;
  ifSubject?: string | readonly string[];
  ifFilter?: Filter;
  /** The append fails unless this is the feed's newest id. */
  ifTip?: string;
  /** A producer that repeats its last `sequence` with the same events stores nothing. */
  producer?: string;
  sequence?: number;
}

export interface Receipt {
  /** One for each event given, in order. */
  ids: string[];
  /** How many of the events the feed already had. */
  duplicates: number;
  tip: string;
}

export interface LoopOptions extends Abortable {
  subject?: string | readonly string[];
  type?: string | readonly string[];
  filter?: Filter;
  /** Told of a gap, after which the loop goes on. Without it, the loop throws the gap. */
  onGap?: (gap: GapError) => unknown;
}

export interface ReadOptions extends LoopOptions {
  after?: string;
  through?: string;
  since?: Time;
  until?: Time;
  /** Keeps only the newest so many events. */
  last?: number;
  /** Keeps only the oldest so many. */
  limit?: number;
  /** Whether the loop waits for more events. By default it ends at the tip. */
  follow?: boolean;
}

export interface ConsumeOptions extends LoopOptions {
  /** Where a new cursor starts. */
  start?: "oldest" | "tip";
  /** Whether the loop waits for more events, as by default. */
  follow?: boolean;
}

/** A consumer's stored position. With none stored, it is "" at version 0. */
export interface Cursor {
  position: string;
  version: number;
}

export interface GroupSettings {
  /** Where a new group starts: "oldest", "tip", or after an id. */
  start?: string;
  /** An event that has failed so often goes to the feed `deadLetter`, or is parked. */
  maxAttempts?: number;
  deadLetter?: string | null;
  filter?: Filter | null;
  /** Holds back a subject's next event until the one before it is done. */
  ordered?: boolean;
}

export interface GroupInfo {
  name: string;
  maxAttempts: number;
  deadLetter: string | null;
  filter: Filter | null;
  ordered: boolean;
  position: string;
  pending: number;
  lag: number;
  parked: number;
  lost: number;
}

export interface WorkOptions<Data = unknown> extends Abortable {
  /** How long the event of a worker that died waits for another. */
  lease?: Duration;
  /** The delay after an event's first failure. It doubles each time. */
  backoff?: Duration;
  /** Whether the worker waits for more events, as by default. */
  follow?: boolean;
  /** Told of each failure of the handler. By default they go to standard error. */
  onFailure?: (failure: unknown, event: Event<Data>) => unknown;
}

/** `after` is the `next` of the page before. */
export interface PageOptions {
  after?: string;
  limit?: number;
}

export interface ParkedPage {
  events: Omit<Event, "jsonText">[];
  attempts: number[];
  reasons: string[];
  next: string | null;
}

export interface ParkedChoice {
  ids?: readonly string[];
  limit?: number;
}

/** A `key` replaces the pending request that has it. */
export type ScheduleOptions = ({ at: Time } | { in: Duration }) & { key?: string };

export interface Scheduled {
  key: string;
  at: string;
  count: number;
}

export type TrimOptions = { through: string } | { before: Time } | { keep: number };

export type EraseOptions =
  ({ subject: string } | { ids: readonly string[] } | { filter: Filter }) & Abortable;

/** A feed's settings, as in `{ maxAge: "7d" }`. */
export type Settings = Record<string, unknown>;

export interface FeedInfo {
  name: string;
  tip: string;
  count: number;
  settings: Settings;
  [member: string]: unknown;
}

export interface Committed {
  append: Omit<Receipt, "tip">[];
  advance: (Cursor & { name: string })[];
}

export interface Verdict {
  sound: boolean;
  feeds: number;
  events: number;
  damage: { message: string; feed: string | null; after: string | null; through: string | null }[];
  notes: string[];
}
