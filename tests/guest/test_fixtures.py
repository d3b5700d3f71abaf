"""Records anew what the end-to-end tests read from tests/fixtures."""

import json
import os
import subprocess
import sys

import pytest

from tests.guest.checks import need, sleeper_of
from tests.guest.client import whole
from tests.guest.daemon import install
from tests.guest.fixtures import shared
from tests.guest.recapture import SCENES, recapture
from tests.guest.spec import usual
from tests.support.fixtures import ARCHITECTURES, FIXTURES, readings
from tests.support.programs import TOP


@pytest.mark.full
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_capture_with_most_kinds_of_events(arch, request, tmp_path):
    """With GAVIAL_UPDATE_FIXTURES set, this makes the fixture. A released one must never change."""
    with shared(request, usual(arch)) as guest:
        known = json.loads(guest.output(
            f"{install(guest)} -o /tmp/fixture.gav --wakeups -g -F 97 -e page-faults,irq:* "
            f"--buffer 64K -- {need(guest, 'workload')} count 1000"))
        capture = guest.get("/tmp/fixture.gav", tmp_path / "fixture.gav")
    assert whole(capture)["epochs"] > 1
    assert sleeper_of(capture, known)["voluntary"] >= known["voluntary"][0] > 900
    if os.environ.get("GAVIAL_UPDATE_FIXTURES"):
        (FIXTURES / f"format-1-{arch}.gav").write_bytes(capture.read_bytes())
        (FIXTURES / f"format-1-{arch}.json").write_text(
            json.dumps({"workload": known, **readings(capture)}, separators=(",", ":"))
            .replace('{"pid"', '\n{"pid"').replace('{"name"', '\n{"name"') + "\n")


@pytest.mark.full
def test_todays_daemon_records_the_same_answers(tmp_path):
    recapture(tmp_path, SCENES)
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "not real_time",
                    "tests/e2e/test_why.py", "tests/e2e/test_diff.py"], cwd=TOP, check=True,
                   env={**os.environ, "GAVIAL_CAPTURES": str(tmp_path)})
