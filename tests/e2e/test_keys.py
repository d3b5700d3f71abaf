"""Who may use a daemon, and what they may ask for."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.support import gav as reader
from tests.support.kernel import descriptors, workload
from tests.support.network import Cut, Cutter
from tests.support.programs import (GAVIAL, GAVIALD, Daemon, Recorder, account, assert_balanced,
                                    gavial, gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("privileged")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def make_key(path):
    run(GAVIALD, "--make-key", path)
    return path


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "key")


def messages_of(capture):
    return b"".join(frame.plain() for frame in reader.frames(capture.read_bytes())
                    if frame.type != reader.SAMPLES)


def connect(daemon, **more):
    host, port = daemon.target.split(":")
    return socket.create_connection((host, int(port)), timeout=60, **more)


def test_a_key_is_made_once_for_its_owner_alone(key, tmp_path):
    text = key.read_text()
    assert len(bytes.fromhex(text)) == 32 and key.stat().st_mode & 0o777 == 0o600
    assert "holds a key already" in run(GAVIALD, "--make-key", key).stderr
    assert key.read_text() == text != make_key(tmp_path / "other").read_text()


@pytest.mark.threads
def test_one_step_gives_the_key_to_a_host_and_it_shows_nowhere(key, gav):
    secret = key.read_text().strip()
    with Daemon(key=key) as daemon, Cutter(daemon.target, [Cut("reset", 8000), Cut("flip", 3000),
                                                           Cut("reset", 40)]) as link:
        said = gavial("key", "add", "127.0.0.1", input=secret).stderr
        assert gavial_json("key", "list") == {"boards": ["127.0.0.1"]}
        with Recorder(link.target, gav) as recorder:
            wait_for(lambda: workload("pingpong", 500) and link.made == 3, "the cuts")
            info = recorder.stop()
            said += recorder.log + daemon.log
    assert_balanced(info)
    assert account(info)["dropped"] == 0
    plain = messages_of(gav)
    for place in said.encode(), plain, bytes(link.from_client + link.from_daemon):
        assert secret.encode() not in place and bytes.fromhex(secret) not in place
    assert reader.PREAMBLE not in link.from_daemon and reader.PREAMBLE not in link.from_client


def test_openssl_agrees_that_it_is_tls_1_3_with_that_key(key):
    with Daemon(key=key) as daemon:
        said = run("openssl", "s_client", "-connect", daemon.target, "-brief", "-psk",
                   key.read_text().strip(), "-psk_identity", "gavial", errors="replace").stderr
    assert "TLSv1.3" in said and "Server Temp Key" in said


def test_each_mistake_has_its_own_message(key, tmp_path):
    def complaint(daemon):
        return gavial("info", daemon.target, "-d", "5ms", status=3).stderr

    said = run(GAVIALD, "--listen", "127.0.0.1:0", "--key-file", tmp_path / "no", status=2).stderr
    assert "TCP needs a key" in said and "--make-key" in said
    with Daemon(key=key) as daemon, Daemon() as open_daemon:
        assert "needs a key, and this host has none" in complaint(daemon)
        with connect(daemon) as plain:
            plain.sendall(reader.PREAMBLE)
            [reply] = reader.messages(plain.makefile("rb").read(), "Reply")
        assert "this port speaks TLS" in reply.problem.cause
        gavial("key", "add", "127.0.0.1", make_key(tmp_path / "wrong"))
        assert "wrong key" in complaint(daemon)
        assert "answered in the clear" in complaint(open_daemon)
        daemon.wait_for_line("it has the wrong key")
        daemon.wait_for_line("it spoke in the clear")
        gavial("key", "add", daemon.target, key)
        assert gavial_json("info", daemon.target, "-d", "5ms")["complete"]
        gavial("key", "remove", daemon.target)
        assert "wrong key" in complaint(daemon)


@pytest.mark.parametrize("spell", [
    lambda text: b"\xef\xbb\xbf" + text.upper().encode() + b"\r\n",
    lambda text: f" {text[:32]}\n {text[32:]} ".encode("utf-16"),
    lambda text: f"\u200b{text[:32]}\u00ad{text[32:]}\u202f\u00a0".encode(),
], ids=["BOM, CRLF and case", "UTF-16 and spaces", "pasted"])
def test_a_key_reads_however_it_was_saved(key, tmp_path, spell):
    (tmp_path / "copy").write_bytes(spell(key.read_text().strip()))
    gavial("key", "add", "Board", tmp_path / "copy")
    kept = tmp_path / "config/gavial/keys/board.key"
    assert kept.read_text() == key.read_text() and kept.stat().st_mode & 0o777 == 0o600


def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(key):
    secret = key.read_text().strip()
    for done in (gavial("key", "add", "board", secret, status=2),
                 gavial("key", "add", secret, status=2),
                 gavial("key", "add", "board", input=secret[:-1], status=2),
                 run(GAVIALD, "--listen", "127.0.0.1:0", "--key-file", secret, status=2)):
        assert secret[:20] not in done.stderr and "hint:" in done.stderr


def test_strangers_are_bounded_and_keep_nobody_out(key, monkeypatch):
    monkeypatch.setenv("GAVIAL_KEY_FILE", str(key))
    with Daemon(key=key) as daemon, ExitStack() as strangers:
        idle = len(descriptors(daemon.pid))
        for number in range(300):
            stranger = strangers.enter_context(connect(daemon))
            stranger.sendall([b"", b"\x16\x03\x01\x10\x00", b"GET /"][number % 3])
        assert gavial_json("info", daemon.target, "-d", "5ms")["complete"]
        wait_for(lambda: len(descriptors(daemon.pid)) <= idle + 64, "the capture to close", 5)
        assert daemon.log.count("refused") <= 10


@pytest.mark.full
def test_a_stranger_who_says_nothing_is_dismissed(key):
    with Daemon(key=key) as daemon, connect(daemon) as stranger:
        assert stranger.recv(1) == b""
        daemon.wait_for_line("it showed no key in time")


def test_the_unix_socket_asks_who_is_calling(tmp_path):
    def as_nobody(*groups, **more):
        with open(GAVIAL, "rb") as program:
            return run("setpriv", "--reuid=65534", "--regid=65534", *groups,
                       f"/proc/self/fd/{program.fileno()}", "info", "unix:socket", "-d", "5ms",
                       cwd=tmp_path, pass_fds=[program.fileno()], **more)

    tmp_path.chmod(0o755)
    with Daemon(listen=f"unix:{tmp_path}/socket") as daemon:
        os.chown(tmp_path / "socket", 0, 4242)
        os.chmod(tmp_path / "socket", 0o666)
        assert "user 65534 may not use this daemon" in as_nobody("--clear-groups", status=3).stderr
        assert "complete" in as_nobody("--groups=4242").stdout
        daemon.finish(signal.SIGTERM)


def test_a_client_is_held_to_the_configured_limits(tmp_path):
    (tmp_path / "conf").write_text("max-buffer = 4M\nmax-frequency = 97\nmax-stack-copy = 0\n"
                                   "allow-event = sched:*\nallow-event = cpu-clock\n")
    with Daemon("--config", tmp_path / "conf") as daemon:
        for options, limit in [
                (("--buffer", "5M"), "max-buffer"), (("-m", "8M"), "max-buffer"),
                (("-F", 98), "max-frequency"), (("-e", "cpu-clock", "-c", 10**6), "max-frequency"),
                (("--call-graph", "dwarf"), "max-stack-copy"), (("-e", "*:*"), "allow-event"),
                (("-e", "software/config=2,name=sched:x/"), "allow-event"),
                (("--flight", "--trigger", "event:irq:softirq_entry"), "allow-event")]:
            assert limit in gavial("info", daemon.target, *options, status=2).stderr
        info = gavial_json("info", daemon.target, "-d", "5ms", "-e", "sched:sched_wak*")
    given = {option["name"]: option["value"] for option in info["options"]}
    assert (given["buffer"], given["frequency"]) == (str(4 << 20), "97")


@pytest.mark.parametrize("asked", [False, True])
def test_arguments_are_recorded_only_if_asked_for_and_the_environment_never(gav, asked):
    with subprocess.Popen(["sh", "-c", "read line", "bystander-word"], stdin=subprocess.PIPE):
        gavial("record", "local", "-o", gav, *["--command-line"] * asked, "--",
               "sh", "-c", "sleep 0.1", "argument-word", env={**os.environ, "A": "variable-word"})
    plain = messages_of(gav)
    assert (b"argument-word" in plain) == asked and b"sleep" in plain
    assert b"bystander-word" not in plain and b"variable-word" not in plain
