#!/usr/bin/env bash
# shellcheck source=tests/install/setup.sh
source "$(dirname "$0")/setup.sh"

make_repository
# Optimising would only slow the test.
CMAKE_BUILD_TYPE=None /usr/bin/python3 -m pip install --no-index --target site \
    "git+file://$PWD/repository#subdirectory=engine/python"
rm -rf repository
[[ $(PYTHONPATH=site /usr/bin/python3 -c 'import feedlog
feed = feedlog.open("log").feed("f")
feed.append({"type": "compiled"})
print(*(event["type"] for event in feed.read()))') == compiled ]]
