"""Several changes for one commit."""

import json

from ._errors import InvalidEventError
from ._json import Filter, NewEvents, Texts, events_json, options_json


class Transaction:
    """Appends and cursor moves for `Log.commit`. Nothing happens until then, and it holds no lock.

    Feeds are given by name.
    """

    def __init__(self) -> None:
        self._appends: list[bytes] = []
        self._advances: list[bytes] = []

    def append(self, feed: str, events: NewEvents, *, if_none_after: str | None = None,
               if_subject: Texts | None = None, if_filter: Filter | None = None,
               if_tip: str | None = None, producer: str | None = None,
               sequence: int | None = None) -> None:
        """As `Feed.append`. It sees the transaction's earlier appends."""
        options = options_json(feed=feed, ifNoneAfter=if_none_after, ifSubject=if_subject,
                               ifFilter=if_filter, ifTip=if_tip, producer=producer,
                               sequence=sequence)
        text = events_json(events)
        if isinstance(events, (str, bytes, bytearray, memoryview)):
            _check_is_one_value(text)
        self._appends.append(options[:-1] + b',"events":' + text + b"}")

    def advance(self, feed: str, consumer: str, position: str, *, version: int | None) -> None:
        """Moves a consumer's cursor, which must still have `version`. With None, any will do."""
        self._advances.append(
            options_json(feed=feed, cursor=consumer, position=position, version=version))

    def _json(self) -> bytes:
        return b'{"append":[%b],"advance":[%b]}' % (b",".join(self._appends),
                                                    b",".join(self._advances))


def _check_is_one_value(text: bytes) -> None:
    """Text is pasted into the request, where anything more could pass for other parts of it."""
    try:
        json.loads(text.decode(), parse_int=str)
    except ValueError as cause:
        raise InvalidEventError(f"the text must be one event or an array: {cause}") from None
