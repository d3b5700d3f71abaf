"""gavial exporter, against /proc, workloads whose answer is known, Prometheus and pprof."""

import json
import re
import signal
import socket
import struct
import time
import urllib.parse
from pathlib import Path

import pytest

from tests.support import gav as reader
from tests.support.exporter import Exporter, get
from tests.support.fixtures import FIXTURES
from tests.support.flight import Flight, plant
from tests.support.kernel import CPUS, memory_kib
from tests.support.network import Cutter
from tests.support.programs import (GAVIALD, SWITCH, TOP, WORKLOAD, Background, Daemon,
                                    assert_balanced, gavial, gavial_json, run, wait_for)
from tests.support.replay import Replay

SHIPPED = TOP / "prometheus"
CAPTURE = FIXTURES / "format-1-arm64.gav"
LATENCY = "wakeup_latency_seconds"


def board(daemon, *lines, name="one"):
    return "\n".join([f"[{name}]", f"target = {daemon.target}", "live-rate = 50ms", *lines, ""])


def kernel_switches():
    return int(re.search(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[1])


def settled(exporter):
    """A scrape that has all that happened before the call."""
    seen = exporter.await_total(1, "link_up").total("cpu_seconds_total", cpu=str(CPUS[0]))
    return exporter.await_total(seen + 1, "cpu_seconds_total", cpu=str(CPUS[0]))


@pytest.mark.threads
def test_the_figures_agree_with_the_kernel_and_the_workload(daemon, tmp_path):
    before = kernel_switches()
    with Exporter(tmp_path, board(daemon, "threads = ping, po*", "event = page-faults",
                                  "mmap-pages = 8M", "read-every = 50ms")) as exporter:
        exporter.await_total(1, "link_up")
        begun = kernel_switches()
        run(WORKLOAD, "pingpong", 2000, CPUS[0])
        spun = json.loads(run(WORKLOAD, "spin", 0.2, CPUS[-1]).stdout)
        done = kernel_switches()
        metrics = exporter.await_total(done - begun, "context_switches_total")
        assert metrics.total("context_switches_total") <= kernel_switches() - before
        metrics = settled(exporter)
    busy = metrics.total("cpu_seconds_total", cpu=str(CPUS[-1]), mode="busy")
    # Where the kernel hides a switch, the slice after it is unknown.
    unknown = metrics.total("cpu_seconds_total", cpu=str(CPUS[-1]), mode="unknown")
    assert busy > 0 and busy + unknown > 0.9 * spun["cpu_ns"] / 1e9
    # On one CPU, each round puts at least one of the two to sleep.
    assert 1990 <= metrics.total(f"{LATENCY}_count") <= 4020
    buckets = [value for _, value in metrics.find(f"{LATENCY}_bucket", thread="po*")]
    assert buckets == sorted(buckets)
    assert buckets[-1] == metrics.total(f"{LATENCY}_count", thread="po*")
    assert metrics.total("events_total", event=SWITCH, outcome="delivered") > 4000
    assert metrics.find("events_total", event=SWITCH, outcome="lost")[0][1] == 0
    assert metrics.total("counted_events_total", event="page-faults") > 0
    assert metrics.total("memory_bytes") > 0
    run("promtool", "check", "metrics", input=metrics.text)


def test_a_replayed_capture_gives_the_figures_of_its_report(tmp_path):
    # A few events come after the end, and a replay has no end frame to release them.
    report = gavial_json("report", CAPTURE, "--to", gavial_json("info", CAPTURE)["to"])
    switches = sum(cpu["switches"] for cpu in report["cpus"])
    with Replay(CAPTURE.read_bytes()) as replay, \
            Exporter(tmp_path, board(replay, "threads = *")) as exporter:
        metrics = exporter.await_total(switches, "context_switches_total")
    assert metrics.total("context_switches_total") == switches > 0
    assert metrics.total(f"{LATENCY}_count") == report["latency"]["count"] > 400
    for cpu in report["cpus"]:
        busy = metrics.total("cpu_seconds_total", cpu=str(cpu["cpu"]), mode="busy")
        assert busy == pytest.approx(cpu["busy_ns"] / 1e9, abs=1e-6)


def test_text_from_a_board_stays_a_label(tmp_path):
    hostname = 'a"} 1\nup{b="\\\x1b' + "x" * 300
    summary, *rest = reader.frames(CAPTURE.read_bytes())
    message = summary.message()
    message.hostname = hostname
    frames = [reader.Frame(summary.type, 0, message.SerializeToString()), *rest]
    with Replay(reader.PREAMBLE + b"".join(frame.pack() for frame in frames)) as replay, \
            Exporter(tmp_path, board(replay)) as exporter:
        metrics = exporter.await_total(1, "board_info")
    run("promtool", "check", "metrics", input=metrics.text)
    label = metrics.find("board_info")[0][0]["hostname"]
    assert label.startswith('a"} 1') and len(label) <= 128 and label.isprintable()


@pytest.mark.threads
def test_dead_and_mute_boards_delay_no_other_and_people_still_get_in(daemon, tmp_path, gav):
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        boards = "".join(f"[{name}]\ntarget = 127.0.0.1:{end.getsockname()[1]}\n"
                         for name, end in [("mute", mute), ("dead", closed)])
        with Exporter(tmp_path, boards + board(daemon)) as exporter:
            metrics = settled(exporter)
            assert "mute:" not in exporter.log, "it had already given the mute board up"
            exporter.wait_for_line("dead: .*refused")
            assert {labels["board"]: up for labels, up in metrics.find("link_up")} == {
                "mute": 0, "dead": 0, "one": 1}
            assert {labels["board"] for _, labels, _ in exporter.scrape("ONE").series} == {"one"}
            assert get(f"{exporter.url}/debug/pprof/profile?board=dead")[0] == 503
            gavial("record", daemon.target, "-o", gav, "-d", "200ms")
            assert_balanced(gavial_json("info", gav))
            assert exporter.scrape().total("captures_total") == 1


@pytest.mark.full
def test_a_board_that_hangs_after_its_greeting_is_tried_again(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hung, \
            Exporter(tmp_path, f"[hung]\ntarget = 127.0.0.1:{hung.getsockname()[1]}\n") as exporter:
        hung.settimeout(60)
        with hung.accept()[0] as first:
            first.sendall(reader.PREAMBLE)
            hung.accept()[0].close()
        exporter.wait_for_line("hung: .*no answer came")


@pytest.mark.threads
def test_counters_go_on_over_a_dropped_link_and_a_new_daemon(privileged, tmp_path):
    with Daemon() as first, Cutter(first.target) as link, \
            Exporter(tmp_path, board(link, "ask-every = 0")) as exporter:
        before = settled(exporter)
        link.open = False
        down = wait_for(lambda: (now := exporter.scrape()).total("link_up") == 0 and now, "a cut")
        assert not down.find("cpu_seconds_total"), "standing still would pass for idle"
        run(WORKLOAD, "pingpong", 2000, CPUS[0])
        link.open = True
        resumed = exporter.await_total(before.total("context_switches_total") + 4000,
                                       "context_switches_total")
        assert (resumed.total("link_resumes_total"), resumed.total("captures_total")) == (1, 1)
        first.finish(signal.SIGTERM)
        with Daemon() as second:
            link.daemon = second.target
            exporter.await_total(2, "captures_total")
            after = settled(exporter)
    assert after.total("context_switches_total") > resumed.total("context_switches_total")
    assert after.total("unknown_cpu_seconds_total", reason="link_down") > 0
    assert after.total("reboots_total") == 0


def test_each_board_has_its_own_key(privileged, tmp_path):
    for name in "right", "wrong":
        run(GAVIALD, "--make-key", tmp_path / name)
    with Daemon(key=tmp_path / "right") as daemon:
        boards = "".join(board(daemon, f"key-file = {tmp_path / name}", name=name)
                         for name in ("right", "wrong"))
        with Exporter(tmp_path, boards + board(daemon, name="none")) as exporter:
            exporter.wait_for_line("wrong: .*wrong key")
            exporter.wait_for_line("none: .*needs a key")
            metrics = exporter.await_total(1, "link_up", board="right")
    assert metrics.total("link_up") == 1


def test_triggers_of_the_exporter_and_of_the_flight_recorder_are_counted(privileged, tmp_path):
    with Flight(tmp_path / "snapshots", "--trigger", "marker:late") as flight, Exporter(
            tmp_path, board(flight, "trigger = marker:e*", "ask-every = 1s")) as exporter:
        wait_for(lambda: len(exporter.scrape().find("triggers_fired_total")) == 2, "both series")
        for text in "late", "early", "easy", "other":
            gavial("mark", text)
        metrics = exporter.await_total(3, "triggers_fired_total")
    assert {(labels["capture"], labels["trigger"], count)
            for labels, count in metrics.find("triggers_fired_total")} == {
        ("flight", "marker:late", 1), ("exporter", "marker:e*", 2)}


@pytest.mark.threads
@pytest.mark.real_time(bears_ms=20)
def test_pprof_reads_a_profile_with_names_from_the_url(daemon, tmp_path, monkeypatch):
    for name in "PPROF_TMPDIR", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(tmp_path))
    with Background(WORKLOAD, "spin", 600, CPUS[-1]) as spinner, Exporter(
            tmp_path, board(daemon, f"profile-pid = {spinner.pid}",
                            "profile-frequency = 997")) as exporter:
        exporter.await_total(1, "link_up")
        url = f"{exporter.url}/debug/pprof/profile?board=one&seconds=1"
        text = run("go", "tool", "pprof", "-top", "-symbolize=none", "-sample_index=samples",
                   url).stdout
        assert get(url.replace("seconds=1", "seconds=601"))[0] == 400
    assert 100 < int(re.search(r"of (\d+) total", text)[1]) <= 1050
    assert re.search(r"clock_gettime|\bspin", text), text


@pytest.mark.unsanitized
def test_a_board_that_sends_names_without_end_costs_only_its_profile(tmp_path):
    flood = reader.with_names(CAPTURE.read_bytes(), 2**31)
    with Replay(flood) as bad, Replay(CAPTURE.read_bytes()) as good, Exporter(
            tmp_path, board(bad, "no-fetch") + board(good, name="two")) as exporter:
        run("prlimit", "--pid", exporter.pid, f"--data={2**30}")
        exporter.await_total(1, "link_up", board="one")
        status, said = get(f"{exporter.url}/debug/pprof/profile?board=one&seconds=1")
        assert status == 502 and b"take more than 512" in said
        exporter.await_total(1, "context_switches_total", board="two")


@pytest.mark.parametrize("leaving", ["close", "reset"])
def test_a_profile_ends_when_its_client_leaves(daemon, tmp_path, leaving):
    with Exporter(tmp_path, board(daemon, "profile-call-graph = no", "no-fetch")) as exporter:
        exporter.await_total(1, "link_up")
        url = f"{exporter.url}/debug/pprof/profile?seconds=1"
        with socket.create_connection(("127.0.0.1", exporter.address.split(":")[1])) as client:
            client.sendall(b"GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\n\r\n")
            exporter.scrape()
            assert get(url)[0] == 503
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                              struct.pack("ii", leaving == "reset", 0))
        wait_for(lambda: get(url)[0] == 200, "the next profile")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
