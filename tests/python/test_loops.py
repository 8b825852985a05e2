import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

import pytest

import feedlog
from test_changes import types


def fill(feed, letters):
    return feed.append([{"type": letter} for letter in letters]).ids


def test_a_read_takes_every_kind_of_bound(feed):
    ids = fill(feed, "abcde")
    assert types(feed.read(after=ids[0], through=ids[3])) == "bcd"
    assert types(feed.read(last=3, limit=2)) == "cd"
    assert types(feed.read(type=["a", "e"], filter={"not": {"exact": {"type": "a"}}})) == "e"
    assert types(feed.read(since=datetime.now() + timedelta(hours=1))) == ""
    assert types(feed.read(until="2999-01-01T00:00:00Z")) == "abcde"
    assert len(list(feed.read(after=fill(feed, "x" * 2500)[0]))) == 2499


def test_a_position_covers_only_what_the_loop_has_given(feed):
    ids = fill(feed, "abc")
    events = feed.read(type=["a", "b"])
    next(iter(events))
    assert events.position == ids[0]
    list(events)
    assert events.position == ids[2]


def test_leaving_the_loop_does_not_move_the_cursor(feed):
    ids = fill(feed, "abc")
    events = feed.consume("mailer", follow=False)
    with pytest.raises(ZeroDivisionError):
        for event in events:
            1 / (event["type"] != "b")
    assert feed.cursor("mailer").position == ids[0]
    for event in events:
        break
    assert types(events) == "bc"
    assert feed.cursor("mailer").position == ids[2]


def test_chunks_have_one_cursor_save_each(feed):
    ids = fill(feed, "abcde")
    seen = [(types(chunk), feed.cursor("n").position == ids[1])
            for chunk in feed.consume_chunks("n", limit=2, follow=False)]
    assert seen == [("ab", False), ("cd", True), ("e", False)]


def test_a_gap_raises_until_the_caller_goes_on(feed):
    fill(feed, "a")
    assert types(feed.consume("n", follow=False)) == "a"
    ids = fill(feed, "bc")
    feed.trim(keep=1)
    for loop in feed.read(after="0-0"), feed.consume("n"), feed.consume("n"):
        with pytest.raises(feedlog.GapError, match=ids[0]):
            list(loop)
    gaps = []
    assert types(feed.read(after="0-0", on_gap=gaps.append)) == "c"
    assert types(feed.consume("n", follow=False, on_gap=gaps.append)) == "c"
    assert [gap.position for gap in gaps] == [ids[0], ids[0]]


def test_a_restore_rewinds_a_reader(log, feed, path):
    shared, = fill(feed, "a")
    log.backup(copy := path.with_name("copy"))
    discarded, = fill(feed, "b")
    with feedlog.open(copy) as restored:
        fill(restored.feed("orders"), "c")
        with pytest.raises(feedlog.RewoundError) as rewound:
            list(restored.feed("orders").read(after=discarded))
        assert rewound.value.position == shared
        assert types(restored.feed("orders").read(after=discarded, on_gap=print)) == "c"


def test_a_consumer_waits_for_its_feed_while_other_threads_run(log, feed):
    with pytest.raises(feedlog.NotFoundError):
        list(feed.consume("n", follow=False))
    handled = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        loop = pool.submit(lambda: [handled.set() for _ in feed.consume("n")])
        fill(feed, "a")
        assert handled.wait(60)
        log.close()
        assert isinstance(loop.exception(), feedlog.CancelledError)


def test_a_worker_retries_and_parks_what_fails(feed, caplog):
    fill(feed, "abc")
    group = feed.group("mailers")
    group.configure(max_attempts=2)
    tried = []

    def handle(event):
        tried.append(event["type"])
        if event["type"] != "a":
            raise (ValueError if event["type"] == "b" else feedlog.PermanentFailure)("no address")

    while group.info()["parked"] < 2:
        group.work(handle, backoff="1ms", follow=False)
    assert sorted(tried) == ["a", "b", "b", "c"]
    parked = group.parked()
    assert parked["reasons"] == ["ValueError: no address", "PermanentFailure: no address"]
    assert caplog.text.count("failed in the group 'mailers'") == 3

    assert group.discard(ids=[parked["events"][1]["id"]]) == 1
    assert group.retry() == 1
    group.work(lambda event: tried.append(event["type"].upper()), follow=False)
    assert tried[4:] == ["B"]
    assert [group.remove(), group.remove()] == [True, False]


@pytest.mark.filterwarnings("ignore:coroutine")
def test_a_handler_that_was_not_awaited_acks_nothing(feed):
    async def handle(event):
        pass

    fill(feed, "a")
    feed.group("g").configure()
    with pytest.raises(TypeError, match="feedlog.aio"):
        feed.group("g").work(handle, follow=False)
    assert feed.group("g").info()["pending"] == 1


@pytest.mark.parametrize("loop", ["[print(1) for _ in feed.consume('n')]",
                                  "[print(1) for _ in feed.read(follow=True)]",
                                  "feed.group('g').work(lambda _: print(1))"])
def test_ctrl_c_ends_a_wait(feed, start_script, loop):
    fill(feed, "a")
    feed.group("g").configure()
    script = start_script(
        f"import feedlog; feed = feedlog.open('shop.feedlog').feed('orders'); {loop}")
    assert script.stdout.readline() == "1\n"
    script.send_signal(signal.SIGINT)
    assert script.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")


def test_the_readmes_example_runs_beside_a_sidecar(sidecar, start_script):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    script = start_script(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    assert "19.99" in script.stdout.readline()
    assert "19.99" in script.stdout.readline()
    urlopen(sidecar, b'{"type":"order.placed","data":"from the sidecar"}').close()
    assert "from the sidecar" in script.stdout.readline()
    with urlopen(sidecar) as response:
        assert [event["data"] for event in json.load(response)][0] == {"total": 19.99}


def test_the_manuals_examples_run(start_script):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    script = start_script("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    output, errors = script.communicate(timeout=60)
    assert (errors, script.returncode) == ("", 0)
    assert "order.paid" in output


@pytest.mark.parametrize("handler", [None, lambda event: (yield)])
def test_a_handler_that_would_not_run_is_refused(feed, handler):
    with pytest.raises(TypeError, match="must be a function"):
        feed.group("g").work(handler, follow=False)
