"""A file of feeds."""

import contextlib
import json
import os
import weakref
from ctypes import byref, c_char_p, c_size_t, c_uint64
from typing import Literal, TypeAlias

from . import _native as native
from ._errors import MisuseError
from ._feed import Feed
from ._json import Json, options_json
from ._transaction import Transaction

Path: TypeAlias = str | bytes | os.PathLike[str]


def _path(path: Path) -> bytes:
    return native.terminated(os.fsencode(path))


def _close(handle: c_uint64) -> None:
    # In a forked child, the handle is the parent's to close.
    with contextlib.suppress(MisuseError):
        native.call("close", handle)


class Log:
    """An open file of feeds, from `feedlog.open`. Any thread may call it.

    Other processes, such as `feedlog serve`, may have the file open too. A forked child must open
    it again.
    """

    def __init__(self, handle: c_uint64) -> None:
        self._handle = handle
        self._closer = weakref.finalize(self, _close, handle)
        # An exit loses nothing, and closing then would raise in daemon threads that still wait.
        self._closer.atexit = False

    def feed(self, name: str) -> Feed:
        """The feed of this name, which need not exist yet."""
        return Feed(self, name)

    def feeds(self, *, after: str = "", limit: int = 1000) -> list[Json]:
        """The `Feed.info` of up to `limit` feeds, whose names follow `after`."""
        return list(json.loads(native.call_for_text("feeds", self._handle, native.name(after),
                                                    c_size_t(max(limit, 0)))))

    def commit(self, transaction: Transaction) -> Json:
        """Makes all of a transaction's changes, or none and raises `ConditionFailedError`.

        The result has each append's ids under "append", and each cursor under "advance".
        """
        request, result = transaction._json(), c_char_p()
        native.call_on_condition("commit", self._handle, request, c_size_t(len(request)),
                                 byref(result))
        return dict(json.loads(native.take(result)))

    def info(self) -> Json:
        """The file's format, size and durability."""
        return dict(json.loads(native.call_for_text("info", self._handle, None)))

    def backup(self, destination: Path) -> None:
        """Copies the log as it is now to a new file, while others go on writing."""
        path = _path(destination)
        native.interruptibly(lambda canceller: native.call("backup", self._handle, path, canceller))

    def close(self) -> None:
        """Closes the log. Loops that are under way in other threads raise `CancelledError`."""
        self._closer()

    def __enter__(self) -> "Log":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open(path: Path, *, access: Literal["create", "write", "read"] = "create",
         durability: Literal["disk", "process"] | None = None, max_file_bytes: int | None = None,
         max_event_bytes: int | None = None, source: str | None = None,
         upkeep: bool = True) -> Log:
    """Opens a log, and by default creates it if it is missing.

    `durability` and `max_file_bytes` are stored in the file. `source` goes to events that have
    none. With `upkeep`, background threads apply retention and deliver scheduled events.
    """
    options = options_json(access=access, durability=durability, maxFileBytes=max_file_bytes,
                           maxEventBytes=max_event_bytes, source=source, upkeep=upkeep)
    return Log(c_uint64(native.call_for_number("open", _path(path), options)))


def verify(path: Path) -> Json:
    """Checks a whole file, which may be in use. The result has "sound", and lists any "damage"."""
    file = _path(path)
    return dict(json.loads(
        native.interruptibly(lambda canceller: native.call_for_text("verify", file, canceller))))
