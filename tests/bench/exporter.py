"""gavial exporter following many boards that are replayed on loopback: its CPU and memory."""

import argparse
import tempfile
import time
from pathlib import Path

from tests.bench.recorders import cpu_ns
from tests.support.exporter import Exporter
from tests.support.kernel import memory_kib
from tests.support.programs import gavial
from tests.support.replay import Replay

SETTLING = 8
SCRAPE_INTERVAL = 15


def record(path: Path, seconds: int) -> None:
    """With the exporter's own options. Each cycle of 360 us is two switches and a wakeup."""
    gavial("record", "local", "-o", path, "-F", 0, "--wakeups", "--live-rate", "500ms",
           "--poll-rate", "1s", "--", "cyclictest", "-q", "-t", 1, "-i", 360, "-D", seconds,
           "--default-system")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("./dev bench exporter", description=__doc__)
    parser.add_argument("--boards", type=int, default=100, help="how many (100)")
    parser.add_argument("--seconds", type=int, default=30, help="to measure for (30)")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "board.gav")
        record(capture, options.seconds + 2 * SETTLING)
        with Replay(capture.read_bytes(), options.boards) as replay, Exporter(
                Path(folder), "threads = cyclictest\n" + "".join(
                    f"[board-{number}]\ntarget = {target}\n"
                    for number, target in enumerate(replay.targets))) as exporter:
            time.sleep(SETTLING)
            first, began, used = exporter.scrape(), time.monotonic(), cpu_ns(exporter.pid)
            for turn in range(options.seconds * options.boards // SCRAPE_INTERVAL):
                exporter.scrape(f"board-{turn % options.boards}")
                time.sleep(max(0, began + (turn + 1) * SCRAPE_INTERVAL / options.boards
                               - time.monotonic()))
            last, seconds = exporter.scrape(), time.monotonic() - began
            used, peak = cpu_ns(exporter.pid) - used, memory_kib(exporter.pid, "VmHWM")
    switches = last.total("context_switches_total") - first.total("context_switches_total")
    print(f"{last.total('link_up'):.0f} of {options.boards} boards up, at "
          f"{switches / seconds / options.boards:,.0f} switches a second each,\n"
          f"for {seconds:.0f} s: {used / seconds / 1e9:.2f} of a core, "
          f"and at most {peak / 1024:.0f} MiB")
