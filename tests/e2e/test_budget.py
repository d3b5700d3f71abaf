"""gavial check --budget."""

import pytest

from tests.support import gav as reader
from tests.support.captures import CPU, capture, planted
from tests.support.kernel import CPUS
from tests.support.programs import gavial, gavial_json
from tests.support.why import record


@pytest.fixture
def late():
    return capture("hog")


@pytest.fixture
def judge(tmp_path):
    def judge(capture, text, status):
        (tmp_path / "budget").write_bytes(text.encode())
        result = gavial_json("check", capture, "--budget", tmp_path / "budget", status=status)
        assert result["passed"] == (status == 0)
        lines = gavial("check", capture, "--budget", tmp_path / "budget",
                       status=status).stdout.splitlines()
        verdicts = [line for line in lines if line.startswith(("Passed", "Failed"))]
        assert verdicts == lines[-1:] and verdicts[0].startswith("Failed" if status else "Passed")
        return result["budget"]
    return judge


def test_each_limit_is_held_against_the_figure_of_the_report(late, judge):
    report = gavial_json("report", late)
    row = next(row for row in report["threads"] if row["comm"] == "audio")
    limits = judge(late, "[thread audio]\ncpu-share = 90%\nswitch-rate = 9000\n"
                         "missed-deadlines = 0\ndeadline = 1h\n", 0)
    assert [limit["found"] for limit in limits] == pytest.approx([
        100 * row["run_ns"] / report["duration_ns"],
        row["switches"] * 1e9 / report["duration_ns"], 0])


def test_latency_runs_from_when_the_timer_was_due_as_in_cyclictest(judge):
    path, measured = planted("cyclictest")
    tid, = {row["tid"] for row in gavial_json("why", path)["series"]
            if row["comm"] == "cyclictest" and row["period_ns"] < 3e6}
    row, = [row for row in gavial_json("report", path)["threads"] if row["tid"] == tid]
    cycles, = [row for row in gavial_json("why", path)["series"] if row["tid"] == tid]
    # cyclictest reads its clock only once the thread is back from its system call.
    assert row["latency"]["max_ns"] < cycles["max_latency_ns"] < max(measured)
    limit, = judge(path, f"[thread cyclictest]\nmax-latency = {row['latency']['max_ns']}ns\n", 1)
    assert limit["found"] >= cycles["max_latency_ns"]


def test_a_timers_slack_is_no_latency(judge):
    path, told = planted("slack")
    assert told["to"] - told["from"] > 15e6
    assert judge(path, "[thread audio]\nmax-latency = 1ms\n", 0)[0]["found"] > 0


def test_a_shortfall_is_named_and_fails_no_limit_whose_breach_it_cannot_hide(judge, gav):
    def count_more(ledger):
        if ledger.settled:
            next(line for line in ledger.accounts if (line.cpu, line.event) == (CPU, waking)) \
                .counted += 3
    whole = capture("none").read_bytes()
    attrs, = reader.messages(whole, "Attrs")
    waking = [event.name for event in attrs.events].index("sched:sched_waking")
    gav.write_bytes(reader.edited(whole, "Ledger", count_more))
    assert f"3 sched:sched_waking on CPU {CPU}" in gavial("report", gav).stderr
    finding, = gavial_json("check", gav, status=1)["findings"]
    assert (finding["event"], finding["cpu"], finding["amount"]) == ("sched:sched_waking", CPU, 3)
    judge(gav, "[thread audio]\nmax-latency = 1ms\nmissed-deadlines = 0\ncpu-share = 50\n", 0)


def test_a_breach_is_named_with_its_why(late, judge, tmp_path):
    latency, missed, share = judge(
        late, "[thread audio]\nmax-latency = 5ms\nmissed-deadlines = 0\ncpu-share = 90\n", 1)
    assert (latency["passed"], missed["passed"], share["passed"]) == (False, False, True)
    assert latency["found"] > 15e6 and missed["found"] >= 1
    text = gavial("check", late, "--budget", tmp_path / "budget", status=1).stdout
    assert f"FAIL {latency['text']}" in text and latency["why"]["causes"][0]["text"] in text
    assert "2 of 3 limits exceeded" in text


def test_a_span_has_limits_too(judge):
    longest, missed = judge(
        capture("marked"),
        "[span fill]\nmax-latency = 1h\nmissed-deadlines = 0\ndeadline = 15ms\n", 1)
    assert longest["passed"] and longest["found"] == missed["why"]["waited_ns"] > 20e6


def test_what_was_not_seen_fails(late, judge):
    for heading in "thread video", "span decode":
        limit, = judge(late, f"[{heading}]\nmax-latency = 1h\n", 1)
        assert limit["found"] is None and "of that name" in limit["text"]
    limit, = judge(capture("shares-old"), "[thread shares]\nmax-latency = 1h\n", 1)
    assert limit["found"] is None and "no wakeups" in limit["text"]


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
