"""Bytes per sample with stacks, beside perf record -z. Both follow only the command."""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, print_machine, spread
from tests.bench.record import WORKLOADS
from tests.bench.recorders import TIMER_PERIOD, count_gavial, count_perf
from tests.support.programs import GAVIALD, run


def by_gavial(path: Path, method: str, work: str) -> float:
    run(GAVIALD, "-o", path, "--call-graph", method, "--command-only", "--no-sched", "--poll-rate",
        0, "--", "sh", "-c", work)
    return path.stat().st_size / count_gavial(path)[0]


def by_perf(path: Path, method: str, work: str) -> float:
    run("perf", "record", "-z", "-o", path, "--call-graph", method, "-e", "cpu-clock", "-c",
        TIMER_PERIOD, "-m", "16M", "--no-buildid", "--no-bpf-event", "--", "sh", "-c", work)
    return path.stat().st_size / count_perf(path)[0]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench stacks", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each (3)")
    runs = parser.parse_args(arguments).runs
    print_machine(runs)
    print(f"{'bytes a sample':22}{'gaviald':>22}{'perf record -z':>22}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for method in "fp", "dwarf":
            for name in "flat-out", "hackbench", "compile":
                ours, theirs = interleave({
                    recorder.__name__: partial(recorder, Path(folder, "recorded"), method,
                                               WORKLOADS[name])
                    for recorder in (by_gavial, by_perf)}, runs).values()
                print(f"{method + ', ' + name:22}{spread(ours, 1):>22}{spread(theirs, 1):>22}"
                      f"{statistics.median(ours) / statistics.median(theirs):8.2f}", flush=True)
