#!/usr/bin/env bash
# usage: archive.sh BUILD_FOLDER
# The archive works wherever it is unpacked, and find_package goes by its version and components.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

cpack --config "$1/CPackConfig.cmake" -G TGZ -B packages
mkdir prefix
tar -xf packages/sluice-*.tar.gz -C prefix --strip-components 1
found=-DCMAKE_PREFIX_PATH=$PWD/prefix

cmake --install "$1" --strip --prefix installed >/dev/null
diff --recursive --brief prefix installed || fail "the archive is not what cmake --install gives"

prefix/bin/sluice-bench --help >/dev/null
build service "$found"
try_service service/build/service

# The lower libraries need none of the server's dependencies.
build pool "$found" -DWANTED='1.0;COMPONENTS;threadpool;OPTIONAL_COMPONENTS;http3' \
    -DCMAKE_DISABLE_FIND_PACKAGE_tomlplusplus=ON
[[ $(pool/build/pool) == 42 ]] || fail "the pool gave another answer"

expect_refusal() {
    local said
    said=$(cmake -S pool -B pool/build -DWANTED="$1" 2>&1) && fail "find_package(sluice $1) succeeded"
    [[ $said == *"$2"* ]] || fail "find_package(sluice $1) did not say $2, but: $said"
}
expect_refusal 99 '"99"'
expect_refusal 'COMPONENTS;threadpool;http3' "no component 'http3'"
expect_refusal 'COMPONENTS;threadpool;llhttp' "no component 'llhttp'"
