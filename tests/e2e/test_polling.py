"""Polled values, against /proc and files of the test's own."""

import os
import threading
import time
from pathlib import Path

import pytest

from tests.support.programs import (GAVIALD, Daemon, Recorder, dump, gavial, gavial_json, run,
                                    wait_for)

pytestmark = pytest.mark.usefixtures("privileged")
QUIET = ("-F", 0, "--no-sched", "-e", "sched:sched_process_exit")


def readings(path, name):
    return [event for event in dump(path) if event["event"] == name]


@pytest.mark.threads
@pytest.mark.parametrize("live_rate", ["100ms", "0"])
@pytest.mark.real_time(bears_ms=20)
def test_memory_is_read_ten_times_a_second(gav, live_rate):
    run(GAVIALD, "-o", gav, "-d", "1s", "--live-rate", live_rate, "--priority", 1, *QUIET)
    found = readings(gav, "memory:available")
    steps = sorted(b["time"] - a["time"] for a, b in zip(found, found[1:]))
    assert steps[len(steps) // 2] == pytest.approx(100e6, rel=0.03)
    kib = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    assert found[-1]["fields"]["unit"] == "B"
    assert found[-1]["fields"]["value"] == pytest.approx(int(kib["MemAvailable:"]) * 1024, rel=0.3)


@pytest.mark.threads
def test_a_file_of_the_configuration_is_followed_and_a_failed_read_is_no_zero(tmp_path, gav):
    sensor, config = tmp_path / "fan speed", tmp_path / "gaviald.conf"
    config.write_text(f"poll-file = fan = {sensor}, rpm\n")

    def seen():
        return [(e["fields"]["value"], e["fields"]["error"]) for e in readings(gav, "file:fan")]

    with Daemon("--config", config) as daemon, Recorder(daemon.target, gav, *QUIET) as recorder:
        wait_for(lambda: gavial("info", gav, status=(0, 3)).returncode == 0, "the opening")
        for text, expected in [(None, (None, "No such file or directory")),
                               ("\ufeff 1200.5\r\n", (1200.5, None)),
                               ("off\n", (None, "not a number")), ("0\n", (0, None))]:
            if text:
                (tmp_path / "new").write_text(text)
                (tmp_path / "new").rename(sensor)
            wait_for(lambda: expected in seen(), f"{expected}")
        recorder.stop()
    assert [reading for reading in seen() if reading[0] == 0] == seen()[seen().index((0, None)):]
    text = gavial("dump", gav).stdout
    assert "file:fan: 1200.5 rpm" in text and "file:fan: unknown (not a number)" in text


@pytest.mark.threads
@pytest.mark.real_time(bears_ms=50)
def test_sensors_that_are_slow_or_never_answer_hold_up_nothing(tmp_path, gav):
    (tmp_path / "quick").write_text("1\n")
    for name in "dead", "slow":
        os.mkfifo(tmp_path / name)
    done = threading.Event()

    def answer_slowly():
        while not done.wait(0.3):
            fd = os.open(tmp_path / "slow", os.O_RDWR)
            os.write(fd, b"7\n")
            time.sleep(0.01)
            os.close(fd)

    thread = threading.Thread(target=answer_slowly)
    thread.start()
    try:
        files = [f"--poll-file={name}={tmp_path / name}" for name in ("dead", "slow", "quick")]
        run(GAVIALD, "-o", gav, "-d", "1.6s", "--priority", 1, *QUIET, *files)
    finally:
        done.set()
        thread.join()
    assert len(readings(gav, "file:quick")) >= len(readings(gav, "memory:available")) - 3 >= 10
    assert 7 in [event["fields"]["value"] for event in readings(gav, "file:slow")]
    assert {(e["fields"]["value"], e["fields"]["error"]) for e in readings(gav, "file:dead")} == {
        (None, "no answer yet")}
    result = gavial_json("check", gav)
    assert result["complete"] and result["counts"]["merged_order"] == {"failing": 0, "passing": 0}


def test_a_client_can_turn_polling_off_and_cannot_name_a_file(daemon):
    names = [e["name"] for e in gavial_json("info", daemon.target, "-d", "10ms", "--poll-rate", 0,
                                            *QUIET)["events"]]
    assert QUIET[-1] in names and not [name for name in names if name.startswith("memory")]
    assert "--poll-file" in gavial("info", daemon.target, "--poll-file", "/x", status=2).stderr
    assert "10ms" in gavial("info", daemon.target, "--poll-rate", "1ms", status=2).stderr
    assert "path from /" in run(GAVIALD, "--poll-file", "fan=relative", status=2).stderr
    assert "two files" in run(GAVIALD, "--poll-file=a=/x", "--poll-file=a=/y", status=2).stderr
