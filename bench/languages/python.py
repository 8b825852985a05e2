"""Measures the Python package beside the sqlite3 module, which stores the same dicts as JSON.

Usage: python.py ROUNDS. It prints the rounds as Google Benchmark does, for bench/report.
"""

import json
import os
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import feedlog

Events = list[dict[str, Any]]

SHORT = "BENCH_SHORT" in os.environ
ROUND_SECONDS = 0.01 if SHORT else 0.5
WARM_UP_COMMITS = 2 if SHORT else 1100
ORDERS = [{"specversion": "1.0", "type": "com.example.order.updated", "source": "/shop/eu-west",
           "subject": f"order-{order}", "time": "2026-12-25T10:00:00.123Z",
           "datacontenttype": "application/json",
           "data": {"order": order, "status": "shipped", "total": 129.95, "currency": "EUR",
                    "items": [{"sku": "A-1002", "qty": 2}]}} for order in range(100_000, 101_000)]


class Store(NamedTuple):
    append: Callable[[Events], object]
    read: Callable[[], Iterator[dict[str, Any]]]


@contextmanager
def in_feedlog(path: str) -> Iterator[Store]:
    with feedlog.open(path) as log:
        feed = log.feed("orders")
        yield Store(feed.append, lambda: iter(feed.read()))


@contextmanager
def in_sqlite(path: str) -> Iterator[Store]:
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("""
            PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-262144;
            PRAGMA mmap_size=2000000000; CREATE TABLE events (id INTEGER PRIMARY KEY, json TEXT)""")
        insert = "INSERT INTO events (json) VALUES (?)"
        encode = json.JSONEncoder(separators=(",", ":")).encode

        def append(events: Events) -> None:
            if len(events) == 1:
                database.execute(insert, (encode(events[0]),))
                return
            database.execute("BEGIN")
            database.executemany(insert, [(encode(event),) for event in events])
            database.execute("COMMIT")

        yield Store(append, lambda: (json.loads(text) for text, in database.execute(
            "SELECT json FROM events ORDER BY id")))


def measure(store: Store, batch: int) -> tuple[float, float]:
    """The rates of appending in such batches, and of reading it all back."""
    for _ in range(WARM_UP_COMMITS):
        store.append(ORDERS[:1])
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
        first = count % len(ORDERS)
        store.append(ORDERS[first:first + batch])
        count += batch
    start = time.perf_counter()
    read = sum(event["data"]["currency"] == "EUR" for event in store.read())
    if read != WARM_UP_COMMITS + count:
        sys.exit(f"read {read} events of {WARM_UP_COMMITS + count}")
    return count / elapsed, read / (time.perf_counter() - start)


def run_round(number: int) -> Iterator[dict[str, object]]:
    rates: dict[str, dict[str, float]] = {"single": {}, "batches": {}, "read": {}}
    sides = [("feedlog", in_feedlog), ("sqlite", in_sqlite)]
    for row, batch in ("single", 1), ("batches", 1000):
        for side, opened in reversed(sides) if number % 2 else sides:
            figure = f"{side}.events_per_s"
            with tempfile.TemporaryDirectory(dir=".") as folder, opened(folder + "/log") as store:
                rates[row][figure], rates["read"][figure] = measure(store, batch)
    for row, figures in rates.items():
        yield {"name": f"cost/python_{row}", "run_type": "iteration", **figures}


if __name__ == "__main__":
    rounds = [row for number in range(int(sys.argv[1])) for row in run_round(number)]
    print(json.dumps({"benchmarks": rounds}))
