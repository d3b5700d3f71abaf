"""Names in files as boards strip them, and of code with no symbol, held against binutils."""

import os
import random
import re

import pytest

from tests.support.programs import BUILD, TOP, gavial, gavial_json, run
from tests.symbols.profiles import own_caches

SPINS = """#include <time.h>
volatile unsigned long sum;
static inline __attribute__((always_inline)) void inner(void)
{ for (int i = 0; i < 100000; i++) sum += i; }
__attribute__((noinline)) void outer(void) { inner(); }
int main(void) { while (clock() < 200000) outer(); }
"""
CALLS = """#include <stdio.h>
#include <stdlib.h>
void *volatile taken = 0;
int main(int count, char **words) { taken = atoi; puts(*words); return atoi(words[1]) + rand(); }
"""


def symbols(path):
    lines = run(BUILD / "tests/programs/name-addresses", path, errors="replace").stdout.split("\n")
    return {(int(words[0], 16), words[2]) for line in lines
            if len(words := line.split(" ", 2)) == 3}


def compiled(folder, source, *command, language="c"):
    run(*command, "-O1", "-x", language, "-", "-o", folder / "app", input=source)
    return folder / "app"


def without_section_headers(path):
    image = bytearray(path.read_bytes())
    image[0x28:0x30], image[0x3c:0x40] = bytes(8), bytes(4)
    path.write_bytes(image)
    return path


def share(program, pattern):
    """Of the samples, those whose stack matches."""
    gav, env = program.with_name("run.gav"), own_caches(program.parent)
    gavial("record", "local", "-o", gav, "--command-only", "--call-graph", "dwarf", "--", program,
           env=env)
    stacks = [line.rpartition(" ") for line in
              gavial("export", gav, "--format", "folded", "-o", "-", env=env).stdout.splitlines()]
    return (sum(int(count) for stack, _, count in stacks if re.search(pattern, stack))
            / sum(int(count) for _, _, count in stacks))


@pytest.mark.parametrize("prefix, flags", [
    ("", ""), ("", "-fuse-ld=gold"), ("", "-fuse-ld=lld"), ("", "-no-pie -Wl,-z,now"),
    ("", "-fcf-protection -Wl,-z,ibtplt"), ("aarch64-linux-gnu-", ""),
    ("aarch64-linux-gnu-", "-fuse-ld=gold"), ("arm-linux-gnueabihf-", ""),
    ("arm-linux-gnueabihf-", "-Wl,--long-plt")])
def test_stubs_have_the_names_that_objdump_gives_them(tmp_path, prefix, flags):
    program = compiled(tmp_path, CALLS, f"{prefix}gcc", *flags.split())
    theirs = {(int(address, 16), name) for address, name in re.findall(
        r"^(\w+) <(\w+@plt)>:", run(f"{prefix}objdump", "-d", program).stdout, re.MULTILINE)}
    assert "puts@plt" in {name for _, name in theirs}
    assert {entry for entry in symbols(program) if re.fullmatch(r"\w+@plt", entry[1])} == theirs


def test_a_static_programs_stubs_are_named_after_their_ifuncs(tmp_path):
    names = {name for _, name in symbols(compiled(tmp_path, CALLS, "gcc", "-static"))}
    assert {"strlen@plt", "strcmp@plt"} <= names


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_dynamic_symbols_need_no_section_headers(tmp_path, style):
    program = compiled(tmp_path, SPINS, "gcc", "-rdynamic", "-s", f"-Wl,--hash-style={style}")
    theirs = {(int(address, 16), name) for address, name in
              re.findall(r"^(\w+) T (\w+)", run("nm", "-D", program).stdout, re.MULTILINE)}
    assert symbols(without_section_headers(program)) == theirs and len(theirs) >= 3


@pytest.mark.parametrize("arch, mode", [
    ("amd64", "exe"), pytest.param("arm64", "pie", marks=pytest.mark.full),
    pytest.param("arm", "exe", marks=pytest.mark.full)])
def test_a_stripped_go_program_keeps_its_names(tmp_path, arch, mode):
    whole, stripped = tmp_path / "whole", tmp_path / "stripped"
    for path, flags in (whole, ""), (stripped, "-s -w"):
        run("go", "build", f"-buildmode={mode}", "-ldflags", flags, "-o", path,
            TOP / "tests/programs/probed/goroutines.go", env={**os.environ, "GOARCH": arch})
    wanted = {entry for entry in symbols(whole) if entry[1].startswith(("main.", "sync."))}
    assert len(wanted) > 10 and wanted <= symbols(stripped)


def test_a_damaged_file_is_read_without_harm(tmp_path):
    program, chance = compiled(tmp_path, CALLS, "gcc", "-s"), random.Random(1)
    sound = program.read_bytes()
    for _ in range(100):
        image = bytearray(sound)
        for place in chance.sample(range(64, len(image)), 150):
            image[place] = chance.choice([0, 1, 0x7f, 0xff])
        program.write_bytes(image)
        run(BUILD / "tests/programs/name-addresses", program, status=(0, 1), errors="replace")


def test_debug_sections_may_be_packed_with_zstd(privileged, tmp_path):
    program = compiled(tmp_path, SPINS, "gcc", "-g", "-Wl,--compress-debug-sections=zstd")
    assert share(program, "main;outer;inner") > 0.7


def test_a_stack_goes_through_a_stub_that_lld_made(privileged, tmp_path):
    source = ("#include <ctype.h>\n#include <time.h>\nint main(void) { while (clock() < 300000) "
              "for (int i = 0; i < 100000; i++) (toascii)(i); }")
    program = compiled(tmp_path, source, "gcc", "-fno-builtin", "-fuse-ld=lld")
    assert share(program, "main;toascii@plt") > 0
    assert share(program, "cut short.*toascii@plt") == 0


def test_a_long_cpp_name_is_demangled(privileged, tmp_path):
    layers = [f"Layer_with_a_long_name_{number}" for number in range(60)]
    argument = "<".join([*layers, "int"]) + ">" * len(layers)
    source = "".join(f"template <class> struct {name};\n" for name in layers) + SPINS.replace(
        "__attribute__((noinline))", "template <class> __attribute__((noinline))"
    ).replace("outer();", f"outer<{argument}>();")
    assert share(compiled(tmp_path, source, "g++", language="c++"), "outer<Layer") > 0.7


def test_a_thread_that_calls_exec_ends_there(privileged, tmp_path, gav):
    program = compiled(tmp_path, """#include <pthread.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        void *work(void *none) { prctl(PR_SET_NAME, "execer"); execl("/bin/true", "", none); }
        int main(void) { pthread_t own; pthread_create(&own, 0, work, 0); pause(); }""", "gcc")
    gavial("record", "local", "-o", gav, "--", "sh", "-c", f"{program}; sleep 1")
    threads = gavial_json("report", gav, "--comm", "execer")["threads"]
    assert threads and all(thread["life_ns"] < 900_000_000 for thread in threads)
