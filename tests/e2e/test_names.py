"""What the board sends for the sake of names, and what it lets a host fetch."""

import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import gav as format_reader
from tests.support.programs import Background, Recorder, gavial, gavial_json, run, wait_for
from tests.symbols.profiles import SHARES, build, own_caches, rows

GENERATED = "JS:<generated>;\033[2J"  # as changes.c names it
URGENT = "nice", "-n", -20  # so that it runs within a short capture of a busy machine


def names_in(path):
    return format_reader.messages(path.read_bytes(), "Names")


def cached(folder):
    return [path.read_bytes() for path in folder.glob("cache/gavial/binaries/*")]


def wait_until_it_runs(process, name):
    wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text().strip() == name, name)


def test_only_the_kernel_symbols_that_were_hit_travel(privileged, tmp_path, gav):
    gavial("record", "local", "-o", gav, "--command-only", "-g", "--", "dd", "if=/dev/zero",
           "of=/dev/null", "bs=4k", "count=400k", env=own_caches(tmp_path))
    with open("/proc/kallsyms") as file:
        listed = {(int(words[0], 16), words[2]) for words in map(str.split, file)}
    sent = [(symbol.start, symbol.name.decode())
            for names in names_in(gav) for symbol in names.kernel_symbols]
    assert 5 < len(sent) == len(set(sent)) < len(listed) / 20
    assert set(sent) <= listed
    top = gavial_json("top", gav)
    assert rows(top)["vfs_read"]["library"] == "[kernel]"
    assert rows(top)["vfs_read"]["total"] > top["total_samples"] / 10


def test_a_late_reader_gets_the_names_too(daemon, tmp_path, gav):
    late = tmp_path / "late.gav"
    with Background("dd", "if=/dev/zero", "of=/dev/null", "bs=4k") as reading, Recorder(
            daemon.target, gav, "-p", reading.pid, "-g", "-F", 9999, "--buffer", "64K",
            "--grace", 0, "--no-fetch") as first:
        wait_for(lambda: len(format_reader.messages(gav.read_bytes(), "Epoch")) > 3
                 and any(names.kernel_symbols for names in names_in(gav)), "epochs")
        with Recorder(daemon.target, late, "--join", first.capture_id, "--no-fetch") as second:
            wait_for(lambda: len(format_reader.messages(late.read_bytes(), "Epoch")) > 1, "more")
            first.stop()
            second.finish()
    assert any(gap["reason"] == "joined" for gap in gavial_json("info", late)["gaps"])
    assert any(names.vdso.image for names in names_in(late))
    assert rows(gavial_json("top", late, "--comm", "dd"))["vfs_read"]["total"] > 0


def test_code_that_comes_and_goes(privileged, tmp_path, gav):
    plugins = [build("plugin", tmp_path / f"{name}.so", "-shared", "-fPIC", f"-DNAME={name}")
               for name in ("first", "second")]
    done = gavial("record", "local", "-o", gav, "--command-only", "--call-graph", "dwarf", "--",
                  build("changes", tmp_path / "changes", "-fno-omit-frame-pointer"), *plugins,
                  build("shares", tmp_path / "shares"), 250, env=own_caches(tmp_path))
    first_address, second_address, jit_map = done.stdout.split()
    Path(jit_map).unlink()
    assert first_address == second_address

    top = gavial_json("top", gav)
    functions = rows(top)
    for name, library in {"first": "first.so", "second": "second.so", "in_child": "changes",
                          "heavy": "shares", GENERATED: "[jit]"}.items():
        assert functions[name]["library"] == library
        assert 30 < functions[name]["self"] < 300, name
    in_vdso = sum(row["self"] for row in top["functions"] if row["library"] == "[vdso]")
    assert in_vdso > 30 and functions["in_vdso"]["total"] > 0.8 * in_vdso
    assert "\033" not in gavial("top", gav).stdout
    assert not any(b"no symbol" in lines.text
                   for names in names_in(gav) for lines in names.jit_lines)

    carrying = tmp_path / "carrying.gav"
    lines = gavial_json("top", gav, "--by", "line")["functions"]
    gavial("export", gav, "--format", "gav", "-o", carrying)
    for path in *plugins, tmp_path / "changes", tmp_path / "shares":
        path.unlink()
    assert sorted(map(str, gavial_json("top", carrying, "--by", "line")["functions"])) == sorted(
        map(str, lines))


