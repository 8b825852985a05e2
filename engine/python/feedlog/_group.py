"""Workers that share a feed's events."""

import inspect
import logging
from collections.abc import Callable, Sequence
from ctypes import c_uint64
from types import EllipsisType
from typing import TYPE_CHECKING

from . import _native as native
from ._json import Duration, Event, Filter, Json, object_json, options_json, parse_event
from ._reader import Reader

if TYPE_CHECKING:
    from ._feed import Feed


class Group:
    """Gives each of a feed's events to one worker, in any thread or process. From `Feed.group`."""

    def __init__(self, feed: "Feed", name: str) -> None:
        self.feed = feed
        self.name = name
        self._name = native.name(name)

    def configure(self, *, start: str | None = None, max_attempts: int | None = None,
                  dead_letter: str | None | EllipsisType = ...,
                  filter: Filter | None | EllipsisType = ..., ordered: bool | None = None) -> Json:
        """Creates the group or changes the settings given, and returns its `info`.

        A new group's `start` is "oldest", "tip", or the id to start after. An event that has failed
        `max_attempts` times goes to the feed `dead_letter`, or is parked. An `ordered` group holds
        back a subject's next event until the one before it is done. None turns `dead_letter` or
        `filter` off.
        """
        settings = {"start": start, "maxAttempts": max_attempts, "ordered": ordered}
        given: dict[str, object] = {name: it for name, it in settings.items() if it is not None}
        for name, it in ("deadLetter", dead_letter), ("filter", filter):
            if it is not ...:
                given[name] = it
        return self._send("configure", object_json(given))

    def work(self, handler: Callable[[Event], object], *, lease: Duration | None = None,
             backoff: Duration | None = None, follow: bool = True) -> None:
        """Calls `handler` with one event after another, and acks each for which it returns.

        An exception is logged, and its event is tried again after `backoff`, which doubles each
        time. `PermanentFailure` gives the event up at once. If this process dies, its event goes to
        another worker after `lease`. It waits for more events, unless `follow` is False.
        """
        with self._worker(handler, lease, backoff, follow) as worker:
            for batch in worker:
                event = parse_event(batch.texts[0])
                try:
                    result = handler(event)
                except Exception as failure:
                    self._report(worker, batch.position, failure)
                    continue
                if inspect.isawaitable(result):
                    raise TypeError("the handler is asynchronous: open the log with feedlog.aio")

    def info(self) -> Json:
        """The group's settings, position and counts."""
        return self._act("info")

    def parked(self, *, after: str | None = None, limit: int | None = None) -> Json:
        """A page of parked "events", with their "reasons". "next" is the next page's `after`."""
        return self._act("parked", after=after, limit=limit)

    def retry(self, *, ids: Sequence[str] | None = None, limit: int | None = None) -> int:
        """Gives parked events to the workers again, by default all. Returns how many."""
        return int(self._act("retry", ids=ids, limit=limit)["retried"])

    def discard(self, *, ids: Sequence[str] | None = None, limit: int | None = None) -> int:
        """Counts these parked events as done, or the oldest `limit`. Returns how many."""
        return int(self._act("discard", ids=ids, limit=limit)["discarded"])

    def remove(self) -> bool:
        """Removes the group. Returns False if it did not exist."""
        return bool(self._act("remove")["removed"])

    def _act(self, action: str, **request: object) -> Json:
        return self._send(action, options_json(**request))

    def _send(self, action: str, request: bytes) -> Json:
        return dict(parse_event(native.call_for_text(
            "group", *self.feed._place, self._name, action.encode(), request, c_uint64(0))))

    def _worker(self, handler: object, lease: Duration | None, backoff: Duration | None,
                follow: bool) -> Reader:
        # Calling a generator function runs none of it, and the event would count as done.
        if (not callable(handler) or inspect.isgeneratorfunction(handler)
                or inspect.isasyncgenfunction(handler)):
            raise TypeError("the handler must be a function, and not a generator")
        return self.feed._reader("worker", self._name,
                                 options_json(lease=lease, backoff=backoff, follow=follow))

    def _report(self, worker: Reader, event_id: str, failure: Exception) -> None:
        logging.getLogger("feedlog").error("the event %s failed in the group %r", event_id,
                                           self.name, exc_info=failure)
        worker.fail(failure)
