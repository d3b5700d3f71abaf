"""gaviald's configuration file."""

import re

import pytest

from tests.support.flight import Flight
from tests.support.programs import GAVIALD, TOP, Daemon, gavial, gavial_json, run


def write(folder, text):
    path = folder / "gaviald.conf"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize("text", [
    "output = {}\none-shot = yes\nduration = 50ms\nfrequency = 101\n",
    "\ufeff# Mine\r\nOutput={}\r\n\r\n  ONE_SHOT\r\n\tduration : 50ms \r\nfrequency = 101",
    "[gaviald]\r--output = \"{}\"\rone-shot = True # why\r;\rduration='50ms'\rfrequency=101 ; Hz",
    "--output {}\n--one-shot\n--duration=50ms\nfrequency\u00a0101\n",
])
def test_it_takes_what_the_flags_take_however_it_was_saved(tmp_path, text):
    run(GAVIALD, "--config", write(tmp_path, text.format(tmp_path / "a b#1.gav")))
    info = gavial_json("info", tmp_path / "a b#1.gav")
    assert (info["mode"], info["stop_reason"]) == ("one_shot", "duration")
    assert info["options"][-1] == {"name": "frequency", "value": "101"}


@pytest.mark.usefixtures("privileged")
@pytest.mark.parametrize("pasted", [
    "marker:late\u00a0frame*", "\u00a0marker:late\u202fframe*\u00a0",
    "marker:late\u2009fra\u00adme*",
    "\u200bmarker:\u2060late frame*\u200e", "\u201cmarker:late frame*\u201d",
    "marker:\u2018late frame*\u2019",
], ids=ascii)
@pytest.mark.parametrize("place", ["file", "option"])
def test_a_pasted_trigger_fires_as_it_looks(tmp_path, pasted, place):
    options = ("--trigger", pasted) if place == "option" else (
        "--config", write(tmp_path, f"trigger\u00a0=\u3000{pasted}\n"))
    with Flight(tmp_path / "snapshots", *options) as flight:
        for text in "late frame 1", "lateframe", "late  frame", "late\u00a0frame 2":
            gavial("mark", text)
        firings = flight.take(tmp_path / "now.gav")["firings"]
    assert [firing["text"] for firing in firings if firing["kind"] == "marker"] == [
        "late frame 1", "late\u00a0frame 2"]


def test_quotes_keep_what_would_begin_a_comment(tmp_path):
    path = tmp_path / "a #1 ;2.gav"
    run(GAVIALD, "--config", write(tmp_path, f'output = "{path}" # mine\nduration = 10ms\n'))
    assert path.exists()


def test_the_command_line_has_the_last_word(tmp_path):
    config = write(tmp_path, f"listen = unix:{tmp_path}/socket\nmax-captures = 1\nquiet = yes\n")
    with Daemon("--config", config, "--quiet=no") as daemon:
        gavial("record", daemon.target, "-o", tmp_path / "a.gav", "-d", "10ms")
        assert not (tmp_path / "socket").exists()


@pytest.mark.parametrize("line, said", [
    ("max-capturs = 2", "unknown option.*did you mean --max-captures"),
    ("max-captures = many", "many"),
    ("max-captures", "needs a value"),
    ("mlock = perhaps", "perhaps"),
    ("listen = ssh://board", "cannot listen on"),
    ("listen = :99999", "99999"),
    ("listen :99999", "99999"),
    ("max captures = 2", "unknown option --max"),
    ("[unclosed", "does not end in ]"),
    ("= 2", "write NAME = VALUE"),
    ("config = other.conf", "cannot name another"),
    ("max-captures = " + " " * 5000 + "many", "many"),
])
def test_a_mistake_is_named_with_its_line(tmp_path, line, said):
    config = write(tmp_path, f"# A comment\r\n\r\nquiet\r\n{line}\r\nanother = mistake\r\n")
    errors = run(GAVIALD, "--config", config, status=2).stderr
    assert f"{config}:4: " in errors and re.search(said, errors, re.DOTALL), errors


@pytest.mark.parametrize("content, said", [
    ("quiet = yes\n".encode("utf-16"), "save it as UTF-8"), (b"#\n" * 200_000, "too large"),
    ("# \xe9\ntrigger = marker:a\xa0b\n".encode("cp1252"), ":2: this line is not UTF-8")],
    ids=["utf-16", "huge", "cp1252"])
def test_what_is_no_configuration_is_refused(tmp_path, content, said):
    assert said in run(GAVIALD, "--config", write(tmp_path, content), status=2).stderr


def test_a_missing_file_is_named(tmp_path):
    assert f"{tmp_path}/none" in run(GAVIALD, "--config", tmp_path / "none", status=2).stderr


@pytest.mark.parametrize("name", ["gaviald.conf", "boot.conf"])
def test_every_setting_that_a_sample_shows_is_accepted(tmp_path, name):
    text = re.sub(r"^#(?=\w)", "", (TOP / "systemd" / name).read_text(), flags=re.MULTILINE)
    assert "perf_event_open works" in run(GAVIALD, "--check", "--config",
                                          write(tmp_path, text)).stdout
