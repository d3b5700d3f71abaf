"""The daemon finds out how the kernel records prev_state, and every user of states follows it."""

import os
import re
import sys

import pytest

from tests.support import gav as reader
from tests.support.flight import PLANTED, Flight
from tests.support.kernel import CPUS, with_tracefs
from tests.support.programs import (FAULTY_GAVIALD, GAVIALD, SWITCH, Background, dump, gavial_json,
                                    run)

pytestmark = pytest.mark.usefixtures("privileged")
FLAGS, SHIFTED = 1, 2  # of StateEncoding
SLEEPING = 1
NAPS = "import time\nfor _ in range(20): time.sleep(0.005)"


@pytest.fixture
def shifted_kernel():
    """The environment in which gaviald-faulty's kernel records prev_state one bit too high."""
    text = run(*with_tracefs("cat", "/sys/kernel/tracing/events/sched/sched_switch/format")).stdout
    number = re.search(r"^ID: (\d+)", text, re.MULTILINE)[1]
    offset = re.search(r"prev_state;\s+offset:(\d+)", text)[1]
    return {**os.environ, "FAULT_SHIFTED": f"{number} {offset}"}


def encoding_in(path):
    (attrs,) = reader.messages(path.read_bytes(), "Attrs")
    return next(kind.state_encoding for kind in attrs.events if kind.name == SWITCH)


def assert_naps_are_sleeps(path):
    pid = gavial_json("info", path)["command"]["pid"]
    states = [event["fields"]["prev_state"] for event in dump(path)
              if event["event"] == SWITCH and event["fields"]["prev_pid"] == pid]
    assert states.count(SLEEPING) >= 15


def test_this_kernel_records_the_flags_that_it_prints(gav):
    run(GAVIALD, "-o", gav, "-F", 0, "--", sys.executable, "-c", NAPS)
    assert encoding_in(gav) == FLAGS
    assert_naps_are_sleeps(gav)


def test_a_shift_is_found_and_undone(gav, shifted_kernel):
    run(FAULTY_GAVIALD, "-o", gav, "-F", 0, "--", sys.executable, "-c", NAPS, env=shifted_kernel)
    assert encoding_in(gav) == SHIFTED
    assert_naps_are_sleeps(gav)


def test_a_trigger_learns_a_period_from_shifted_sleeps(tmp_path, shifted_kernel):
    with Flight(tmp_path / "snapshots", "--trigger", "cycle:audio:100ms", program=FAULTY_GAVIALD,
                env=shifted_kernel) as flight, Background(PLANTED, "stuck", CPUS[-1]) as stuck:
        cause = gavial_json("info", flight.await_snapshot())["cause"]
    assert (cause["kind"], cause["tid"], cause["ongoing"]) == ("cycle", stuck.pid, True)
    assert abs(cause["period_ns"] - 2_000_000) < 500_000
