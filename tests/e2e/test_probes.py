"""--probe on programs whose calls are known. Only the tests' own copies of files are probed."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import probed as known
from tests.support.probed import own_count, rows, tally
from tests.support.programs import (BUILD, GAVIALD, Background, Daemon, Recorder, dump, gavial,
                                    gavial_json, run, wait_for)

pytestmark = pytest.mark.usefixtures("probed")


def time_calls(options, command, target="local"):
    done = gavial("spans", target, "--json", "--slowest", 2000, *options, "--", *command.split())
    return rows(json.loads(done.stdout)), own_count(done.stderr)


def refusal(*options, target="local"):
    return gavial("spans", target, "-d", "10ms", *options, status=(2, 3)).stderr


@pytest.mark.parametrize("check", [*known.C_CHECKS, known.check_go, known.check_rust])
def test_spans_are_those_of_the_program(check):
    check(time_calls)


@pytest.mark.parametrize("flags", [
    "-O0", pytest.param("-Os -static", marks=pytest.mark.full),
    pytest.param("-O3 -fcf-protection -no-pie", marks=pytest.mark.full)])
@pytest.mark.parametrize("check", known.C_CHECKS[:-1])
def test_however_it_was_compiled(check, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("gcc", *known.C_FLAGS, *flags.split(), known.SOURCES / "calls.c", "-o", "calls")
    check(time_calls)


@pytest.mark.parametrize("objdump, path", [
    ("objdump", "/usr/lib/x86_64-linux-gnu/libc.so.6"),
    ("objdump", "/usr/lib/x86_64-linux-gnu/libzstd.so.1"),
    ("aarch64-linux-gnu-objdump", "/usr/aarch64-linux-gnu/lib/libc.so.6")])
def test_instructions_are_decoded_as_objdump_does(objdump, path):
    theirs = dict(re.findall(r"^ *([0-9a-f]+):\t(.*)$",
                             run(objdump, "-d", "--no-show-raw-insn", path).stdout, re.MULTILINE))
    ours = [line.split() for line in run(BUILD / "tests/programs/decode", path).stdout.splitlines()]
    assert len(ours) > len(theirs) / 2
    # glibc's unwinding table begins the return from a signal one byte early.
    astray = [address for address, _, _ in ours if address not in theirs]
    assert all(int(address, 16) - int(astray[0], 16) < 10 for address in astray), astray
    for address, flow, target in (line for line in ours if line[0] not in astray):
        text = theirs[address]
        assert (flow == "return") == bool(re.match(r"(repz |bnd )?ret", text)), (address, text)
        direct = re.match(r"(?:bnd |addr32 )?(?:call|j\w+|bl?|b\.\w+|[ct]bn?z)\s+(?:[^*]*, )?"
                          r"([0-9a-f]+) <", text)
        assert (target if flow in ("call", "jump") else None) == (direct and direct[1]), text


def test_a_stripped_program_is_probed_by_the_hosts_debug_file(probed, tmp_path, daemon):
    stripped = tmp_path / "calls"
    run("strip", "calls", "-o", stripped)
    said = refusal("--probe", f"{stripped}:handle", target=daemon.target)
    assert "has no function handle" in said and "--debug-dir" in said
    found, counted = time_calls(["--probe", f"{stripped}:handle", "--debug-dir", probed],
                                f"{stripped} plain 9")
    assert tally(found["handle"]) == (counted, 0)
    assert found["handle"]["declaration"] == (
        "int handle(int id, enum size size, _Bool urgent, const char *label)")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_build_is_refused(tmp_path, daemon, build_id):
    root, boards = tmp_path / "root", tmp_path / "calls"
    hosts = root / boards.relative_to("/")
    hosts.parent.mkdir(parents=True)
    for path, flag in (boards, "-O1"), (hosts, "-O2"):
        run("gcc", *known.C_FLAGS, flag, f"-Wl,--build-id={build_id}", known.SOURCES / "calls.c",
            "-o", path)
    run("strip", boards)
    said = refusal("--probe", f"{boards}:handle", "--sysroot", root, target=daemon.target)
    assert "the files of the build that the board has" in said


def test_gaviald_alone_uses_the_boards_symbols_and_the_registers(gav, tmp_path):
    bare = tmp_path / "throws"
    run("strip", "--strip-debug", "--remove-section=.note.gnu.build-id", "throws", "-o", bare)
    run(GAVIALD, "-o", gav, "--probe", f"{bare}:shop::Till::check", "--", bare)
    row = rows(gavial_json("spans", gav, "--slowest", 50))["shop::Till::check"]
    assert tally(row) == (30, 10) and row["declaration"] is None
    assert all(span["args"]["arg1"] == span["result"] for span in known.finished(row))


def test_a_process_that_starts_later_is_covered_and_a_scope_is_kept(daemon, gav, tmp_path, probed):
    probe = f"{probed}/calls:handle"
    script = "read x; ./calls plain 3; read x"
    with Background("sh", "-c", script, stdin=subprocess.PIPE) as shell, \
            Recorder(daemon.target, gav, "--probe", probe) as whole, \
            Recorder(daemon.target, tmp_path / "p.gav", "--probe", probe, "-p", shell.pid) as part:
        run("./calls", "plain", 5)
        shell.process.stdin.write(b"\n")
        shell.process.stdin.flush()
        shell.wait_for_line("counted 3")
        whole.stop(), part.stop()
    assert tally(rows(gavial_json("spans", gav))["handle"]) == (8, 0)
    assert tally(rows(gavial_json("spans", part.path))["handle"]) == (3, 0)


def test_a_function_of_a_library(tmp_path):
    library = shutil.copy("/usr/lib/x86_64-linux-gnu/libc.so.6", tmp_path)
    found, _ = time_calls(["--probe", f"{library}:usleep", "--probe", f"{library}:getppid"],
                          f"env LD_LIBRARY_PATH={tmp_path} ./calls tails 2")
    assert (tally(found["usleep"]), tally(found["getppid"])) == ((8, 0), (0, 0))
    assert "it is an IFUNC" in refusal("--probe", f"{library}:strlen")


@pytest.mark.parametrize("options, words", [
    (["--probe", "./calls:handel"], "did you mean handle?"),
    (["--probe", "./throws:shop::Til::add"], "did you mean shop::Till::add"),
    (["--probe", "./calls:folded"], "folded was inlined into inlined"),
    (["--probe", "usdt:./calls:shop:ordre"], "did you mean shop:order"),
    (["--probe", "syscall:fsinc"], "did you mean fsync?"),
    (["--probe", "./nothing:main"], "cannot open ./nothing on the board"),
    (["--probe", f"{__file__}:main"], "probe its interpreter"),
    (["--probe", "./calls"], "write PATH:FUNCTION"),
    (["--pair", "a=usdt:./calls:shop:order..usdt:./calls:shop:served/arg1"], "cannot be read"),
    (["--pair", "a=sched:sched_waking..sched:sched_switch/pid"], "sched_switch has no field pid"),
])
def test_a_mistake_gets_its_cure(options, words):
    assert words in refusal(*options)


def test_list_finds_what_can_be_probed():
    offers = gavial_json("list", "./calls")["events"]
    assert {"handle", "tail_direct", "shop:order"} <= {offer["name"] for offer in offers}
    assert gavial("list", "local", "./throws", "shop::Till::*").stdout.split()[1:] == [
        "shop::Till::add", "shop::Till::check"]
    assert "fdatasync" in gavial("list", "local", "syscall:*sync").stdout


def code_of(pid, path):
    """The program's code as the process has it."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and line.endswith(str(path)))
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        return memory.read(end - start)