def test_the_jit_map_of_a_perf_data_file(privileged, tmp_path):
    plugin, data = build("plugin", tmp_path / "a.so", "-shared", "-fPIC"), tmp_path / "perf.data"
    done = run("perf", "record", "-o", data, "-e", "cpu-clock",
               build("changes", tmp_path / "changes"), plugin, plugin, "/bin/true",
               env=own_caches(tmp_path))
    functions = rows(gavial_json("top", data, env=own_caches(tmp_path)))
    Path(done.stdout.split()[2]).unlink()
    assert functions[GENERATED]["self"] > 30


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_is_gone_is_fetched(daemon, tmp_path, gav, fate):
    program = build("shares", tmp_path / "gone")
    content, environment = program.read_bytes(), own_caches(tmp_path)
    with Background(*URGENT, program, 60000) as running:
        wait_until_it_runs(running, "gone")
        program.unlink()
        if fate == "replaced":
            build("naps", program)
        record = "record", daemon.target, "-o", gav, "-d", "300ms", "-p", running.pid
        gavial(*record, "--no-fetch", env=environment)
        top = gavial_json("top", gav, "--pid", running.pid, env=environment)
        assert top["functions"][0]["name"].startswith("gone+0x")
        assert ("does not match" if fate == "replaced" else "was not found") in (
            top["hints"][0]["cause"])

        assert "fetched 1 binary" in gavial(*record, env=environment).stderr
        assert "fetched" not in gavial(*record, env=environment).stderr
    assert cached(tmp_path) == [content]
    assert gavial_json("top", gav, env=environment)["functions"][0]["name"] in SHARES


def test_a_live_top_fetches_from_a_container(daemon, tmp_path):
    # Larger than one part of a file, so that the capture's frames come between the parts.
    program, inside = build("shares", tmp_path / "outside", "-static"), tmp_path / "inside"
    inside.mkdir()
    script = f"mount -t tmpfs none {inside} && mv {program} {inside}/app && exec {inside}/app 60000"
    content = program.read_bytes()
    with Background(*URGENT, "unshare", "--mount", "sh", "-c", script) as running:
        wait_until_it_runs(running, "app")
        top = gavial_json("top", daemon.target, "-d", "500ms", "--live-rate", "1ms", "--pid",
                          running.pid, env=own_caches(tmp_path))
    assert top["complete"] and top["functions"][0]["name"] in SHARES
    assert content in cached(tmp_path)


def test_only_what_was_mapped_is_served(daemon, tmp_path):
    classes = format_reader.message_classes()
    running, idle = build("shares", tmp_path / "running"), build("naps", tmp_path / "idle")
    host, port = daemon.target.split(":")
    received = bytearray()

    def arrived(name):
        return format_reader.messages(bytes(received), name)

    def ask(request, answer="Reply"):
        before = len(arrived(answer))
        link.sendall(format_reader.Frame(128, 0, request.SerializeToString()).pack())
        while len(arrived(answer)) == before:
            received.extend(link.recv(1 << 20))
        return arrived(answer)[-1]

    def fetch(program):
        build_id = run("readelf", "-n", program).stdout.split("Build ID:")[1].split()[0]
        return ask(classes["Request"](fetch={"build_id": bytes.fromhex(build_id)})).file_part

    with Background(running, 60000) as process, socket.create_connection((host, int(port))) as link:
        wait_until_it_runs(process, "running")
        link.sendall(format_reader.PREAMBLE)
        received.extend(link.recv(len(format_reader.PREAMBLE), socket.MSG_WAITALL))
        assert "saw no ELF file" in fetch(running).problem.cause
        ask(classes["Request"](start={"options": [{"name": "duration", "value": "50ms"}]}), "End")
        assert fetch(running).content == running.read_bytes()
        assert "saw no ELF file" in fetch(idle).problem.cause


def test_a_child_that_is_forked_at_once_keeps_its_parents_mappings(daemon, gav):
    """As a service that puts itself in the background. Its birth is long past in the snapshot."""
    script = "exec 3<&0; (read line <&3) & echo $!"
    with Recorder(daemon.target, gav, "--flight", "--before", "1ms", "-F", 1) as recorder, \
            Background("sh", "-c", script, stdin=subprocess.PIPE) as parent, parent.process.stdin:
        child = int(parent.wait_for_line(r"^(\d+)\n")[1])
        time.sleep(3.5)
        recorder.stop()
    mappings = [mapping for message in format_reader.messages(gav.read_bytes(), "SideBand")
                for mapping in message.mappings if mapping.pid == child]
    assert any(b"/libc.so" in mapping.path and mapping.build_id for mapping in mappings)
    assert any(mapping.path == b"[vdso]" for mapping in mappings)
