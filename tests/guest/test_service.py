"""The arm64 package, installed under systemd."""

import functools
import re
import time

import pytest

from cross.packages import build_packages
from cross.targets import TARGETS
from tests.guest import Guest
from tests.guest.checks import check_workload, holdings, sysctl
from tests.guest.client import events, whole
from tests.guest.fixtures import shared
from tests.guest.spec import usual
from tests.support.probed import C_FLAGS, SOURCES, rows
from tests.support.programs import Recorder, gavial, gavial_json, run

CONFIG = "/etc/gavial/gaviald.conf"
OPEN_TCP = "listen = :9797\nno-auth = yes\n"

pytestmark = pytest.mark.full


@functools.cache
def package():
    return next(build_packages(TARGETS["arm64"]).glob("gaviald_*.deb"))


@pytest.fixture(scope="module")
def installed(request):
    """The guest, and its state just after the installation."""
    with shared(request, usual("arm64")) as guest:
        ports = guest.output("netstat -ltn")
        guest.run(f"dpkg --install {guest.put(package(), '/tmp/gaviald.deb')}")
        yield guest, {
            "state": show(guest, "ActiveState"),
            "enabled": guest.run("systemctl is-enabled gaviald gaviald.socket gaviald-boot",
                                 check=False).stdout.split(),
            "user": guest.output("stat -c %U /proc/$(pidof gaviald)/task"),
            "socket": guest.output("stat -c '%G %a' /run/gaviald.sock"),
            "new port": guest.output("netstat -ltn") != ports,
        }
        guest.run("dpkg --purge gaviald")
        guest.run("test ! -e /etc/gavial && ! systemctl is-active gaviald gaviald.socket")


@pytest.fixture
def board(installed):
    return installed[0]


def configure(board, text, service="", socket="", start="gaviald", check=True):
    """Starts afresh with this configuration, and these additions to the units."""
    units = "/run/systemd/system"
    return board.run(f"""
        systemctl stop gaviald gaviald.socket; systemctl reset-failed; cat >{CONFIG}
        mkdir -p {units}/gaviald.service.d {units}/gaviald.socket.d
        echo '[Service]\n{service}' >{units}/gaviald.service.d/test.conf
        echo '[Socket]\n{socket}' >{units}/gaviald.socket.d/test.conf
        systemctl daemon-reload && systemctl start {start}""", stdin=text, check=check)


def show(board, name):
    return board.output(f"systemctl show gaviald --value -p {name}")


def await_journal(board, priority, text):
    board.wait_for(f"journalctl -u gaviald -p {priority}..{priority} -o cat | grep -F '{text}'", 30)


def test_the_package_passes_lintian():
    run("lintian", "--allow-root", "--fail-on=error,warning", package())


def test_as_shipped_it_runs_as_its_own_user_and_serves_no_tcp(installed):
    board, shipped = installed
    assert shipped == {"state": "active", "enabled": ["enabled", "enabled", "disabled"],
                       "user": "gavial", "socket": "gavial 660", "new port": False}
    await_journal(board, "info", "listening on unix:/run/gaviald.sock")


def test_its_exposure_is_low(board):
    board.run("systemd-analyze security --threshold=40 gaviald.service")


def test_the_host_records_from_it_and_its_confinement_costs_nothing(board, tmp_path):
    configure(board, OPEN_TCP + "priority = 50\naffinity = 0-1\nmlock = yes\n",
              service="ExecStartPre=gaviald --check")
    assert not check_workload(board, board.forward(9797), tmp_path / "a.gav")["notes"]
    assert board.output("cat /proc/sys/kernel/perf_event_paranoid") == "3"
    assert "SCHED_FIFO" in board.output("chrt -p $(pidof gaviald)")
    # --check has read tracefs, kallsyms and the mappings of a process of root's.
    log = board.output(f"journalctl -o cat _SYSTEMD_INVOCATION_ID={show(board, 'InvocationID')}")
    for name in "whole board", "tracepoints", "tasks", "kernel symbols", "hotplug", "priority":
        assert re.search(f"^ok +{name} ", log, re.MULTILINE), log


def test_it_needs_no_cap_sys_admin_where_the_kernel_is_less_paranoid(board, tmp_path):
    with sysctl(board, "perf_event_paranoid", 2):
        configure(board, OPEN_TCP, service="AmbientCapabilities=~CAP_SYS_ADMIN\n"
                                           "CapabilityBoundingSet=~CAP_SYS_ADMIN")
        held = int(board.output("grep CapEff /proc/$(pidof gaviald)/status").split()[1], 16)
        assert held and not held & 1 << 21
        assert not check_workload(board, board.forward(9797), tmp_path / "a.gav")["notes"]


def test_a_client_starts_it_and_stopping_it_completes_the_capture(board, tmp_path):
    configure(board, "no-auth\n", socket="ListenStream=9797", start="gaviald.socket")
    assert show(board, "ActiveState") == "inactive"
    with Recorder(board.forward(9797), tmp_path / "a.gav") as recorder:
        board.run("systemctl stop gaviald")
        recorder.finish()
    assert whole(tmp_path / "a.gav")["stop_reason"] == "signal"
    assert show(board, "Result") == "success"


