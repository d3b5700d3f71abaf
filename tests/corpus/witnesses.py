"""Each reads a program's own output, and returns the delays that it shows, in nanoseconds."""

import re
from collections.abc import Callable
from itertools import pairwise

Witness = Callable[[str], list[int]]


def _numbers(pattern: str, log: str, unit: int = 1) -> list[int]:
    return [round(float(found) * unit) for found in re.findall(pattern, log, re.MULTILINE)]


def _gaps(times: list[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(times)]


def own_log(log: str) -> list[int]:
    return _numbers(r"^harm (\d+)$", log)


def steps(log: str) -> list[int]:
    return _gaps(_numbers(r"^step (\d+)$", log))


def cyclictest(log: str) -> list[int]:
    return _numbers(r"^T:.* Max: *(\d+)$", log, 10**3)


def redis_latency(log: str) -> list[int]:
    """`redis-cli --latency --raw` prints the least, the most, the mean and a count."""
    return _numbers(r"^\d+ (\d+) [\d.]+ \d+$", log, 10**6)


def gstreamer(log: str) -> list[int]:
    """The times between buffers at the sink, from GST_DEBUG=GST_SCHEDULING:5."""
    return _gaps(_numbers(r"^0:00:([\d.]+) .*<fakesink0:sink> calling chainfunction", log, 10**9))


def ab(log: str) -> list[int]:
    return _numbers(r"^ *100% +(\d+) \(longest request\)", log, 10**6)


def stamps(log: str) -> list[int]:
    """The times between lines that begin with [SECONDS], as those of `ping -D` do."""
    return _gaps(_numbers(r"^\[(\d+\.\d+)\]", log, 10**9))


def sqlite(log: str) -> list[int]:
    """Each statement's time, from `.timer on`."""
    return _numbers(r"^Run Time: real ([\d.]+)", log, 10**9)
