"""An exception for each kind of error."""


class Error(Exception):
    """Any failure that feedlog reports. `code` names its kind, and never changes."""
    code = "unknown"


class ConditionFailedError(Error):
    """A condition or a cursor's version did not hold, so nothing was stored."""
    code = "condition_failed"
    conflict: str | None = None
    """The id of the event that made the condition fail, if one did."""


class CancelledError(Error):
    """The log was closed during the call."""
    code = "cancelled"


class MisuseError(Error):
    """The log is closed, or was opened before a fork."""
    code = "misuse"


class InvalidArgumentError(Error, ValueError):
    """A name, id, filter, setting or option is malformed."""
    code = "invalid_argument"


class InvalidEventError(Error, ValueError):
    """The input is not valid events."""
    code = "invalid_event"


class TooLargeError(Error):
    """The input is past a limit."""
    code = "too_large"


class NotFoundError(Error):
    """The file, the feed or the group does not exist."""
    code = "not_found"


class ConflictError(Error):
    """The request contradicts what the log holds."""
    code = "conflict"


class ReadOnlyError(Error):
    """The log was opened for reading, or cannot be written."""
    code = "read_only"


class BusyError(Error):
    """Someone is using the file in a way that rules this out for now.

    From `erase` or `drop` it can also mean that the events are gone, but not yet their bytes.
    """
    code = "busy"


class NoSpaceError(Error):
    """The disk is full, or the file has reached its cap."""
    code = "no_space"


class UnsupportedFormatError(Error):
    """The file is not a log, or is from a newer release."""
    code = "unsupported_format"


class DamagedError(Error):
    """A checksum or an invariant of the file does not hold."""
    code = "damaged"


class IoError(Error):
    """The operating system refused."""
    code = "io"


class OutcomeUnknownError(Error):
    """The last step of a commit failed. Read to find out whether the change happened."""
    code = "outcome_unknown"


class NoMemoryError(Error, MemoryError):
    """Memory ran out. A change may have happened."""
    code = "no_memory"


class InternalError(Error):
    """Anything else, such as a thread that cannot start. A change may have happened."""
    code = "internal"


class SequenceConflictError(Error):
    """A producer's sequence was for other events, or is too low."""
    code = "sequence_conflict"


class GapError(Error):
    """Events were removed before the reader reached them."""
    code = "gap"
    position = ""
    """The id that the reader goes on from if it passes this."""


class RewoundError(GapError):
    """A restore has discarded events that the reader had passed."""
    code = "rewound"


class PermanentFailure(Exception):
    """What a worker's handler raises for an event that no further attempt can help."""


KINDS = {kind.code: kind for kind in Error.__subclasses__()}
