"""Calls into the C library, feedlog.h. ctypes releases the interpreter's lock for each."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from ctypes import CDLL, byref, c_char_p, c_uint64
from pathlib import Path
from typing import Any, TypeVar

from ._errors import KINDS, ConditionFailedError, Error, InvalidArgumentError

Result = TypeVar("Result")

library = CDLL(str(Path(__file__).with_name("libfeedlog.so.0")))
library.feedlog_free.restype = None
library.feedlog_code_name.restype = c_char_p
library.feedlog_version.restype = c_char_p


class EndOfReader(Error):
    """FEEDLOG_END, which ends a loop and never reaches the application."""


def version() -> str:
    return str(library.feedlog_version().decode())


def name(value: str) -> bytes:
    """A name as C takes it. A zero byte would cut it short, into the name of something else."""
    if not isinstance(value, str):
        raise TypeError(f"a name must be a str, not {type(value).__name__}")
    return terminated(value.encode())


def terminated(value: bytes) -> bytes:
    if b"\0" in value:
        raise InvalidArgumentError(f"{value!r} has a zero byte")
    return value


def take(text: c_char_p) -> str:
    """Copies text that the library has given us, and frees it."""
    value = text.value or b""
    library.feedlog_free(text)
    return value.decode(errors="replace")


def call(function: str, *arguments: Any) -> None:
    message = c_char_p()
    code = getattr(library, "feedlog_" + function)(*arguments, byref(message))
    if code:
        kind = library.feedlog_code_name(code).decode()
        raise (EndOfReader if kind == "end" else KINDS.get(kind, Error))(take(message))


def call_for_text(function: str, *arguments: Any) -> str:
    text = c_char_p()
    call(function, *arguments, byref(text))
    return take(text)


def call_for_number(function: str, *arguments: Any) -> int:
    number = c_uint64()
    call(function, *arguments, byref(number))
    return number.value


def call_on_condition(function: str, *arguments: Any) -> None:
    """For a function whose last result is `conflict`."""
    conflict = c_char_p()
    try:
        call(function, *arguments, byref(conflict))
    except ConditionFailedError as failure:
        failure.conflict = take(conflict) or None
        raise


def interruptibly(work: Callable[[c_uint64], Result]) -> Result:
    """Runs a long call, which takes a canceller, on another thread so that Ctrl-C can end it."""
    canceller = c_uint64(call_for_number("canceller_open"))
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(canceller))
        except Exception as failure:
            outcome.set_exception(failure)

    try:
        threading.Thread(target=run).start()
        return outcome.result()
    finally:
        call("canceller_close", canceller)
