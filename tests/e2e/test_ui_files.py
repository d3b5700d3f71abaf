"""The files that `gavial ui` writes and deletes."""

import signal
import socket
from pathlib import Path

import pytest

from tests.support.flight import Flight
from tests.support.programs import gavial, gavial_json, wait_for
from tests.ui.server import Server, fill_cache


@pytest.fixture
def unreachable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{closed.getsockname()[1]}"


def names(folder):
    return {path.name for path in folder.iterdir()}


def surplus(server):
    return [entry["name"] for entry in server.call("places")["recent"] if entry.get("surplus")]


def capture(server, target, **more):
    server.call("open", source=target, options=[["duration", "10ms"]], **more)
    return Path(server.until("ended")["path"])


def test_the_output_is_replaced_only_by_a_capture(daemon, unreachable, gav):
    gav.write_text("good")
    gav.chmod(0o644)
    for source in (unreachable,), (daemon.target, "--join", 99), (daemon.target, "--snapshot", 7):
        with Server(*source, "-o", gav) as server:
            server.until("failed")
        assert names(gav.parent) == {gav.name} and gav.read_text() == "good"
    assert "name a file" in gavial("ui", daemon.target, "-o", "/dev/null", status=2).stderr
    with Server(daemon.target, "-o", gav, "-d", "10ms", umask=0) as server:
        server.until("ended")
    assert Path(f"{gav}.old").read_text() == "good"
    assert gavial_json("info", gav)["complete"] and gav.stat().st_mode & 0o777 == 0o600


@pytest.mark.threads
def test_a_replaced_output_is_saved_and_the_page_is_told(daemon, gav):
    with Server(daemon.target, "-o", gav) as server:
        server.until("live")
        wait_for(gav.exists, "the file")
        gav.unlink()
        gav.write_text("other")
        server.call("stop")
        state = server.until("ended")
        assert state["path"] in state["error"]["cure"]
        assert f"is in {gav}\n" not in server.finish(signal.SIGINT)
    assert gavial_json("info", state["path"])["complete"] and gav.read_text() == "other"


@pytest.mark.threads
def test_only_what_the_page_named_is_deleted_and_only_for_a_capture(daemon, unreachable):
    with Server(umask=0) as server:
        folder, planted = fill_cache(server, 10)
        (folder / "mine.gav").write_text("the user's own")
        before = names(folder)
        assert surplus(server) == planted[8:]

        server.call("open", source=unreachable, delete=planted)
        server.until("failed")
        server.call("open", source=daemon.target, options=[["event", "no-such-event"],
                                                           ["cpu", "8000"]], delete=planted)
        server.until("failed")
        assert names(folder) == before

        first = capture(server, daemon.target, delete=[planted[0], planted[9], "mine.gav"])
        second = capture(server, daemon.target)
        assert names(folder) == before - {planted[9]} | {first.name, second.name}
        assert first != second

        for path, mode in ((first, 0o600), (folder, 0o700),
                           (server.home / "gavial/boards.json", 0o600)):
            assert path.stat().st_mode & 0o777 == mode


def test_a_look_at_a_snapshot_deletes_nothing(privileged, tmp_path):
    with Flight(tmp_path) as flight, Server() as server:
        gavial("snapshot", flight.target, "--save")
        folder, planted = fill_cache(server, 9)
        server.call("open", source=flight.target, snapshot="last")
        state = server.until("ended")
        assert state["capture"] and state["temporary"]
        assert names(folder) == set(planted)
        assert server.get("capture") == flight.await_snapshot().read_bytes()
        # The board keeps no copy of this one.
        server.call("open", source=flight.target, snapshot="now")
        now = Path(server.until("ended")["path"])
        assert names(folder) == {*planted, now.name}
