#!/usr/bin/env bash
# shellcheck source=tests/install/setup.sh
source "$(dirname "$0")/setup.sh"

cmake --install "$built" --prefix first
mv first moved
export CMAKE_PREFIX_PATH=$PWD/moved:${CMAKE_PREFIX_PATH:-}

# Each link of the installed manual leads to an installed file.
for page in moved/share/doc/feedlog/{README.md,docs/*.md}; do
    for link in $(grep -oP '\]\(\K[^):#]+(?=[)#])' "$page" || true); do
        ls -d "$(dirname "$page")/$link" >/dev/null
    done
done

build_outside whole
[[ $(whole/embedder) == embedded && $(whole/server) == served ]]

build_outside alone -DPARTS=engine -DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON
[[ $(alone/embedder) == embedded && ! -e alone/server ]]

# Prints whether a project in the language $1 finds feedlog. The other arguments go to CMake.
probe() {
    rm -rf probe
    mkdir probe
    cat >probe/CMakeLists.txt <<EOF
cmake_minimum_required(VERSION 3.25)
project(probe LANGUAGES $1)
find_package(feedlog)
message(STATUS "found: \${feedlog_FOUND}")
EOF
    cmake -S probe -B probe/out -G Ninja "${@:2}" 2>&1
}
[[ $(probe C) == *"found: 1"*"Generating done"* ]]
[[ $(probe CXX -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON) == *"needs fmt::fmt"*"found: 0"*"Generating done"* ]]

libraries=$(dirname "$(find "$PWD/moved" -name libfeedlog.so)")
export PKG_CONFIG_PATH=$libraries/pkgconfig:${PKG_CONFIG_PATH:-}
export LD_LIBRARY_PATH=$libraries:${LD_LIBRARY_PATH:-}

build_with_pkg_config() {
    local flags
    read -ra flags <<<"$(pkg-config --cflags --libs "$1")"
    "${@:2}" -o program "${flags[@]}"
}

build_with_pkg_config feedlog-engine "$CXX" -std=c++20 "$project/tests/install/outside/embedder.cpp"
[[ $(./program) == embedded ]]
build_with_pkg_config feedlog-http "$CXX" -std=c++20 "$project/tests/install/outside/server.cpp"
[[ $(./program) == served ]]
"$CXX" -shared -o whole.so -Wl,--whole-archive "$libraries"/libfeedlog_*.a -Wl,--no-whole-archive
build_with_pkg_config feedlog cc "$project/docs/examples/follow.c" -pthread
[[ $(./program no/folder 2>&1) == not_found:* ]]
