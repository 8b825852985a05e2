import os
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import MappingProxyType

import pytest

import feedlog


def types(events):
    return "".join(event["type"] for event in events)


def test_events_are_appended_as_dicts_or_as_text(feed):
    ids = []
    for events in [{"type": "a", "data": "Zoë \U0001f680\0"}, [{"type": "b"}, {"type": "c"}],
                   ({"type": letter} for letter in "de"), '{"type":"f"}\n{"type":"g"}',
                   b'[{"type":"h"}]', [], ""]:
        ids += feed.append(events).ids
    events = list(feed.read())
    assert types(events) == "abcdefgh"
    assert [event["id"] for event in events] == ids
    assert events[0]["data"] == "Zoë \U0001f680\0"


def test_numbers_keep_their_spelling_in_the_text(feed):
    data = '{"price":0.1000000000000000055,"long":%s}' % ("9" * 5000)
    feed.append('{"type":"a","data":%s}' % data)
    event, = feed.read()
    assert data in event.json_text
    assert event["data"]["long"] == 10**5000 - 1
    assert pickle.loads(pickle.dumps(event)).json_text == event.json_text


@pytest.mark.parametrize("events, kind, cause", [
    ([{"type": "a"}, {"data": 1}], feedlog.InvalidEventError, "type"),
    ({"type": "a", "data": float("nan")}, feedlog.InvalidEventError, "float"),
    ({"type": "\ud800"}, feedlog.InvalidEventError, "surrogate"),
    ({"type": "a", "data": b"bytes"}, TypeError, "bytes"),
    ({"type": "a", "data": "x" * 2**21}, feedlog.TooLargeError, "limit"),
    (None, TypeError, "NoneType"),
], ids=range(6))
def test_bad_events_store_nothing(log, feed, events, kind, cause):
    with pytest.raises(kind, match=cause):
        feed.append(events)
    assert log.feeds() == []


def test_a_name_is_never_cut_short(log, path):
    with pytest.raises(feedlog.InvalidArgumentError, match="zero"):
        log.feed("orders\0 of another")
    with pytest.raises(feedlog.InvalidArgumentError, match="zero"):
        log.backup(f"{path}.copy\0")


def test_each_code_of_the_c_api_has_an_exception():
    header = (Path(__file__).parents[2] / "engine/c/include/feedlog.h").read_text()
    codes = {name.lower() for name in re.findall(r"FEEDLOG_(\w+) = \d", header)} - {"ok", "end"}
    exported = {getattr(getattr(feedlog, name), "code", None) for name in feedlog.__all__}
    assert "damaged" in codes and codes <= exported


def test_errors_have_their_kinds(log, feed, path):
    with pytest.raises(feedlog.NotFoundError):
        feedlog.open(path.with_name("missing"), access="write")
    with feedlog.open(path, access="read") as reader, pytest.raises(feedlog.ReadOnlyError):
        reader.feed("orders").create()
    log.close()
    log.close()
    with pytest.raises(feedlog.MisuseError, match="closed"):
        feed.create()


def test_only_one_of_many_threads_books_a_seat(feed):
    feed.append({"type": "offered", "subject": "7A"})
    history = feed.read(subject="7A")
    with pytest.raises(feedlog.MisuseError):
        history.position
    assert types(history) == "offered"

    def book(_):
        try:
            return feed.append({"type": "booked", "subject": "7A"}, if_none_after=history.position,
                               if_subject="7A").tip
        except feedlog.ConditionFailedError as failure:
            return failure.conflict

    with ThreadPoolExecutor(8) as pool:
        outcomes = set(pool.map(book, range(8)))
    assert outcomes == {event["id"] for event in feed.read(type="booked")}
    assert len(outcomes) == 1


def test_a_producers_retry_stores_nothing(feed):
    first = feed.append({"type": "a"}, producer="shop", sequence=1)
    assert feed.append({"type": "a"}, producer="shop", sequence=1) == (first.ids, 1, first.tip)
    with pytest.raises(feedlog.SequenceConflictError):
        feed.append({"type": "b"}, producer="shop", sequence=1)


