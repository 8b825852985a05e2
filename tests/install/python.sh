#!/usr/bin/env bash
# shellcheck source=tests/install/setup.sh
source "$(dirname "$0")/setup.sh"

# This is the Python that has the system's packages, such as pytest.
python=/usr/bin/python3
$python -m pip install --no-index --target site "$built"/feedlog-*.whl
export PYTHONPATH=$PWD/site PYTHONDONTWRITEBYTECODE=1 SIDECAR_PROGRAM=$built/bin/feedlog
$python -m pytest -q -p no:cacheprovider --basetemp pytest "$project/tests/python"
$python -m mypy --strict "$project/tests/python/typed_use.py"
