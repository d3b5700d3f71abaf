"""The GUI: two openings beside `gavial report`, its answers, its memory, and live latency.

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
    """Of the main thread, which paints."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def all_cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def time_report(path: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as cache:
        began = time.monotonic()
        with subprocess.Popen([GAVIAL, "report", path], stdout=subprocess.DEVNULL,
                              env={**os.environ, "XDG_CACHE_HOME": cache}) as process:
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


def open_whole(server: Server, began: float, title: str) -> int:
    """Asks for what the page does as a file opens. Returns the capture's duration."""
    duration: int = server.until("ended")["capture"]["duration"]
    server.call("processes")
    server.paint(0, duration, WIDTH, TRACKS + ["load:0"])
    print(f"  {title:<22}{time.monotonic() - began:.2f} s, "
          f"{all_cpu_seconds(server.pid):.2f} s of CPU")
    return duration


def move_about(server: Server, duration: int) -> None:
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


def measure_file(path: Path) -> None:
    print("  gavial report:        {:.2f} s, {:.2f} s of CPU".format(*time_report(path)))
    with tempfile.TemporaryDirectory() as cache:
        environment = {"XDG_CACHE_HOME": cache}
        began = time.monotonic()
        with Server(path, environment=environment) as server:
            move_about(server, open_whole(server, began, "first whole picture:"))
            print(f"  peak memory:          {memory_kib(server.pid, 'VmHWM') / 1024:.0f} MiB")
        began = time.monotonic()
        with Server(path, environment=environment) as server:
            open_whole(server, began, "second opening:")
        kept = sum(entry.stat().st_size for entry in Path(cache).glob("gavial/index/*"))
        print(f"  in the cache:         {kept >> 20} MiB", flush=True)


def measure_made(millions: int) -> None:
    with tempfile.NamedTemporaryFile(suffix=".gav") as file:
        subprocess.run([BUSY_CAPTURE, str(millions * 10**6), str(THREADS)], stdout=file, check=True)
        path = Path(file.name)
        print(f"\n{millions} million switches, {THREADS} threads, {path.stat().st_size >> 20} MiB")
        measure_file(path)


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
        measure_made(int(millions))
    measure_live()
