"""The GUI's timeline: of a large file, from the cache, and while a panel is held up."""

import http.server
import json
import subprocess
import threading

import pytest

from tests.support.programs import SWITCH, Background, dump, gavial_json, wait_for
from tests.ui.server import BUSY_CAPTURE, Server, unpack

TRACKS = ["cpu:0", "cpu:5", "load:0", "process:1", "thread:3", "thread:45"]
WHOLE_SHARE = 4096


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Too large to be kept exact."""
    path = tmp_path_factory.mktemp("large") / "large.gav"
    with path.open("wb") as out:
        subprocess.run([BUSY_CAPTURE, "3000000", "80"], stdout=out, check=True)
    assert path.stat().st_size > 8 << 20
    return path


@pytest.mark.threads
def test_a_large_file_keeps_its_totals_and_zooms_to_its_switches(large):
    report = gavial_json("report", large)
    with Server(large) as server:
        capture = server.until("ended")["capture"]
        duration = capture["duration"]
        processes = server.call("processes")["processes"]
        assert ({one["tid"]: one["run_ns"] for process in processes for one in process["threads"]}
                == {one["tid"]: one["run_ns"] for one in report["threads"]})

        whole = server.paint(0, duration, 1000, TRACKS, sharp=False)
        assert not whole["rough"]

        def running_ns(name):
            track = whole["tracks"][name]
            shares = sum(column[1] for column in unpack("4HI", track["columns"]))
            return shares / WHOLE_SHARE / 1000 * duration * track.get("peak", 1)

        assert running_ns("cpu:0") == pytest.approx(report["cpus"][0]["busy_ns"], rel=0.002)
        assert running_ns("process:1") == pytest.approx(
            next(one["run_ns"] for one in processes if one["id"] == 1), rel=0.002)

        # No slice is under a microsecond, so each is wide enough to be drawn.
        start, end = duration // 2, duration // 2 + 2_000_000
        picture = server.paint(start, end, 8000, ["cpu:0"])
        tids = {task[0]: task[1] for task in picture["tasks"]}
        slices = unpack("4d", picture["tracks"]["cpu:0"]["slices"])
        drawn = [(to, tids[who]) for _, to, _, who in slices if to < end]
        events = dump(large, "--cpu", 0, "--from", f"+{start + 1}ns", "--to", f"+{end}ns")
        assert len(drawn) > 20
        assert drawn == [(event["time"] - capture["start"], event["tid"]) for event in events
                         if event["event"] == SWITCH and event["tid"]]


def look(path, cache, *options):
    with Server(path, *options, environment={"XDG_CACHE_HOME": str(cache)}) as server:
        capture = server.until("ended")["capture"]
        return (capture, server.call("processes"),
                server.paint(0, capture["duration"], 500, TRACKS),
                server.paint(10**9, 10**9 + 10**6, 500, TRACKS))


def test_the_second_opening_is_from_the_cache_and_looks_the_same(large, tmp_path):
    first = look(large, tmp_path)
    entry, = tmp_path.glob("gavial/index/*.tracks")
    made = entry.stat().st_ino
    assert look(large, tmp_path) == first
    assert entry.stat().st_ino == made

    sound = entry.read_bytes()
    entry.write_bytes(sound[:1000] + bytes(100) + sound[1100:])
    assert look(large, tmp_path) == first
    assert entry.read_bytes() == sound

    look(large, tmp_path, "--memory", "2M")
    assert len(list(tmp_path.glob("gavial/index/*.tracks"))) == 2
    assert look(large, entry / "not-a-folder") == first


@pytest.fixture
def debuginfod():
    """A server that has no file, and says so only once `answer` is set."""
    asked, answer = threading.Event(), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            answer.wait()
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", asked, answer
        answer.set()
        server.shutdown()


@pytest.mark.threads
def test_a_live_timeline_goes_on_while_a_debug_file_is_fetched(daemon, debuginfod):
    url, asked, answer = debuginfod
    environment = {"DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}
    with Background("sh", "-c", "while :; do :; done") as shell, Server(
            daemon.target, environment=environment) as server:
        server.until("live")
        wanted = json.dumps({"command": "top", "options": [["pid", str(shell.process.pid)]]})
        path = f"/{server.token}/view"
        # The shell has no debug file, so its first sample asks for one.
        wait_for(lambda: server.send(path, wanted) and asked.is_set(), "the request")

        def horizon():
            return server.paint(0, 10**10, 100, ["cpu:0"])["horizon"]

        held_at = horizon()
        wait_for(lambda: horizon() > held_at, "a later picture")
        assert server.send(path, wanted)[0] == 202
        answer.set()
        assert server.view("top", "--pid", shell.process.pid)["total_samples"]
