"""Leaves a daemon on under fork storms, dropped links and snapshots, and holds it to being flat."""

import itertools
import random
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.flight import Flight
from tests.support.kernel import descriptors, memory_kib
from tests.support.network import Cut, Cutter
from tests.support.programs import Background, Recorder, gavial, gavial_json

STORM = "while :; do for i in 1 2 3 4 5 6 7 8; do /bin/true & done; wait; sleep 0.01; done"
# The allocator's own ups and downs.
SLACK_KIB = 2048


def held(pid: int) -> tuple[int, int]:
    """Its resident KiB and its descriptors; the least of a while, since jobs come and go."""
    looks = []
    for _ in range(10):
        looks.append((memory_kib(pid), len(descriptors(pid))))
        time.sleep(0.1)
    return min(kib for kib, _ in looks), min(count for _, count in looks)


def one_round(flight: Flight, folder: Path) -> int:
    """Returns how many links were cut."""
    cuts = [Cut("reset", random.randrange(5_000, 100_000)) for _ in range(5)]
    with Cutter(flight.target, cuts) as cutter, \
            Recorder(cutter.target, folder / "run.gav", "-d", "3s", "--no-fetch") as recorder:
        flight.signal(signal.SIGUSR1)
        gavial("snapshot", flight.target, "-o", folder / "now.gav", "--no-fetch")
        recorder.finish()
    for name in "run.gav", "now.gav":
        assert gavial_json("info", folder / name)["complete"], name
    return cutter.made


def main(minutes: float) -> int:
    end, cuts, looks = time.monotonic() + 60 * minutes, 0, []
    with tempfile.TemporaryDirectory() as name, Background("sh", "-c", STORM), \
            Flight(Path(name, "saved"), "--buffer", "4M", "--wakeups", "--max-snapshots", 5,
                   "--flight-log", Path(name, "log.gav")) as flight:
        for number in itertools.count(1):
            cuts += one_round(flight, Path(name))
            looks.append(held(flight.process.pid))
            print(f"round {number}: {looks[-1][0]} KiB, {looks[-1][1]} descriptors", flush=True)
            if time.monotonic() > end and number >= 8:
                break
    # In the first quarter the buffer fills.
    quarter = len(looks) // 4
    early, late = ([statistics.median(values) for values in zip(*part)]
                   for part in (looks[quarter:2 * quarter], looks[-quarter:]))
    flat = late[0] <= early[0] + SLACK_KIB and late[1] <= early[1]
    print(f"{'flat' if flat else 'GROWING'} over {len(looks)} rounds and {cuts} cuts: "
          f"{early[0]:.0f} to {late[0]:.0f} KiB, {early[1]:.0f} to {late[1]:.0f} descriptors")
    return 0 if flat else 1


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 20))