def test_a_transaction_has_its_effect_once(log, feed):
    tip = feed.append({"type": "a"}).tip
    step = feedlog.Transaction()
    step.append("invoices", {"type": "b"})
    step.append("invoices", '[{"type":"c"}]')
    step.advance("orders", "billing", tip, version=feed.cursor("billing").version)
    committed = log.commit(step)
    assert feed.cursor("billing") == (tip, committed["advance"][0]["version"])
    with pytest.raises(feedlog.ConditionFailedError, match="billing"):
        log.commit(step)
    assert types(log.feed("invoices").read()) == "bc"


def test_text_cannot_add_parts_to_a_transaction():
    with pytest.raises(feedlog.InvalidEventError):
        feedlog.Transaction().append("a", '[]},{"feed":"b","events":{"type":"x"}')


def test_scheduled_events_wait_for_their_time(feed):
    feed.schedule({"type": "a"}, in_=timedelta(hours=1), key="later")
    assert [request["key"] for request in feed.scheduled()["scheduled"]] == ["later"]
    feed.schedule({"type": "b"}, at=datetime.now())
    assert types(feed.read(follow=True, limit=1)) == "b"
    assert [feed.cancel("later"), feed.cancel("later")] == [True, False]


def test_configuring_a_feed_keeps_its_other_settings(feed):
    feed.configure({"maxEvents": 5, "maxAge": timedelta(days=7)})
    feed.configure({"maxEvents": None})
    settings = feed.info()["settings"]
    assert (settings.get("maxEvents"), settings["maxAge"]) == (None, "7d")


def test_configuring_a_group_keeps_its_other_settings(feed):
    group = feed.group("packers")
    group.configure(ordered=True, dead_letter="failed", filter={"exact": {"type": "a"}})
    info = group.configure(max_attempts=9, filter=None)
    assert [info[name] for name in ("ordered", "deadLetter", "maxAttempts", "filter")] == [
        True, "failed", 9, None]


def test_changes_of_a_group_at_the_same_time_both_count(feed):
    with ThreadPoolExecutor(2) as pool:
        for number in range(20):
            group = feed.group(f"g{number}")
            changes = {"dead_letter": "failed"}, {"max_attempts": 9}
            list(pool.map(lambda change: group.configure(**change), changes))
            assert (group.info()["deadLetter"], group.info()["maxAttempts"]) == ("failed", 9)


def test_events_are_trimmed_erased_and_backed_up(log, feed, path):
    feed.append([{"type": "a"}, {"type": "b", "subject": "ann@example.test"}, {"type": "c"}])
    with pytest.raises(feedlog.InvalidArgumentError):
        feed.erase(subject=None)
    assert feed.trim(keep=2) == 1
    assert feed.erase(subject="ann@example.test") == 1
    assert b"ann@" not in path.read_bytes()
    log.backup(copy := path.with_name("copy"))
    assert [feed.drop(), feed.drop()] == [True, False]
    assert feedlog.verify(copy) == {"sound": True, "feeds": 1, "events": 1, "damage": [],
                                    "notes": []}


def test_a_forked_child_opens_the_log_again(feed, path):
    if (child := os.fork()) == 0:
        try:
            feed.append({"type": "x"})
        except feedlog.MisuseError:
            with feedlog.open(path) as own:
                own.feed("orders").append({"type": "a"})
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert types(feed.read()) == "a"


def test_an_event_may_be_any_mapping_or_buffer_and_hold_times(feed):
    time = datetime(2026, 1, 2, 3, 4, 5, tzinfo=timezone(timedelta(hours=2)))
    feed.append(MappingProxyType({"type": "a", "time": time}))
    feed.append(bytearray(b'{"type":"b"}'))
    first, second = feed.read()
    assert (first["time"], second["type"]) == ("2026-01-02T03:04:05+02:00", "b")
