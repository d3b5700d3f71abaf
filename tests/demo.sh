#!/bin/bash
# Starts gaviald, records a small workload over TCP on loopback, and prints the report.
# Usage: tests/demo.sh [FILE [ROWS]]
set -euo pipefail
build=${GAVIAL_BUILD:-build}
capture=${1:-$build/demo.gav}
rows=${2:-8}
log=$(mktemp)
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; rm -f "$log"' EXIT

# await PID PATTERN: prints the first match in the log, once that process has written it.
await() {
    until grep -oPm1 "$2" "$log"; do
        kill -0 "$1" 2>/dev/null || { cat "$log" >&2; return 1; }
        sleep 0.05
    done
}

echo "\$ gaviald --listen 127.0.0.1:0 --no-auth"
"$build/gaviald" --listen 127.0.0.1:0 --no-auth 2>>"$log" &
started+=($!)
target=$(await $! 'listening on \K\S+')

echo "\$ gavial record $target -o $capture"
"$build/gavial" record "$target" -o "$capture" 2>>"$log" &
recorder=$!
started+=("$recorder")
await "$recorder" 'recording capture' >/dev/null
echo "  (for two seconds: an audio thread, a number cruncher, and ping and pong on a pipe)"
"$build/tests/programs/workload" demo 2
kill -INT "$recorder"
wait "$recorder" || { cat "$log" >&2; exit 1; }

# A capture is private to whoever made it, and under sudo that is root.
[ -z "${SUDO_UID-}" ] || chown --no-dereference "$SUDO_UID:${SUDO_GID-}" "$capture"

echo "\$ gavial report $capture"
"$build/gavial" report "$capture" --limit "$rows"

echo
echo "To see it on a timeline:  $build/gavial ui $capture"
