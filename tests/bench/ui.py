"""The GUI: its first picture beside `gavial report`, its answers, its memory, and live latency.

Usage: ./dev bench ui [MILLIONS OF SWITCHES...]   (10 and 100)
"""

import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.kernel import memory_kib
from tests.support.programs import GAVIAL, Daemon
from tests.ui.server import BUSY_CAPTURE, Server

THREADS = 2000
WIDTH = 1600
# What a tall window shows, with one process open.
TRACKS = ([f"cpu:{cpu}" for cpu in range(8)] + [f"process:{index}" for index in range(12)] +
          [f"thread:{index}" for index in range(20)])


def cpu_seconds(pid: int) -> float:
    """Of the main thread, which builds the timeline and answers."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def time_report(path: Path) -> tuple[float, float]:
    began = time.monotonic()
    with subprocess.Popen([GAVIAL, "report", path], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime


def windows(duration: int) -> list[tuple[int, int]]:
    """From the whole capture down to a microsecond, at a few places, with a pan at each step."""
    chance = random.Random(4)
    found = []
    for _ in range(4):
        centre, length = chance.randrange(duration), duration
        while length >= 1000:
            start = max(0, min(centre - length // 2, duration - length))
            panned = min(start + length // 3, duration - length)
            found += [(start, start + length), (panned, panned + length)]
            length //= 2
    return found


def spread(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    return (f"median {1e3 * statistics.median(ordered):.1f} ms, 95% "
            f"{1e3 * ordered[len(ordered) * 95 // 100]:.1f} ms, most {1e3 * ordered[-1]:.1f} ms")


def measure_file(millions: int) -> None:
    with tempfile.NamedTemporaryFile(suffix=".gav") as file:
        subprocess.run([BUSY_CAPTURE, str(millions * 10**6), str(THREADS)], stdout=file, check=True)
        path = Path(file.name)
        print(f"\n{millions} million switches, {THREADS} threads, {path.stat().st_size >> 20} MiB")
        print("  gavial report:        {:.2f} s, {:.2f} s of CPU".format(*time_report(path)))
        began = time.monotonic()
        with Server(path) as server:
            duration = server.until("ended")["capture"]["duration"]
            server.call("processes")
            server.paint(0, duration, WIDTH, TRACKS + ["load:0"])
            print(f"  first whole picture:  {time.monotonic() - began:.2f} s, "
                  f"{cpu_seconds(server.pid):.2f} s of CPU")
            walls, costs, sharpenings = [], [], []
            for window in windows(duration):
                began, used = time.monotonic(), cpu_seconds(server.pid)
                rough = server.paint(*window, WIDTH, TRACKS, sharp=False)["rough"]
                walls.append(time.monotonic() - began)
                costs.append(cpu_seconds(server.pid) - used)
                if rough:
                    server.paint(*window, WIDTH, TRACKS)
                    sharpenings.append(cpu_seconds(server.pid) - used)
            print(f"  {len(walls)} pans and zooms:   {spread(walls)}")
            print(f"    of CPU:             {spread(costs)}")
            if sharpenings:
                print(f"    {len(sharpenings)} were rough at first; until sharp, of CPU: "
                      f"{spread(sharpenings)}")
            peak_mib = memory_kib(server.pid, "VmHWM") / 1024
            print(f"  peak memory:          {peak_mib:.0f} MiB", flush=True)


def measure_live() -> None:
    """The daemon is on this machine, so its clock is ours."""
    with Daemon() as daemon, Server(daemon.target) as server:
        state = server.until("live")
        ages: list[float] = []
        horizon = 0
        while len(ages) < 200:
            state = server.call("state", seen=state["version"])
            start, end = state["capture"]["start"], state["capture"]["duration"]
            reached = server.paint(max(0, end - 10**10), end + 1, WIDTH, TRACKS)["horizon"]
            if horizon and reached > horizon:
                ages.append(time.monotonic() - (start + horizon) / 1e9)
            horizon = reached
    print(f"\nLive, from the oldest event of a picture until the page has it: {spread(ages)}")


def main(arguments: list[str]) -> None:
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")
    for millions in arguments or ["10", "100"]:
        measure_file(int(millions))
    measure_live()