def test_no_probe_outlives_a_daemon_that_is_killed(gav, probed):
    with Background("./calls", "paced", 100000) as program, Daemon() as daemon:
        sound = code_of(program.pid, probed / "calls")
        with Recorder(daemon.target, gav, "--probe", f"{probed}/calls:t*",
                      "--probe", f"usdt:{probed}/calls:shop:*"):
            assert code_of(program.pid, probed / "calls") != sound
            daemon.finish(signal.SIGKILL, -signal.SIGKILL)
        wait_for(lambda: code_of(program.pid, probed / "calls") == sound, "the code to be restored")
        assert program.process.poll() is None
    assert own_count(run("./calls", "orders", 3).stderr) == 0


def test_a_hot_probe_is_removed_and_the_others_go_on(gav):
    said = gavial("record", "local", "-o", gav, "--probe-rate", 1000, "--probe", "./calls:tiny",
                  "--probe", "./calls:handle", "--", "sh", "-c",
                  "./calls hot 200000000; ./calls plain 5").stderr
    assert "the probe of tiny was removed, since it was hit over 1,000 times a second" in said
    result = gavial("spans", gav, "--json")
    found = rows(json.loads(result.stdout))
    assert 3000 <= found["tiny"]["count"] < 1_000_000 and tally(found["handle"]) == (5, 0)
    assert "the probe of tiny was removed" in result.stderr
    assert [gap["reason"] for gap in gavial_json("info", gav)["gaps"]] == ["too_hot"]


