"""Every command in the README and the manual, run against a guest."""

import os
import re
import subprocess

import pytest

from tests.guest.daemon import install
from tests.guest.fixtures import arm64, shared  # noqa: F401
from tests.guest.spec import usual
from tests.support.kernel import with_tracefs
from tests.support.programs import BUILD, TOP, run

PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
PORT = 9790
# Lines that change this machine or need hardware, and what runs their like instead.
ELSEWHERE = {
    r"\./dev demo": "tests/e2e/test_demo.py",
    r"\./dev test|GAVIAL_PERFETTO_PROTO=": ".ci/run",
    r"\./dev bench why": "tests/e2e/test_corpus.py",
    r"\./dev guest": "tests/guest/test_lab.py",
    r"\./dev cross \w+ static|scp ": "tests/guest/test_builds.py",
    r"\./dev cross \w+ deb|(sudo )?meson |.*gavial-exporter": "tests/guest/test_install.py",
    r"(sudo )?system|journalctl |gavial tree /run/": "tests/guest/test_service.py",
    r"stty |gavial record serial:": "tests/e2e/test_faults.py",
}
# What runs until Ctrl-C gets one.
PRELUDE = """set -eo pipefail
gavial() { timeout --preserve-status -s INT "$PATIENCE" gavial "$@" || test "$1 $?" = "check 1"; }
"""


def commands_of(page):
    text = page.read_text()
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            if line and (kind == "sh" or line.startswith("$ ")):
                yield line.removeprefix("$ ")
    if page.name == "switching.md":
        yield from re.findall(r"`(gaviald? [^`]+)`", text)


def to_run(page):
    return [line for line in commands_of(page)
            if not any(re.match(pattern, line) for pattern in ELSEWHERE)]


def test_each_command_is_of_a_kind_that_some_test_runs():
    assert all((TOP / path).exists() for path in ELSEWHERE.values())
    assert to_run(TOP / "README.md")
    for page in PAGES:
        for line in to_run(page):
            assert re.match(r"gaviald? |printf |.*\| gavial ", line), f"{page.name}: {line}"


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                                  for heading in headings], f"{page.name}: {path}#{anchor}"


def test_the_boards_file_of_the_manual_is_valid(tmp_path):
    text = re.search(r"```ini\n(.*?)```", (TOP / "docs/exporter.md").read_text(), re.DOTALL)[1]
    (tmp_path / "boards.conf").write_text(text)
    assert "bench-2" in run(BUILD / "gavial", "exporter", "--check", "--boards",
                            tmp_path / "boards.conf").stdout


@pytest.fixture(scope="module")
def daemon(request):
    with shared(request, usual("arm64")) as guest:
        guest.compile(TOP / "tests/programs/planted.c", ["-fno-omit-frame-pointer"])
        yield install(guest)
        guest.run("rm -rf /tmp/docs")


@pytest.mark.full
@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page)], ids=lambda p: p.name)
def test_the_commands_run(page, arm64, daemon, tmp_path):  # noqa: F811
    arm64.run(f"rm -rf /tmp/docs && mkdir /tmp/docs && {daemon} --make-key /tmp/docs/key")
    for name, body in ("my-program", "sleep 0.2"), ("update", ""), ("bin/xdg-open", ""):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "build").symlink_to(arm64.directory)
    target = arm64.forward(PORT)
    (tmp_path / "boards.conf").write_text(f"[my-board]\ntarget = {target}\n")
    environment = {**arm64.environment, "HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path),
                   "XDG_CACHE_HOME": str(tmp_path), "BROWSER": "true"}
    environment["PATH"] = os.pathsep.join([str(tmp_path / "bin"), str(BUILD), environment["PATH"]])

    def type_in(line):
        for theirs, ours in [(r"ssh://root@(my-)?board\S*", f"ssh://guest{daemon}"),
                             ("root@my-board cat /etc/gavial", "guest cat /tmp/docs"),
                             (r"my-board|unix:/run/gaviald.sock", target),
                             (r"(ssh://.* -- )\./my-program", r"\1true"), (r"-d \d+[sm]", "-d 2s"),
                             ("-p 812", f"-p {audio.pid}"), ("function decode", "function main"),
                             (r"/usr/bin/(camera|redis-server)", "/usr/local/bin/planted"),
                             ("annotate run.gav decode_frame.*",
                              "annotate run.gav fill_buffer --debug-dir build"),
                             (r"encode_frame|processCommand", "main")]:
            line = re.sub(theirs, ours, line)
        endless = re.search(rf"gavial (ui|exporter)|(record|top|stat) {target}", line)
        endless = endless and not re.search("-d 2s|--flight", line)
        done = subprocess.run(with_tracefs("bash", "-c", PRELUDE + line), cwd=tmp_path, text=True,
                              env={**environment, "PATIENCE": "6" if endless else "120"},
                              stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        assert done.returncode == 0, f"{line}\n{done.stderr}"

    with arm64.spawn(f"{daemon} --listen :{PORT} --key-file /tmp/docs/key "
                     "--snapshots /tmp/docs --snapshot-interval 1ms") as served, \
            arm64.spawn("sh -c 'while planted inherit 1 4; do :; done'") as audio:
        arm64.wait_until(lambda: "listening" in served.output, "the daemon")
        type_in("ssh root@my-board cat /etc/gavial/key | gavial key add my-board")
        type_in("gavial record my-board -o run.gav -d 2s --preset latency")
        type_in("for name in old new cured; do cp run.gav $name.gav; done")
        type_in("gavial record my-board --flight --wakeups; gavial snapshot my-board --save")
        if any("--flight" in line for line in to_run(page)):
            type_in("gavial snapshot my-board --stop")
        for line in to_run(page):
            type_in(line)
