"""Captures that were recorded in each guest still read as they did, and cost no more to handle."""

import json
import platform
import re

import pytest

from tests.support import gav as reader
from tests.support.fixtures import ARCHITECTURES, FIXTURES, readings
from tests.support.programs import BUILD, GAVIAL, gavial_json, run

SWITCHES = 200_000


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


def callgrind(tmp_path, *arguments):
    """Returns the instructions, the allocations, and what the program printed."""
    done = run("valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/out",
               "--compress-strings=no", *arguments)
    calls = re.findall(r"^cfn=(?:malloc|calloc|realloc)\ncalls=(\d+)",
                       (tmp_path / "out").read_text(), re.MULTILINE)
    return int(re.search(r"Collected : (\d+)", done.stderr)[1]), sum(map(int, calls)), done.stdout


def drain(tmp_path, capture):
    """Instructions and allocations, for each event."""
    count, allocations, told = callgrind(tmp_path, "--toggle-collect=drain_round",
                                         BUILD / "tests/bench/replay", capture)
    return count / json.loads(told)["events"], allocations / json.loads(told)["events"]


@pytest.fixture
def switches(tmp_path):
    """Counts are steady where times are not, but only for one machine's instructions."""
    if platform.machine() != "x86_64":
        pytest.skip("the ceilings are for x86-64")
    run("sh", "-c", f"{BUILD}/tests/ui/busy-capture {SWITCHES} 400 >{tmp_path}/busy.gav")
    return tmp_path / "busy.gav"


@pytest.mark.unsanitized
def test_instructions_to_drain_an_event(switches, tmp_path):
    """Each ceiling is about a sixth above the count. Lower it when the count falls."""
    instructions, allocations = drain(tmp_path, switches)
    assert 300 < instructions < 600 and 0 < allocations < 1 / 200
    assert 775 < drain(tmp_path, FIXTURES / "format-1-x86.gav")[0] < 1550


@pytest.mark.unsanitized
def test_instructions_to_report_a_switch(switches, tmp_path):
    assert 525 < callgrind(tmp_path, GAVIAL, "report", switches)[0] / SWITCHES < 1050
