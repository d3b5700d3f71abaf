"""The cache of indexes makes a range quicker, and changes no answer."""

import os
import re
import shutil
import stat
import subprocess
import time

import pytest

from tests.support import gav as files
from tests.support.programs import BUILD, GAVIAL, gavial, run


RANGE = "--from", "+1.2s", "--to", "+1.3s"
MOST_ENTRIES, MOST_BYTES = 256, 512 << 20


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("index") / "busy.gav"
    with path.open("wb") as output:
        subprocess.run([BUILD / "tests/ui/busy-capture", "400000", "100"], stdout=output,
                       check=True)
    return path


@pytest.fixture
def capture(original, gav):
    return shutil.copy(original, gav)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/gavial/index"


def from_file(capture, command="report"):
    return gavial(command, capture, "--json", *RANGE).stdout


def from_pipe(capture, command="report"):
    """A pipe is read once from its start, and has no index."""
    return run("sh", "-c", 'file=$1; shift; cat "$file" | "$@"', "sh", capture, GAVIAL, command,
               "-", "--json", *RANGE).stdout


@pytest.mark.parametrize("command", [pytest.param("report", marks=pytest.mark.threads), "dump",
                                     "info", "top"])
def test_a_range_is_the_same_from_the_index(capture, folder, command):
    whole = from_pipe(capture, command)
    assert not folder.exists()
    assert from_file(capture, command) == whole
    entry, = folder.iterdir()
    made = entry.stat().st_ino
    assert from_file(capture, command) == whole
    assert [path.stat().st_ino for path in folder.iterdir()] == [made], "it was made again"


def test_the_cache_is_private_whatever_the_umask(capture, folder):
    gavial("report", capture, umask=0)
    entry, = folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, folder, folder.parent)] == [
        0o600, 0o700, 0o700]


@pytest.mark.parametrize("spoil", [
    lambda data: b"", lambda data: data[:len(data) // 2], lambda data: data + b"more",
    lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:],
], ids=["empty", "cut", "longer", "one bit"])
def test_a_damaged_entry_is_made_again(capture, folder, spoil):
    right = from_file(capture)
    entry, = folder.iterdir()
    sound = entry.read_bytes()
    entry.write_bytes(spoil(sound))
    assert from_file(capture) == right
    assert entry.read_bytes() == sound


def test_a_cache_that_cannot_be_written_goes_unmentioned(capture, folder):
    folder.parent.parent.write_text("a file stands where the folder should")
    done = gavial("report", capture, "--json", *RANGE)
    assert done.stdout == from_pipe(capture)
    assert "cache" not in done.stderr


def without_a_frame(data):
    frames = list(files.frames(data))
    frames.remove([frame for frame in frames if frame.type == files.SAMPLES][3])
    return files.PREAMBLE + b"".join(frame.pack() for frame in frames)


def with_a_bit_flipped(data):
    return data[:len(data) // 5] + bytes([data[len(data) // 5] ^ 1]) + data[len(data) // 5 + 1:]


@pytest.mark.threads
@pytest.mark.parametrize("change", [lambda data: data[:len(data) * 3 // 4], without_a_frame,
                                    with_a_bit_flipped], ids=["cut", "frame", "bit"])
def test_a_file_that_changes_under_its_name_and_date_gets_its_own_answer(capture, folder, change):
    before, status = from_file(capture), capture.stat()
    capture.write_bytes(change(capture.read_bytes()))
    os.utime(capture, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert before != from_pipe(capture) == from_file(capture) == from_file(capture)


def bytes_read(*arguments):
    """A shell's counts take in those of a child that has ended."""
    told = run("sh", "-c", '"$@" >/dev/null; cat /proc/$$/io', "sh", GAVIAL, *arguments).stdout
    return int(re.search(r"rchar: (\d+)", told)[1])


def test_a_large_file_is_skimmed_until_it_changes(gav, folder):
    with gav.open("wb") as output:
        subprocess.run([BUILD / "tests/ui/busy-capture", "2000000", "100"], stdout=output,
                       check=True)
    time.sleep(0.1)  # a file that changed in the clock's last ticks is not taken to be the same
    before, status = from_file(gav), gav.stat()
    assert bytes_read("report", gav, *RANGE) < status.st_size / 3
    assert from_file(gav) == before
    gav.write_bytes(with_a_bit_flipped(gav.read_bytes()))
    os.utime(gav, ns=(status.st_atime_ns, status.st_mtime_ns))
    time.sleep(0.1)
    assert before != from_pipe(gav) == from_file(gav) == from_file(gav)


@pytest.mark.parametrize("count, size, kept", [(MOST_ENTRIES + 20, 10, MOST_ENTRIES - 1),
                                               (6, MOST_BYTES // 4, 3)])
def test_the_entries_used_longest_ago_make_room(capture, folder, count, size, kept):
    folder.mkdir(parents=True)
    for age in range(count):
        (folder / str(age)).touch()
        os.truncate(folder / str(age), size)
        os.utime(folder / str(age), (10**9 - age,) * 2)
    gavial("report", capture)
    left = {path.name for path in folder.iterdir()}
    assert len(left) == kept + 1 and left > {str(age) for age in range(kept)}
