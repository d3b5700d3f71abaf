"""Every command that writes a file keeps its source and the earlier file, and tells the truth."""

import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.flight import Flight
from tests.support.programs import (GAVIAL, GAVIALD, TOP, Background, Daemon, gavial, gavial_json,
                                    run, wait_for)

FIXTURE = TOP / "tests/fixtures/format-1-arm64.gav"
FORMATS = ["gav", "perfetto", "perf", "csv", "sqlite", "pprof", "folded"]
# Each takes the source and then the output.
WRITERS = {
    "export": lambda source, output: ("export", source, "-f", "gav", "-o", output),
    "flame": lambda source, output: ("flame", source, "-o", output),
    "diff old": lambda source, output: ("diff", source, FIXTURE, "--flame-graph", output),
    "diff new": lambda source, output: ("diff", FIXTURE, source, "--flame-graph", output),
    "migrate": lambda source, output: ("migrate", source, "--flame-graph", output),
}
RECORDERS = pytest.mark.parametrize("recorder", [[GAVIALD], [GAVIAL, "record", "local"]],
                                    ids=["gaviald --output", "gavial record"])


@pytest.fixture
def out(tmp_path):
    """An output that everyone may read, with its backup, in a folder of their own."""
    (tmp_path / "folder").mkdir()
    path = tmp_path / "folder/out"
    path.write_text("good")
    path.chmod(0o644)
    Path(f"{path}.old").write_text("older")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_untouched(out):
    assert contents(out.parent) == {"out": b"good", "out.old": b"older"}


def assert_replaced_in_private(out):
    found = contents(out.parent)
    assert found.keys() == {"out", "out.old"} and found["out.old"] == b"good"
    assert out.stat().st_mode & 0o777 == 0o600


def open_drafts(process, folder):
    """The sizes of the files that a process has open in a folder."""
    try:
        return [link.stat().st_size for link in Path(f"/proc/{process.pid}/fd").iterdir()
                if os.readlink(link).startswith(f"{folder}/")]
    except FileNotFoundError:
        return []


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("victim", ["out", "out.old"])
def test_no_output_replaces_its_source(writer, victim, out, tmp_path):
    source = out.with_name(victim)
    shutil.copy(FIXTURE, source)
    os.link(source, tmp_path / "hard")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "to out").symlink_to("folder/out")
    before = contents(out.parent)
    for name, output in ((source, out), (tmp_path / "hard", out), (tmp_path / "soft", out),
                         ("-", out), (source, tmp_path / "to out")):
        with source.open("rb") as stdin:
            said = gavial(*WRITERS[writer](name, output), stdin=stdin, status=2).stderr
        assert "the source itself" in said
        assert contents(out.parent) == before


@pytest.mark.parametrize("writer", ["export", "flame"])
@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_standard_output_is_not_appended_to_the_source(writer, output, gav):
    shutil.copy(FIXTURE, gav)
    run("sh", "-c", f'"$@" >>{gav}', "sh", GAVIAL, *WRITERS[writer](gav, output), status=2)
    assert gav.read_bytes() == FIXTURE.read_bytes()


def test_a_backup_may_be_exported_to_a_name_that_is_free(gav):
    backup = shutil.copy(FIXTURE, f"{gav}.old")
    gavial("export", backup, "-o", gav)
    assert Path(backup).read_bytes() == FIXTURE.read_bytes()
    assert gavial_json("info", gav)["complete"]


@pytest.mark.parametrize("writer", ["export", "flame", "diff new"])
def test_a_result_is_private_and_the_earlier_one_is_kept(writer, out):
    gavial(*WRITERS[writer](FIXTURE, out), umask=0)
    assert_replaced_in_private(out)


def test_a_link_stays_and_a_descriptor_is_written_in_place(out, tmp_path):
    wanted = gavial("export", FIXTURE, "-f", "folded", "-o", "-").stdout
    for name, target in ("link", out), ("dangling", tmp_path / "new"):
        (tmp_path / name).symlink_to(target.relative_to(tmp_path))
        gavial("export", FIXTURE, "-f", "folded", "-o", tmp_path / name)
        assert (tmp_path / name).is_symlink() and target.read_text() == wanted != ""
    assert_replaced_in_private(out)
    with (tmp_path / "held").open("w+") as held:
        gavial("export", FIXTURE, "-f", "folded", "-o", f"/dev/fd/{held.fileno()}",
               pass_fds=[held.fileno()])
        assert held.read() == wanted
    run("sh", "-c", '"$@" 3>>"$0"', tmp_path / "held", GAVIAL, "export", FIXTURE, "-f", "folded",
        "-o", "/dev/fd/3")
    assert (tmp_path / "held").read_text() == 2 * wanted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_export_changes_nothing(number, out):
    with Background(GAVIAL, "export", "-", "-f", "csv", "-o", out, stdin=subprocess.PIPE) as export:
        export.process.stdin.write(FIXTURE.read_bytes()[:-1000])
        export.process.stdin.flush()
        wait_for(lambda: open_drafts(export, out.parent), "the draft")
        assert_untouched(out)
        # The reader of a pipe leaves the first Ctrl-C to its writer.
        wait_for(lambda: export.signal(number) or export.process.poll(), "its end")
    assert_untouched(out)


@pytest.mark.parametrize("arguments", [*(("export", FIXTURE, "-f", kind) for kind in FORMATS),
                                       ("flame", FIXTURE)], ids=[*FORMATS, "flame"])
