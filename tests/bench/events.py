"""Bytes per event with wakeups and system calls, beside perf record -z."""

import argparse
import statistics
import tempfile
from pathlib import Path

from tests.bench.recorders import TIMER_PERIOD, count_perf
from tests.support.kernel import with_tracefs
from tests.support.programs import GAVIALD, SWITCH, gavial_json, run

WORKLOAD = "hackbench -g 4 -l 300".split()
TIMER = f"cpu-clock/period={TIMER_PERIOD}/I"
WAKEUPS = "sched:sched_waking,sched:sched_wakeup_new,sched:sched_migrate_task"
SYSCALLS = "raw_syscalls:sys_exit"
# The options of gaviald, and those of perf that record the same.
CASES = {
    "--wakeups": f"-e {SWITCH},{WAKEUPS} -e {TIMER}",
    f"-e {SYSCALLS}": f"-e {SWITCH},{SYSCALLS} -e {TIMER}",
}


def ours(options: str, path: Path) -> float:
    run(GAVIALD, "--output", path, "--poll-rate", 0, *options.split(), "--", *WORKLOAD)
    events: int = sum(event["delivered"] for event in gavial_json("info", path)["events"])
    return path.stat().st_size / events


def perfs(options: str, path: Path) -> float:
    run(*with_tracefs("perf", "record", "-a", "-z", "--no-buildid", "--no-bpf-event", "-o", path,
                      *options.split(), "--", *WORKLOAD))
    return path.stat().st_size / count_perf(path)[0]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench events", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each recorder (3)")
    runs = parser.parse_args(arguments).runs
    print(f"Bytes per event on {' '.join(WORKLOAD)}; medians of {runs} interleaved runs")
    print(f"{'':44}{'gavial':>8}{'perf -z':>9}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for own, peers in CASES.items():
            pairs = [(ours(own, Path(folder, "a.gav")), perfs(peers, Path(folder, "perf.data")))
                     for _ in range(runs)]
            size, base = (statistics.median(sizes) for sizes in zip(*pairs))
            print(f"{own:44}{size:8.2f}{base:9.2f}{size / base:7.2f}", flush=True)
