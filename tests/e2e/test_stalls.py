"""The rule for repeating a test. tests/guest/test_lab.py shows the witness a real stall."""

import json
import os
import sys
import textwrap

import pytest

from tests.run import read_junit
from tests.support import stalls
from tests.support.kernel import CPUS, workload
from tests.support.programs import TOP, Background, Crash, run

pytestmark = [pytest.mark.usefixtures("privileged"), pytest.mark.unsanitized]

# Each run of a test leaves a letter in a file of its name, and its witness reports a planted stall.
SUITE = """
import contextlib, os, pathlib, pytest
from tests.support import stalls
from tests.support.programs import run

bears = pytest.mark.real_time(bears_ms=10)

@pytest.fixture
def runs(request, monkeypatch):
    def plant(ms):
        monkeypatch.setattr(stalls, "watching", lambda period: contextlib.nullcontext(
            [stalls.Stall(1, 10**9, 10**9 + ms * 10**6)]))
    plant(9 if "short" in request.node.name else 11)
    with open(request.node.name, "a") as file:
        file.write("x")
    yield len(pathlib.Path(request.node.name).read_text())
    assert "teardown" not in request.node.name

@bears
def test_passing(runs): pass
@bears
def test_failing_once(runs): assert runs > 1
@bears
def test_failing_always(runs): assert False
@bears
def test_short_stall(runs): assert runs > 1
@bears
def test_crashing(runs): runs > 1 or run("sh", "-c", "kill -KILL $$")
@bears
def test_bad_teardown(runs): assert runs > 1
def test_unmarked(runs): assert runs > 1
"""


def run_suite(folder, text, status):
    (folder / "test_made.py").write_text(textwrap.dedent(text))
    return run(sys.executable, "-m", "pytest", "-q", "-p", stalls.__name__, "--junitxml=out.xml",
               cwd=folder, env={**os.environ, "PYTHONPATH": TOP}, status=status)


def test_only_an_assertion_that_failed_in_a_long_stall_is_repeated(tmp_path):
    printed = run_suite(tmp_path, SUITE, status=1).stdout
    results = {result.name.partition("::")[2]: result
               for result in read_junit(tmp_path / "out.xml")}
    assert {name: (result.outcome, len((tmp_path / name).read_text()), len(result.stalls))
            for name, result in results.items()} == {
        "test_passing": ("passed", 1, 0),
        "test_failing_once": ("passed", 2, 1),
        "test_failing_always": ("failed", 3, 2),
        "test_short_stall": ("failed", 1, 0),
        "test_crashing": ("failed", 1, 0),
        "test_bad_teardown": ("failed", 1, 0),
        "test_unmarked": ("failed", 1, 0)}
    assert "test_failing_once: repeated after a stall: CPU 1 stood still for 11.0 ms" in printed


def test_a_crash_beside_a_test_fails_it(tmp_path):
    with pytest.raises(Crash), Background("sh", "-c", "kill -ABRT $$", cwd=tmp_path) as crashing:
        crashing.process.wait()


def test_a_test_must_bear_the_stalls_that_never_cease(tmp_path):
    text = "import pytest\n@pytest.mark.real_time(bears_ms=1)\ndef test_fine(): pass\n"
    assert "needs bears_ms=4 or more" in run_suite(tmp_path, text, status=4).stderr


def test_a_stall_counts_from_when_the_interrupt_was_due():
    lines = [json.dumps({"cpu": cpu, "from": 100, "to": to}) for cpu, to in ((0, 110), (1, 170))]
    assert stalls.read_stalls(lines, 10) == [stalls.Stall(1, 110, 170)]


@pytest.mark.real_time(bears_ms=200)
def test_a_real_time_hog_is_no_stall():
    with stalls.watching(1_000_000) as found:
        workload("hog", 0.3, CPUS[-1])
    assert 0 < max(stall.ms for stall in found) < 250
