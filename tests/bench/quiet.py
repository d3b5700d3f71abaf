"""The daemon on an idle board, and how soon a capture starts, beside perf record."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, print_machine, spread
from tests.bench.recorders import UNHURRIED_OPTIONS, cpu_ns, start_gaviald
from tests.support.kernel import process_status, with_tracefs
from tests.support.programs import SWITCH, Background, Daemon, dump, gavial, run

IDLE_SECONDS = 10
CROWD = """import sys, threading
threading.stack_size(1 << 16)
for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()"""


def wakeups(pid: int) -> int:
    return sum(int(process_status(int(tid), "voluntary_ctxt_switches"))
               for tid in os.listdir(f"/proc/{pid}/task"))


def cost_of_idling(daemon: Background) -> tuple[float, float]:
    """Percent of a core, and wakeups a second."""
    time.sleep(2)
    used, woken, began = cpu_ns(daemon.pid), wakeups(daemon.pid), time.monotonic()
    time.sleep(IDLE_SECONDS)
    seconds = time.monotonic() - began
    return (cpu_ns(daemon.pid) - used) / 1e7 / seconds, (wakeups(daemon.pid) - woken) / seconds


def idle_recording(path: Path, *options: object) -> tuple[float, float]:
    path.unlink(missing_ok=True)
    with contextmanager(start_gaviald)(path, options) as (daemon,):
        return cost_of_idling(daemon)


def idle_in_flight(path: Path) -> tuple[float, float]:
    with Daemon("--flight", "--snapshots", path.parent) as daemon:
        return cost_of_idling(daemon)


def gavial_start_ms(path: Path, *options: str) -> float:
    """From starting the client, with the daemon already listening, to the first switch."""
    with Daemon() as daemon:
        began = time.monotonic_ns()
        gavial("record", daemon.target, "-o", path, "-d", "200ms", "--no-fetch", *options)
    return float(next(event["time"] for event in dump(path) if event["event"] == SWITCH)
                 - began) / 1e6


def perf_start_ms(path: Path) -> float:
    clock = f"{sys.executable} -Sc 'import time; print(time.monotonic_ns())'"
    began = int(run(*with_tracefs("sh", "-c", f"{clock}; perf record -q -a -k monotonic -e {SWITCH}"
                                  f" -e cpu-clock -B --no-bpf-event -o {path} sleep 0.2")).stdout)
    times = re.findall(r"\d+\.\d+", run("perf", "script", "-i", path, "-F", "time").stdout)
    return float(times[0]) * 1e3 - began / 1e6


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench quiet", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each (3); starts get thrice that")
    runs = parser.parse_args(arguments).runs
    print_machine(runs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recorded")
        idlers = {"recording": partial(idle_recording, path),
                  "with both rates 0": partial(idle_recording, path, *UNHURRIED_OPTIONS),
                  "in flight": partial(idle_in_flight, path)}
        for name, costs in interleave(idlers, runs).items():
            print(f"idle, {name}: {spread((cost[0] for cost in costs), 3)}% of a core, "
                  f"{spread((cost[1] for cost in costs), 1)} wakeups a second")
        for threads in 0, 5000:
            with Background(sys.executable, "-c", CROWD, threads, stdin=subprocess.PIPE) as crowd:
                crowd.wait_for_line("ready")
                starts = interleave({"gavial record": partial(gavial_start_ms, path),
                                     "--no-markers": partial(gavial_start_ms, path, "--no-markers"),
                                     "perf record": partial(perf_start_ms, path)}, 3 * runs)
            for name, times in starts.items():
                print(f"first event, with {threads:,} more threads, {name}: {spread(times, 1)} ms")
