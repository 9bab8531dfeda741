#!/usr/bin/env bash
# usage: run.sh BUILD_FOLDER JOBS SECONDS [TARGETS...]
# Runs the fuzz targets, by default all, and prints a line for each.
set -euo pipefail

cd "$1"
jobs=$2
export seconds=$3
targets=("${@:4}")
((${#targets[@]})) || mapfile -t targets < <(bin/sluice-fuzz --list)

fuzz() {
    mkdir -p "found/$1"
    if bin/sluice-fuzz "--$1" "found/$1" -max_total_time="$seconds" -max_len=4096 -len_control=20 -timeout=10 \
        -artifact_prefix="found/$1-" 2>"found/$1.log"; then
        echo "$1: $(tail -n 1 "found/$1.log")"
    else
        echo "$1: FAILED, see $PWD/found/$1.log"
        return 1
    fi
}
export -f fuzz

# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "${targets[@]}" | xargs -P "$jobs" -n 1 bash -c 'fuzz "$0"'
