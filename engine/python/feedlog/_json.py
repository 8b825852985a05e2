"""Events and options, to and from the JSON that the C library takes and gives."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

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


def _time_or_duration(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, timedelta):
        return f"{-(-value // timedelta(milliseconds=1))}ms"
    raise TypeError(f"an option cannot be a {type(value).__name__}")


_write_events = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_write_options = json.JSONEncoder(allow_nan=False, default=_time_or_duration).encode


def events_json(events: NewEvents) -> bytes:
    if isinstance(events, (str, bytes)):
        return (events.encode() if isinstance(events, str) else events) or b"[]"
    return _write_events(events if isinstance(events, (dict, list)) else list(events)).encode()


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
