"""gavial why, on programs whose delay has a planted cause.

Most read captures of a guest that counts instructions, in which no other delay occurs.
"""

import re

import pytest

from tests.support.captures import CPU, planted
from tests.support.flight import Flight, plant
from tests.support.programs import GAVIAL, dump, gavial, gavial_json
from tests.support.why import LATENCY, planted_delay, record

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


def largest(kind, path, told):
    """The largest cause of the planted delay, which must be of the kind and thread planted."""
    delay = planted_delay(path, told)
    assert delay["from"] == told["from"] and 0 <= delay["to"] - told["to"] < 5e6
    assert delay["missed"] and delay["period_ns"] == 2_000_000
    cause = delay["causes"][0]
    assert (cause["kind"], cause["tid"]) == (CAUSES[kind][0], told[CAUSES[kind][1]]), delay
    return cause


def audio_series(path, told):
    series, = (series for series in gavial_json("why", path, "-p", told["audio"])["series"]
               if series["tid"] == told["audio"])
    return series


@pytest.mark.parametrize("kind", CAUSES)
def test_the_planted_delay_is_the_only_one_and_is_mostly_its_cause(kind):
    path, told = planted(kind)
    length = told["to"] - told["from"]
    assert largest(kind, path, told)["ns"] > 0.8 * length
    series = audio_series(path, told)
    assert (series["missed"], series["unsure"]) == (1, 0)
    # The thread reads its clock shortly before it sleeps.
    assert 0 <= series["max_ns"] - length < 20_000


def test_a_thread_on_time_misses_nothing():
    series = audio_series(*planted("none"))
    assert (series["count"], series["missed"], series["unsure"]) == (150, 0, 0)


def test_a_hog_is_named_with_its_priority_and_function():
    cause = largest("hog", *planted("hog"))
    assert (cause["function"], cause["priority"], cause["cpu"]) == ("crunch_numbers", 68, CPU)
    assert not cause["inferred"]


def test_a_cpu_that_idled_meanwhile_is_pointed_out():
    cause = largest("pinned", *planted("pinned"))
    assert cause["idle_cpu"] == 0 and 0.9 * cause["ns"] < cause["idle_ns"] <= cause["ns"]


def test_a_chain_is_followed_to_the_timer_at_its_end():
    chain = largest("chain", *planted("chain"))["chain"]
    assert [(hop["comm"], hop["woken_by"]) for hop in chain] == [
        ("audio", "thread"), ("mixer", "thread"), ("decoder", "timer")]


@pytest.mark.parametrize("kind", ["compute", "slow"])
def test_long_work_is_named_by_its_function(kind):
    cause = largest(kind, *planted(kind))
    assert cause["function"] == "resample_everything" and cause["usual_ns"] < cause["ns"] / 10


@pytest.mark.parametrize("kind", ["mutex", "inherit"])
def test_a_thread_that_the_holder_outranks_makes_no_inversion(kind):
    path, told = planted(f"{kind}-beside-a-spinner")
    assert largest(kind, path, told)["lock"]["inherits"] == (kind == "inherit")
    text = gavial("why", path, "--comm", "audio", "-v").stdout
    assert "released by holder" in text and "inversion" not in text


def test_an_inversion_has_three_threads_and_a_cure():
    path, told = planted("inversion")
    cause = largest("inversion", path, told)
    assert all(f"{name} ({told[name]})" in cause["text"] for name in ("audio", "holder", "middle"))
    assert "PTHREAD_PRIO_INHERIT" in cause["cure"]
    text = gavial("why", path, "--comm", "audio", "--kind", "cycle").stdout
    assert cause["cure"] in text
    hops = [next(line for line in text.splitlines() if line.endswith(hop)).index(hop)
            for hop in cause["lines"]]
    assert len(hops) == 3 and hops == sorted(set(hops)), "each is indented under the one before"


def test_a_cgroups_quota_is_inferred():
    delay = planted_delay(*planted("quota"))
    cause = delay["causes"][0]
    assert (cause["kind"], cause["inferred"], cause["name"]) == ("throttled", True, "/limited")
    assert cause["ns"] > 0.8 * delay["waited_ns"]


def test_a_slow_disk_is_told_by_the_stack_and_the_interrupt():
    cause = planted_delay(*planted("disk"))["causes"][0]
    assert (cause["kind"], cause["chain"][-1]["woken_by"]) == ("blocked", "softirq")
    assert cause["reason"] == "writeback"
    assert "ext4_sync_file" in [frame["name"] for frame in cause["chain"][0]["stack"]]


