"""Captures that were recorded in each guest still read as they did, and cost no more to handle."""

import json
import platform
import re

import pytest

from tests.support import gav as reader
from tests.support.fixtures import ARCHITECTURES, FIXTURES, readings
from tests.support.programs import BUILD, GAVIAL, gavial_json, run


def known_part(found, expected):
    """Later releases may add keys."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: known_part(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(known_part, found, expected))
    return found


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_guests_capture_gives_its_expected_reports(arch):
    capture = FIXTURES / f"format-1-{arch}.gav"
    expected = json.loads(capture.with_suffix(".json").read_text())
    workload = expected.pop("workload")
    assert known_part(readings(capture), expected) == expected
    assert len(list(reader.samples(capture.read_bytes()))) == sum(
        event["delivered"] for event in expected["info"]["events"])
    sleeper, = (row for row in gavial_json("report", capture, "--to", workload["time"])["threads"]
                if row["tid"] == workload["tid"])
    assert workload["voluntary"][0] <= sleeper["voluntary"] <= workload["voluntary"][1]


def instructions(tmp_path, function, *command):
    done = run("valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/out",
               f"--toggle-collect={function}", *command)
    return int(re.search(r"Collected : (\d+)", done.stderr)[1]), done.stdout


@pytest.fixture
def switches(tmp_path):
    """Counts are steady where times are not, but only for one machine's instructions."""
    if platform.machine() != "x86_64":
        pytest.skip("the ceilings are for x86-64")
    run("sh", "-c", f"{BUILD}/tests/ui/busy-capture 200000 400 >{tmp_path}/busy.gav")
    return tmp_path / "busy.gav"


@pytest.mark.unsanitized
@pytest.mark.parametrize("ring, ceiling", [("made", 400), ("recorded", 2000)])
def test_instructions_to_drain_an_event(switches, ring, ceiling, tmp_path):
    capture = switches if ring == "made" else FIXTURES / "format-1-x86.gav"
    count, told = instructions(tmp_path, "drain_round", BUILD / "tests/bench/replay", capture)
    assert ceiling / 2 < count / json.loads(told)["events"] < ceiling