def test_it_serves_only_the_listed_boards_and_only_to_loopback(tmp_path, host):
    boards = f"label = rack=2\n[a]\ntarget = unix:{tmp_path}/none\n"
    with Exporter(tmp_path, boards, host) as exporter:
        assert json.loads(get(f"{exporter.url}/discovery")[1]) == [{
            "targets": [exporter.address],
            "labels": {"__param_board": "a", "instance": "a", "rack": "2"}}]
        assert get(f"{exporter.url}/metrics?board=127.0.0.1")[0] == 404
        assert get(f"{exporter.url}/metrics?target=127.0.0.1")[0] == 400
        assert get(f"{exporter.url}/metrics", {"Host": "elsewhere.example"})[0] == 403
    assert "(127.0.0.1:9798)" in gavial("exporter", "--help").stdout


@pytest.mark.unsanitized
@pytest.mark.full
def test_memory_does_not_follow_the_tasks_that_come_and_go(daemon, tmp_path):
    def after_storm():
        for _ in range(12):
            run("hackbench", "--threads", "--groups", 20, "--loops", 1)
        settled(exporter)
        return memory_kib(exporter.pid, "RssAnon")
    with Exporter(tmp_path, board(daemon, "threads = hackbench", "mmap-pages = 8M")) as exporter:
        exporter.await_total(1, "link_up")
        sizes = [after_storm() for _ in range(6)]
    # Each storm has 9,600 threads, which take over 2 MiB to remember.
    assert min(sizes[4:]) - max(sizes[:2]) < 3 * 1024, sizes


