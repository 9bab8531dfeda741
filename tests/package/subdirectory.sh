#!/usr/bin/env bash
# usage: subdirectory.sh CHECKOUT
# A project that calls add_subdirectory(sluice) gains the four libraries and nothing else.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

unset CFLAGS CXXFLAGS CMAKE_BUILD_TYPE
cmake -S "$(dirname "$0")/parent" -B "$scratch" -DSLUICE_CHECKOUT="$1" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON

[[ $(ctest --test-dir "$scratch" --show-only) == *'Total Tests: 0'* ]] || fail "sluice added tests"
if grep -r --include=cmake_install.cmake 'file(INSTALL' "$scratch"; then
    fail "sluice added install rules"
fi
if grep -oE ' -W[a-z]+' "$scratch/compile_commands.json"; then
    fail "sluice added warning flags"
fi
