import os
import subprocess
import sys

import pytest

import feedlog


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.feedlog"


@pytest.fixture
def log(path):
    with feedlog.open(path) as opened:
        yield opened


@pytest.fixture
def feed(log):
    return log.feed("orders")


@pytest.fixture
def start(path):
    """Starts a process in the log's folder, and kills it after the test."""
    started = []

    def start_process(*command):
        started.append(subprocess.Popen(command, cwd=path.parent, text=True, stdout=subprocess.PIPE,
                                        stderr=subprocess.PIPE))
        return started[-1]

    yield start_process
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def start_script(start):
    # A test runner in the background passes on that Ctrl-C is ignored.
    return lambda script: start("env", "--default-signal=INT", sys.executable, "-u", "-c", script)


@pytest.fixture
def sidecar(start, path):
    """The URL of the feed "orders" on a server that has the log's file open."""
    server = start(os.environ["SIDECAR_PROGRAM"], "serve", path, "--listen", "127.0.0.1:0")
    return server.stdout.readline().split()[-1] + "/feeds/orders"
