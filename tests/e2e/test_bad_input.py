"""Each mistake gets a message that names it, and the right exit status."""

import gzip
import os
import pty
import socket
import subprocess
import termios
import threading

import pytest

from tests.support import gav as reader
from tests.support.programs import GAVIAL, GAVIALD, TOP, dump, gavial, gavial_json, run
from tests.support.replay import Replay

FIXTURE = TOP / "tests/fixtures/format-1.gav"
GOOD = FIXTURE.read_bytes()


@pytest.mark.parametrize("content, message", [
    (b"", "is empty"),
    (b"time,cpu\n1,0\n", "not a gavial capture"),
    (gzip.compress(GOOD), "unpack it first"),
    (GOOD.replace(b"\r\n", b"\n"), "line endings"),
    (GOOD[:8] + b"\x02" + GOOD[9:], "format version 2, newer"),
    (GOOD[:5], "cut short within its opening"),
    (GOOD[:100], "cut short within its opening"),
    (GOOD[:50] + b"?" + GOOD[51:], "opening frames are damaged"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_that_cannot_be_read(gav, content, message):
    gav.write_bytes(content)
    done = gavial("report", gav, status=3)
    assert message in done.stderr and str(gav) in done.stderr and "hint:" in done.stderr
    assert done.stdout == ""


def test_a_missing_file_is_not_taken_for_a_host(tmp_path):
    assert "cannot open run.gav" in gavial("info", "run.gav", status=3, cwd=tmp_path).stderr
    assert "not a folder" in gavial("info", tmp_path, status=3).stderr


def test_a_truncated_file_gives_everything_before_the_cut(gav):
    last = [frame for frame in reader.frames(GOOD) if frame.type == reader.SAMPLES][-1]
    gav.write_bytes(GOOD[:last.offset + 30])
    assert "truncated" in gavial("dump", gav).stderr
    info = gavial_json("info", gav)
    assert (info["complete"], info["stop_reason"]) == (False, "truncated")
    events = [event for event in dump(gav) if event["event"] != "gap"]
    assert events == dump(FIXTURE, "--to", "+10ms")


def test_a_damaged_file_gives_its_other_epochs(gav):
    first = next(frame for frame in reader.frames(GOOD) if frame.type == reader.SAMPLES)
    gav.write_bytes(GOOD[:first.offset + 30] + b"junk" + GOOD[first.offset + 30:])
    assert f"damaged at byte {first.offset}" in gavial("report", gav).stderr
    assert gavial_json("info", gav)["balanced"]
    assert dump(gav, "--from", "+10.0001ms") == dump(FIXTURE, "--from", "+10.0001ms")


@pytest.mark.parametrize("arguments, message", [
    (["reprot"], "did you mean report?"),
    (["report"], "SOURCE"),
    (["report", FIXTURE, "extra"], "unexpected argument 'extra'"),
    (["report", FIXTURE, "--jsn"], "did you mean --json?"),
    (["report", FIXTURE, "-Z"], "unknown option -Z"),
    (["report", FIXTURE, "--cpu"], "--cpu needs a value"),
    (["report", FIXTURE, "--cpu", "3-1"], "not a list of CPUs"),
    (["report", FIXTURE, "--pid", "init"], "--pid: 'init' is not a whole number"),
    (["report", FIXTURE, "--from", "+2s", "--to", "+1s"], "is not before --to"),
    (["report", FIXTURE, "-d", "1s"], "--duration is for a board"),
    (["record", "local"], "add -o FILE"),
    (["record", "local", "-o", "x", "-d", "soon"], "--duration: 'soon' is not a time"),
    (["record", "local", "-o", "x", "-F", "1000000"], "from 0 to 100000"),
    (["record", "local", "-o", "x", "--buffer", "1K"], "from 64.0 KiB"),
    (["record", "local", "-o", "x", "--join", "1", "-F", "9"], "takes no --frequency"),
    (["record", "local", "-o", "x", "--"], "no command follows"),
    (["record", "http://board", "-o", "x"], "bad address"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_usage_of_gavial(arguments, message, tmp_path):
    assert message in gavial(*arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments, message", [
    (["--listen", "127.0.0.1:0"], "--no-auth"),
    (["--listen", "local"], "cannot listen on local"),
    (["--stdio", "--output", "x"], "only one of"),
    (["-d", "1s"], "needs --output"),
    (["--priority", "100"], "from 0 to 99"),
    (["--output", "x", "ls"], "a command goes after --"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_usage_of_gaviald(arguments, message, tmp_path):
    assert message in run(GAVIALD, *arguments, status=2, cwd=tmp_path).stderr


@pytest.fixture
def port():
    """A port of loopback that is ours, and where nothing listens yet."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held, f"127.0.0.1:{held.getsockname()[1]}"


def test_a_refused_connection(port, gav):
    gav.write_text("earlier")
    said = gavial("record", port[1], "-o", gav, status=3).stderr
    assert f"{port[1]}: cannot connect: Connection refused" in said and "gaviald --listen" in said
    assert gav.read_text() == "earlier"


def test_a_port_that_is_taken(port):
    port[0].listen()
    assert "in use" in run(GAVIALD, "--listen", port[1], "--no-auth", status=3).stderr


@pytest.mark.parametrize("greeting, message", [
    (b"SSH-2.0-other\r\n", "does not answer as gaviald"),
    (reader.PREAMBLE[:8] + b"\x07\0\0\0", "upgrade gavial"),
    (b"", "closed before gaviald had answered"),
], ids=["another server", "a newer daemon", "silence"])
def test_something_else_answers(port, greeting, message):
    def serve():
        with port[0].accept()[0] as link:
            link.sendall(greeting)
            link.shutdown(socket.SHUT_WR)
            while link.recv(4096):
                pass
    port[0].listen()
    threading.Thread(target=serve, daemon=True).start()
    assert message in gavial("info", port[1], status=3).stderr


def test_results_that_cannot_be_written():
    assert "No space" in run("sh", "-c", f"{GAVIAL} report {FIXTURE} >/dev/full", status=3).stderr


def with_counters(data, count):
    return reader.edited(data, "Attrs", lambda attrs: [attrs.counters.add(name="c")
                                                       for _ in range(count)])


def test_more_counters_than_a_reading_holds_are_refused(gav):
    gav.write_bytes(with_counters(GOOD, 100000))
    assert "more than 2730 counters" in gavial("stat", gav, status=3).stderr


def test_many_counters_lower_the_limit_on_cpus(gav):
    far = reader.edited(GOOD, "Ledger", lambda ledger: ledger.ring_losses.add(cpu=3000))
    for counters, refused in (0, False), (2000, True):
        gav.write_bytes(with_counters(far, counters))
        said = gavial("info", gav, status=(0, 3)).stderr
        assert ("CPU 3000 is over the limit" in said) == refused


@pytest.mark.unsanitized
def test_running_out_of_memory_is_an_error_and_no_crash(gav):
    """The capture tells of a gigabyte of names, and its reader may have half of that."""
    gav.write_bytes(reader.with_names(GOOD, 2**30))
    done = run("sh", "-c", 'ulimit -v 524288; exec "$@"', "sh", GAVIAL, "report", gav, status=3)
    assert "Cannot allocate memory" in done.stderr and done.stdout == ""


@pytest.mark.unsanitized
@pytest.mark.parametrize("command, sign", [("stat", "q stops"), ("top", "\033[?1049h")])
def test_running_out_of_memory_leaves_the_terminal_as_it_was(command, sign):
    flood = reader.with_names((TOP / "tests/fixtures/format-1-arm64.gav").read_bytes(), 2**30)
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    with Replay(flood) as board, open(ours, "rb", 0) as screen, open(theirs, "rb", 0):
        done = subprocess.run(
            ["setsid", "--wait", "--ctty", "prlimit", f"--data={2**28}", GAVIAL, command,
             board.target], stdin=theirs, stdout=theirs, stderr=theirs, timeout=60,
            env={**os.environ, "TERM": "xterm"})
        assert termios.tcgetattr(theirs) == before
        os.write(theirs, b"\0")
        shown = b"".join(iter(lambda: screen.read(1), b"\0")).decode()
    earlier, found, _ = shown.partition("Cannot allocate memory")
    assert done.returncode == 3 and found and sign in earlier, shown
    assert earlier.count("\033[?1049h") == earlier.count("\033[?1049l")
