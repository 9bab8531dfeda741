#!/usr/bin/env bash
# usage: subdirectory.sh CHECKOUT
# A project that calls add_subdirectory(sluice) gains the four libraries and nothing else.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

unset CFLAGS CXXFLAGS CMAKE_BUILD_TYPE
cmake -S parent -B build -DSLUICE_CHECKOUT="$1" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON

[[ $(ctest --test-dir build --show-only) == *'Total Tests: 0'* ]] || fail "sluice added tests"
if grep -r --include=cmake_install.cmake 'file(INSTALL' build; then
    fail "sluice added install rules"
fi
if grep -oE ' -W[a-z]+' build/compile_commands.json; then
    fail "sluice added warning flags"
fi
