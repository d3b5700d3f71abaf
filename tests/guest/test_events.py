"""Events that need a guest: a PMU, hotplug, cgroups, throttling and the lack of privileges."""

import json

import pytest

from tests.guest.checks import cgroup, sample_rate_limit, sysctl
from tests.guest.daemon import install, serve
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.support.counters import OTHER_FAULTS, PAGES, TOUCHED, counters, value
from tests.support.programs import SWITCH, TOP, Recorder, account, dump, gavial_json

TOUCH = f"toucher {PAGES}"
SPIN = "sh -c 'while :; do :; done'"


@pytest.fixture
def gav(tmp_path):
    return tmp_path / "guest.gav"


def with_toucher(guest):
    if guest.run("command -v toucher", check=False).returncode != 0:
        guest.compile(TOP / "tests/programs/toucher.c", ["-pthread"])
    return guest


def capture(guest, gav, arguments, program=None):
    guest.run(f"rm -f /tmp/events.gav*; {program or install(guest)} --output /tmp/events.gav "
              + arguments)
    guest.get("/tmp/events.gav", gav)


@pytest.mark.full
def test_cycles_by_every_name_and_when_multiplexed(arm64):  # noqa: F811
    """QEMU's Cortex-A53 counts a cycle each nanosecond, on any of seven counters."""
    # An emulated daemon is slow enough to outweigh the spinner, on a CPU that they share.
    with serve(arm64, options="--affinity 0,2-3") as daemon, \
            arm64.spawn(f"nice -n -20 taskset -c 1 {SPIN}") as spinner:
        def stat(*options):
            return gavial_json("stat", daemon.target, "-d", "700ms", *options)
        listed = gavial_json("list", daemon.target, "hw", "pmu")
        offers = {offer["name"] for offer in listed["events"]}
        assert "cycles" in offers and "instructions" not in offers
        pmu = next(name for name in offers if name.endswith("/cpu_cycles/")).split("/")[0]
        names = ["cycles", "cpu_cycles", "r11", f"{pmu}/event=0x11/"]
        few = stat("-p", spinner.pid, "-e", ",".join(names) + ",instructions")
        many = stat("-C", 1, "-e", ",".join(f"r11/name=c{i}/" for i in range(12)))
        charged = stat("-C", 1, "--per-thread", "-e", "task-clock,cycles")
    assert "no PMU" in counters(few)["instructions"]["error"]
    for counter in map(counters(few).get, names):
        assert not counter["scaled"]
        assert counter["value"] == pytest.approx(counter["time_running"], rel=0.2)
    assert any(counter["scaled"] for counter in many["counters"])
    for counter in many["counters"]:
        assert counter["value"] == pytest.approx(counter["time_enabled"], rel=0.25)
    assert charged["threads"][0]["tid"] == spinner.pid
    assert value(charged["threads"][0], "cycles") > 0.6 * value(charged, "cycles")


def test_cycles_drive_the_sampling(arm64, gav):  # noqa: F811
    with arm64.spawn(f"taskset -c 1 {SPIN}") as spinner:
        capture(arm64, gav, f"-d 500ms -p {spinner.pid} -e cycles -c 5000000")
    thread = gavial_json("report", gav, "-p", spinner.pid)["threads"][0]
    # A guest that is kept waiting takes its overflows late, and so has fewer.
    assert 5 < thread["samples"] < 1.2 * thread["run_ns"] / 5e6


def test_a_sampled_event_with_no_room_on_the_pmu_is_a_gap(arm64, gav):  # noqa: F811
    events = ",".join(f"r11/name=c{i}/" for i in range(9))
    capture(arm64, gav, f"-d 100ms -C 1 -c 50000000 -e {events}")
    gaps = gavial_json("info", gav, "-C", 1)["gaps"]
    assert 0 < sum("no room for c" in gap["detail"] for gap in gaps) < 9


@pytest.mark.full
def test_counts_and_the_ledger_go_on_across_hotplug(x86, gav):  # noqa: F811
    with serve(with_toucher(x86)) as daemon:
        with Recorder(daemon.target, gav, "-C", 2, "-e", "page-faults,irq:softirq_*", "--wakeups",
                      "--audit", "--read-at-switch") as recorder:
            x86.run(f"taskset -c 2 {TOUCH}")
            x86.set_online(2, False)
            x86.set_online(2, True)
            x86.run(f"sleep 1.5; taskset -c 2 {TOUCH}")
            info = recorder.stop()
    assert info["balanced"] and account(info, "irq:softirq_entry")["counted"] > 0
    assert 0 <= value(gavial_json("stat", gav)) - 2 * TOUCHED < 5 * OTHER_FAULTS
    assert gavial_json("check", gav)["lost"] == 0


@pytest.mark.full
def test_a_cgroup(x86, gav):  # noqa: F811
    """Where QEMU has a thread for each CPU, a kernel was seen not to switch cgroup events."""
    with cgroup(with_toucher(x86), "counted") as group:
        workload = f"-- sh -c '{TOUCH}; echo $$ >{group}/cgroup.procs; exec {TOUCH}'"
        for options in "-G counted", f"-G {group} --read-at-switch":
            capture(x86, gav, f"-e page-faults {options} {workload}")
            assert 0 <= value(gavial_json("stat", gav)) - TOUCHED < OTHER_FAULTS
    assert any(event["comm"] == "gaviald" for event in dump(gav) if event["event"] == SWITCH)


def test_a_throttled_event_is_a_gap_for_itself_alone(x86, gav):  # noqa: F811
    with sample_rate_limit(x86, 500), x86.spawn(f"taskset -c 1 {SPIN}"):
        capture(x86, gav, "-d 300ms -C 1 -e task-clock -c 200000")
    report = gavial_json("report", gav, "-C", 1)
    assert {(gap["reason"], gap["detail"]) for gap in report["gaps"]} == {
        ("throttled", "task-clock")}
    assert report["balanced"]


@pytest.mark.full
def test_idle_cpus_are_sampled_on_request(armhf, gav):  # noqa: F811
    def idle_samples(options):
        capture(armhf, gav, f"-d 2s -F 97 {options}")
        return sum(event["event"] == "cpu-clock" and event["tid"] == 0 for event in dump(gav))
    assert idle_samples("") == 0 and idle_samples("--sample-idle") > 10


def test_a_user_counts_their_own_command(armhf, gav):  # noqa: F811
    with sysctl(with_toucher(armhf), "perf_event_paranoid", 2):
        done = armhf.output("rm -f /tmp/events.gav*; setpriv --reuid 1000 --regid 1000 "
                            f"--clear-groups {install(armhf)} --output /tmp/events.gav "
                            f"-e page-faults,cs -- {TOUCH}")
    armhf.get("/tmp/events.gav", gav)
    result = gavial_json("stat", gav)
    assert value(result) == pytest.approx(json.loads(done)["faults"], rel=0.02)
    assert value(result, "cs") is None


def test_a_32_bit_daemon_asks_a_64_bit_kernel_for_all_registers(arm64, gav):  # noqa: F811
    program = gav.parent / "programs"
    program.mkdir()
    with_toucher(arm64).get("/usr/local/bin/toucher", program / "toucher")
    capture(arm64, gav, f"--command-only --call-graph dwarf -c 500 -e page-faults -- {TOUCH}",
            install(arm64, "static", "armhf"))
    places = ["--sysroot", arm64.root, "--debug-dir", program]
    stacks = [event["stack"] for event in dump(gav, *places)
              if event["event"] == "page-faults" and event["comm"] == "child"]
    assert stacks and all("main" in [frame["name"] for frame in stack] for stack in stacks)
