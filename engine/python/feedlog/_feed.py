"""One feed of a log."""

import json
from collections.abc import Sequence
from ctypes import POINTER, Structure, byref, c_char_p, c_size_t, c_uint64
from typing import TYPE_CHECKING, NamedTuple

from . import _native as native
from ._group import Group
from ._json import (Duration, Event, Filter, Json, NewEvents, Texts, Time, events_json, object_json,
                    options_json)
from ._reader import Reader
from ._reading import Events, OnGap, each_event, one_chunk

if TYPE_CHECKING:
    from ._log import Log


class _Receipt(Structure):
    _fields_ = [("count", c_size_t), ("ids", POINTER(c_char_p)), ("duplicates", c_size_t),
                ("tip", c_char_p)]


class Receipt(NamedTuple):
    """What an append did."""
    ids: list[str]
    """One for each event given, in order."""
    duplicates: int
    """How many of the events the feed already had."""
    tip: str


class Cursor(NamedTuple):
    """A consumer's stored position. With none stored, it is "" at version 0."""
    position: str
    version: int


class Feed:
    """A named sequence of events, from `Log.feed`. Any thread may call it.

    A change is on disk when its call returns. Appending, scheduling, `create` and `configure` bring
    the feed into being.
    """

    def __init__(self, log: "Log", name: str) -> None:
        self.log = log
        self.name = name
        self._place: tuple[c_uint64, bytes] = (log._handle, native.name(name))

    def append(self, events: NewEvents, *, if_none_after: str | None = None,
               if_subject: Texts | None = None, if_filter: Filter | None = None,
               if_tip: str | None = None, producer: str | None = None,
               sequence: int | None = None) -> Receipt:
        """Appends all the events or none. Only an event's "type" is required.

        With `if_none_after`, the position of a read, it raises `ConditionFailedError` if a later
        event has the subject `if_subject` and passes `if_filter`. With "0-0" there must be no such
        event at all. `if_tip` must be the feed's newest id. A `producer` that repeats its last
        `sequence` with the same events stores nothing, so a retry is safe.
        """
        text = events_json(events)
        options = options_json(ifNoneAfter=if_none_after, ifSubject=if_subject, ifFilter=if_filter,
                               ifTip=if_tip, producer=producer, sequence=sequence)
        pointer = POINTER(_Receipt)()
        try:
            native.call_on_condition("append_with", *self._place, text, c_size_t(len(text)),
                                     options, byref(pointer))
            receipt = pointer[0]
            return Receipt([one.decode() for one in receipt.ids[:receipt.count]],
                           receipt.duplicates, receipt.tip.decode())
        finally:
            native.library.feedlog_free(pointer)

    def read(self, *, after: str | None = None, through: str | None = None,
             since: Time | None = None, until: Time | None = None, subject: Texts | None = None,
             type: Texts | None = None, filter: Filter | None = None, last: int | None = None,
             limit: int | None = None, follow: bool = False,
             on_gap: OnGap | None = None) -> Events[Event]:
        """The events that pass every test given, oldest first, a batch in memory at a time.

        `last` keeps the newest so many, and `limit` the oldest. The loop ends at the tip, unless
        `follow` makes it wait for more. If events after its position were removed, it raises
        `GapError`, or passes that to `on_gap` and goes on.
        """
        options = options_json(after=after, through=through, since=since, until=until,
                               subject=subject, type=type, filter=filter, last=last, limit=limit,
                               follow=follow)
        return Events(lambda: self._reader("range", options), on_gap, each_event)

    def consume(self, consumer: str, *, start: str = "oldest", subject: Texts | None = None,
                type: Texts | None = None, filter: Filter | None = None, follow: bool = True,
                on_gap: OnGap | None = None) -> Events[Event]:
        """The events after the consumer's cursor, waiting for more unless `follow` is False.

        The cursor passes an event when the loop asks for the next. So after an exception, a `break`
        or a crash, the next loop starts with the same event. A new cursor starts at "oldest" or
        "tip". Gaps are as in `read`.
        """
        arguments = (native.name(consumer), options_json(
            start=start, subject=subject, type=type, filter=filter, follow=follow))
        return Events(lambda: self._reader("consumer", *arguments), on_gap, each_event)

    def consume_chunks(self, consumer: str, *, limit: int = 1000, start: str = "oldest",
                       subject: Texts | None = None, type: Texts | None = None,
                       filter: Filter | None = None, follow: bool = True,
                       on_gap: OnGap | None = None) -> Events[list[Event]]:
        """As `consume`, in lists of up to `limit` events. It saves the cursor once for each."""
        arguments = (native.name(consumer), options_json(
            chunks=True, limit=limit, start=start, subject=subject, type=type, filter=filter,
            follow=follow))
        return Events(lambda: self._reader("consumer", *arguments), on_gap, one_chunk)

    def cursor(self, consumer: str) -> Cursor:
        """A consumer's stored position. `Transaction.advance` moves it."""
        position, version = c_char_p(), c_uint64()
        native.call("cursor_load", *self._place, native.name(consumer), byref(position),
                    byref(version))
        return Cursor(native.take(position), version.value)

    def group(self, name: str) -> Group:
        """The group of this name, which need not exist yet."""
        return Group(self, name)

    def schedule(self, events: NewEvents, *, at: Time | None = None, in_: Duration | None = None,
                 key: str | None = None) -> Json:
        """Stores events that enter the feed `at` a time or `in_` a while. Returns the request.

        It replaces a pending request that has the same `key`.
        """
        text = events_json(events)
        options = options_json(at=at, key=key, **{"in": in_})
        return self._object("schedule", text, c_size_t(len(text)), options)

    def scheduled(self, *, after: str | None = None, limit: int | None = None) -> Json:
        """A page of pending requests under "scheduled". Its "next" is the next page's `after`."""
        return self._object("scheduled", options_json(after=after, limit=limit))

    def cancel(self, key: str) -> bool:
        """Removes a pending request. Returns False if there is none with this key."""
        return native.call_for_number("cancel_scheduled", *self._place, native.name(key)) > 0

    def create(self) -> None:
        """Creates the feed, empty, unless it exists."""
        native.call("create", *self._place)

    def info(self) -> Json:
        """The feed's tip, counts and settings."""
        return self._object("info")

    def configure(self, settings: Json) -> None:
        """Changes the settings given, as in {"maxAge": "7d"}. None turns one off."""
        native.call("patch_settings", *self._place, object_json(settings))

    def trim(self, *, through: str | None = None, before: Time | None = None,
             keep: int | None = None) -> int:
        """Removes the oldest events, by one of the three, and returns how many."""
        return native.call_for_number("trim", *self._place,
                                      options_json(through=through, before=before, keep=keep))

    def erase(self, *, subject: str | None = None, ids: Sequence[str] | None = None,
              filter: Filter | None = None) -> int:
        """Removes the events that one of the three chooses, with their bytes. Returns how many."""
        options = options_json(subject=subject, ids=ids, filter=filter)
        return native.interruptibly(
            lambda canceller: native.call_for_number("erase", *self._place, options, canceller))

    def drop(self) -> bool:
        """Removes the feed with all that belongs to it. Returns False if it did not exist."""
        return native.call_for_number("drop", *self._place) > 0

    def _object(self, function: str, *arguments: object) -> Json:
        return dict(json.loads(native.call_for_text(function, *self._place, *arguments)))

    def _reader(self, kind: str, *arguments: bytes) -> Reader:
        return Reader(kind, *self._place, *arguments)