def test_a_full_disk_changes_nothing(privileged, arguments, out, tmp_path):
    (tmp_path / "disk").mkdir()
    script = """mount -t tmpfs -o size=256k small disk; mv folder/* disk
        cat /dev/zero >disk/.ballast 2>/dev/null; "$@" -o disk/out; status=$?
        mv disk/* folder; exit $status"""
    said = run("unshare", "--mount", "sh", "-c", script, "sh", GAVIAL, *arguments, cwd=tmp_path,
               status=3).stderr
    assert "No space left" in said and "wrote" not in said
    assert_untouched(out)


@pytest.mark.unsanitized
def test_a_draft_that_needs_a_name_is_private_and_is_cleaned_up(privileged, out):
    """Without /proc, as without O_TMPFILE, a file cannot be given its name later."""
    def export(limit, status):
        script = f'mount -t tmpfs none /proc; trap "" XFSZ; ulimit -f {limit}; exec "$@"'
        run("unshare", "--mount", "sh", "-c", script, "sh", GAVIAL, "export", FIXTURE, "-f", "perf",
            "-o", out, status=status)
    export(1, status=3)
    assert_untouched(out)
    export("unlimited", status=0)
    assert_replaced_in_private(out)


def test_a_board_that_is_not_reached_changes_nothing(out):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for command in ("record",), ("snapshot",), ("flame",), ("export", "-f", "gav"):
            gavial(*command, f"127.0.0.1:{closed.getsockname()[1]}", "-o", out, status=3)
            assert_untouched(out)


def test_a_one_shot_capture_that_never_comes_changes_nothing(privileged, out):
    with Daemon() as daemon, Background(GAVIAL, "record", daemon.target, "--one-shot", "--grace", 0,
                                        "-o", out) as recorder:
        recorder.wait_for_line("recording capture")
        daemon.finish(signal.SIGKILL, -signal.SIGKILL)
        assert "none of the capture" in recorder.finish(status=3)
    assert_untouched(out)


def test_a_snapshot_is_private_and_a_cut_one_changes_nothing(privileged, out, tmp_path):
    with Flight(tmp_path / "saved") as flight:
        gavial("snapshot", flight.target, "--save")
        for action in (), ("--fetch", "last"):
            run("sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh", GAVIAL, "snapshot",
                flight.target, *action, "-o", out, status=3)
            assert_untouched(out)
        gavial("snapshot", flight.target, "--fetch", "last", "-o", out, "--no-fetch", umask=0)
    assert_replaced_in_private(out)


@RECORDERS
def test_a_capture_is_private(privileged, recorder, out):
    run(*recorder, "-o", out, "-d", "5ms", umask=0)
    assert_replaced_in_private(out)


def record_through(recorder, gav, meddle, status):
    """Meddles with the file of a running capture. Returns what the recorder said at its end."""
    with Background(*recorder, "-o", gav, "-F", 0) as recording:
        wait_for(gav.exists, "the file")
        meddle()
        return recording.finish(signal.SIGINT, status)


def assert_whole_and_private(path):
    info = gavial_json("info", path)
    assert info["complete"] and not [gap for gap in info["gaps"] if gap["reason"] == "damaged"]
    assert Path(path).stat().st_mode & 0o777 == 0o600


def place_told(said):
    return Path(re.search(r"the recording is in (.+)", said)[1])


@RECORDERS
def test_a_removed_capture_comes_back(privileged, recorder, gav):
    assert "is back" in record_through(recorder, gav, gav.unlink, status=0)
    assert_whole_and_private(gav)


@RECORDERS
def test_a_replaced_capture_is_saved_beside_the_other_file(privileged, recorder, gav, out):
    said = record_through(recorder, gav, lambda: out.rename(gav), status=3)
    assert f" to {gav}:" not in said and gav.read_text() == "good"
    assert place_told(said).parent == gav.parent
    assert_whole_and_private(place_told(said))


def test_a_capture_that_a_second_recorder_moves_aside_is_found(privileged, gav):
    said = record_through([GAVIALD], gav, lambda: run(GAVIALD, "-o", gav, "-d", "5ms"), status=3)
    assert place_told(said) == Path(f"{gav}.old")
    assert_whole_and_private(place_told(said))
    assert len(os.listdir(gav.parent)) == 2


def test_a_capture_outlives_its_folder(privileged, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    said = record_through(["env", f"TMPDIR={tmp_path}", GAVIALD], folder / "run.gav",
                          lambda: shutil.rmtree(folder), status=3)
    assert place_told(said).parent == tmp_path
    assert_whole_and_private(place_told(said))


def test_a_removed_capture_comes_back_when_its_board_dies(privileged, gav):
    with Daemon() as daemon, Background(GAVIAL, "record", daemon.target, "--grace", 0,
                                        "-o", gav) as recorder:
        wait_for(gav.exists, "the file")
        gav.unlink()
        daemon.finish(signal.SIGKILL, -signal.SIGKILL)
        assert f"{gav} holds" in recorder.finish(status=3)
    assert not gavial_json("info", gav)["complete"]


def test_an_overwritten_capture_is_not_said_to_be_written(privileged, gav):
    said = record_through([GAVIALD], gav, lambda: gav.write_text("other"), status=3)
    assert "no longer holds" in said and not re.search(r"wrote \d", said)
