"""The loops over a feed's events."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Generic, TypeAlias, TypeVar

from ._errors import GapError, MisuseError, RewoundError
from ._json import Event, parse_event
from ._reader import Batch, Reader

Item = TypeVar("Item")
OnGap: TypeAlias = Callable[[GapError], object]


def each_event(texts: list[str]) -> Iterator[tuple[Event, str]]:
    for text in texts:
        event = parse_event(text)
        yield event, event["id"]


def one_chunk(texts: list[str]) -> Iterator[tuple[list[Event], str]]:
    if chunk := [parse_event(text) for text in texts]:
        yield chunk, chunk[-1]["id"]


def gaps_in(batch: Batch) -> Iterator[GapError]:
    if batch.rewound:
        rewound = RewoundError(f"a restore has discarded the events after {batch.rewound} that "
                               "were read: pass on_gap to go on from there")
        rewound.position = batch.rewound
        yield rewound
    if batch.gap:
        gap = GapError(f"the events through {batch.gap} were removed before they were read: pass "
                       "on_gap to go on from there")
        gap.position = batch.gap
        yield gap


class Events(Generic[Item]):
    """Events for `for` or `async for`. Each loop starts anew: a consumer's, from its cursor."""

    def __init__(self, open_reader: Callable[[], Reader], on_gap: OnGap | None,
                 items: Callable[[list[str]], Iterator[tuple[Item, str]]]) -> None:
        self._open_reader = open_reader
        self._on_gap = on_gap
        self._items = items
        self._position: str | None = None

    @property
    def position(self) -> str:
        """How far the last loop has read. Use it as `if_none_after`, or as the next `after`."""
        if self._position is None:
            raise MisuseError("the events have no position until they are read")
        return self._position

    def __iter__(self) -> Iterator[Item]:
        with self._open_reader() as reader:
            for batch in reader:
                if any(inspect.isawaitable(passed) for passed in self._pass_gaps(batch)):
                    raise TypeError("on_gap is asynchronous: loop with `async for`")
                yield from self._unpack(batch)

    async def __aiter__(self) -> AsyncIterator[Item]:
        async with self._open_reader() as reader:
            async for batch in reader:
                for passed in self._pass_gaps(batch):
                    if inspect.isawaitable(passed):
                        await passed
                for item in self._unpack(batch):
                    yield item

    def _pass_gaps(self, batch: Batch) -> Iterator[object]:
        """Calls `on_gap` for each gap, and gives what it returns."""
        for gap in gaps_in(batch):
            if self._on_gap is None:
                raise gap
            yield self._on_gap(gap)

    def _unpack(self, batch: Batch) -> Iterator[Item]:
        for item, self._position in self._items(batch.texts):
            yield item
        self._position = batch.position
