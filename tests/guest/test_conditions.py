"""Hard places to capture in: each gives right results, or the cause and the cure."""

import json
import re

import pytest

from tests.guest.checks import check_counts, memory_left, need, sleeper_of, sysctl
from tests.guest.client import events, recording, whole
from tests.guest.daemon import install, serve
from tests.guest.fixtures import armhf, x86  # noqa: F401
from tests.guest.machine import Guest
from tests.guest.spec import usual
from tests.support.programs import account, gavial, gavial_json

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
YEAR = 365 * 86400


def capture_workload(guest, wrapper, folder, options=""):
    """Returns how the daemon ended, and its file if it left one."""
    guest.run("rm -f /tmp/a.gav /tmp/a.gav.old")
    done = guest.run(f"{wrapper} {install(guest)} -o /tmp/a.gav {options} -- "
                     f"{need(guest, 'workload')} count 100", check=False)
    return done, guest.get("/tmp/a.gav", folder / "a.gav") if done.returncode == 0 else None


def test_in_a_pid_namespace(armhf, tmp_path):  # noqa: F811
    done, capture = capture_workload(armhf, "unshare --pid --fork --mount-proc", tmp_path)
    assert whole(capture)["daemon"]["pid"] == 1
    check_counts(capture, done.stdout)


def test_an_unprivileged_user_is_told_the_cure(armhf, tmp_path):  # noqa: F811
    done, _ = capture_workload(armhf, NOBODY, tmp_path)
    assert done.returncode == 3 and not done.stdout
    assert "CAP_SYS_ADMIN" in done.stderr and "perf_event_paranoid from 3" in done.stderr


def test_an_unprivileged_user_gets_their_own_command_after_the_cure(armhf, tmp_path):  # noqa: F811
    with sysctl(armhf, "perf_event_paranoid", 2):
        done, capture = capture_workload(armhf, NOBODY, tmp_path)
    assert "only the command is captured" in done.stderr
    known = json.loads(done.stdout)
    least, most = map(sum, zip(known["voluntary"], known["involuntary"]))
    assert least <= sleeper_of(capture, known)["switches"] <= most


def test_with_no_memory_to_lock(armhf, tmp_path):  # noqa: F811
    wrapper = "prlimit --memlock=0 setpriv --bounding-set=-ipc_lock"
    done, capture = capture_workload(armhf, wrapper, tmp_path)
    whole(capture)
    check_counts(capture, done.stdout)
    for options in "-m 4M", "--mlock":
        done, _ = capture_workload(armhf, wrapper, tmp_path, options)
        assert done.returncode == 3 and re.search("hint: .*ulimit -l", done.stderr), done.stderr


@pytest.mark.full
def test_with_few_descriptors(armhf, tmp_path):  # noqa: F811
    """From too few to start, through each step that can run out, to enough."""
    for limit in range(4, 40):
        done, capture = capture_workload(armhf, f"prlimit --nofile={limit}", tmp_path)
        if not capture:
            assert done.returncode == 3, (limit, done.stderr)
            assert re.search("hint: .*ulimit -n", done.stderr), (limit, done.stderr)
        elif (info := gavial_json("info", capture))["gaps"] or info["notes"]:
            said = [gap["detail"] for gap in info["gaps"]] + [n["cure"] for n in info["notes"]]
            assert all("ulimit -n" in text for text in said), (limit, said)
        else:
            break
    assert limit > 4
    whole(capture)
    check_counts(capture, done.stdout)


@pytest.mark.full
@pytest.mark.parametrize("years", [-30, 30])
def test_with_the_wall_clock_stepped(tmp_path, years):
    """Forwards, that is past the end of a 32-bit time_t."""
    # A guest of its own, since BusyBox can no longer stat the files that were read meanwhile.
    with Guest(usual("armhf")) as guest:
        told = guest.output(f"{install(guest)} -o /tmp/a.gav -- "
                            f"{need(guest, 'workload')} clock {years * YEAR}")
        capture = guest.get("/tmp/a.gav", tmp_path / "a.gav")
    info = whole(capture)
    check_counts(capture, told)
    assert 1e9 < info["duration_ns"] < 120e9 and not info["gaps"]
    offsets = [clocks["realtime"] - clocks["monotonic"] for clocks in info["clocks"]]
    assert offsets[1] - offsets[0] == pytest.approx(years * YEAR * 1e9, abs=1e9)


@pytest.mark.full
def test_across_a_suspend(x86, tmp_path):  # noqa: F811
    with serve(x86) as daemon, x86.spawn(f"{need(x86, 'workload')} load"), \
            recording(daemon.target, tmp_path / "a.gav", "-F", "97") as capture:
        x86.run("rtcwake -m mem -s 5")
        woke = x86.output("cut -d ' ' -f 3 /proc/timer_list | grep -m 1 '^[0-9]\\{9\\}'")
        x86.wait_until(lambda: {event["cpu"] for event in events(capture, "--from", f"{woke}ns")}
                       >= set(range(6)), "every CPU")
        told = x86.output("workload count 100")
    info = whole(capture)
    check_counts(capture, told)
    suspend, = (gap for gap in info["gaps"] if gap["reason"] == "suspend")
    assert suspend["cpu"] is None and suspend["from"] < int(woke)
    # To suspend, the kernel takes the other CPUs offline, and sends no uevent.
    assert {gap["cpu"] for gap in info["gaps"] if gap["reason"] == "offline"} >= {1, 2, 3, 4, 5}


@pytest.mark.full
def test_with_64_mib_free(armhf, tmp_path):  # noqa: F811
    program, workload = install(armhf), need(armhf, "workload")
    with memory_left(armhf, 64), serve(armhf, program) as daemon, \
            armhf.spawn(f"{workload} load"), armhf.spawn("sh -c 'yes | cat | cat >/dev/null'"):
        gavial("record", daemon.target, "-o", tmp_path / "a.gav", "-d", "60s")
    info = whole(tmp_path / "a.gav")
    assert info["stop_reason"] == "duration" and not info["gaps"]
    assert account(info)["delivered"] > 6000
    assert info["daemon"]["peak_memory"] < 16 << 20
    assert "oom" not in armhf.console.lower()
