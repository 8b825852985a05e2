# shellcheck shell=bash
# Puts a test in a new folder, with $project for the source and $built for its build.
set -euxo pipefail

project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
built=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
export project built CCACHE_BASEDIR=$scratch

# Commits the source as it is now to a new repository, in the folder of that name.
make_repository() {
    git init -q -b main repository
    tar -c -C "$project" --exclude node_modules CMakeLists.txt LICENSE README.md docs engine http \
        tools tests | tar -x -C repository
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@example.test -c commit.gpgsign=false \
        commit -q -m feedlog
}

# Builds the outside project in the folder $1. The other arguments go to CMake.
build_outside() {
    cmake -S "$project/tests/install/outside" -B "$1" -G Ninja \
        -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${@:2}"
    cmake --build "$1" --parallel 2
}

# Fails if standard input is empty or matches the pattern.
lacks() {
    local text
    text=$(cat)
    [[ -n $text ]] && ! grep -E -e "$1" <<<"$text"
}
