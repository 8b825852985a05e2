"""The C library's readers, as iterators of batches. Asking for a batch settles the last."""

import asyncio
import os
from ctypes import (POINTER, Structure, byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p,
                    string_at)
from typing import Any, NamedTuple

from ._errors import PermanentFailure
from ._native import EndOfReader, call, call_for_number, library

# Python handles Ctrl-C only between calls, so each wait is short.
WAIT_MS = 100


class _Event(Structure):
    _fields_ = [("id", c_char_p), ("json", c_void_p), ("size", c_size_t)]


class _Batch(Structure):
    _fields_ = [("json", c_void_p), ("size", c_size_t), ("count", c_size_t),
                ("events", POINTER(_Event)), ("position", c_char_p), ("gap", c_char_p),
                ("rewound", c_char_p)]


class Batch(NamedTuple):
    texts: list[str]
    position: str
    gap: str | None
    rewound: str | None


class Reader:
    """Use it in `with` and `for`, or in `async with` and `async for`."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self._handle = c_uint64(call_for_number(kind + "_open", *arguments))

    def fail(self, failure: Exception) -> None:
        reason = f"{type(failure).__name__}: {failure}".replace("\0", " ")
        call("fail", self._handle, reason.encode(errors="replace"),
             isinstance(failure, PermanentFailure))

    def _next(self, wait_ms: int) -> Batch | None:
        pointer = POINTER(_Batch)()
        try:
            call("next", self._handle, c_int64(wait_ms), byref(pointer))
            if not pointer:
                return None
            batch = pointer[0]
            texts = [string_at(one.json, one.size).decode() for one in batch.events[:batch.count]]
            return Batch(texts, batch.position.decode(), batch.gap and batch.gap.decode(),
                         batch.rewound and batch.rewound.decode())
        finally:
            library.feedlog_free(pointer)

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        call("reader_close", self._handle)

    def __iter__(self) -> "Reader":
        return self

    def __next__(self) -> Batch:
        try:
            while (batch := self._next(WAIT_MS)) is None:
                pass
            return batch
        except EndOfReader:
            raise StopIteration from None

    async def __aenter__(self) -> "Reader":
        return self

    async def __aexit__(self, *_: object) -> None:
        # Closing may wait for a commit. It must happen even if the task is cancelled again.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.__exit__))

    def __aiter__(self) -> "Reader":
        return self

    async def __anext__(self) -> Batch:
        try:
            while (batch := self._next(0)) is None:
                await self._until_ready()
            return batch
        except EndOfReader:
            raise StopAsyncIteration from None

    async def _until_ready(self) -> None:
        # A callback would run Python on the library's thread, which aborts the program if the
        # interpreter is ending.
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        descriptor = getattr(os, "eventfd")(0)  # The type stubs of mypy 1.0 lack it.
        try:
            loop.add_reader(descriptor, ready.set)
            call("notify_eventfd", self._handle, descriptor)
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)