@pytest.mark.parametrize("limits, allowed", [
    (["--allow-event", "sched:*"], []),
    (["--max-stack-copy", 0], []),
    (["--allow-probe", "*/calls"], ["/calls:handle"]),
    (["--allow-event", "sched:*", "--allow-probe", "syscall:*"], ["syscall:fsync"]),
])
def test_a_limited_daemon_refuses_probes_until_they_are_allowed(limits, allowed, probed):
    with Daemon(*limits) as daemon:
        for probe in "/calls:handle", "/throws:main", "syscall:fsync", "irq":
            options = "--probe", f"{probed}{probe}" if probe[0] == "/" else probe
            if probe in allowed:
                gavial("spans", daemon.target, "-d", "10ms", *options)
            else:
                assert "add allow-probe" in refusal(*options, target=daemon.target)


def test_a_client_cannot_lift_the_daemons_rate(probed):
    with Daemon("--max-probe-rate", 100) as daemon:
        for rate in 0, 101:
            assert "max-probe-rate" in refusal("--probe", f"{probed}/calls:tiny", "--probe-rate",
                                               rate, target=daemon.target)


def test_an_address_within_a_function_is_refused(tmp_path, daemon, probed):
    """The host's file has the board's build id, and a symbol that is wrong."""
    boards, hosts = tmp_path / "calls", tmp_path / "debug/calls"
    hosts.parent.mkdir()
    run("strip", "calls", "-o", boards)
    address = re.findall(r"^(\w+) t handle$", run("nm", "calls").stdout, re.MULTILINE)[0]
    text = re.findall(r"\.text +\w+ +(\w+)", run("objdump", "-h", "calls").stdout)[0]
    run("objcopy", f"--add-symbol=astray=.text:{int(address, 16) - int(text, 16) + 1},function",
        "calls", hosts)
    assert "no function begins at that address" in refusal(
        "--probe", f"{boards}:astray", "--debug-dir", hosts.parent, target=daemon.target)


def test_dump_names_system_calls_and_their_errors(gav):
    gavial("record", "local", "-o", gav, "-e", "raw_syscalls:*", "--", "./calls", "system_calls", 1)
    assert re.search(r"sys_exit.* fsync = -9 EBADF\n", gavial("dump", gav).stdout)
    exits = [event["fields"] for event in dump(gav) if event["event"] == "raw_syscalls:sys_exit"]
    assert (-9, "EBADF") in [(own["ret"], own["error"]) for own in exits if own["name"] == "fsync"]


def test_redis_counts_as_many_commands(tmp_path):
    server = shutil.copy(Path("/usr/bin/redis-server").resolve(), tmp_path / "redis-server")
    socket, gav = tmp_path / "socket", tmp_path / "redis.gav"
    with Background(server, "--port", 0, "--unixsocket", socket, "--save", "") as redis, \
            Daemon() as daemon:
        wait_for(socket.exists, "redis")
        with Recorder(daemon.target, gav, "--probe", f"{server}:processCommand",
                      "-p", redis.pid) as recorder:
            run("redis-cli", "-s", socket, "-r", 500, "incr", "key")
            stats = run("redis-cli", "-s", socket, "info", "stats").stdout
            recorder.stop()
    # The command that asks is not yet in redis's own count.
    own = int(re.findall(r"total_commands_processed:(\d+)", stats)[0]) + 1
    assert tally(rows(gavial_json("spans", gav))["processCommand"]) == (own, 0) == (501, 0)


def test_pythons_static_probes(tmp_path):
    python = shutil.copy(Path("/usr/bin/python3").resolve(), tmp_path)
    script = tmp_path / "collect.py"
    script.write_text("import gc, sys\ngc.disable()\nfor _ in range(25): gc.collect(1)\n"
                      "print('counted', gc.get_stats()[1]['collections'], file=sys.stderr)\n")
    found, counted = time_calls(
        ["--pair", f"gc=usdt:{python}:python:gc__start..usdt:{python}:python:gc__done"],
        f"{python} {script}")
    assert sum(span["args"]["arg0"] == 1 for span in known.finished(found["gc"])) == counted >= 25
