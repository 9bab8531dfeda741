#!/usr/bin/env bash
# usage: debian.sh BUILD_FOLDER
# A service builds against the files of the Debian package, which depends on every library that it is linked with.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

cpack --config "$1/CPackConfig.cmake" -G DEB -B packages
dpkg-deb --extract packages/sluice_*.deb root
build service -DCMAKE_PREFIX_PATH="$PWD/root/usr" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--trace >linked
try_service service/build/service

depends=$(dpkg-deb --field packages/sluice_*.deb Depends)
mapfile -t libraries < <(grep -xE '/usr/lib/[^/]+/lib[^/]+\.so' linked)
((${#libraries[@]})) || [[ -e root/usr/lib/libsluice_server.so ]] || fail "the linker named no library"
for library in "${libraries[@]}"; do
    owner=$(dpkg-query --search "$library")
    [[ ", $depends," == *", ${owner%%:*},"* ]] || fail "$owner, but the package depends only on $depends"
done
