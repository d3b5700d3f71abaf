"""gavial diff, on programs whose difference is known."""

from types import SimpleNamespace

import pytest

from tests.support.kernel import CPUS
from tests.support.programs import TOP, WORKLOAD, gavial, gavial_json
from tests.symbols.profiles import SHARES, build, own_caches

FIXTURE = TOP / "tests/fixtures/format-1.gav"


@pytest.fixture(scope="module")
def runs(privileged, tmp_path_factory):
    """Two captures of one program, and one of a build whose light() has 10 points more."""
    folder = tmp_path_factory.mktemp("diff")
    environment = own_caches(folder)

    def record(name, milliseconds, *flags):
        program = build("shares", folder / name / "shares", "-fno-omit-frame-pointer", *flags)
        gavial("record", "local", "-o", folder / f"{name}.gav", "--command-only", "-g", "-F", 4999,
               "--", program, milliseconds, env=environment)
        return folder / f"{name}.gav"

    def shares(old, new):
        diff = gavial_json("diff", old, new, env=environment)
        return {row["name"]: row for row in diff["functions"]
                if row["figure"] == "self" and row["name"] in SHARES}
    return SimpleNamespace(old=record("old", 2100), again=record("again", 2700),
                           new=record("new", 2100, "-DLIGHT=225"), shares=shares,
                           environment=environment)


def test_an_unchanged_program_does_not_differ_though_it_runs_longer(runs):
    assert {name: row["verdict"] for name, row in runs.shares(runs.old, runs.again).items()} == {
        name: "noise" for name in SHARES}


def test_ten_points_in_one_function_are_found(runs):
    light = runs.shares(runs.old, runs.new)["light"]
    assert light["verdict"] == "more" and light["significant"]
    assert light["new"] - light["old"] == pytest.approx(0.1, abs=0.03)
    assert runs.shares(runs.new, runs.old)["light"]["verdict"] == "less"
    text = gavial("diff", runs.old, runs.new, env=runs.environment).stdout
    assert any(line.split()[0] == "light" for line in text.splitlines() if line.endswith("MORE"))


def test_the_flame_graph_is_written_beside_the_tables(runs, tmp_path):
    page = tmp_path / "diff.html"
    gavial("diff", runs.old, runs.new, "--flame-graph", page, env=runs.environment)
    assert '"verdict":"more"' in page.read_text().replace(" ", "")
    kept = runs.old.read_bytes()
    assert gavial("diff", runs.old, runs.new, "--flame-graph", runs.old, status=None).returncode
    assert runs.old.read_bytes() == kept


def test_threads_are_compared_by_name(privileged, tmp_path):
    for kind in "periodic", "spin":
        gavial("record", "local", "-o", tmp_path / f"{kind}.gav", "--wakeups", "-F", 0, "--",
               WORKLOAD, kind, 0.6, CPUS[0])
    old, new = tmp_path / "periodic.gav", tmp_path / "spin.gav"
    diff = gavial_json("diff", old, new)
    rows = {(row["name"], row["figure"]): row for row in diff["threads"]}
    assert rows["periodic", "switch_rate"]["only_in"] == "old"
    assert rows["periodic", "switch_rate"]["verdict"] == "less"
    assert rows["spin", "cpu"]["only_in"] == "new"
    report = gavial_json("report", new, "--comm", "spin")
    assert rows["spin", "cpu"]["new"] == pytest.approx(
        report["threads"][0]["run_ns"] / report["duration_ns"], rel=0.1)
    assert any("functions are not compared" in note["cause"] for note in diff["notes"])

    same = gavial_json("diff", old, old)
    assert same["differences"] == 0
    verdicts = {row["figure"]: row["verdict"] for row in same["threads"]
                if row["name"] == "periodic"}
    assert (verdicts["latency_p50"], verdicts["latency_max"]) == ("noise", "unjudged")


@pytest.mark.parametrize("arguments, message", [
    ([FIXTURE], "OLD or NEW"),
    ([FIXTURE, "local"], "diff compares saved captures"),
    (["-", "-"], "only one of the two"),
    ([FIXTURE, FIXTURE, "--flame-graph", "-"], "--flame-graph takes a file"),
])
def test_bad_usage(arguments, message):
    assert message in gavial("diff", *arguments, status=2).stderr
