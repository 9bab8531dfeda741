#!/usr/bin/env bash
# usage: installed.sh BUILD_FOLDER
# A program outside the checkout builds against the installed package, and answers on each backend.
set -euo pipefail

scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill -KILL "$server" || true; rm -rf "$scratch"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

expect_answer() {
    local answer
    answer=$(curl --silent --show-error --fail --noproxy '*' --max-time 30 "${@:2}")
    [[ $answer == "$1" ]] || fail "expected '$1' from ${*:2}, but got '$answer'"
}

# Moving the prefix shows that the package does not remember where it was put.
cmake --install "$1" --prefix "$scratch/staged" >/dev/null
mv "$scratch/staged" "$scratch/prefix"
cp -R "$(dirname "$0")/service" "$scratch/service"
cd "$scratch"
cmake -S service -B build -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build build

mkfifo output
for backend in priority sharded; do
    build/service --set server.port=0 --set "executors.default.backend=$backend" >output &
    server=$!
    exec 3<output
    read -r -t 30 -u 3 line || fail "the service did not start on $backend"
    [[ $line =~ ^listening\ on\ (http://127\.0\.0\.1:[0-9]+)$ ]] || fail "unexpected first line: $line"
    url=${BASH_REMATCH[1]}

    expect_answer "Hello, x" "$url/hello/x"
    expect_answer 5 --data-binary abcde "$url/count"

    kill -TERM "$server"
    wait "$server" || fail "the service exited with $? on $backend"
    server=
done
