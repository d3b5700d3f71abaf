"""ftrace's traces as a SOURCE. Guests recorded them, and trace-cmd is the witness."""

import gzip
import json
import re
import struct
from collections import Counter

import pytest

from tests.support import traces
from tests.support.perf import dump
from tests.support.perfetto import Trace
from tests.support.programs import GAVIAL, SWITCH, account, gavial, gavial_json, run
from tests.support.traces import TRACES

SCHED = TRACES / "arm64-sched.dat"
HOG = "a hog-1 [2]"
CYCLES = 20
LINE = "  app-7 [000] ..... 5.{:06}: {}\n"


def events(source):
    return sorted((event["time"], event["cpu"], event["tid"], event["event"].split(":")[-1])
                  for event in dump(source))


def written(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def spans(source):
    return {row["name"]: row for row in gavial_json("spans", source, "-n", 0)["spans"]}


def meaning(source):
    """What analyses read of each event, to the microsecond, as text has it."""
    fields = ("prev_comm", "prev_pid", "prev_prio", "next_comm", "next_pid", "next_prio", "pid",
              "target_cpu", "vec", "irq", "ret", "expires", "softexpires", "now", "child_pid",
              "clone_flags", "newcomm", "filename", "kind", "text", "value")
    return Counter(((event["time"] + 500) // 1000, event["cpu"], event["tid"], event["event"],
                    *(event["fields"].get(field) for field in fields)) for event in dump(source))


@pytest.mark.parametrize("name", ["arm64-sched", "armhf-sched", "arm64-instances", "arm64-lost",
                                  "arm64-graph"])
def test_a_trace_dat_has_the_events_that_trace_cmd_reads(name, tmp_path):
    path = TRACES / f"{name}.dat"
    expected = traces.reported(path)
    assert len(expected) > 100 and events(path) == expected
    if name != "arm64-lost":
        assert events(traces.convert(path, tmp_path / "6.dat", 6)) == expected
        assert events(traces.convert(path, tmp_path / "7.dat", 7)) == expected


@pytest.mark.parametrize("arch", ["arm64", "armhf"])
def test_the_fields_are_those_that_the_kernel_printed(arch):
    printed = re.findall(r"\d: sched_(?:switch|waking): (.*)", traces.text(f"{arch}-sched"))
    found = [event["text"] for event in dump(TRACES / f"{arch}-sched.dat")
             if event["event"] in (SWITCH, "sched:sched_waking")]
    assert printed and Counter(found) == Counter(printed)


@pytest.mark.parametrize("arch", ["arm64", "armhf"])
def test_each_form_of_text_means_what_the_trace_dat_does(arch, tmp_path):
    path = TRACES / f"{arch}-sched.dat"
    forms = [TRACES / f"{arch}-{name}.txt.gz" for name in ("sched", "sched-bare", "sched-tgid")]
    forms += [written(tmp_path / f"report{option}", traces.report(path, *option.split()))
              for option in ("", "-t", "-N")]
    expected = meaning(path)

    def states(source):
        return {row["tid"]: (row["switches"], row["involuntary"])
                for row in gavial_json("report", source, "-n", 0)["threads"]}

    for form in forms:
        assert meaning(form) == expected, form
    assert states(forms[0]) == states(forms[3]) == states(path)


def test_interrupts_stand_in_for_a_missing_column_of_flags():
    def contexts(name):
        # ksoftirqd is woken between the handlers of soft interrupts, where no event tells of them.
        return [bool(event["fields"]["common_flags"] & 0x18) for event in dump(TRACES / name)
                if event["event"] == "sched:sched_waking" and "ksoftirqd" not in event["text"]]

    flagged = contexts("arm64-sched.dat")
    assert any(flagged) and not all(flagged)
    assert contexts("arm64-sched.txt.gz") == contexts("arm64-sched-bare.txt.gz") == flagged


@pytest.mark.parametrize("name", ["arm64-sched.dat", "armhf-sched.dat", "armhf-sched-tgid.txt.gz"])
def test_the_planted_program_is_seen_as_it_ran(name):
    path = TRACES / name
    found = spans(path)
    assert {key: (row["count"], row["unfinished"]) for key, row in found.items()} == \
        {"cycle": (CYCLES, 0), "inner step": (CYCLES, 0)}
    markers = [event["fields"] for event in dump(path) if event["event"] == "marker"]
    assert [marker["value"] for marker in markers if marker["kind"] == "value"] == [*range(CYCLES)]
    assert [marker["text"] for marker in markers if marker["kind"] == "instant"] == \
        ["hello from the board"]
    threads = {row["comm"]: row for row in gavial_json("report", path, "-n", 0)["threads"]}
    assert threads[HOG]["pid"] == threads["control"]["tid"]
    assert f"while {HOG} ({threads[HOG]['tid']}) held that CPU" in gavial("why", path).stdout
    assert "its ledger cannot be checked" in gavial("check", path).stderr
    assert account(gavial_json("info", path))["counted"] is None


def test_exports_keep_a_trace(tmp_path):
    gavial("export", SCHED, "-o", tmp_path / "a.gav")
    assert dump(tmp_path / "a.gav") == dump(SCHED)
    assert spans(tmp_path / "a.gav") == spans(SCHED)
    gavial("export", SCHED, "-o", tmp_path / "a.data")
    assert [event[:3] for event in events(tmp_path / "a.data")] == \
        [event[:3] for event in events(SCHED)]


def test_perfetto_is_given_interrupts_as_its_own_events(tmp_path):
    gavial("export", SCHED, "-o", tmp_path / "a.pftrace")
    trace, text = Trace(tmp_path / "a.pftrace"), traces.text("arm64-sched")
    assert Counter((str(item.irq), item.name) for item in trace.events("irq_handler_entry")) == \
        Counter(re.findall(r"irq_handler_entry: irq=(\d+) name=(.*)", text))
    assert sum(item.ret for item in trace.events("irq_handler_exit")) == text.count("ret=handled")
    for name in "softirq_entry", "softirq_exit":
        assert Counter(str(item.vec) for item in trace.events(name)) == \
            Counter(re.findall(rf"{name}: vec=(\d+)", text))
    # Perfetto takes each field after the time and the thread for an event of its own.
    assert {len(event.ListFields()) for _, event in trace.ftrace} == {3}


def test_the_function_graph_becomes_spans(tmp_path):
    text, path = traces.text("arm64-graph"), TRACES / "arm64-graph.dat"
    longest = max(map(float, re.findall(r"([\d.]+) us *\|  \}$", text, re.MULTILINE)))
    reported = traces.report(path)
    for source, witness in ((path, text), (TRACES / "arm64-graph.txt.gz", text),
                            (written(tmp_path / "report", reported), reported)):
        found, calls = spans(source), Counter(re.findall(r"([\w.]+)\(\)(?: \{|;)", witness))
        assert {name: row["count"] for name, row in found.items()} == calls
        assert found["vfs_statx"]["max_ns"] == pytest.approx(longest * 1000, rel=0.05)
    refusal = gavial("spans", TRACES / "arm64-graph-bare.txt.gz", status=3).stderr
    assert "funcgraph-abstime and funcgraph-proc" in refusal


def test_lost_events_are_gaps(tmp_path):
    path = TRACES / "arm64-lost.dat"
    text = traces.report(path, "-t")
    expected, latest, dropping = set(), {}, set()
    for line in text.splitlines():
        if told := re.match(r"CPU:(\d+) \[.*EVENTS DROPPED", line):
            dropping.add(int(told[1]))
        elif event := re.search(r"\[(\d+)\] +(\d+)\.(\d+):", line):
            cpu, time = int(event[1]), int(event[2] + event[3])
            if cpu in dropping:
                expected.add((cpu, latest[cpu], time, "lost"))
            dropping.discard(cpu)
            latest[cpu] = time
    gavial("export", path, "-o", tmp_path / "a.gav")
    for source in path, written(tmp_path / "report", text), tmp_path / "a.gav":
        info = gavial_json("info", source)
        assert expected and expected == {(gap["cpu"], gap["from"], gap["to"], gap["reason"])
                                         for gap in info["gaps"]}
        assert info["ring_lost"] == sum(map(int, re.findall(r"\[(\d+) EVENTS DROPPED", text)))
        gavial("check", source, status=1)


def test_a_cpu_is_unknown_until_what_is_left_of_its_overwritten_buffer():
    text = traces.text("arm64-overwritten")
    kept, total = map(int, re.findall(r"entries-written: (\d+)/(\d+)", text)[0])
    started = re.findall(r"CPU (\d+) buffer started #+\n.* (\d+)\.(\d+): ", text)
    info = gavial_json("info", TRACES / "arm64-overwritten.txt.gz")
    assert started and {(gap["cpu"], gap["to"]) for gap in info["gaps"]} == \
        {(int(cpu), int(seconds + micro) * 1000) for cpu, seconds, micro in started}
    assert info["ring_lost"] == total - kept


def test_no_span_is_paired_across_a_loss(tmp_path):
    mark = "tracing_mark_write: {}".format
    path = written(tmp_path / "trace", LINE.format(1, mark("B|7|first")) +
                   LINE.format(2, mark("tick")) + "CPU:0 [LOST 2 EVENTS]\n" +
                   LINE.format(9, mark("E|7")) + LINE.format(10, mark("S|7|load|4")) +
                   LINE.format(13, mark("F|7|load|4")))
    gavial("export", path, "-o", tmp_path / "a.gav")
    for found in spans(path), spans(tmp_path / "a.gav"):
        assert (found["first"]["count"], found["first"]["unsure"]) == (0, 1)
        assert found["load"]["total_ns"] == 3000


def test_a_paste_from_a_terminal_reads_as_the_file_does(tmp_path):
    text = traces.text("arm64-sched")
    expected = dump(TRACES / "arm64-sched.txt.gz")
    above = "Last login: today\n" * 400 + "\x1b[01;32mroot@board\x1b[00m:~# cat trace\n"
    pasted = (above + text + "root@board:~# ").replace("\n", "\r\n")
    assert dump(written(tmp_path / "pasted", pasted)) == expected
    assert dump(written(tmp_path / "returns", text.replace("\n", "\r"))) == expected
    piped = gavial("dump", "-", "--json", input=pasted).stdout
    assert [json.loads(line) for line in piped.splitlines()] == expected

    whole = text[:text.rindex("\n", 0, text.rindex(" ==> ")) + 1]
    cut = written(tmp_path / "cut", text[:text.rindex(" ==> ") + 18])
    assert dump(cut) == dump(written(tmp_path / "whole", whole))
    assert "it is left out" in gavial("info", cut).stderr

    wrapped = written(tmp_path / "wrapped", text.replace(" ==> ", "\n ==> ", 1))
    assert [gap["reason"] for gap in gavial_json("info", wrapped)["gaps"]] == ["damaged"]


@pytest.mark.parametrize("state,others,ends", [("64", "4096", True), ("64", "256", False),
                                               ("x", "R", True), ("x", "W", False)])
def test_the_bits_of_a_state_are_those_of_its_kernel(state, others, ends, tmp_path):
    switch = ("sched_switch: prev_comm=a prev_pid={} prev_prio=1 prev_state={} ==> next_comm=b "
              "next_pid={} next_prio=1").format
    path = written(tmp_path / "trace", LINE.format(1, switch(7, state, 8)) +
                   LINE.format(2, switch(8, others, 0)))
    assert bool(re.search("prev_state=[xX] ", dump(path)[0]["text"])) == ends


def test_an_unknown_event_has_the_fields_that_it_prints(tmp_path):
    path = written(tmp_path / "trace", LINE.format(1, "vendor: id=1 path=/a b load=-2 [%]") +
                   LINE.format(2, "vendor: id=0x10 path=3 load=007") +
                   LINE.format(3, "my_driver_probe: <b>hello</b>"))
    first, second, printed = dump(path)
    assert [[event["fields"][key] for key in ("id", "path", "load")] for event in (first, second)] \
        == [[1, "/a b", -2], [16, "3", 7]]
    assert printed["fields"]["text"] == "my_driver_probe: <b>hello</b>"


@pytest.mark.parametrize("word", [4, 8])
def test_trace_printk_reads_as_trace_cmd_prints_it(word, tmp_path):
    formats = {0x10: "%d %s %llx %lu 100%%\\n", 0x20: "%ps [%s] %*d|%03x\\n"}
    number = "<I" if word == 4 else "<Q"
    path = written(tmp_path / "trace.dat", traces.printk_trace(word, formats, [
        (0x10, struct.pack("<i", -5) + b"ab\0\0" + struct.pack("<Q", 1 << 40) +
         struct.pack(number, 77)),
        (0x20, struct.pack(number, 0x2000) + b"xyz\0" + struct.pack("<iii", 4, 12, 10))]))
    expected = re.findall(r"bprint: +probe: (.*)", traces.report(path))
    assert len(expected) == 2 and [event["fields"]["text"] for event in dump(path)] == expected


def test_a_tracepoint_of_two_instances_counts_once(tmp_path):
    lines = traces.report(SCHED, "-t").splitlines(keepends=True)
    both = "".join(line + f"second: {line}" * (" sched_switch: " in line) for line in lines)
    one, two = written(tmp_path / "one", "".join(lines)), written(tmp_path / "two", both)
    assert gavial_json("report", two)["threads"] == gavial_json("report", one)["threads"]
    info = gavial_json("info", two)
    assert account(info, SWITCH + "@second")["delivered"] == account(info)["delivered"] > 0


def test_a_trace_dat_may_be_piped_gzipped_cut_or_damaged(tmp_path):
    data = traces.convert(SCHED, tmp_path / "6.dat", 6).read_bytes()
    expected = events(SCHED)
    assert events(written(tmp_path / "a.gz", gzip.compress(data, 1))) == expected
    assert run("sh", "-c", f"cat {SCHED} | {GAVIAL} dump -").stdout == gavial("dump", SCHED).stdout

    cut = written(tmp_path / "cut.dat", data[:-traces.PAGE - 4000])
    assert set(events(cut)) < set(expected)
    info = gavial_json("info", cut)
    assert not info["complete"] and "the file ends early" in [gap["detail"] for gap in info["gaps"]]

    page = len(data) - 2 * traces.PAGE
    damaged = written(tmp_path / "bad.dat", data[:page + 8] + b"\x7f" * 4 + data[page + 12:])
    assert set(events(damaged)) < set(expected)
    assert "a page is malformed" in gavial("check", damaged, status=1).stderr
    assert "cut short" in gavial("info", written(cut, data[:5000]), status=3).stderr


@pytest.mark.parametrize("content,told", [
    (b"\xc1\x1f\xfc\xc1" + bytes(60), "CTF"),
    (b"\x17\x08Dtracing6\0\1\4\0\0\x10\0", "big-endian"),
    ("# tracer: nop\n".encode("utf-16"), "iconv"),
    (b"# tracer: nop\n#\n", "no events"),
    (b"# tracer: nop\n" + b"x" * 20000, "longer than 16 KiB"),
    ("".join(LINE.format(1, f"e{n}: a=1") for n in range(4001)), "more than 4000 kinds"),
], ids=range(6))
def test_what_cannot_be_read_is_refused_with_a_cure(content, told, tmp_path):
    refusal = gavial("info", written(tmp_path / "file", content), status=3).stderr
    assert told in refusal and "hint:" in refusal


def test_other_tools_formats_are_refused_by_name(tmp_path):
    gavial("export", SCHED, "-o", tmp_path / "a.pftrace")
    assert "a Perfetto trace" in gavial("info", tmp_path / "a.pftrace", status=3).stderr
    for folder, file, name in ("run.apc", "captured.xml", "Streamline"), ("ctf", "metadata", "CTF"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / file).touch()
        assert name in gavial("info", tmp_path / folder, status=3).stderr


@pytest.mark.full
def test_a_file_that_unpacks_without_end_is_refused(tmp_path):
    path = written(tmp_path / "a.gz", gzip.compress(b"# tracer: nop\n") +
                   gzip.compress(b"\n" * (1 << 24)) * 100)
    assert "more than 500 times" in gavial("info", path, status=3).stderr
