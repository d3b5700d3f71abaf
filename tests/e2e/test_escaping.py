"""No control, bidi or invisible character of a board's text reaches a reader as it is."""

import gzip
import json
import re
import sys
import unicodedata

import pytest

from tests.support import perf_data as made
from tests.support.perf_data import comm, switch, tick
from tests.support.programs import gavial, gavial_json
from tests.ui.server import Server

NAME = "é\x9b\u202e\u200b\x7f\ufeff"
SHOWN = r"é\xc2\x9b\xe2\x80\xae\xe2\x80\x8b\x7f\xef\xbb\xbf"


@pytest.fixture
def source(tmp_path):
    return made.write(tmp_path / "a.data", comm(5, NAME.encode()), switch(0, 0, 0, 5),
                      tick(0, 9, 5), switch(0, 20, 5, 0, NAME.encode()))


def assert_plain(text):
    assert not set(text) & set(NAME[1:])


@pytest.mark.parametrize("command", [
    ("report",), ("dump",), ("top", "--by", "thread"), ("export", "-f", "csv", "-o", "-"),
    ("export", "-f", "folded", "-o", "-")], ids=lambda words: " ".join(words[:3]))
def test_text_shows_the_escapes(source, command):
    text = gavial(command[0], source, *command[1:]).stdout
    assert SHOWN in text
    assert_plain(text)


@pytest.mark.parametrize("command", ["report", "dump", "flame"])
def test_json_is_printable_ascii_and_keeps_the_name(source, command):
    text = gavial(command, source, "--json").stdout
    assert re.fullmatch(r"[ -~\n]+", text)
    assert json.dumps(NAME).lower() in text.lower()


@pytest.mark.parametrize("kind, unpack", [("pprof", gzip.decompress), ("perfetto", bytes)])
def test_profiles_and_traces_show_the_escapes(source, tmp_path, kind, unpack):
    gavial("export", source, "-f", kind, "-o", tmp_path / "out")
    content = unpack((tmp_path / "out").read_bytes())
    assert SHOWN.encode() in content and "\u202e".encode() not in content


def test_flame_pages_show_the_escapes(source, tmp_path):
    gavial("flame", source, "-o", tmp_path / "flame.html")
    gavial("diff", source, source, "--flame-graph", tmp_path / "diff.html")
    for name in "flame.html", "diff.html":
        page = (tmp_path / name).read_text()
        assert json.dumps(SHOWN).lower() in page.lower()
        assert_plain(page)


def test_the_gui_shows_the_escapes_and_still_finds_the_thread_and_the_file(source, tmp_path):
    other = source.rename(tmp_path / "a\u200c.data")
    with Server() as server:
        entry, = server.call("browse", path=str(tmp_path))["entries"]
        assert entry["path"] == str(other)
        server.call("open", source=entry["path"])
        server.until("ended")
        assert [one["comm"] for one in server.call("processes")["processes"]] == [SHOWN]
        assert [one["comm"] for one in server.view("report")["threads"]] == [SHOWN]
        compared = server.view("diff", "--comm", SHOWN, other=str(other))
        assert compared["old"]["total_samples"] == gavial_json("top", other)["total_samples"] == 1


def test_messages_escape_every_control_and_format_character_that_unicode_knows():
    """Of the format characters, only the signs drawn around Arabic or Kaithi numbers stay."""
    drawn = {*range(0x600, 0x606), 0x6dd, 0x70f, 0x890, 0x891, 0x8e2, 0x110bd, 0x110cd}
    hidden = [chr(point) for point in range(1, sys.maxunicode) if point not in drawn and
              unicodedata.category(chr(point)) in ("Cc", "Cf", "Zl", "Zp")]
    assert len(hidden) > 200
    for at in range(0, len(hidden), 50):
        text = "".join(hidden[at:at + 50])
        escapes = "".join(f"\\x{byte:02x}" for byte in text.encode())
        assert f"'é日本{escapes}'" in gavial(f"é日本{text}", status=2).stderr
