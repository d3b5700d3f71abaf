"""A view gives the GUI exactly what it gives the command line."""

import difflib
import json
import os
import random
import subprocess

import pytest

from tests.support.captures import capture
from tests.support.programs import GAVIAL, TOP, gavial, gavial_json
from tests.symbols.profiles import own_caches
from tests.ui.server import Server, between, make_capture

# $GAVIAL_SEEDS asks for more captures than usual.
SEEDS = int(os.environ.get("GAVIAL_SEEDS", 4))
FIRST_TID = 100
VIEWS = [("report",), ("info",), ("check",), ("why", "--per-thread", 1, "--verbose", "yes"),
         ("stat", "--per-cpu", "yes"), ("stat", "--interval", "10ms"),
         ("migrate", "--detail", "yes"), ("top", "--by", "thread", "--limit", 2),
         ("flame", "--min-width", 5), ("dump", "--skip", 3, "--limit", 50),
         ("sql", "--query", "select tid, sum(dur) from slice group by tid"),
         ("tree",), ("spans",), ("diff", "--tree", "yes", "--limit", 2)]


def lines(text):
    """The JSON, laid out in one way. No key may repeat."""
    def members(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    decoder, found = json.JSONDecoder(object_pairs_hook=members), []
    while text := text.lstrip():
        document, end = decoder.raw_decode(text)
        found += json.dumps(document, indent=0).splitlines()
        text = text[end:]
    return found


def assert_same(server, path, other, view, selection):
    """Returns whether the view has a result, and does not fail in both."""
    command, *options = *view, *selection
    files = [other, path] if command == "diff" else [path]
    done = gavial(command, *files, "--json", *map("{}={}".format, options[::2], options[1::2]),
                  status=(0, 1, 2, 3), env=own_caches(server.home))
    status, body = server.ask(command, *options, other=str(other))
    if done.returncode > 1:
        assert status != 200 and json.loads(body)["cause"] in done.stderr, (command, options)
    else:
        differences = difflib.unified_diff(lines(body.decode()), lines(done.stdout), n=8)
        assert not (found := "\n".join(list(differences)[:60])), f"{path} {options}\n{found}"
    return status == 200


def selections(chance, duration):
    yield ()
    for _ in range(2):
        start = chance.randrange(duration)
        yield (*between(start, start + 1 + (chance.randrange(duration) >> chance.randrange(6))),
               *chance.choice([(), ("--pid", FIRST_TID + chance.randrange(4)), ("--comm", "t[12]"),
                               ("--cpu", 0)]))


def test_for_random_captures_ranges_and_selections_the_answer_is_the_commands(tmp_path):
    other = make_capture(tmp_path / "other.gav", "random-capture", 0, 3000)
    answered = set()
    with Server() as server:
        for seed in range(1, SEEDS + 1):
            path = make_capture(tmp_path / f"{seed}.gav", "random-capture", seed, 6000)
            server.call("open", source=str(path))
            duration = server.until("ended")["capture"]["duration"]
            for selection in selections(random.Random(seed), duration):
                answered |= {view for view in VIEWS
                             if assert_same(server, path, other, view, selection)}
    assert answered == set(VIEWS)


@pytest.mark.parametrize("path", [TOP / "tests/fixtures/armhf.data", capture("chain")],
                         ids=["perf.data", "stacks"])
def test_so_it_is_for_a_perf_data_and_for_names(path):
    with Server(path) as server:
        duration = server.until("ended")["capture"]["duration"]
        for selection in between(duration // 3, duration // 2), ():
            answers = [assert_same(server, path, path, view, selection) for view in VIEWS]
            assert sum(answers) >= 8


def test_a_request_can_write_no_file_and_reach_no_board(tmp_path):
    path = tmp_path / "written"
    with Server(capture("chain")) as server:
        server.until("ended")
        for command, option in (("flame", "output"), ("migrate", "flame-graph"),
                                ("diff", "flame-graph"), ("check", "budget"), ("top", "filter"),
                                ("top", "sysroot"), ("report", "duration"), ("report", "join"),
                                ("report", "snapshot")):
            refusal = server.view(command, option, path, fails=True, other=str(capture("chain")))
            assert refusal["cause"] == f"unknown option --{option}"
        for command in "export", "record", "snapshot":
            assert "no view" in server.view(command, "output", path, fails=True)["cause"]
        assert "cannot open" in server.view("diff", fails=True, other="local")["cause"]
    assert not path.exists()


def test_a_result_carries_the_warnings_that_the_command_logs(tmp_path):
    path = make_capture(tmp_path / "troubled.gav", "troubled-capture")
    for command in "report", "info", "check", "why", "stat", "migrate", "top", "flame":
        done = gavial(command, path, "--json", "--cpu", "0,7", status=(0, 1))
        causes = [warning["cause"] for warning in json.loads(done.stdout)["warnings"]]
        assert causes == [line.split("warning: ", 1)[1] for line in done.stderr.splitlines()
                          if "warning: " in line]
        for part in "lack their process", "(3 sched:sched_waking on CPU 0)", "has no CPU 7":
            assert any(part in cause for cause in causes)


def test_the_rate_of_a_range_is_of_the_time_between_its_readings(tmp_path):
    path = make_capture(tmp_path / "troubled.gav", "troubled-capture")
    selection = "--from", "+22s", "--to", "+25s"
    assert "2,400  200.0/s" in gavial("stat", path, *selection).stdout
    result = gavial_json("stat", path, *selection, "--interval", "12s")
    for part in result, *result["intervals"]:
        assert part["to"] - part["from"] == result["counted_ns"] == 12 * 10**9


def test_dump_gives_a_page_and_says_how_to_go_on():
    everything = gavial("dump", capture("spin")).stdout.splitlines()
    page = gavial("dump", capture("spin"), "--skip", 2, "--limit", 3)
    assert page.stdout.splitlines() == everything[2:5] and "--skip 5" in page.stderr
    assert "--skip" not in gavial("dump", capture("spin"), "--limit", len(everything)).stderr
    assert "no event" in gavial("dump", capture("spin"), "--only", "none", status=2).stderr


def peak_kib(*arguments):
    with subprocess.Popen([GAVIAL, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0
    return usage.ru_maxrss


@pytest.mark.unsanitized
def test_a_long_list_takes_no_memory(tmp_path):
    path = make_capture(tmp_path / "crowd.gav", "busy-capture", 200_000, 20_000)
    assert len(gavial_json("report", path)["threads"]) > 15_000
    short = peak_kib("report", path, "--limit", "1")
    assert peak_kib("report", path) < short + 2048
    assert peak_kib("report", path, "--json") < short + 2048
