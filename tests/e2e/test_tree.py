"""gavial tree, --descendants and --arguments."""

import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.captures import capture
from tests.support.programs import Daemon, gavial, gavial_json, wait_for

MAKEFILE = """
link: long short
\t@sleep 0.2
long:
\t@exec sh -c 'echo long $$$$; exec sleep 0.9'
short:
\t@exec sh -c 'echo short $$$$; exec sleep 0.1'
"""


def called(tree, *words):
    return [process for process in tree["processes"] if process["arguments"] == list(words)]


def assert_whole(tree):
    steps = tree["critical_path"]
    assert all(a["to"] == b["from"] for a, b in itertools.pairwise(steps))
    assert steps[-1]["to"] - steps[0]["from"] == tree["critical_ns"]


def test_the_path_of_a_script_leads_through_its_pipeline_and_past_its_background_job():
    tree = gavial_json("tree", capture("script"))
    assert_whole(tree)
    shell = tree["processes"][0]
    assert shell["comm"] == "sh" and tree["critical_ns"] == shell["to"] - shell["from"]
    assert {process["parent"] for process in tree["processes"][1:]} == {shell["pid"]}
    (background,), (piped,) = called(tree, "sleep", "0.1"), called(tree, "sleep", "0.3")
    assert background["critical_ns"] == 0
    assert piped["critical_ns"] == pytest.approx(0.3e9, rel=0.05)
    spinner, = (process for process in tree["processes"] if process["comm"] == "spin")
    assert spinner["critical_ns"] == pytest.approx(0.2e9, rel=0.05)
    assert spinner["run_ns"] == pytest.approx(0.2e9, rel=0.05)
    assert [process["comm"] for process in tree["processes"]
            if process["cgroup"] == "/slow-disk"] == ["sh"]


def test_text_folds_repeats_and_keeps_the_heaviest_rows():
    text = gavial("tree", capture("script")).stdout
    assert re.match(r".* critical path went to 8 runs of sleep under sh, with .* sleeping", text)
    assert re.search(r"^ *- +sleep +9 ", text, re.M) and " spin spin 0.2 1 " in text
    rows = gavial("tree", capture("script"), "-n", 2).stdout.partition("Processes")[2]
    assert "sleep " in rows and " spin " not in rows and " cat " not in rows


def test_descendants_widen_a_selection_and_report_marks_the_command():
    pids = [process["pid"] for process in gavial_json("tree", capture("script"))["processes"]]

    def reported(*options):
        return {process["pid"]: process["command"]
                for process in gavial_json("report", capture("script"), *options)["processes"]}

    assert reported("-p", pids[0]) == {pids[0]: True}
    assert reported("-p", pids[0], "--descendants") == {pid: pid == pids[0] for pid in pids}
    assert reported("-p", 1, "--descendants").keys() > set(pids)
    assert re.search(rf"^ *{pids[0]} +sh \(command\) ", gavial("report", capture("script")).stdout,
                     re.M)
    assert "needs --pid" in gavial("report", capture("script"), "--descendants", status=2).stderr


def test_a_capture_without_cgroups_has_a_tree():
    tree = gavial_json("tree", capture("spin"), "--all")
    assert_whole(tree)
    assert {"gaviald", "spin"} <= {process["comm"] for process in tree["processes"]}
    assert not any(process["cgroup"] or process["arguments"] for process in tree["processes"])


@pytest.mark.real_time(bears_ms=100)
def test_the_path_of_a_parallel_make_is_its_longest_job(gav, tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    done = gavial("record", "local", "-o", gav, "--command-only", "--",
                  "make", "-s", "-j2", "-C", tmp_path)
    told = {name: int(pid) for name, pid in re.findall(r"(long|short) (\d+)", done.stdout)}
    tree = gavial_json("tree", gav)
    assert_whole(tree)
    assert any("--wakeups" in warning["cure"] for warning in tree["warnings"])
    processes = {process["pid"]: process for process in tree["processes"]}
    assert processes[told["short"]]["parent"] == tree["processes"][0]["pid"]
    assert processes[told["long"]]["to"] - processes[told["long"]]["from"] >= 0.9e9
    # This kernel may hide a switch, and make's wait is then unknown.
    unknown = sum(step["to"] - step["from"] for step in tree["critical_path"]
                  if step["state"] == "unknown" and step["comm"] == "make")
    assert processes[told["long"]]["critical_ns"] + unknown >= 0.75e9
    assert processes[told["short"]]["critical_ns"] == 0 or unknown > 0.5e9


@pytest.mark.real_time(bears_ms=100)
def test_arguments_keep_to_the_scope(gav):
    with subprocess.Popen(["sh", "-c", "read line", "bystander-word"], stdin=subprocess.PIPE):
        gavial("record", "local", "-o", gav, "--command-only", "--arguments", "--", "sh", "-c",
               "sleep 0.5; true", "", "a\033b", env={**os.environ, "A": "variable-word"})
    tree = gavial_json("tree", gav, "--all")
    assert [process["arguments"] for process in tree["processes"] if process["arguments"]] == [
        ["sh", "-c", "sleep 0.5; true", "", "a\033b"], ["sleep", "0.5"]]
    assert "a\\x1bb" in gavial("tree", gav).stdout


def own_cgroup():
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    return next((paths[name] for name in ("", "name=systemd") if paths.get(name, "/") != "/"), None)


def test_a_listening_daemon_records_arguments_only_if_it_is_set_to():
    with subprocess.Popen(["sh", "-c", "read line", "word"], stdin=subprocess.PIPE) as shell:
        wait_for(lambda: Path(f"/proc/{shell.pid}/cmdline").read_bytes(), "the shell's exec")
        options = ("-p", shell.pid, "--arguments", "-d", "50ms")
        with Daemon() as daemon:
            assert "allow-arguments" in gavial("tree", daemon.target, *options, status=2).stderr
        with Daemon("--allow-arguments") as daemon:
            process, = gavial_json("tree", daemon.target, *options)["processes"]
    assert (process["arguments"][-1], process["parent"]) == ("word", os.getpid())
    assert process["cgroup"] == own_cgroup()
