"""gavial why, on programs whose delay has a planted cause."""

import re
import statistics

import pytest

from tests.support.flight import Flight, plant
from tests.support.kernel import CPUS
from tests.support.programs import WORKLOAD, Background, dump, gavial, gavial_json
from tests.support.why import LATENCY, planted_delay, record, verdict

CAUSES = {
    "hog": ("cpu", "hog"),
    "pinned": ("cpu", "hog"),
    "chain": ("blocked", "decoder"),
    "slow": ("running", "decoder"),
    "mutex": ("lock", "holder"),
    "inversion": ("inversion", "middle"),
    "inherit": ("lock", "holder"),
    "compute": ("running", "audio"),
}


def largest(kind, path, **more):
    told = record(kind, path, **more)
    delay = planted_delay(path, told)
    assert delay["from"] == told["from"] and 0 <= delay["to"] - told["to"] < 5e6
    assert delay["missed"] and delay["period_ns"] == 2_000_000
    cause = delay["causes"][0]
    assert (cause["kind"], cause["tid"]) == (CAUSES[kind][0], told[CAUSES[kind][1]]), delay
    return cause


def test_a_hog_is_named_with_its_priority_and_function(privileged, gav):
    cause = largest("hog", gav)
    assert (cause["function"], cause["priority"], cause["cpu"]) == ("crunch_numbers", 68, CPUS[-1])
    assert not cause["inferred"]


@pytest.mark.skipif(len(CPUS) < 2, reason="it needs a second CPU")
def test_a_cpu_that_idled_meanwhile_is_pointed_out(privileged, gav):
    # At first the daemon keeps the other CPU busy, reading the kernel's symbols.
    cause = largest("pinned", gav, after=1.5)
    assert cause["idle_cpu"] in CPUS[:-1] and 0 < cause["idle_ns"] <= cause["ns"]


def test_a_chain_is_followed_to_the_timer_at_its_end(privileged, gav):
    assert [(hop["comm"], hop["woken_by"]) for hop in largest("chain", gav)["chain"]] == [
        ("audio", "thread"), ("mixer", "thread"), ("decoder", "timer")]


@pytest.mark.parametrize("kind", ["compute", "slow"])
def test_long_work_is_named_by_its_function(privileged, gav, kind):
    cause = largest(kind, gav)
    assert cause["function"] == "resample_everything" and cause["usual_ns"] < cause["ns"] / 10


@pytest.mark.parametrize("kind", ["mutex", "inherit"])
def test_a_lock_is_named_by_its_symbol(privileged, gav, kind):
    # The holder outranks this thread, so the moment that it takes to yield is no inversion.
    with Background(WORKLOAD, "spin", 600, CPUS[-1]):
        lock = largest(kind, gav)["lock"]
    assert (lock["symbol"], lock["inherits"]) == ("buffer_lock", kind == "inherit")
    assert "inversion" not in gavial("why", gav, "--comm", "audio", "-v").stdout


def test_an_inversion_has_three_threads_and_a_cure(privileged, gav):
    cause = largest("inversion", gav)
    assert all(name in cause["text"] for name in ("holder", "middle", "buffer_lock"))
    assert "PTHREAD_PRIO_INHERIT" in cause["cure"]
    text = gavial("why", gav, "--comm", "audio", "--kind", "cycle").stdout
    assert cause["text"] in text and cause["cure"] in text


def test_a_span_is_explained_too(privileged, gav):
    told = record("marked", gav)
    delay, = gavial_json("why", gav, "--span", "fi*", "--at", told["to"] - 5_000_000)["delays"]
    assert (delay["kind"], delay["name"]) == ("span", "fill") and delay["usual_ns"] < 2e6
    assert told["from"] < delay["from"] < delay["to"] < told["to"]
    assert delay["causes"][0]["function"] == "resample_everything"


