"""A pytest plugin that repeats a failed test only if the machine itself stood still meanwhile.

A test that depends on real time says how long a stall it can bear:

    @pytest.mark.real_time(bears_ms=10)

While the body of such a test runs, tests/programs/stall_witness.c watches every CPU. If an
assertion fails and a CPU stood still for longer than that, the evidence and the failure are
printed, and the test runs again with new function fixtures. Nothing else is ever repeated.
"""

import json
import os
import subprocess
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from tests.support.programs import BUILD

WITNESS = BUILD / "tests/programs/stall-witness"
MOST_RUNS = 3
# A shared machine stands still for a millisecond or two all the time, so that excuses nothing.
LEAST_BORNE_MS = 4
REPEATED = "repeated after a stall"


@dataclass(frozen=True)
class Stall:
    """A time in which a CPU was due to take a timer's interrupt, and did not."""

    cpu: int
    begin_ns: int
    end_ns: int

    @property
    def ms(self) -> float:
        return (self.end_ns - self.begin_ns) / 1e6

    def __str__(self) -> str:
        return (f"CPU {self.cpu} stood still for {self.ms:.1f} ms, until "
                f"{self.end_ns / 1e9:.6f} on the monotonic clock")


def read_stalls(lines: Sequence[str], period_ns: int) -> list[Stall]:
    """Each CPU's longest stall, from the witness's lines."""
    return [Stall(told["cpu"], told["from"] + period_ns, told["to"])
            for told in map(json.loads, lines) if told["to"] - told["from"] > period_ns]


@contextmanager
def watching(period_ns: int) -> Iterator[list[Stall]]:
    """Gives a list that holds each CPU's longest stall once the block has ended."""
    stalls: list[Stall] = []
    with subprocess.Popen([WITNESS, str(period_ns)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as witness:
        assert witness.stdout and witness.stdout.readline() == "watching\n"
        yield stalls
        stalls += read_stalls(witness.communicate()[0].splitlines(), period_ns)


# For a test whose assertion has just failed: the stalls that were longer than it bears.
_excuses: dict[pytest.Item, list[Stall]] = {}


def _borne_ms(item: pytest.Item) -> float | None:
    """None for a test that is never repeated. Only root can watch every CPU."""
    marker = item.get_closest_marker("real_time")
    return float(marker.kwargs["bears_ms"]) if marker and os.geteuid() == 0 else None


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        marker = item.get_closest_marker("real_time")
        if marker and marker.kwargs.get("bears_ms", 0) < LEAST_BORNE_MS:
            raise pytest.UsageError(f"{item.nodeid}: real_time needs bears_ms={LEAST_BORNE_MS} "
                                    "or more; a finer test belongs in a guest that counts "
                                    "instructions")


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    borne_ms = _borne_ms(item)
    if borne_ms is None:
        yield
        return
    # A period that is not round keeps the timer from locking onto a test's own.
    with watching(int(borne_ms * 249_989)) as stalls:
        outcome = yield
    if outcome.excinfo and issubclass(outcome.excinfo[0], AssertionError):
        _excuses[item] = [stall for stall in stalls if stall.ms > borne_ms]


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    borne_ms = _borne_ms(item)
    if borne_ms is None:
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for run in range(1, MOST_RUNS + 1):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failed = [report for report in reports if report.failed]
        excuses = _excuses.pop(item, [])
        if not excuses or len(failed) != 1 or run == MOST_RUNS:
            break
        evidence = f"{'; '.join(map(str, excuses))}, and it bears {borne_ms:g} ms"
        item.user_properties.append((REPEATED, evidence))
        terminal = item.config.get_terminal_writer()
        terminal.line(f"\n{failed[0].longreprtext}\n{item.nodeid}: {REPEATED}: {evidence}")
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
