"""What has not ended when its thread dies or the capture stops counts, with its time so far."""

import time

import pytest

from tests.support.captures import capture
from tests.support.exporter import Exporter
from tests.support.flight import PLANTED, Flight
from tests.support.kernel import CPUS
from tests.support.programs import GAVIAL, Background, gavial, gavial_json, wait_for
from tests.support.replay import Replay
from tests.support.why import LATENCY

HOG = capture("hog")


def limit_of(path, tmp_path, text):
    (tmp_path / "budget").write_text(text)
    limit, = gavial_json("check", path, "--budget", tmp_path / "budget", status=1)["budget"]
    return limit


@pytest.mark.parametrize("stop, died", [(("--", "timeout", "-s", "KILL", 1), True),
                                        (("-d", "1s", "--"), False)], ids=["killed", "running"])
@pytest.mark.real_time(bears_ms=300)
def test_a_deadlock_breaks_its_budget_and_leads_why(privileged, gav, tmp_path, stop, died):
    gavial("record", "local", "-o", gav, *LATENCY, *stop, PLANTED, "deadlock", CPUS[-1])
    limit = limit_of(gav, tmp_path, "[span fill]\nmax-latency = 200ms\n")
    assert limit["unfinished"] and limit["found"] > 400e6 and "unfinished" in limit["text"]
    for kind in "span", "cycle":
        delay = gavial_json("why", gav, "--comm", "audio", "--kind", kind)["delays"][0]
        assert delay["ongoing"] and delay["waited_ns"] > 400e6 and "unfinished" in delay["text"]
        assert delay["died"] or not died
    assert limit_of(gav, tmp_path, "[thread audio]\nmissed-deadlines = 0\n")["found"] >= 1


def test_a_span_that_a_script_never_ends_lasts_to_the_end(privileged, gav, tmp_path):
    gavial("record", "local", "-o", gav, "--wakeups", "--",
           "sh", "-c", f"{GAVIAL} mark --begin flash; sleep 0.4")
    limit = limit_of(gav, tmp_path, "[span flash]\nmax-latency = 200ms\n")
    assert limit["unfinished"] and limit["found"] > 400e6
    delay, = gavial_json("why", gav, "--kind", "span")["delays"]
    assert (delay["name"], delay["ongoing"], delay["waited_ns"]) == ("flash", True, limit["found"])


def spans_of(path):
    """The longest of each name."""
    return {delay["name"]: (delay["ongoing"], delay["began_before"], delay["waited_ns"])
            for delay in gavial_json("why", path, "--kind", "span", "-n", 0)["delays"][::-1]}


def test_a_part_keeps_a_span_that_began_before_it(tmp_path):
    whole, part = capture("marked"), tmp_path / "part.gav"
    late = gavial_json("why", whole, "--kind", "span")["delays"][0]
    gavial("export", whole, "--from", late["from"] + 10**6, "--to", late["from"] + 11 * 10**6,
           "-o", part)
    assert spans_of(part) == {"fill": (True, True, 10**7)}


def test_a_snapshot_keeps_the_spans_that_began_before_its_window(privileged, gav, tmp_path):
    def begins_after(moment):
        time.sleep(0.2)
        info = flight.take(gav, "--before", "200ms", "--no-fetch")
        return info["from"] > moment and info

    with Flight(tmp_path / "snapshots", "--live-rate", "20ms") as flight, Background(
            PLANTED, "deadlock", CPUS[-1]):
        for option, name in ("--begin", "flash"), ("--begin", "done"), ("--end", "done"):
            gavial("mark", option, name)
        wait_for(lambda: flight.take(gav, "--no-fetch") and
                 spans_of(gav).get("fill", (0, 0, 0))[2] > 300e6, "the deadlock")
        stuck = gavial_json("info", gav)["to"]
        info = wait_for(lambda: begins_after(stuck), "a window that lacks the begins")
    throughout = (True, True, info["duration_ns"])
    assert spans_of(gav) == {"fill": throughout, "flash": throughout}
    assert limit_of(gav, tmp_path, "[span fill]\nmax-latency = 100ms\n")["unfinished"]
    gavial("export", gav, "-o", tmp_path / "copy.gav")
    assert spans_of(tmp_path / "copy.gav") == spans_of(gav)


def ten_ms_into_the_wait():
    return gavial_json("why", HOG, "--comm", "audio", "--kind", "wait")["delays"][0]["from"] + 10**7


def test_a_wait_under_way_is_in_the_report():
    options = (HOG, "--comm", "audio", "--to", ten_ms_into_the_wait())
    latency = gavial_json("report", *options)["latency"]
    assert (latency["max_ns"], latency["unfinished"], latency["max_unfinished"]) == (10**7, 1, True)
    assert ">10.000 ms" in gavial("report", *options).stdout
    assert not gavial_json("report", HOG, "--comm", "audio")["latency"]["unfinished"]


def test_the_exporter_counts_a_wait_before_it_ends(gav, tmp_path):
    gavial("export", HOG, "--to", ten_ms_into_the_wait(), "-o", gav)
    with Replay(gav.read_bytes()) as replay, Exporter(
            tmp_path,
            f"[one]\ntarget = {replay.target}\nthreads = audio\nbuckets = 1ms\n") as served:
        metrics = served.await_total(0.008, "unfinished_wakeup_latency_seconds")
    assert metrics.total("wakeup_latency_seconds_count") == 1 + metrics.total(
        "wakeup_latency_seconds_bucket", le="0.001")