@pytest.mark.unsanitized
@pytest.mark.real_time(bears_ms=4)
def test_a_planted_latency_fires_the_shipped_alert_in_prometheus(daemon, tmp_path):
    def ask(path):
        return json.loads(get(f"http://{address}/api/v1/{path}")[1])["data"]

    def scrapes():
        query = urllib.parse.quote(f"count_over_time(gavial_{LATENCY}_count[5m])")
        return sum(int(row["value"][1]) for row in ask(f"query?query={query}")["result"])

    def firing():
        return {alert["labels"]["alertname"]: alert for alert in ask("alerts")["alerts"]
                if alert["state"] == "firing"}

    run("promtool", "check", "config", SHIPPED / "prometheus.yml")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with Exporter(tmp_path, board(daemon, "threads = audio", "label = rack=2")) as exporter:
        (tmp_path / "prometheus.yml").write_text(
            "global: {evaluation_interval: 250ms}\n" + (SHIPPED / "prometheus.yml").read_text()
            .replace("localhost:9798", exporter.address).replace("15s", "250ms")
            .replace("gavial.rules.yml", str(SHIPPED / "gavial.rules.yml")))
        with Background("prometheus", f"--config.file={tmp_path}/prometheus.yml",
                        f"--storage.tsdb.path={tmp_path}/data",
                        f"--web.listen-address={address}") as prometheus:
            prometheus.wait_for_line("Server is ready")
            wait_for(lambda: scrapes() >= 3, "scrapes")
            time.sleep(0.5)
            assert not firing()
            plant("hog")
            alert = wait_for(lambda: firing().get("GavialThreadLate"), "the alert")
    assert alert["annotations"]["summary"] == "audio on one waited over 10 ms for a CPU"
    assert (alert["labels"]["instance"], alert["labels"]["rack"]) == ("one", "2")


