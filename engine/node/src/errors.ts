/** The kinds of error. A later release may add more. */
export type ErrorCode =
  | "condition_failed" | "cancelled" | "misuse" | "invalid_argument" | "invalid_event" | "too_large"
  | "not_found" | "conflict" | "read_only" | "busy" | "no_space" | "unsupported_format" | "damaged"
  | "io" | "outcome_unknown" | "no_memory" | "internal" | "sequence_conflict" | "gap" | "rewound";

/** Any failure that feedlog reports. */
export class FeedlogError extends Error {
  override name = "FeedlogError";

  /** With `condition_failed`, the id of the event that made the condition fail, if one did. */
  declare conflict?: string;

  constructor(readonly code: ErrorCode, message: string) {
    super(message);
  }
}

/** Events were removed before a reader reached them, or a restore discarded some that it had read. */
export class GapError extends FeedlogError {
  override name = "GapError";

  /** `position` is the id that the reader goes on from if it passes this. */
  constructor(code: "gap" | "rewound", readonly position: string) {
    const cause = code === "gap"
      ? `the events through ${position} were removed before they were read`
      : `a restore has discarded the events after ${position} that were read`;
    super(code, `${cause}: pass onGap to go on from there`);
  }
}

/** What a worker's handler throws for an event that no further attempt can help. */
export class PermanentFailure extends Error {
  override name = "PermanentFailure";
}
