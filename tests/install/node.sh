#!/usr/bin/env bash
# shellcheck source=tests/install/setup.sh
source "$(dirname "$0")/setup.sh"

echo '{}' >package.json
npm install --offline --no-audit --no-fund "$built"/feedlog-*.tgz
cp "$project"/tests/node/* .
PROJECT_FOLDER=$project SIDECAR_PROGRAM=$built/bin/feedlog node --test ./*.test.mjs
"$project/engine/node/node_modules/.bin/tsc" --strict --noEmit --target es2022 --module node16 \
    typed_use.mts
