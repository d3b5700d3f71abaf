"""Which event -e means, and that each event keeps to its own stacks and each result to its file."""

import re

import pytest

from tests.support.programs import gavial, gavial_json, run
from tests.symbols.profiles import build, own_caches


@pytest.fixture(scope="module")
def busy(privileged, tmp_path_factory):
    """The end of a command line that captures one small program."""
    program = tmp_path_factory.mktemp("choosing") / "shares"
    return "--command-only", "--", build("shares", program, "-fno-omit-frame-pointer"), 100


@pytest.fixture
def top(tmp_path):
    return lambda *arguments: gavial_json("top", *arguments, env=own_caches(tmp_path))


def test_perf_lends_no_stacks_to_switches(busy, gav, tmp_path):
    data, environment = tmp_path / "perf.data", own_caches(tmp_path)
    gavial("record", "local", "-o", gav, "--call-graph", "dwarf", *busy, env=environment)
    gavial("export", gav, "--format", "perf", "-o", data, env=environment)
    report = run("unshare", "-m", "perf", "report", "-i", data, "--stdio").stdout
    tables = dict(re.findall(r"(?s)of event '(\S+)'(.*?)(?=# Samples:|\Z)", report))
    assert "heavy" in tables["cpu-clock"]
    assert "heavy" not in tables["sched:sched_switch"]


def test_a_filter_reaches_the_target(busy, top, gav):
    def samples(*filters):
        return top("local", "-e", "raw_syscalls:sys_enter", *filters, *busy)["total_samples"]

    assert 0 < samples("--filter", "id >= 0") and samples("--filter", "id == 99999") == 0
    for words in ("--filter", "id == 9"), ("-e", "cs", "--filter", "id == 9"):
        assert "must follow" in gavial("top", "local", *words, *busy, status=2).stderr
    gavial("record", "local", "-o", gav, *busy)
    assert "TARGET" in gavial("top", gav, "-e", "a:b", "--filter", "id == 9", status=2).stderr


def test_the_exact_name_comes_first(busy, top, gav):
    gavial("record", "local", "-o", gav, "-e", "page-faults:k/call-graph=fp/",
           "-e", "page-faults/call-graph=fp/", *busy)
    for typed in "page-faults", "page-faults:k", "faults", "faults:k":
        assert top(gav, "-e", typed)["event"] == "page-" + typed.removeprefix("page-")


@pytest.mark.parametrize("typed, name", [("page-faults/call-graph=fp/u", "page-faults:u"),
                                         ("page-faults/name=pf/", "pf"),
                                         ("page-faults/period=2/", "page-faults")])
def test_an_event_with_terms_has_stacks(busy, top, typed, name):
    result = top("local", "-e", typed, *busy)
    assert result["event"] == name
    assert result["total_frames"] > result["total_samples"] > 0


def test_stat_knows_aliases_and_its_cure_works(busy, gav):
    gavial("record", "local", "-o", gav, "-e", "page-faults", *busy)
    assert "page-faults" in gavial("stat", gav, "-e", "faults").stdout
    refusal = gavial("stat", gav, "-e", "sched:sched_switch", status=3).stderr
    gavial("record", "local", "-o", gav, "-e", re.search(r"with -e (\S+);", refusal)[1], *busy)
    assert "sched:sched_switch" in gavial("stat", gav, "-e", "sched:sched_switch").stdout


@pytest.mark.parametrize("command, option", [("flame", "-o"), ("migrate", "--flame-graph")])
def test_a_result_never_replaces_its_source(busy, gav, command, option):
    gavial("record", "local", "-o", gav, "-e", "sched:sched_migrate_task/call-graph=fp/", *busy)
    before = gav.read_bytes()
    assert "the source itself" in gavial(command, gav, option, gav, status=2).stderr
    assert gav.read_bytes() == before
