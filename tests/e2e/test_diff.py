"""gavial diff, on a guest's captures of programs whose difference is known."""

import re
import shutil

import pytest

from tests.support.captures import capture, planted
from tests.support.programs import TOP, gavial, gavial_json
from tests.symbols.profiles import SHARES

FIXTURE = TOP / "tests/fixtures/format-1.gav"
# Two captures of one program, and one of a build whose light() has 10 points more.
OLD, AGAIN, NEW = (capture(f"shares-{name}") for name in ("old", "again", "new"))


def shares(old, new):
    return {row["name"]: row for row in gavial_json("diff", old, new)["functions"]
            if row["figure"] == "self" and row["name"] in SHARES}


def test_an_unchanged_program_does_not_differ_though_it_runs_longer():
    assert {name: row["verdict"] for name, row in shares(OLD, AGAIN).items()} == {
        name: "noise" for name in SHARES}


def test_ten_points_in_one_function_are_found():
    light = shares(OLD, NEW)["light"]
    assert light["verdict"] == "more" and light["significant"]
    assert light["new"] - light["old"] == pytest.approx(0.1, abs=0.01)
    assert shares(NEW, OLD)["light"]["verdict"] == "less"
    text = gavial("diff", OLD, NEW).stdout
    assert {line.split()[0] for line in text.splitlines() if line.endswith("MORE")} == {"light"}


def test_the_flame_graph_is_written_beside_the_tables(tmp_path):
    page = tmp_path / "diff.html"
    assert "MORE" in gavial("diff", OLD, NEW, "--flame-graph", page).stdout
    assert '"verdict":"more"' in page.read_text().replace(" ", "")


@pytest.mark.parametrize("victim", [OLD, NEW], ids=["old", "new"])
def test_the_flame_graph_replaces_neither_capture(tmp_path, victim):
    old, new = (shutil.copy(path, tmp_path) for path in (OLD, NEW))
    said = gavial("diff", old, new, "--flame-graph", tmp_path / victim.name, status=2).stderr
    assert "the source itself" in said
    assert (tmp_path / victim.name).read_bytes() == victim.read_bytes()


def test_threads_are_compared_by_name():
    old, new = capture("periodic"), capture("spin")
    diff = gavial_json("diff", old, new)
    rows = {(row["name"], row["figure"]): row for row in diff["threads"]}
    assert rows["periodic", "switch_rate"]["only_in"] == "old"
    assert rows["periodic", "switch_rate"]["verdict"] == "less"
    assert rows["spin", "cpu"]["only_in"] == "new"
    report = gavial_json("report", new, "--comm", "spin")
    assert rows["spin", "cpu"]["new"] == pytest.approx(
        report["threads"][0]["run_ns"] / report["duration_ns"], rel=0.01)
    assert any("functions are not compared" in note["cause"] for note in diff["notes"])

    same = gavial_json("diff", old, old)
    assert same["differences"] == 0
    verdicts = {row["figure"]: row["verdict"] for row in same["threads"]
                if row["name"] == "periodic"}
    assert (verdicts["latency_p50"], verdicts["latency_max"]) == ("noise", "unjudged")


def test_a_wait_that_never_ended_is_marked_and_not_passed_over(gav):
    old, (whole, told) = capture("none"), planted("hog")
    gavial("export", whole, "--to", told["from"] + 15_000_000, "-o", gav)
    threads = gavial_json("diff", old, gav, "--comm", "audio")["threads"]
    row, = (row for row in threads if (row["name"], row["figure"]) == ("audio", "latency_max"))
    assert (row["old_unfinished"], row["new_unfinished"]) == (False, True)
    assert row["old"] < 1e6 and 14.9e6 < row["new"] < 15e6
    text = gavial("diff", old, gav, "--comm", "audio").stdout
    assert re.search(r"^audio +[\d.]+ us +>14\.9\d+ ms ", text, re.MULTILINE)
    assert re.search(r"\n\d+ more could not be judged\.\n$", text)


@pytest.mark.parametrize("arguments, message", [
    ([FIXTURE], "OLD or NEW"),
    ([FIXTURE, "local"], "diff compares saved captures"),
    (["-", "-"], "only one of the two"),
    ([FIXTURE, FIXTURE, "--flame-graph", "-"], "--flame-graph takes a file"),
])
def test_bad_usage(arguments, message):
    assert message in gavial("diff", *arguments, status=2).stderr
