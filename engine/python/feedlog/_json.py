"""Events and options, to and from the JSON that the C library takes and gives."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from ._errors import InvalidEventError

Json: TypeAlias = dict[str, Any]
NewEvents: TypeAlias = Json | Iterable[Json] | str | bytes
"""One event, several, or CloudEvents JSON as text."""
Texts: TypeAlias = str | list[str] | tuple[str, ...]
Filter: TypeAlias = Json | list[Json]
Time: TypeAlias = datetime | str
Duration: TypeAlias = timedelta | str


class Event(dict[str, Any]):
    """A CloudEvent as a dict."""
    __slots__ = ("json_text",)
    json_text: str
    """The event as it is stored, with numbers that a float would round."""


def _in_event(value: object) -> object:
    """What stands for a value that JSON lacks."""
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def _in_option(value: object) -> object:
    if isinstance(value, timedelta):
        return f"{-(-value // timedelta(milliseconds=1))}ms"
    return _in_event(value)


_write_events = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"),
                                 default=_in_event).encode
_write_options = json.JSONEncoder(allow_nan=False, default=_in_option).encode


def events_json(events: NewEvents) -> bytes:
    if isinstance(events, (bytes, bytearray, memoryview)):
        return bytes(events) or b"[]"
    given = events if isinstance(events, (dict, list, str, Mapping)) else list(events)
    try:
        return (given or "[]" if isinstance(given, str) else _write_events(given)).encode()
    except ValueError as cause:
        raise InvalidEventError(f"an event cannot be written as JSON: {cause}") from None


def object_json(members: Json) -> bytes:
    return _write_options(members).encode()


def options_json(**options: object) -> bytes:
    """Leaves out the options that are None."""
    given = {name: value for name, value in options.items() if value is not None}
    return object_json(given) if given else b"{}"


def parse_event(text: str) -> Event:
    try:
        event = Event(json.loads(text))
    except ValueError:
        # Python refuses an int of over 4,300 digits, and such an event must not stop its readers.
        event = Event(json.loads(text, parse_int=Decimal))
    event.json_text = text
    return event
