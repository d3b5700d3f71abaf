"""The types that the page declares, held against what the server sends. See check_types.mjs."""

import copy
import json
import subprocess

import pytest

from tests.support.captures import capture
from tests.support.probed import C_FLAGS, SOURCES
from tests.support.programs import GAVIAL, GAVIALD, TOP, WORKLOAD, Daemon, gavial, run
from tests.ui.server import Server, between, fill_cache, make_capture

VIEWS = [("report",), ("info",), ("check", "--limit", 5), ("why", "--verbose", "yes"),
         ("stat", "--per-cpu", "yes"), ("migrate",), ("top",), ("top", "--by", "library"),
         ("top", "--by", "line", "--event", "page-faults"), ("flame",), ("dump", "--limit", 300),
         ("spans",), ("diff", "--tree", "yes"), ("sql",),
         ("query", "--query", "select ts, comm, null from slice limit 3")]


def of_capture(server, path, other):
    server.call("open", source=str(path))
    state = server.until("ended")
    yield "state", state
    for request in "tasks", "processes":
        yield request, server.call(request)
    for command, *options in VIEWS:
        status, body = server.ask(command, *options, other=str(other))
        if status == 200:
            documents = [json.loads(line) for line in body.splitlines()]
            yield command, documents if command in ("dump", "sql") else documents[0]
    tracks = ["cpu:0", "load:0", "thread:1", "process:0"]
    pictures = server.paint(0, state["capture"]["duration"], 50, tracks)
    yield "tracks", pictures
    yield from (("raster", picture) for picture in pictures["tracks"].values())
    yield from ((f"list of {kind}", found) for kind, found in state["capture"]["tracks"].items())


def of_boards(server, folder):
    run(GAVIALD, "--make-key", folder / "key")
    with Daemon(key=folder / "key") as daemon:
        yield "probe", server.call("probe", target=daemon.target)
    with Daemon("--snapshots", folder / "snapshots") as daemon:
        target = daemon.target
        yield "probe offers", server.call("probe", target=target, ask="offers")
        server.call("probe", target=target, ask="fly",
                    options=[["flight", "yes"], ["trigger", "wait:nobody:1s"]])
        server.call("probe", target=target, ask="save")
        yield "probe", server.call("probe", target=target)
        server.call("open", source=target, snapshot="last")
        yield "state", server.until("ended")
        server.call("open", source=target, options=[["duration", "10ms"]])
        server.until("ended")
        fill_cache(server, 10)
        yield "places", server.call("places")
    with Daemon("--snapshots", folder / "full", wrapper=("prlimit", "--fsize=2048")) as daemon:
        server.call("probe", target=daemon.target, ask="fly", options=[["flight", "yes"]])
        server.call("probe", target=daemon.target, ask="save", fails=True)
        yield "probe", server.call("probe", target=daemon.target)
    with Daemon("--snapshots", folder / "key") as daemon:
        yield "probe", server.call("probe", target=daemon.target)
    server.call("open", source=target)
    yield "state", server.until("failed")


@pytest.fixture(scope="module")
def answers(privileged, tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    troubled = make_capture(folder / "troubled.gav", "troubled-capture")
    lines, outside = folder / "lines.gav", folder / "outside.gav"
    gavial("record", "local", "-o", lines, "--command-only", "-e", "task-clock",
           "-e", "page-faults/call-graph=dwarf/", "--", WORKLOAD, "pingpong", 10)
    run("unshare", "--pid", "--fork", "--mount-proc", GAVIAL, "record", "local", "-o", outside,
        "-F", 0, "-d", "200ms")
    calls, probed = folder / "calls", folder / "probed.gav"
    run("gcc", *C_FLAGS, SOURCES / "calls.c", "-o", calls)
    gavial("record", "local", "-o", probed, "--probe", f"{calls}:handle", "--", calls, "plain", 3)
    with Server() as server:
        found = [("state", server.call("state")), ("formats", server.call("formats")),
                 ("browse", server.call("browse", path=str(folder))), *of_boards(server, folder)]
        for path, other in ((capture("shares-new"), capture("shares-old")),
                            (capture("chain"), capture("marked")),
                            (capture("marked"), capture("chain")),
                            (lines, outside), (outside, lines),
                            (capture("calls"), probed), (probed, capture("calls")),
                            (TOP / "tests/fixtures/format-1-x86.gav", troubled),
                            (make_capture(folder / "random.gav", "random-capture", 1, 3000),
                             troubled),
                            (troubled, troubled)):
            found += of_capture(server, path, other)
        sleeper = [row[0] for row in server.call("tasks")].index(101)
        return [*found, ("slice", server.view("slice", *between(2_004_000_000, 2_010_000_000),
                                              "--task", sleeper))]


def faults(answers, folder):
    (folder / "answers.json").write_text(json.dumps(answers))
    done = subprocess.run(["node", "tests/ui/check_types.mjs", folder / "answers.json"], cwd=TOP,
                          stdout=subprocess.PIPE, text=True, check=False)
    assert done.returncode == bool(done.stdout)
    return done.stdout.splitlines()


def test_every_answer_has_the_type_that_the_page_gives_it(answers, tmp_path):
    assert faults(answers, tmp_path) == []


def test_a_key_that_is_missing_renamed_or_of_another_type_is_found(answers, tmp_path):
    changed = copy.deepcopy(answers)
    for request, answer in changed:
        if request == "check":
            del answer["checked"]
        if request == "state" and "resumes" in answer:
            answer["resumptions"] = answer.pop("resumes")
        for thread in answer["threads"] if request == "report" else []:
            thread["run_ns"] = "1"
    assert sorted(faults(changed, tmp_path)) == [
        "check.checked is missing", "check.checked never has a value",
        'report.threads[].run_ns is "1", and not number', "state.resumes never has a value"]
