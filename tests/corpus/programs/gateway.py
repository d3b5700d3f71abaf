"""gateway.py gil | flock | lull: small Python services, which tell their own worst delay."""

import fcntl
import queue
import sys
import threading
import time
from collections.abc import Callable

PERIOD = 0.01


def name_thread(name: str) -> None:
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def poll_sensors(chore: Callable[[], object]) -> None:
    harm, last = 0, time.monotonic_ns()
    for _ in range(130):
        time.sleep(PERIOD)
        chore()
        now = time.monotonic_ns()
        harm, last = max(harm, now - last - int(PERIOD * 1e9)), now
    print("harm", harm)


def gil() -> None:
    def report() -> None:
        name_thread("report")
        time.sleep(0.7)
        began = time.monotonic_ns()
        sum(range(1_200_000))  # one call into C, which keeps the GIL
        print("fault", began, time.monotonic_ns())

    threading.Thread(target=report).start()
    poll_sensors(lambda: sum(range(500)))


def flock() -> None:
    def append() -> None:
        with open("readings", "a") as readings:
            fcntl.flock(readings, fcntl.LOCK_EX)
            readings.write("21.5\n")

    poll_sensors(append)


def lull() -> None:
    """A worker whose jobs come steadily, then not at all, then steadily, and then no more."""
    jobs: queue.Queue[int] = queue.Queue()
    waits = []

    def work() -> None:
        name_thread("worker")
        while sent := jobs.get():
            sum(range(2000))
            waits.append(time.monotonic_ns() - sent)

    threading.Thread(target=work).start()
    for _ in range(2):
        for _ in range(40):
            jobs.put(time.monotonic_ns())
            time.sleep(PERIOD)
        time.sleep(0.5)
    jobs.put(0)
    print("harm", max(waits))


if __name__ == "__main__":
    {"gil": gil, "flock": flock, "lull": lull}[sys.argv[1]]()
