"""Migrations on known topologies, `check` on kernels that hide nothing, and markers on boards."""

import re
from pathlib import Path

import pytest

from tests.guest.checks import sample_rate_limit
from tests.guest.daemon import install, serve
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.support.programs import (TOP, Recorder, account, dump, gavial, gavial_json, wait_for)

HOP = Path(__file__).with_name("hop.c")
MARKS = TOP / "tests/programs/marks.c"
MIGRATIONS = ("-F", 0, "-e", "sched:sched_migrate_task")
HOPPER = ("--filter", 'comm == "hopper"')


def test_a_known_path_gives_exactly_its_figures_across_hotplug(x86, tmp_path):  # noqa: F811
    x86.compile(HOP)
    gav = tmp_path / "a.gav"
    for cpu in 1, 5:
        x86.set_online(cpu, False)
    with serve(x86) as daemon, Recorder(daemon.target, gav, *MIGRATIONS) as recorder:
        x86.run("hop 0 2 3 4")
        for cpu in 1, 5:
            x86.set_online(cpu, True)
        wait_for(lambda: {1, 5} <= {e["cpu"] for e in dump(gav) if e["event"] != "gap"}
                 or x86.run("hop 1; hop 5").returncode, "both CPUs to be watched")
        x86.run("hop 0 1 0 5 4 2 1")
        x86.set_online(3, False)
        x86.run("hop 2 0")
        recorder.stop()
    result = gavial_json("migrate", gav, *HOPPER, "--detail")
    path = [(0, 2), (2, 3), (3, 4), (0, 1), (1, 0), (0, 5), (5, 4), (4, 2), (2, 1), (2, 0)]
    assert [(m["from_cpu"], m["to_cpu"], m["count"]) for m in result["matrix"]] == [
        (*step, 1) for step in sorted(path)]
    assert (result["basis"], result["total"], result["same_l2"], result["same_llc"]) == (
        "caches", 10, 4, 7)
    assert (result["same_l2_percent"], result["same_llc_percent"]) == (40, 70)
    assert sum(interval["same_llc"] for interval in result["intervals"]) == 7
    assert [task["total"] for task in result["tasks"]] == [6, 3, 1]
    assert [(m["from_cpu"], m["to_cpu"]) for m in result["details"]] == [(3, 4), (0, 5), (4, 2)]
    text = gavial("migrate", gav, *HOPPER, "--detail").stdout
    assert re.search(r"Total +10 +4 +40\.0% +7 +70\.0%", text) and "CPU 0 -> 5" in text


def test_a_healthy_board_passes_and_a_throttled_one_fails(x86, tmp_path):  # noqa: F811
    gav = tmp_path / "a.gav"
    with serve(x86) as daemon, x86.spawn("sh -c 'while :; do /bin/true; done'"):
        result = gavial_json("check", daemon.target, "-d", "1s", "-F", 97, "--wakeups")
        assert result["checked"] > 100 and len(result["audited"]) == 4
        with Recorder(daemon.target, gav, "-F", 499) as recorder:
            with sample_rate_limit(x86, 1):
                wait_for(lambda: gavial_json("info", gav)["gaps"], "throttling")
            recorder.stop()
    result = gavial_json("check", gav, status=1)
    assert any(f["kind"] == "throttled" and f["before"] for f in result["findings"])


def test_a_32_bit_board_with_no_caches(armhf, tmp_path):  # noqa: F811
    armhf.compile(HOP)
    armhf.compile(MARKS)
    gav = tmp_path / "a.gav"
    with serve(armhf) as daemon, Recorder(daemon.target, gav, *MIGRATIONS) as recorder:
        armhf.run("hop 0 1 0; marks tour")
        recorder.stop()
    result = gavial_json("migrate", gav, *HOPPER)
    assert (result["basis"], result["total"], result["same_l2"], result["same_llc"]) == (
        "unknown", 2, None, None)
    assert "%" not in gavial("migrate", gav).stdout
    texts = [event["text"] for event in dump(gav) if event["event"] == "marker"]
    assert len(texts) == 8 and "level = -1.5" in texts


@pytest.fixture
def service(arm64):  # noqa: F811
    """The shipped unit's sandbox, around this checkout's daemon."""
    unit = (TOP / "systemd/gaviald.service.in").read_text()
    rights = re.findall(r"CAP_[A-Z_]+", (TOP / "systemd/meson.build").read_text())
    command = f"{install(arm64)} --listen :9790 --no-auth --poll-file up=/proc/uptime,s"
    unit = re.sub(r"(?m)^ExecStart=.*", f"ExecStart={command}", unit)
    unit = re.sub(r"(?m)^(Requires|After|Also)=.*", "", unit)
    arm64.write("/run/systemd/system/sandboxed.service",
                unit.replace("@capabilities@", " ".join(rights)))
    arm64.run("systemd-sysusers -", stdin=(TOP / "systemd/gavial.sysusers").read_text())
    arm64.run("systemctl daemon-reload; systemctl start sandboxed")
    yield arm64.forward(9790)
    arm64.run("systemctl stop sandboxed; rm /run/systemd/system/sandboxed.service")


def test_the_sandboxed_service_hears_other_users(arm64, service, tmp_path):  # noqa: F811
    arm64.compile(HOP)
    arm64.compile(MARKS)
    gav = tmp_path / "a.gav"
    marks = "setpriv --reuid=65534 --regid=65534 --clear-groups marks"
    arm64.run("echo count 0 >/tmp/marks.in")
    with arm64.spawn(f"sh -c 'tail -f /tmp/marks.in | {marks}'") as early:
        arm64.wait_until(lambda: early.output.split() == ["0"], "the first program")
        with Recorder(service, gav, *MIGRATIONS) as recorder:
            arm64.run(f"echo count 3 >>/tmp/marks.in; {marks} 'count 2'; hop 0 3")
            arm64.wait_until(lambda: early.output.split() == ["0", "1"], "its markers")
            info = recorder.stop()
    assert not info["notes"]
    assert (account(info, "marker")["counted"], account(info, "marker")["delivered"]) == (5, 5)
    assert any(e["fields"]["value"] for e in dump(gav) if e["event"] == "file:up")
    result = gavial_json("migrate", gav, *HOPPER)
    assert (result["basis"], result["total"], result["same_l2"]) == ("clusters", 1, None)
    assert "its clusters stand for" in gavial("migrate", gav).stdout


def test_the_stacks_of_migrations(x86, tmp_path):  # noqa: F811
    x86.compile(HOP)
    page = tmp_path / "moves.html"
    with serve(x86) as daemon, x86.spawn("sh -c 'while hop 0 1 2 3; do :; done'"):
        text = gavial("migrate", daemon.target, "-d", "1s", "-g", "--flame-graph", page,
                      *HOPPER).stdout
    assert "set_task_cpu" in text and "set_task_cpu" in page.read_text()
