"""What the kernel's writing of each sample field costs a workload that only switches."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, print_machine, spread
from tests.bench.recorders import start_floor, start_nothing
from tests.support.programs import WORKLOAD, Background, run

ROUNDS = 100_000
IP, TID, TIME, READ, CPU, PERIOD, RAW = 1, 2, 4, 16, 128, 256, 1024
OURS = "id, time, raw (gavial's)"
# Bits to flip in what gavial asks for.
CHANGES = {OURS: 0, "without raw": RAW, "without time": TIME, "with ip": IP, "with tid": TID,
           "with cpu": CPU, "with period": PERIOD, "with read (--audit)": READ,
           "with ip, tid, cpu, period (perf's)": IP | TID | CPU | PERIOD}


def ns_per_switch(start: Callable[[Path], Iterator[list[Background]]]) -> float:
    with contextmanager(start)(Path()):
        began = time.monotonic_ns()
        run(WORKLOAD, "pingpong", ROUNDS, 0)
        return (time.monotonic_ns() - began) / ROUNDS / 2


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench fields", description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="of each (15)")
    runs = parser.parse_args(arguments).runs
    print_machine(runs)
    results = interleave({"no events": partial(ns_per_switch, start_nothing)} | {
        name: partial(ns_per_switch, partial(start_floor, fields=bits))
        for name, bits in CHANGES.items()}, runs)
    print(f"{'':36}{'ns a switch':>22}{'beyond gavial':>15}")
    for name, times in results.items():
        more = statistics.median(ours - base for ours, base in zip(times, results[OURS]))
        print(f"{name:36}{spread(times):>22}{more:+15.0f}")