def check(tmp_path, text, **more):
    (tmp_path / "boards.conf").write_bytes(text.encode())
    return gavial("exporter", "--boards", tmp_path / "boards.conf", "--check", **more)


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = check(tmp_path, "threads = a*, b\n[one]\n[two]\ntarget = h:1\nlabel = rack=2\n").stdout
    assert clean == "one one threads=a*,b\ntwo h:1 threads=a*,b rack=2\n"
    assert check(tmp_path, "\ufeffThreads= a* ,b\r\n\r\n[ one ]\r\n# a note\r\n[two]\r\n"
                           '  TARGET = "h:1" \r\nlabel = rack = 2').stdout == clean


def test_a_board_may_be_named_like_a_file(tmp_path):
    (tmp_path / "one").mkdir()
    listed = check(tmp_path, '[one]\n[two]\ntarget = rig.data.example\nlabel = a="b, c=d"\n',
                   cwd=tmp_path).stdout
    assert listed == "one one\ntwo rig.data.example a=b, c=d\n"


@pytest.mark.parametrize("text, said", [
    ((TOP / "systemd/boards.conf").read_text(), "lists no board"),
    ("[a]\n[A]\n", ":2: A is listed twice"),
    ("[a b]\n", "cannot be a board's name"),
    ("target = h\n", "of no board"),
    ("[a]\nthread = x\n", "did you mean threads?"),
    ("[a]\nthreads = *-name-that-is-too-long\n", "Linux keeps 15 bytes"),
    ("[a]\nthreads = [kworker/0:1]\n", "write 'kworker/0:1'"),
    ("[a]\nthreads = 812\n", "/proc/812/comm"),
    ("[a]\nlive-rate = 0\n", "would seem to be down"),
    ("[a]\nprofile-pid = 1\nprofile-cgroup = x\n", "the scope is one of"),
    ("[a]\nlabel = rack=2, row=3\n", "several labels"),
    ("[a]\nbuckets = 1, 2, 5ms\n", "has no unit"),
    ("[a]\nbuckets = 2ms, 1ms\n", "not above"),
    ("[a]\nlabel = board=x\n", "of its own"),
    ("[a]\ntarget = run.gav\n", "taken for a file"),
    ("[a]\nkey-file = /nonexistent\n", "/nonexistent"),
    ("".join(f"[b{i}]\n" for i in range(1025)), "more than 1024 boards"),
], ids=lambda value: value[:24])
def test_a_mistake_in_the_file_is_named(tmp_path, text, said):
    assert said in check(tmp_path, text, status=2).stderr
