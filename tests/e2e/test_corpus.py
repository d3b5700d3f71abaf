"""`gavial why`, given no hint, on each committed capture of the corpus."""

import pytest

from tests.corpus.scene import Truth
from tests.corpus.scenes import SCENES
from tests.corpus.score import judge
from tests.support.programs import TOP, gavial_json

COMMITTED = TOP / "tests/fixtures/corpus"
NAMES = sorted(path.stem for path in COMMITTED.glob("*.gav"))
# The checks that `why` is known to fail. docs/corpus.md has the reasons.
MISSES = {"sqlite-busy": {"culprit"}, "sqlite-cold-cache": {"victim"}}


def test_faults_and_healthy_runs_are_committed() -> None:
    assert {SCENES[name].fault is None for name in NAMES} == {False, True}


@pytest.mark.parametrize("name", NAMES)
def test_why_tells_the_truth(name: str) -> None:
    verdict = judge(SCENES[name], COMMITTED / f"{name}.gav")
    failed = {check for check, right in verdict.checks.items() if not right}
    assert failed == MISSES.get(name, set()), verdict


def why(name, *options):
    return gavial_json("why", COMMITTED / f"{name}.gav", *options)


def test_a_fault_that_recurs_is_one_entry_unless_all_are_asked_for():
    windows = Truth.load(COMMITTED / "cyclictest-recurring-hog.gav").windows
    fault, = (delay for delay in why("cyclictest-recurring-hog")["delays"] if delay["notable"])
    each = [delay for delay in why("cyclictest-recurring-hog", "-n", 0)["delays"]
            if delay["notable"] and delay["tid"] == fault["tid"]]
    assert fault["count"] == len(each) == len(windows) == 4
    assert fault["total_ns"] == sum(delay["waited_ns"] for delay in each)


@pytest.mark.parametrize("name, thread, period_ms, missed", [
    ("musl-condvar-hog", "control", 10, 1), ("musl-semaphore-spike", "control", 10, 1),
    ("deadline-overrun", "control", 10, 1), ("signal-major-faults", "control", 10, 1),
    ("gstreamer-healthy", "videotestsrc0:s", 1000 / 60, 0)])
def test_a_period_is_found_however_it_is_kept(name, thread, period_ms, missed):
    series, = (series for series in why(name)["series"] if series["comm"] == thread)
    assert series["period_ns"] == pytest.approx(period_ms * 1e6, rel=0.02)
    assert series["missed"] == missed


@pytest.mark.parametrize("name", [name for name in NAMES if not SCENES[name].fault])
def test_a_healthy_run_says_so_and_gives_the_kernel_no_deadline(name):
    answer = why(name)
    assert answer["summary"] == "Nothing stands out as a fault."
    assert all(series["deadline_ns"] is None for series in answer["series"]
               if series["comm"] == "gaviald" or series["comm"].startswith("kworker"))


@pytest.mark.parametrize("name", ["redis-client-leaves", "python-lull", "condvar-slows-down"])
def test_a_thread_with_less_work_missed_nothing(name):
    assert not any(series["missed"] for series in why(name)["series"])


def test_interrupts_off_are_placed_and_the_latency_is_split():
    delay = why("cyclictest-irqs-off")["delays"][0]
    harm = Truth.load(COMMITTED / "cyclictest-irqs-off.gav").harm_ns
    assert delay["irq_latency_ns"] + delay["thread_latency_ns"] == delay["latency_ns"]
    assert delay["irq_latency_ns"] == pytest.approx(harm, abs=100_000)
    assert (delay["causes"][0]["reason"], delay["causes"][0]["function"]) == (
        "irqs_off", "osnoise_main")


def test_a_hog_that_raises_its_own_priority_is_shown_with_that():
    cause = why("cyclictest-recurring-hog")["delays"][0]["causes"][0]
    assert (cause["reason"], cause["priority"]) == (None, 99 - 60)


def test_a_32_bit_programs_lock_has_its_address():
    answer = why("compat-mutex")
    assert int(answer["delays"][0]["causes"][0]["lock"]["address"], 16) < 1 << 32
    assert not any("futex" in lack for lack in answer["lacks"])


def test_a_wait_that_is_tried_again_is_charged_to_whoever_ends_it():
    delay = why("python-gil")["delays"][0]
    cause = delay["causes"][0]
    assert cause["ns"] > 0.9 * delay["waited_ns"] and "after each timeout" in cause["text"]


@pytest.mark.parametrize("name, reason", [
    ("python-flock", "file_lock"), ("poll-mmap-lock", "mmap_lock"), ("pipe-deadlock", "deadlock"),
    ("redis-fsync", "writeback"), ("signal-major-faults", "major_fault"), ("redis-stopped", "stop"),
    ("timerfd-memory-high", "reclaim"), ("systemd-freeze", "freeze")])
def test_a_cause_is_said_as_what_it_is(name, reason):
    assert why(name)["delays"][0]["causes"][0]["reason"] == reason


@pytest.mark.parametrize("name", NAMES)
def test_causes_add_up_and_no_function_rests_on_one_sample(name):
    for delay in why(name, "-n", 20)["delays"]:
        assert sum(cause["ns"] for cause in delay["causes"]) == delay["waited_ns"]
        assert not any(" for 1 of " in cause["text"] for cause in delay["causes"])


def test_the_kernels_own_threads_are_not_to_be_unpinned():
    cause = why("timerfd-ktimers-starved")["delays"][0]["causes"][0]
    assert cause["thread"]["comm"].startswith("ktimers/")
    assert cause["cure"].startswith("lower the priority of the thread that held")


def test_a_moment_always_has_an_answer():
    """One thread never runs in the capture, and the other is between two cycles."""
    for thread in "bio_close_file", "redis-cli":
        delays = why("redis-client-leaves", "--comm", thread, "--at", "+0.5s")["delays"]
        assert [delay["kind"] for delay in delays] == ["state"] and "slept" in delays[0]["text"]
