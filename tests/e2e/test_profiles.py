"""top and flame, against programs whose answers are known and against perf."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.support.captures import capture
from tests.support.programs import GAVIAL, Background, gavial, gavial_json, run, wait_for
from tests.symbols.profiles import (assert_recursion, assert_shares, build, own_caches, rows,
                                    stacks)

FRAME_POINTERS = "-fno-omit-frame-pointer"


@pytest.fixture(scope="module")
def shares(privileged, tmp_path_factory):
    """A capture of a stripped program without frame pointers, and its twin."""
    folder = tmp_path_factory.mktemp("shares")
    twin = build("shares", folder / "debug/any-name", "-fomit-frame-pointer")
    run("strip", twin, "-o", folder / "shares")
    path, environment = folder / "shares.gav", own_caches(folder)
    gavial("record", "local", "-o", path, "--command-only", "--call-graph", "dwarf", "-F", 4999,
           "--", folder / "shares", 1000, env=environment)

    def ask(command, *more):
        return gavial_json(command, path, "--debug-dir", twin.parent, *more, env=environment)
    return SimpleNamespace(path=path, twin=twin, environment=environment, ask=ask)


def test_shares_without_frame_pointers(shares):
    top = shares.ask("top")
    assert_shares(top)
    assert_recursion(top)
    assert top["cut_samples"] < 0.01 * top["total_samples"]


def test_shares_with_frame_pointers(privileged, tmp_path):
    program = build("shares", tmp_path / "shares", FRAME_POINTERS)
    assert_shares(gavial_json("top", "local", "--command-only", "-g", "-F", 4999, "--", program,
                              700, env=own_caches(tmp_path)))


def test_groupings(shares):
    total = shares.ask("top")["total_samples"]
    for by in "line", "library", "thread", "process":
        assert sum(row["self"] for row in shares.ask("top", "--by", by)["functions"]) == total
    assert shares.ask("top", "--by", "library")["functions"][0]["name"] == "shares"
    assert shares.ask("top", "--by", "thread")["functions"][0]["name"] == "shares"

    line = shares.ask("top", "--by", "line")["functions"][0]
    with open(line["file"]) as source:
        assert re.search(r"value \* value|rounds > 0", source.readlines()[line["line"] - 1])
    assert line["name"] == shares.ask("top", "--inline")["functions"][0]["name"] == "spin"


def test_callers_and_callees(shares):
    functions = rows(shares.ask("top"))
    work = shares.ask("top", "--function", "work")
    assert [(row["name"], row["samples"]) for row in work["callers"]] == [
        ("main", functions["work"]["total"])]
    assert [(row["name"], row["samples"]) for row in work["callees"][:3]] == [
        (name, functions[name]["total"]) for name in ("heavy", "recursive", "light")]
    callers = shares.ask("top", "--function", "recursive")["callers"]
    assert {row["name"] for row in callers} == {"work", "recursive"}
    assert max(row["samples"] for row in callers) == functions["recursive"]["total"]

    refusal = gavial("top", shares.path, "--debug-dir", shares.twin, "--function", "haevy",
                     status=2)
    assert "did you mean heavy?" in refusal.stderr


def test_flame_has_the_samples_of_top(shares):
    top, flame = shares.ask("top"), shares.ask("flame", "--no-inline")
    leaves = Counter()
    for path, value in stacks(flame):
        leaves[path[-1]] += value
    assert flame["value"] == top["total_samples"]
    assert leaves["heavy"] == rows(top)["heavy"]["self"]
    hottest = max(stacks(shares.ask("flame")), key=lambda stack: stack[1])[0]
    assert hottest[0] == "shares" and hottest[-4:] == ("main", "work", "heavy", "spin")


def test_folded_stacks_are_the_flame_graph(shares):
    text = gavial("export", shares.path, "--format", "folded", "-o", "-", "--debug-dir",
                  shares.twin, env=shares.environment).stdout
    lines = [line.rpartition(" ") for line in text.splitlines()]
    assert sorted((tuple(path.split(";")), int(value)) for path, _, value in lines) == sorted(
        stacks(shares.ask("flame")))


def test_pprof_reads_the_same_totals(shares, tmp_path):
    path = tmp_path / "shares.pprof"
    gavial("export", shares.path, "--format", "pprof", "-o", path, "--debug-dir", shares.twin,
           env=shares.environment)

    def pprof(*options):
        return run("go", "tool", "pprof", "-top", "-nodefraction=0", "-sample_index=samples",
                   *options, path, env=shares.environment).stdout

    for options, ours in ((["-noinlines"], []), ([], ["--inline"])):
        top, text = shares.ask("top", *ours), pprof(*options)
        assert f"100% of {top['total_samples']} total" in text
        theirs = {name: (int(flat), int(total)) for flat, total, name in re.findall(
            r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)", text, re.MULTILINE)}
        for name in "main", "work", "heavy", "recursive", "light", *["spin"] * len(ours):
            assert theirs[name] == (rows(top)[name]["self"], rows(top)[name]["total"])
    line = shares.ask("top", "--by", "line")["functions"][0]
    assert re.search(rf"^ *{line['self']} .* spin .*shares.c:{line['line']}\b", pprof("-lines"),
                     re.MULTILINE)


def test_selection(shares):
    whole = shares.ask("top")
    middle = (whole["from"] + whole["to"]) // 2
    parts = [shares.ask("top", option, middle)["total_samples"] for option in ("--to", "--from")]
    assert all(parts) and sum(parts) == whole["total_samples"]
    assert "Nothing was sampled" in gavial("top", shares.path, "--comm", "nobody").stdout
    assert shares.ask("flame", "--comm", "nobody")["children"] == []


def test_unknown_addresses_have_offsets_and_a_hint(shares):
    done = gavial("top", shares.path, env=shares.environment)
    assert re.search(r"shares is stripped.*\n.*--debug-dir", done.stderr)
    offset = re.search(r"shares\+(0x[0-9a-f]+)", done.stdout)[1]
    assert run("addr2line", "-fie", shares.twin, offset).stdout.split()[-2] in (
        "heavy", "recursive")


def test_dump_names_stacks(shares):
    text = gavial("dump", shares.path, "--debug-dir", shares.twin, "--from", "+0.3s").stdout
    assert re.search(r" spin \(inlined\) \S+shares.c:\d+\n.* heavy \(shares\) \S+\n.* work ", text)


def test_a_cut_stack_says_so(privileged, tmp_path):
    program = build("shares", tmp_path / "shares")
    flame = gavial_json("flame", "local", "--command-only", "--call-graph", "dwarf,8", "--",
                        program, 100, env=own_caches(tmp_path))
    assert flame["cut_samples"] > 0.9 * flame["value"]
    assert max(stacks(flame), key=lambda stack: stack[1])[0][1] == "[cut short]"
    assert "--call-graph dwarf," in flame["hints"][0]["cure"]


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_counts_are_those_of_perf_report(privileged, tmp_path, method):
    program, data = build("calls", tmp_path / "calls", FRAME_POINTERS), tmp_path / "perf.data"
    environment = own_caches(tmp_path)
    run("perf", "record", "-o", data, "-e", "cpu-clock", "-F", 5000, "--call-graph", method,
        program, 300, env=environment)
    report = run("perf", "report", "-i", data, "--stdio", "--no-children", "--no-inline", "-g",
                 "none", "-F", "sample,sym", "-t", "|", env=environment).stdout
    theirs = Counter()
    for count, name in re.findall(r"^ *(\d+) *\|\[.\] (\S+)", report, re.MULTILINE):
        theirs[name.split("@@")[0]] += int(count)
    top = gavial_json("top", data, env=environment)
    assert top["total_samples"] == sum(theirs.values()) > 500
    compared = [row for row in top["functions"] if row["library"] in ("calls", "[kernel]")
                and "@plt" not in row["name"]]
    assert {row["library"] for row in compared} == {"calls", "[kernel]"}
    assert [(row["name"], row["self"]) for row in compared] == [
        (row["name"], theirs[row["name"]]) for row in compared]


def test_stacks_of_any_event(privileged, tmp_path):
    program = build("naps", tmp_path / "naps", FRAME_POINTERS)
    flame = gavial_json("flame", "local", "--command-only", "-e", "page-faults", "-c", 1, "--",
                        program, env=own_caches(tmp_path))
    assert flame["unit"] == "events"
    assert sum(value for path, value in stacks(flame) if path[-1] == "touch") == 500


def test_refusals(shares, tmp_path, gav):
    def refusal(*arguments, status=2):
        return gavial(*arguments, status=status).stderr

    assert "call-graph=fp" in refusal("flame", shares.path, "--off-cpu", status=3)
    assert "cpu-clock" in refusal("top", shares.path, "-e", "cycles", status=3)
    assert "function, line, library" in refusal("top", shares.path, "--by", "colour")
    assert "not an ELF file" in refusal("top", shares.path, "--vmlinux", shares.path)
    assert "--sysroot" in refusal("top", shares.path, "--sysroot", tmp_path / "no", status=3)
    gavial("record", "local", "-o", gav, "-F", 0, "-d", "10ms")
    assert "-F 0" in refusal("top", gav, status=3)


def test_top_refreshes_on_a_terminal(daemon, tmp_path):
    program = build("shares", tmp_path / "live-shares")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 20, 100, 0, 0))
    seen = bytearray()

    def screens():
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return seen.decode(errors="replace").split("\033[H\033[J")[1:]

    with Background(program, 60000), Background(
            GAVIAL, "top", daemon.target, "--comm", "live-shares", stdout=theirs,
            env={**own_caches(tmp_path), "TERM": "xterm"}) as top:
        wait_for(lambda: len([screen for screen in screens() if "heavy" in screen]) > 2, "screens")
        top.finish(signal.SIGINT)
    *live, last = screens()
    os.close(ours)
    os.close(theirs)
    assert all(screen.count("\n") < 20 for screen in live)
    assert len({screen.split()[0] for screen in live}) > 1
    assert "heavy" in last.split("\033[?1049l")[1]


def test_blocked_time_is_charged_to_the_blocking_call():
    functions = gavial_json("top", capture("mutex"), "--off-cpu")["functions"]
    names = {function["name"] for function in functions if function["self"]}
    assert {"do_nanosleep", "do_wait", "futex_wait_queue"} <= names
    assert not names & {"__schedule", "schedule"}