def test_a_timer_is_charged_from_its_expiry_until_it_fired(privileged, gav):
    """Any other timer of the CPU ends the slack, so its length is the kernel's to choose."""
    told = record("slack", gav, (*LATENCY, "-F", 0))
    wakeups = [event["time"] for event in dump(gav) if event["event"] == "sched:sched_waking"
               and event["fields"]["pid"] == told["audio"]]
    delay = planted_delay(gav, told)
    late = min(time for time in wakeups if time > told["from"]) - told["from"]
    charged = sum(cause["ns"] for cause in delay["causes"] if cause["kind"] in ("timer", "irq"))
    assert delay["from"] == told["from"] and "timer" in [cause["kind"] for cause in delay["causes"]]
    assert late <= charged < late + 1e6


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", CAUSES)
def test_19_of_20_runs_find_the_planted_cause(privileged, gav, kind):
    verdicts = [verdict(gav, record(kind, gav)) for _ in range(20)]
    print(kind, verdicts.count(CAUSES[kind]), "of 20")
    assert verdicts.count(CAUSES[kind]) >= 19, verdicts


def test_with_fewer_events_it_says_what_it_can_and_what_it_lacks(privileged, gav):
    told = record("mutex", gav, ("--wakeups", "-F", 0))
    cause = planted_delay(gav, told, "--period", "2ms")["causes"][0]
    assert (cause["kind"], cause["chain"][0]["waker"]["comm"]) == ("blocked", "holder")
    assert cause["lock"] is None and cause["function"] is None
    assert re.search("--preset latency.*futex", gavial("why", gav).stdout, re.DOTALL)


def test_an_ordinary_sleep_is_no_delay(privileged, gav):
    gavial("record", "local", "-o", gav, *LATENCY, "--", "sleep", "1")
    delays = gavial_json("why", gav, "--comm", "sleep")["delays"]
    assert all(delay["kind"] == "wait" and delay["waited_ns"] < 0.9e9 for delay in delays)


def test_leave_it_on_then_ask_why(privileged, tmp_path):
    with Flight(tmp_path, *LATENCY, "--trigger", "cycle:audio:12ms") as flight:
        told = plant("inversion")
        flight.await_snapshot()
        delay = gavial_json("why", flight.target, "--snapshot", "1")["delays"][0]
    assert delay["triggered"] and (delay["tid"], delay["from"]) == (told["audio"], told["from"])
    assert delay["causes"][0]["kind"] == "inversion"


def test_each_cycle_of_cyclictest_is_found_within_its_own_latency(privileged, gav):
    output = gavial("record", "local", "-o", gav, *LATENCY, "--", "cyclictest", "-v", "-N", "-l",
                    300, "-i", 2000, "-p", 40, "-t", 1, "--default-system").stdout
    theirs = [int(ns) for ns in re.findall(r"^ +0: +\d+: *(\d+)$", output, re.MULTILINE)]
    cycles = gavial_json("why", gav, "--comm", "cyclictest", "--kind", "cycle", "-n", 0)["delays"]
    ours = [cycle["latency_ns"] for cycle in sorted(cycles, key=lambda cycle: cycle["from"])
            if cycle["period_ns"] == 2_000_000]
    # Where the machine stalls, a timer can be past due when it is set, and two cycles are one;
    # or it fires while the thread still runs, which then waits for nothing.
    assert len(theirs) == 300 and 295 <= len(ours) <= 300 and ours.count(0) <= 5
    left = iter(theirs)
    assert all(any(mine <= its for its in left) for mine in ours), (ours, theirs)
    assert statistics.median(ours) > statistics.median(theirs) / 4


@pytest.mark.parametrize("options, message", [
    (("--kind", "nap"), "none of wait, span and cycle"),
    (("--at", "+1s", "--from", "+0s"), "not both"),
    (("--period", "soon"), "soon")])
def test_bad_usage(options, message):
    assert message in gavial("why", "a.gav", *options, status=2).stderr
