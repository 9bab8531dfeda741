# shellcheck shell=bash
# What the package tests share. They work in a scratch folder, outside the checkout, with copies of the projects here.
set -euo pipefail

scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill -KILL "$server" || true; rm -rf "$scratch"' EXIT
cp -R "$(dirname "${BASH_SOURCE[0]}")"/*/ "$scratch"
cd "$scratch"

fail() {
    echo "$*" >&2
    exit 1
}

expect_answer() {
    local answer
    answer=$(curl --silent --show-error --fail --noproxy '*' --max-time 30 "${@:2}")
    [[ $answer == "$1" ]] || fail "expected '$1' from ${*:2}, but got '$answer'"
}

# usage: build PROJECT [CMAKE_FLAGS...]
build() {
    cmake -S "$1" -B "$1/build" "${@:2}"
    cmake --build "$1/build"
}

# usage: try_service PROGRAM
try_service() {
    local backend line url
    mkfifo output
    for backend in priority sharded; do
        "$1" --set server.port=0 --set "executors.default.backend=$backend" >output &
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
}