def test_a_span_is_explained_too():
    path, told = planted("marked")
    delay, = gavial_json("why", path, "--span", "fi*", "--at", told["to"] - 5_000_000)["delays"]
    assert (delay["kind"], delay["name"]) == ("span", "fill") and delay["usual_ns"] < 0.3e6
    assert told["from"] < delay["from"] < delay["to"] < told["to"]
    assert delay["causes"][0]["function"] == "resample_everything"


def test_a_timer_is_charged_from_its_expiry_until_it_fired():
    path, told = planted("slack")
    late = min(event["time"] for event in dump(path, "--from", told["from"])
               if event["event"] == "sched:sched_waking"
               and event["fields"]["pid"] == told["audio"]) - told["from"]
    delay = planted_delay(path, told)
    charged = sum(cause["ns"] for cause in delay["causes"] if cause["kind"] in ("timer", "irq"))
    assert delay["from"] == told["from"] and delay["causes"][0]["kind"] == "timer"
    assert 20e6 <= late <= charged < late + 20_000


def test_with_fewer_events_it_says_what_it_can_and_what_it_lacks():
    path, told = planted("mutex-wakeups-only")
    cause = planted_delay(path, told, "--period", "2ms")["causes"][0]
    assert (cause["kind"], cause["chain"][0]["waker"]["comm"]) == ("blocked", "holder")
    assert cause["lock"] is None and cause["function"] is None
    assert re.search("--preset latency.*futex", gavial("why", path).stdout, re.DOTALL)


def test_an_ordinary_sleep_is_no_delay():
    """Each capture begins with a `sleep 2`, whose wakeup is all that there is to explain."""
    path = planted("none")[0]
    sleeper, = gavial_json("report", path, "--comm", "sleep")["threads"]
    assert sleeper["sleeping_ns"] >= 2e9
    delays = gavial_json("why", path, "--comm", "sleep", "-n", 0)["delays"]
    assert {delay["kind"] for delay in delays} == {"wait"}
    assert sum(delay["waited_ns"] for delay in delays) < 1e6


def test_each_cycle_of_cyclictest_is_found_within_its_own_latency():
    path, theirs = planted("cyclictest")
    cycles = gavial_json("why", path, "--comm", "cyclictest", "--kind", "cycle", "-n", 0)["delays"]
    ours = [cycle["latency_ns"] for cycle in sorted(cycles, key=lambda cycle: cycle["from"])
            if cycle["period_ns"] == 2_000_000]
    assert len(ours) == len(theirs) == 300
    # It reads its clock after the return from the kernel, and after any interrupt that comes first.
    assert all(0 < its - mine < 30_000 for mine, its in zip(ours, theirs)), (ours, theirs)


@pytest.mark.real_time(bears_ms=4)
def test_on_this_kernel_an_inversion_is_found_and_its_lock_named(privileged, gav):
    cause = largest("inversion", gav, record("inversion", gav))
    assert (cause["lock"]["symbol"], cause["lock"]["inherits"]) == ("buffer_lock", False)
    assert "buffer_lock" in cause["text"]


@pytest.mark.real_time(bears_ms=4)
def test_leave_it_on_then_ask_why(privileged, tmp_path):
    with Flight(tmp_path, *LATENCY, "--trigger", "cycle:audio:12ms") as flight:
        told = plant("inversion")
        flight.await_snapshot()
        delay = gavial_json("why", flight.target, "--snapshot", "1")["delays"][0]
    assert delay["triggered"] and (delay["tid"], delay["from"]) == (told["audio"], told["from"])
    assert delay["causes"][0]["kind"] == "inversion"


def test_a_span_around_other_programs_is_charged_to_them(privileged, gav):
    """It begins and ends in two processes, and 300 more run within it."""
    work = "for _ in $(seq 300); do env true; done; sleep 0.5"
    gavial("record", "local", "-o", gav, "--wakeups", "-F", 0, "-m", "8M", "--", "sh", "-c",
           f"{GAVIAL} mark --begin build; {work}; {GAVIAL} mark --end build")
    span, = gavial_json("why", gav, "--span", "build")["delays"]
    causes = span["causes"]
    assert sum(cause["ns"] for cause in causes if cause["comm"] == "sleep") >= 0.5e9
    assert max(cause["threads"] for cause in causes if cause["comm"] == "true") > 250
    assert not any("too many" in cause["text"] for cause in causes)


@pytest.mark.parametrize("options, message", [
    (("--kind", "nap"), "none of wait, span and cycle"),
    (("--at", "+1s", "--from", "+0s"), "not both"),
    (("--period", "soon"), "soon")])
def test_bad_usage(options, message):
    assert message in gavial("why", "a.gav", *options, status=2).stderr
