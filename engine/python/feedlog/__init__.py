"""A durable event feed in one file.

    with feedlog.open("shop.feedlog") as log:
        orders = log.feed("orders")
        orders.append({"type": "order.placed", "subject": "1042", "data": {"total": 19.99}})
        for event in orders.consume("mailer"):
            print(event["id"], event["data"])

`feedlog.aio` has the same calls for asyncio.
"""

from . import aio
from ._errors import (BusyError, CancelledError, ConditionFailedError, ConflictError, DamagedError,
                      Error, GapError, InternalError, InvalidArgumentError, InvalidEventError,
                      IoError, MisuseError, NoMemoryError, NoSpaceError, NotFoundError,
                      OutcomeUnknownError, PermanentFailure, ReadOnlyError, RewoundError,
                      SequenceConflictError, TooLargeError, UnsupportedFormatError)
from ._feed import Cursor, Feed, Receipt
from ._group import Group
from ._json import Event
from ._log import Log, open, verify
from ._native import version as _version
from ._reading import Events
from ._transaction import Transaction

__version__ = _version()

__all__ = [
    "aio", "open", "verify",
    "Log", "Feed", "Group", "Transaction", "Event", "Events", "Receipt", "Cursor",
    "Error", "BusyError", "CancelledError", "ConditionFailedError", "ConflictError", "DamagedError",
    "GapError", "InternalError", "InvalidArgumentError", "InvalidEventError", "IoError",
    "MisuseError", "NoMemoryError", "NoSpaceError", "NotFoundError", "OutcomeUnknownError",
    "PermanentFailure", "ReadOnlyError", "RewoundError", "SequenceConflictError", "TooLargeError",
    "UnsupportedFormatError",
]
