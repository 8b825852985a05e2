#!/usr/bin/env bash
# shellcheck source=tests/install/setup.sh
source "$(dirname "$0")/setup.sh"

make_repository

build_outside out -DREPOSITORY="file://$PWD/repository" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DFEEDLOG_BUILD_HTTP=OFF -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON
[[ $(out/embedder) == embedded ]]
ninja -C out -t deps | lacks 'boost/(beast|asio)|openssl'
ninja -C out -t commands | lacks 'libssl|libcrypto|wslay'

build_outside out -DFEEDLOG_BUILD_HTTP=ON -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=OFF
[[ $(out/server) == served ]]

# The parent keeps its flags, and gets no tests, programs or installed files.
jq -r '.[] | select(.command | contains("embedder.dir")) | .command' out/compile_commands.json |
    lacks ' -[WOf]'
ninja -C out -t targets all | lacks '_tests|bin/feedlog'
cmake --install out --prefix prefix
[[ ! -e prefix ]]
