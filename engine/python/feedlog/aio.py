"""feedlog for asyncio. The calls are those of `feedlog`, and none blocks the event loop.

    async with await feedlog.aio.open("shop.feedlog") as log:
        orders = log.feed("orders")
        await orders.append({"type": "order.placed"})
        async for event in orders.consume("mailer"):
            await send_mail(event)

A loop that waits holds no thread of the executor. Other calls run there, so cancelling their task
does not undo or stop them.
"""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from . import _feed, _group, _log
from ._json import Duration, Event, parse_event

__all__ = ["open", "verify", "Log", "Feed", "Group"]

Arguments = ParamSpec("Arguments")
Blocking = TypeVar("Blocking")
Result = TypeVar("Result")


class _Wrapper(Generic[Blocking]):
    def __init__(self, blocking: Blocking) -> None:
        self._blocking = blocking


def _threaded(
    method: Callable[Concatenate[Blocking, Arguments], Result]
) -> Callable[Concatenate[_Wrapper[Blocking], Arguments], Coroutine[Any, Any, Result]]:
    """The same method, run in the executor."""
    async def call(self: _Wrapper[Blocking], /, *args: Arguments.args,
                   **kwargs: Arguments.kwargs) -> Result:
        return await asyncio.to_thread(lambda: method(self._blocking, *args, **kwargs))
    functools.update_wrapper(call, method)
    return call


def _direct(
    method: Callable[Concatenate[Blocking, Arguments], Result]
) -> Callable[Concatenate[_Wrapper[Blocking], Arguments], Result]:
    """The same method, for one that does not block."""
    def call(self: _Wrapper[Blocking], /, *args: Arguments.args,
             **kwargs: Arguments.kwargs) -> Result:
        return method(self._blocking, *args, **kwargs)
    functools.update_wrapper(call, method)
    return call


class Group(_Wrapper[_group.Group]):
    """See `feedlog.Group`."""
    configure = _threaded(_group.Group.configure)
    info = _threaded(_group.Group.info)
    parked = _threaded(_group.Group.parked)
    retry = _threaded(_group.Group.retry)
    discard = _threaded(_group.Group.discard)
    remove = _threaded(_group.Group.remove)

    @property
    def name(self) -> str:
        """The group's name."""
        return self._blocking.name

    async def work(self, handler: Callable[[Event], object], *, lease: Duration | None = None,
                   backoff: Duration | None = None, follow: bool = True) -> None:
        """As `feedlog.Group.work`, and it awaits the handler. Cancel the task to end it."""
        async with self._blocking._worker(handler, lease, backoff, follow) as worker:
            async for batch in worker:
                event = parse_event(batch.texts[0])
                try:
                    if inspect.isawaitable(result := handler(event)):
                        await result
                except Exception as failure:
                    self._blocking._report(worker, batch.position, failure)


class Feed(_Wrapper[_feed.Feed]):
    """See `feedlog.Feed`. Loop over its events with `async for`."""
    read = _direct(_feed.Feed.read)
    consume = _direct(_feed.Feed.consume)
    consume_chunks = _direct(_feed.Feed.consume_chunks)
    append = _threaded(_feed.Feed.append)
    cursor = _threaded(_feed.Feed.cursor)
    schedule = _threaded(_feed.Feed.schedule)
    scheduled = _threaded(_feed.Feed.scheduled)
    cancel = _threaded(_feed.Feed.cancel)
    create = _threaded(_feed.Feed.create)
    info = _threaded(_feed.Feed.info)
    configure = _threaded(_feed.Feed.configure)
    trim = _threaded(_feed.Feed.trim)
    erase = _threaded(_feed.Feed.erase)
    drop = _threaded(_feed.Feed.drop)

    @property
    def name(self) -> str:
        """The feed's name."""
        return self._blocking.name

    def group(self, name: str) -> Group:
        """The group of this name, which need not exist yet."""
        return Group(self._blocking.group(name))


class Log(_Wrapper[_log.Log]):
    """See `feedlog.Log`."""
    feeds = _threaded(_log.Log.feeds)
    commit = _threaded(_log.Log.commit)
    info = _threaded(_log.Log.info)
    backup = _threaded(_log.Log.backup)
    close = _threaded(_log.Log.close)

    def feed(self, name: str) -> Feed:
        """The feed of this name, which need not exist yet."""
        return Feed(self._blocking.feed(name))

    async def __aenter__(self) -> "Log":
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self._blocking.close)


def _opener(
    blocking_open: Callable[Arguments, _log.Log]
) -> Callable[Arguments, Coroutine[Any, Any, Log]]:
    async def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Log:
        return Log(await asyncio.to_thread(blocking_open, *args, **kwargs))
    functools.update_wrapper(call, blocking_open)
    return call


open = _opener(_log.open)


async def verify(path: _log.Path) -> dict[str, Any]:
    """See `feedlog.verify`."""
    return await asyncio.to_thread(_log.verify, path)
