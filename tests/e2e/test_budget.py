"""gavial check --budget."""

import pytest

from tests.support.kernel import CPUS
from tests.support.programs import gavial, gavial_json
from tests.support.why import record


@pytest.fixture(scope="module")
def late(privileged, tmp_path_factory):
    path = tmp_path_factory.mktemp("budget") / "hog.gav"
    # Some kernels now and then withhold an event, and check then fails whatever the budget.
    for _ in range(10):
        record("hog", path)
        if gavial_json("check", path, status=None)["passed"]:
            return path
    pytest.fail("the kernel withheld events from ten captures in a row")


@pytest.fixture
def judge(tmp_path):
    def judge(capture, text, status):
        (tmp_path / "budget").write_bytes(text.encode())
        result = gavial_json("check", capture, "--budget", tmp_path / "budget", status=status)
        assert result["passed"] == (status == 0)
        return result["budget"]
    return judge


def test_each_limit_is_held_against_the_figure_of_the_report(late, judge):
    report = gavial_json("report", late)
    row = next(row for row in report["threads"] if row["comm"] == "audio")
    limits = judge(late, "[thread audio]\np99-latency = 1h\ncpu-share = 90%\nswitch-rate = 9000\n"
                         "missed-deadlines = 0\ndeadline = 1h\n", 0)
    assert [limit["found"] for limit in limits] == pytest.approx([
        row["latency"]["p99_ns"], 100 * row["run_ns"] / report["duration_ns"],
        row["switches"] * 1e9 / report["duration_ns"], 0])


def test_a_breach_is_named_with_its_why(late, judge, tmp_path):
    latency, missed, share = judge(
        late, "[thread audio]\nmax-latency = 5ms\nmissed-deadlines = 0\ncpu-share = 90\n", 1)
    assert (latency["passed"], missed["passed"], share["passed"]) == (False, False, True)
    assert latency["found"] > 15e6 and missed["found"] >= 1
    text = gavial("check", late, "--budget", tmp_path / "budget", status=1).stdout
    assert f"FAIL {latency['text']}" in text and latency["why"]["causes"][0]["text"] in text
    assert "1 of 3 limits hold" in text


def test_a_span_has_limits_too(privileged, judge, gav):
    record("marked", gav)
    longest, missed = judge(
        gav, "[span fill]\nmax-latency = 1h\nmissed-deadlines = 0\ndeadline = 15ms\n", 1)
    assert longest["passed"] and longest["found"] == missed["why"]["waited_ns"] > 20e6


def test_what_was_not_seen_fails(late, judge, gav):
    for heading in "thread video", "span decode":
        limit, = judge(late, f"[{heading}]\nmax-latency = 1h\n", 1)
        assert limit["found"] is None and "of that name" in limit["text"]
    record("none", gav, ())
    assert "no wakeups" in judge(gav, "[thread audio]\nmax-latency = 1h\n", 1)[0]["text"]


@pytest.mark.skipif(len(CPUS) < 2, reason="it needs a second CPU")
def test_time_in_a_gap_fails(privileged, judge, gav):
    record("none", gav, ("--wakeups", "--cpu", CPUS[-1]))
    assert "gap" in judge(gav, "[thread audio]\ncpu-share = 99\n", 1)[0]["text"]


def test_a_file_reads_as_people_save_it(late, judge):
    clean = judge(late, "[thread audio]\nmax-latency = 1h\n", 0)
    assert judge(late, "\ufeff [ Thread  audio ] \r\n  Max_Latency=1 H # why\r\n", 0) == clean


@pytest.mark.parametrize("text, message", [
    ("", "no limit"),
    ("max-latency = 1ms\n", "[thread NAME]"),
    ("[thread audio]\n", "has no limit"),
    ("[thread audio]\nmax-latency = 5\n", "has no unit"),
    ("[thread audio]\nmax-latncy = 5ms\n", "max-latency"),
    ("[span a]\ncpu-share = 5\n", "not for spans"),
    ("[span a]\nmissed-deadlines = 0\n", "no deadline")])
def test_a_mistake_is_named(late, tmp_path, text, message):
    (tmp_path / "budget").write_text(text)
    assert message in gavial("check", late, "--budget", tmp_path / "budget", status=2).stderr
