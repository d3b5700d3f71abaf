"""Each way to build the daemon gives one that works, read by this machine's gavial."""

import re

import pytest

from cross.host import TOP
from cross.targets import TARGETS
from tests.guest import image
from tests.guest.checks import check_counts, check_workload, holdings, need, preload
from tests.guest.client import whole
from tests.guest.daemon import built, install, serve
from tests.guest.fixtures import arm64, armhf, x86  # noqa: F401
from tests.guest.spec import usual
from tests.support.programs import gavial, run

FULL = pytest.mark.full


@pytest.mark.parametrize("kernel, arch, flavour, words", [
    ("armhf", "armhf", "glibc", (4, 4)),
    ("arm64", "armhf", "static", (8, 4)),
    pytest.param("armhf", "armhf", "bare", (4, 4), marks=FULL),
    pytest.param("arm64", "arm64", "static", (8, 8), marks=FULL),
    pytest.param("x86", "x86", "static", (8, 8), marks=FULL),
])
def test_names_states_and_counts_agree_with_the_workload(request, tmp_path, kernel, arch, flavour,
                                                         words):
    guest = request.getfixturevalue(kernel)
    with serve(guest, install(guest, flavour, arch)) as daemon:
        info = check_workload(guest, daemon.target, tmp_path / "a.gav")
    assert (info["board"]["word_size"], info["daemon"]["word_size"]) == words


def test_the_static_daemon_is_reached_by_ssh(armhf, tmp_path):  # noqa: F811
    done = gavial("record", f"ssh://guest{install(armhf, 'static')}", "-o", tmp_path / "a.gav",
                  "--", f"/usr/local/bin/{need(armhf, 'workload')}", "count", 200,
                  env=armhf.environment)
    check_counts(tmp_path / "a.gav", re.search(r"\{.*\}", done.stdout + done.stderr)[0])
    assert whole(tmp_path / "a.gav")["command"]["exit_status"] == 0


def test_it_listens_on_a_kernel_without_ipv6(armhf):  # noqa: F811
    armhf.run("test ! -e /proc/net/tcp6")
    with armhf.spawn(f"{install(armhf)} --no-auth") as daemon:
        armhf.wait_until(lambda: "listening on 0.0.0.0:9797" in daemon.output, "the daemon")
        assert "sched_switch" in gavial("dump", armhf.forward(9797), "-d", "300ms").stdout


@pytest.mark.parametrize("flavour", ["glibc", "static"])
def test_timers_keep_their_fractions_on_armhf(armhf, flavour, tmp_path):  # noqa: F811
    """libevent's struct timeval is narrower than the daemon's there."""
    with serve(armhf, install(armhf, flavour)) as daemon:
        gavial("record", daemon.target, "-o", tmp_path / "a.gav", "-d", "900ms")
    info = whole(tmp_path / "a.gav")
    assert info["duration_ns"] >= 900e6
    assert info["daemon"]["rounds"] <= info["duration_ns"] / 100e6 + 5


def test_armhf_uses_no_32_bit_time_or_offset():
    imports = run(TARGETS["armhf"].tool("nm"), "-Du", built("armhf")).stdout
    names = set(re.findall(r"U (\w+)", imports))
    assert {"__clock_gettime64", "open64"} <= names
    assert not names & {"clock_gettime", "gettimeofday", "time", "open", "lseek", "mmap", "fstat"}


@pytest.mark.parametrize("flavour, most", [("glibc", 384 * 1024), ("static", 1536 * 1024)])
def test_the_armhf_daemon_is_small(flavour, most):
    assert built("armhf", flavour).stat().st_size <= most


@pytest.mark.parametrize("flavour, unwanted", [
    ("static", "NEEDED"), pytest.param("bare", "udev|systemd|ssl|crypto", marks=FULL)])
def test_a_lean_daemon_links_nothing_optional(flavour, unwanted):
    def needs(flavour):
        return re.search(unwanted, run("readelf", "-d", built("armhf", flavour)).stdout)

    assert needs("glibc") and not needs(flavour)


def test_what_linux_4_9_lacks_is_done_without(x86, tmp_path):  # noqa: F811
    program = f"{preload(x86, 'linux_4_9')} {install(x86)}"
    checks = x86.output(f"{program} --check")
    assert re.search(r"^limited +loss counts", checks, re.MULTILINE), checks
    with serve(x86, program) as daemon:
        idle = holdings(x86, daemon.process.pid)
        assert check_workload(x86, daemon.target, tmp_path / "a.gav")["lost_derived"]
        x86.wait_until(lambda: holdings(x86, daemon.process.pid) == idle, "the events to close")


def test_the_kernel_fragment_names_real_options_that_the_guest_has():
    wanted = set(re.findall(r"^CONFIG_.*", (TOP / "cross/gavial.config").read_text(), re.MULTILINE))
    has = set((image.kernel(usual("arm64")) / "config").read_text().splitlines())
    # Debian's kernels have a tracer, which hides this one.
    assert wanted - has == {"CONFIG_ENABLE_DEFAULT_TRACERS=y"}
