"""gavial annotate, held against objdump, addr2line and the capture's own samples."""

import os
import re
import time
from collections import Counter

import pytest

from tests.support.programs import dump, gavial, gavial_json, run

SOURCE = """#include <time.h>
volatile unsigned long sum;
static inline __attribute__((always_inline)) void inner(void)
{
    for (int i = 0; i < 100000; i++)
        sum += i; /* \033[31m */
}
__attribute__((noinline)) long outer(void) { inner(); return clock() + 1; }
int main(void) { while (outer() < 200000) continue; }
"""


@pytest.fixture(scope="module")
def folder(privileged, tmp_path_factory):
    made = tmp_path_factory.mktemp("annotate")
    (made / "app.c").write_text(SOURCE)
    run("gcc", "-O1", "-g", "-no-pie", made / "app.c", "-o", made / "app")
    gavial("record", "local", "-o", made / "run.gav", "--command-only", "--", made / "app")
    return made


def test_instructions_lines_and_counts_are_the_witnesses(folder):
    result = gavial_json("annotate", folder / "run.gav", "outer")
    listing = run("objdump", "--disassemble=outer", "--no-show-raw-insn", folder / "app").stdout
    theirs = re.findall(r"^ +(\w+):\t(\w+)", listing, re.MULTILINE)
    assert [one["address"] for one in result["instructions"]] == [f"0x{at}" for at, _ in theirs]
    lines = run("addr2line", "-e", folder / "app", *(at for at, _ in theirs)).stdout.splitlines()
    hits = Counter(event["fields"]["ip"] for event in dump(folder / "run.gav")
                   if event["event"] == "cpu-clock")
    by_line = Counter()
    for one, (_, mnemonic), line in zip(result["instructions"], theirs, lines):
        assert one["text"].startswith(mnemonic)
        assert f"{one['file']}:{one['line']}" == line.split()[0]
        assert one["inlined"] == ("inner" if one["line"] in (5, 6) else None)
        assert one["samples"] == hits[one["address"]]
        by_line[one["line"]] += one["samples"]
    assert {line["line"]: line["samples"] for line in result["lines"]} == by_line
    assert result["samples"] == by_line.total() > 50


def test_the_text_has_the_source_the_loop_and_the_callee(folder):
    text = gavial("annotate", folder / "run.gav", "out*").stdout
    assert "app.c:6 (inlined inner)  sum += i;" in text and "\033" not in text
    assert re.search(r" / .*\n(.* \| .*\n)+.* \\ .* jne .*<\+0x", text)
    assert "<clock@plt>" in text and "just after the instruction" in text


def test_source_that_was_moved_or_changed_is_said_to_be(folder, tmp_path):
    command = "annotate", folder / "run.gav", "outer", "--source-map", f"{folder}={tmp_path}"
    assert "cannot read" in gavial(*command).stderr
    (tmp_path / "app.c").write_text(SOURCE.replace("sum += i", "moved"))
    os.utime(tmp_path / "app.c", (time.time() + 9,) * 2)
    said = gavial(*command)
    assert "moved;" in said.stdout and "is newer than" in said.stderr


@pytest.mark.parametrize("name, words", [("inner", "inlined into outer"),
                                         ("outre", "did you mean outer?")])
def test_a_wrong_name_gets_its_cure(folder, name, words):
    assert words in gavial("annotate", folder / "run.gav", name, status=2).stderr
