"""The format is what docs/format.md says, and the fixture of each version still reads."""

import json
import math
import struct

import pytest

from tests.support import gav as reader
from tests.support.programs import (BUILD, GAVIALD, SWITCH, TOP, WORKLOAD, account,
                                    assert_balanced, dump, gavial, gavial_json, run)

FIXTURE = TOP / "tests/fixtures/format-1.gav"
MS = 1_000_000


def test_the_fixture_reads_as_it_was_made():
    """The figures follow from tests/programs/make_fixture.c."""
    report = gavial_json("report", FIXTURE)
    assert report["complete"] and report["duration_ns"] == 20 * MS
    assert [(row["pid"], row["tid"], row["comm"], row["run_ns"], row["switches"], row["samples"])
            for row in report["threads"]] == [
        (200, 200, "café \\xff\x1b[2J", 12 * MS, 2, 0),
        (100, 101, "audio", 5 * MS, 10, 10),
        (300, 300, "ls", 2 * MS, 1, 0)]
    assert [(cpu["busy_ns"], cpu["idle_ns"], cpu["unknown_ns"]) for cpu in report["cpus"]] == [
        (5 * MS, 15 * MS, 0), (14 * MS, 2 * MS, 4 * MS)]
    assert [account(report)[key] for key in ("counted", "delivered", "lost")] == [27, 24, 3]
    assert [(gap["cpu"], gap["reason"], gap["to"] - gap["from"]) for gap in report["gaps"]] == [
        (1, "lost", 2 * MS), (1, "offline", 2 * MS)]


def test_the_second_reader_finds_every_part_in_the_fixture():
    samples = [sample for sample in reader.samples(FIXTURE.read_bytes())
               if sample["event"] == "every-part"]
    assert {sample["user_stack"] for sample in samples} == {b"user stack"}
    assert samples[1] == {
        "event": "every-part", "cpu": 0, "time": 1002199999, "pid": 100, "tid": 101, "misc": 2,
        "ip": 0x403002, "period": 1000 + 0x403002 % 7,
        "stack": [2**64 - 512, 0x403002, 0x402200, 0x401100], "values": [2199, 7],
        "registers": [2, 0x403002, 0x7ffc0000], "user_stack": b"user stack", "raw": b"plain"}


def test_todays_writer_gives_the_fixtures_samples(tmp_path):
    run("sh", "-c", f"{BUILD}/tests/programs/make-fixture > {tmp_path}/made.gav")
    made = (tmp_path / "made.gav").read_bytes()
    assert list(reader.samples(made)) == list(reader.samples(FIXTURE.read_bytes()))


@pytest.mark.parametrize("resolution", [1, 1000])
def test_the_second_reader_agrees_on_a_real_capture(privileged, gav, resolution):
    run(GAVIALD, "-o", gav, "--buffer", "64K", "--live-rate", "5ms", "--resolution",
        f"{resolution}ns", "--", WORKLOAD, "pingpong", 4000)
    info = gavial_json("info", gav)
    assert info["epochs"] > 1 and info["resolution_ns"] == resolution
    assert_balanced(info)
    checked = gavial_json("check", gav, status=1 if info["gaps"] else 0)
    assert checked["out_of_order"] == 0 and checked["checked"] > 4000
    data = gav.read_bytes()
    layout = reader.messages(data, "Attrs")[0].events[0].layout

    def essence(sample):
        if sample["event"] != SWITCH:
            return sample["ip"]
        return [struct.unpack_from("<i", sample["raw"], at)[0] for at in
                (layout.outgoing.tid, layout.subject.tid, layout.subject.priority)]
    theirs = [(sample["time"], sample["cpu"], essence(sample)) for sample in reader.samples(data)
              if sample["event"] in (SWITCH, "cpu-clock")]
    ours = [(event["time"], event["cpu"], int(event["fields"]["ip"], 16)
             if event["event"] != SWITCH else
             [event["fields"][name] for name in ("prev_pid", "next_pid", "next_prio")])
            for event in dump(gav) if event["event"] in (SWITCH, "cpu-clock")]
    assert len(ours) > 4000 and math.gcd(*(event[0] for event in ours)) == resolution
    assert ours == sorted(theirs, key=lambda sample: sample[0])


def test_the_attrs_name_the_real_stack_pointer(privileged, gav):
    """The kernel copies from the pointer up to the first page that is absent."""
    maps = run(GAVIALD, "-o", gav, "--command-only", "--call-graph", "dwarf,65528", "--", "sh",
               "-c", "until [ $((i+=1)) = 99999 ]; do :; done; grep stack /proc/$$/maps").stdout
    low, high = (int(address, 16) for address in maps.split()[0].split("-"))
    data = gav.read_bytes()
    place = max(event.stack_pointer for event in reader.messages(data, "Attrs")[0].events)
    copies = [sample for sample in reader.samples(data) if sample.get("user_stack")]
    ends = [sample["registers"][place] + len(sample["user_stack"]) for sample in copies]
    assert sum(low < end <= high and end % 4096 == 0 for end in ends) > len(copies) / 2 > 5


def test_unknown_frames_and_fields_are_skipped(gav):
    frames, number = [], 0
    for frame in reader.frames(FIXTURE.read_bytes()):
        if frame.type != reader.SAMPLES:
            frame = reader.Frame(frame.type, frame.sequence, frame.plain() + b"\xfa\x7f\x02hi")
        for each in reader.Frame(99, frame.sequence, b"from a later release"), frame:
            number += bool(each.sequence)
            each.sequence = number
            frames.append(each.pack())
    gav.write_bytes(reader.PREAMBLE + b"".join(frames))
    assert gavial("dump", gav).stdout == gavial("dump", FIXTURE).stdout


@pytest.mark.parametrize("command", ["info", "report", "dump"])
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["text", "json"])
def test_a_boards_text_cannot_steer_a_terminal(command, form):
    output = gavial(command, FIXTURE, *form).stdout
    assert output and "\x1b" not in output
    if command != "info":
        assert ("\\\\xff\\u001B[2J" if form else "café \\xff\\x1b[2J") in output


def test_dump_prints_fields_as_the_format_says_and_in_time_order():
    lines = [line for line in gavial("dump", FIXTURE).stdout.splitlines() if line[0] != " "]
    assert lines[0].split() == ["1.000000123", "[000]", "swapper/0", "0/0", SWITCH + ":",
                                "swapper/0:0", "R", "==>", "audio:101"]
    assert [line.split()[0] for line in lines] == sorted(line.split()[0] for line in lines)
    first = json.loads(gavial("dump", FIXTURE, "--json", "--comm", "ls").stdout.splitlines()[0])
    assert first.keys() >= {"time", "cpu", "event", "pid", "tid", "comm", "fields", "stack"}
    assert (first["fields"]["prev_state"], first["fields"]["next_comm"]) == (256, "ls")
