#!/bin/bash
# run.sh PROGRAM [SECONDS [HARNESS...]]: fuzzes with each harness in turn. ./dev fuzz builds first.
# The corpora, the logs and any findings stay in build/fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."

program=$1
seconds=${2:-600}
shift $(($# > 1 ? 2 : 1))
[ $# -gt 0 ] || set -- codec formats frames index markers options perf_data requests \
    trace_dat trace_text tracks
status=0
for harness in "$@"; do
    corpus=build/fuzz/corpus/$harness
    mkdir -p "$corpus"
    if [ "$harness" = perf_data ]; then
        /usr/bin/python3 -m tests.fuzz.perf_seeds "$corpus"
    fi
    if GAVIAL_HARNESS=$harness UBSAN_OPTIONS=print_stacktrace=1 "$program" \
        -max_total_time="$seconds" -max_len=8192 -timeout=60 -rss_limit_mb=2048 \
        -malloc_limit_mb=512 -print_final_stats=1 -artifact_prefix="build/fuzz/$harness-" \
        "$corpus" 2>"$corpus.log"; then
        echo "$harness: $(awk '/number_of_executed_units/ { print $2 }' "$corpus.log") runs, no finding"
    else
        echo "$harness: FAILED; see $corpus.log, and keep the input in tests/fuzz/findings/"
        status=1
    fi
done
exit $status