def test_tcp_takes_the_key_that_a_unit_has_made(board, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    configure(board, "", socket="ListenStream=9797")
    assert board.output("stat -c '%U %G %a' /etc/gavial/key") == "gavial root 600"
    target, key = board.forward(9797), board.output("cat /etc/gavial/key")
    assert "needs a key" in gavial("info", target, "-d", "0.1", status=3).stderr
    gavial("key", "add", target, input=key)
    check_workload(board, target, tmp_path / "a.gav")
    assert key not in board.output("journalctl -u 'gaviald*' -o cat")


def test_the_flight_unit_is_reached_through_the_service_and_outlives_a_kill(board, tmp_path):
    configure(board, OPEN_TCP)
    target = board.forward(9797)
    board.run("systemctl start gaviald-flight")
    try:
        gavial("snapshot", target, "-o", tmp_path / "now.gav", "--no-fetch")
        assert whole(tmp_path / "now.gav")["mode"] == "flight"
        board.run("sleep 2; systemctl kill -s KILL gaviald-flight")
        board.wait_for("ls /var/lib/gavial/*.gav && systemctl is-active gaviald-flight")
        saved, = gavial_json("snapshot", target, "--list")["snapshots"]
        assert saved["cause"]["kind"] == "recovery"
        assert gavial_json("info", target, "--snapshot", "last")["selected"] > 0
    finally:
        board.run("systemctl stop gaviald-flight")


def test_a_mistake_in_the_configuration_is_logged_with_its_line(board):
    assert configure(board, "# Mine\n\nmax-capturs = 2\n", check=False).returncode != 0
    await_journal(board, "err", f"{CONFIG}:3: unknown option")
    assert (show(board, "ActiveState"), show(board, "NRestarts")) == ("failed", "0")


def test_idle_it_holds_no_events_and_wakes_only_for_the_watchdog(board, tmp_path):
    configure(board, OPEN_TCP, service="WatchdogSec=12")
    pid = int(show(board, "MainPID"))
    idle = holdings(board, pid)
    assert not idle["rings"] and not idle["anon_inode:[perf_event]"]
    with Recorder(board.forward(9797), tmp_path / "a.gav") as recorder:
        assert holdings(board, pid)["anon_inode:[perf_event]"]
        recorder.stop()
    board.wait_until(lambda: holdings(board, pid) == idle, "the events to close")

    def wakes_by_next_feeding():
        fed = show(board, "WatchdogTimestampMonotonic")
        board.wait_until(lambda: time.sleep(1) or show(board, "WatchdogTimestampMonotonic") != fed,
                         "the watchdog to be fed")
        counts = board.output(f"grep -h ^voluntary /proc/{pid}/task/*/status")
        return sum(map(int, re.findall(r"\d+", counts)))

    before, started = wakes_by_next_feeding(), time.monotonic()
    assert 1 <= wakes_by_next_feeding() - before <= 2 + (time.monotonic() - started) / 6


def test_the_watchdog_restarts_a_daemon_that_hangs(board):
    configure(board, "", service="WatchdogSec=10\nWatchdogSignal=KILL")
    board.run(f"kill -STOP {show(board, 'MainPID')}")
    board.wait_until(lambda: show(board, "NRestarts") == "1", "the restart")
    board.wait_for("systemctl is-active gaviald")


def test_the_boot_unit_writes_a_one_shot_capture(board, tmp_path):
    board.run("systemctl start gaviald-boot && systemctl stop gaviald-boot")
    info = whole(board.get("/run/gavial-boot/boot.gav", tmp_path / "boot.gav"))
    assert info["mode"] == "one_shot" and not info["notes"]


def test_the_boot_is_captured_from_before_the_journal_and_udevd(tmp_path):
    run("dpkg-deb", "--extract", package(), tmp_path / "tree")
    wanted = tmp_path / "tree/etc/systemd/system/sysinit.target.wants"
    wanted.mkdir(parents=True)
    (wanted / "gaviald-boot.service").symlink_to("/lib/systemd/system/gaviald-boot.service")
    # However slow the emulated boot is, the capture is to cover it.
    with open(tmp_path / "tree/etc/gavial/boot.conf", "a") as config:
        config.write("duration = 1h\n")
    files = {"/usr/lib": tmp_path / "tree/lib", "/usr": tmp_path / "tree/usr",
             "/etc": tmp_path / "tree/etc"}
    with Guest(usual("arm64"), files) as guest:
        guest.run("systemctl stop gaviald-boot")
        capture = guest.get("/run/gavial-boot/boot.gav", tmp_path / "boot.gav")
        born = guest.output("systemctl show systemd-journald systemd-udevd --value "
                            "-p ExecMainStartTimestampMonotonic").split()
    info = whole(capture)
    assert not info["notes"]
    assert len(born) == 2
    assert all(info["from"] < int(microseconds) * 1000 for microseconds in born)
    assert {"systemd-journal", "systemd-udevd"} <= {event["comm"] for event in events(capture)}


def test_the_service_may_probe(board):
    configure(board, OPEN_TCP)
    board.compile(SOURCES / "calls.c", C_FLAGS)
    with board.spawn("calls paced 100000"):
        found = rows(gavial_json("spans", board.forward(9797), "-d", "500ms", "--probe",
                                 "/usr/local/bin/calls:tiny", "--probe", "kernel:do_nanosleep"))
    assert found["tiny"]["count"] > 10 and found["do_nanosleep"]["count"] > 10
