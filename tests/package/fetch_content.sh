#!/usr/bin/env bash
# usage: fetch_content.sh CHECKOUT
# A service builds with FetchContent, from the last commit.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

build fetching -DSLUICE_URL="file://$1" -DSLUICE_COMMIT="$(git -C "$1" rev-parse HEAD)"
try_service fetching/build/service
