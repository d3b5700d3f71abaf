"""The C side of `gavial ui`, asked as its page asks, and held against the command line."""

import json
import random
import signal
import socket
import subprocess

import pytest

from tests.support.programs import (SWITCH, WORKLOAD, Background, Recorder, assert_balanced,
                                    dump, gavial, gavial_json, run, wait_for)
from tests.support.traces import TRACES
from tests.ui.server import BUSY_CAPTURE, Server, between, unpack

TRACKS = ["cpu:0", "cpu:5", "thread:3", "thread:45"]


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Several epochs, with broken chains and an offline CPU."""
    path = tmp_path_factory.mktemp("busy") / "busy.gav"
    with path.open("wb") as out:
        subprocess.run([BUSY_CAPTURE, "200000", "80"], stdout=out, check=True)
    assert gavial_json("info", path)["epochs"] >= 3
    return path


def assert_same_report(server, path, *selection):
    report = server.view("report", *selection)
    assert report == gavial_json("report", path, *selection)
    return report


def test_any_range_has_the_figures_of_the_command_line(busy):
    chance = random.Random(1)
    with Server(busy) as server:
        duration = server.until("ended")["capture"]["duration"]
        assert len(assert_same_report(server, busy)["threads"]) == 80
        for _ in range(5):
            start = chance.randrange(1, duration * 3 // 4)
            end = start + chance.choice([3000, 2_000_000, duration // 5])
            assert_same_report(server, busy, *between(start, end))
        assert assert_same_report(server, busy, "--pid", 1020, "--cpu", "2-3")["threads"]

        selection = between(500_000_000, 501_500_000)
        first, second = (server.view("dump", *selection, "--skip", skip, "--limit", 200)
                         for skip in (0, 200))
        assert len(first) == 200 > len(second)
        assert first + second == dump(busy, *selection)


def test_epochs_that_are_read_again_give_the_exact_picture(busy):
    with Server(busy) as roomy, Server(busy, "--memory", "1M") as tight:
        duration = roomy.until("ended")["capture"]["duration"]
        tight.until("ended")
        bars = 0
        # Epochs begin with rounds, and these windows lie across each of those.
        for start in range(99_000_000, duration - 2_000_000, 100_000_000):
            for window in (start, start + 1_000_000), (start + 1_000_000, start + 2_000_000):
                exact, again = (one.paint(*window, 1000, TRACKS) for one in (roomy, tight))
                for track in TRACKS:
                    slices = unpack("4d", exact["tracks"][track]["slices"])
                    assert unpack("4d", again["tracks"][track]["slices"]) == slices
                    bars += len(slices)
        assert bars > 500

        # However coarse a summary is, it keeps the totals.
        report = gavial_json("report", busy)
        for server in roomy, tight:
            tracks = server.paint(0, duration, 50, ["cpu:0", "load:0", "process:1"])["tracks"]
            shares = {name: sum(column[1] for column in unpack("4HI", track["columns"])) / 4096 / 50
                      for name, track in tracks.items()}
            busy_ns = [cpu["busy_ns"] for cpu in report["cpus"]]
            run_ns = next(one["run_ns"] for one in report["processes"] if one["pid"] == 1020)
            assert shares["cpu:0"] == pytest.approx(busy_ns[0] / duration, rel=0.002)
            assert shares["load:0"] == pytest.approx(sum(busy_ns) / 8 / duration, rel=0.002)
            assert shares["process:1"] * tracks["process:1"]["peak"] == pytest.approx(
                run_ns / duration, rel=0.002)


def test_a_damaged_and_cut_capture_reads_as_on_the_command_line(busy, gav):
    content = bytearray(busy.read_bytes()[:-50_000])
    content[len(content) // 2] ^= 0xff
    gav.write_bytes(content)
    with Server(gav) as server:
        capture = server.until("ended")["capture"]
        damaged, truncated = (warning["cause"] for warning in capture["warnings"])
        assert damaged.startswith("the capture is damaged at byte")
        assert truncated.startswith("the capture is truncated: it is cut short after 1.000 s")
        assert assert_same_report(server, gav)["warnings"] == capture["warnings"]
        gaps = server.paint(0, capture["duration"], 100, [])["gaps"]
        assert [gap["reason"] for gap in gaps] == ["damaged"]


def test_only_its_own_page_is_answered(busy):
    with Server(busy) as server:
        page = f"/{server.token}/"
        assert server.send(page)[0] == 200
        assert server.send(page, Host="localhost:8000", Origin="http://localhost:8000")[0] == 200
        wrong = "/" + server.token[:-1] + "x/"
        for path in "/", "/state", wrong, wrong + "capture", page[:-1] + "0/":
            assert server.send(path)[0] == 403
        for host in "example.test", "localhost.example.test", "127.0.0.1.example.test:80":
            assert server.send(page, Host=host)[0] == 403
        for origin in "http://example.test", "null", "http://127.0.0.1:1":
            assert server.send(page + "open", "{}", Origin=origin)[0] == 403
        assert server.until("ended")["capture"]


def test_the_browser_gets_an_address_that_works_once(tmp_path):
    browser, asked = tmp_path / "browser", tmp_path / "asked"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" >{asked}.new && mv {asked}.new {asked}\n')
    browser.chmod(0o755)
    with Server(browser=browser) as server:
        wait_for(asked.exists, "the browser")
        path = asked.read_text().removeprefix(f"http://127.0.0.1:{server.port}")
        assert server.token not in path
        assert [server.send(path)[0] for _ in range(2)] == [303, 403]


def test_bad_requests_and_sources_are_explained(busy, gav):
    gav.write_text("not a capture at all")
    assert "not a gavial capture" in gavial("ui", gav, status=3).stderr
    assert "for a TARGET" in gavial("ui", "-d", "1s", status=2).stderr
    with Server(busy) as server, socket.socket() as closed:
        server.until("ended")
        assert "--port" in gavial("ui", "--port", server.port, status=3).stderr
        assert server.send(f"/{server.token}/tracks", "[")[0] == 400
        for request in ({"to": 0}, {"width": 0}, {"width": 10**9}, {"tracks": ["cpus:1"]},
                        {"tracks": [7]}, {"from": 1e300, "to": 1e301}):
            server.call("tracks", fails=True, **{"to": 9, "width": 9, "tracks": [], **request})
        assert server.paint(0, 10**18, 9, [f"{kind}:4000000000" for kind in (
            "cpu", "thread", "process", "series", "markers")])
        assert "--wakeups" in server.view("migrate", fails=True)["cure"]
        assert "record" in server.call("open", fails=True, source=str(gav))["cure"]
        closed.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "soon" in server.call("open", fails=True, source=target,
                                     options=[["duration", "soon"]])["cause"]
        assert server.until("ended")["source"] == str(busy)

        assert server.call("probe", fails=True, target=target)["cure"]
        server.call("open", source=target)
        assert target in server.until("failed")["error"]["cause"]
        assert server.call("places") == {"boards": [], "recent": []}


@pytest.mark.parametrize("form,piped", [("gav", True), ("perf", False), ("perf", True)])
def test_pipes_and_perf_data(busy, tmp_path, form, piped):
    path = tmp_path / "part.data"
    gavial("export", busy, "--format", form, "--to", "+50ms", "-o", path)
    with Background("cat", path, stdout=subprocess.PIPE) as cat:
        with Server("-" if piped else path, stdin=cat.process.stdout) as server:
            server.until("ended")
            assert assert_same_report(server, path)["threads"]


@pytest.mark.parametrize("name", ["arm64-sched.dat", "armhf-sched-tgid.txt.gz"])
def test_a_trace_of_ftrace(name):
    with Server(TRACES / name) as server:
        server.until("ended")
        assert assert_same_report(server, TRACES / name)["threads"]
        tracks = server.call("state")["capture"]["tracks"]
        assert tracks["markers"] and "depth" in str(tracks["series"])


@pytest.mark.threads
@pytest.mark.real_time(bears_ms=20)
def test_a_live_capture_is_kept_and_its_panels_are_the_commands(daemon, gav):
    with Server() as server:
        assert server.call("probe", target=daemon.target)["checks"]
        offers = server.call("probe", target=daemon.target, ask="offers")["events"]
        assert SWITCH in [offer["name"] for offer in offers]
        options = [["wakeups", "yes"], ["event", "page-faults"], ["frequency", "199"]]
        server.call("open", source=daemon.target, options=options)
        server.until("live")
        run(WORKLOAD, "pingpong", 200)
        gavial("mark", "frame <b>")
        wait_for(lambda: server.call("state")["capture"]["tracks"]["markers"], "the marker")
        wait_for(lambda: server.call("state")["capture"]["duration"] > 500_000_000, "readings")
        assert server.call("processes", search="PING")["processes"]
        server.call("stop")
        capture = server.until("ended")["capture"]
        duration = capture["duration"]

        gav.write_bytes(server.get("capture"))
        assert_balanced(gavial_json("info", gav))
        places = server.call("places")
        assert places["boards"] == [{"target": daemon.target, "options": options}]
        assert places["recent"][0]["size"] == gav.stat().st_size

        for command in "report", "info", "stat", "migrate", "check":
            assert server.view(command) == gavial_json(command, gav, status=(0, 1))
        assert server.view("top")["total_samples"] == gavial_json("top", gav)["total_samples"]
        series = next(one for one in capture["tracks"]["series"] if one["name"] == "page-faults")
        tracks = server.paint(0, duration, 4000, [f"series:{series['id']}", "markers:0"])["tracks"]
        plotted = sum((end - start) * high / 1e9
                      for start, end, _, high in unpack("4d", tracks[f"series:{series['id']}"]))
        assert plotted == pytest.approx(gavial_json("stat", gav)["counters"][0]["value"], rel=0.05)
        assert "frame <b>" in tracks["markers:0"][0]["names"].values()

        wanted = {"format": "csv", "from": 1, "to": 50_000_000}
        table = gav.with_suffix(".csv")
        gavial("export", gav, "-o", table, *between(1, 50_000_000))
        assert server.send(f"/{server.token}/export", json.dumps(wanted))[1] == table.read_bytes()


@pytest.mark.threads
def test_joining_leaves_the_capture_running(daemon, gav):
    with Recorder(daemon.target, gav) as recorder, Server() as server:
        running, = server.call("probe", target=daemon.target)["captures"]
        server.call("open", source=daemon.target, join=running["id"])
        server.until("live")
        server.call("stop")
        server.until("ended")
        assert recorder.stop()["stop_reason"] == "requested"


def test_ctrl_c_and_the_size_limit_leave_a_complete_capture(daemon, gav):
    with Server(daemon.target, "-o", gav) as server:
        server.until("live")
        server.finish(signal.SIGINT)
    assert_balanced(gavial_json("info", gav))
    with Server(daemon.target, "--max-size", "64K") as server, Background(
            WORKLOAD, "pingpong", 10**9):
        state = server.until("ended")
        assert state["full"]
        assert gavial_json("info", state["path"])["complete"]
