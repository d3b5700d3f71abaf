"""Installed outside the checkout, both programs do their main job."""

import functools
import json
import os
import re
import shutil

import pytest

from cross import host
from cross.packages import build_packages, copy_source
from cross.targets import TARGETS
from tests.guest import Guest, Spec
from tests.support.exporter import Metrics
from tests.support.programs import BUILD, assert_balanced, run


@functools.cache
def native_packages():
    arch, = (arch for arch, target in TARGETS.items()
             if target.debian == run("dpkg", "--print-architecture").stdout.strip())
    return arch, build_packages(TARGETS[arch])


def check_installed(prefix, folder):
    environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder)}
    run("gavial", "record", "local", "-o", "a.gav", "--", "sleep", "0.1", cwd=folder,
        env=environment)
    report = json.loads(run("gavial", "report", "--json", "a.gav", cwd=folder,
                            env=environment).stdout)
    assert_balanced(report)
    assert "sleep" in {thread["comm"] for thread in report["threads"]}
    for name in "gavial", "gaviald":
        assert "--duration" in run("man", "-M", prefix / "share/man", name,
                                   env={**os.environ, "LC_ALL": "C"}).stdout
        assert (prefix / "share/bash-completion/completions" / name).exists()


def test_meson_install_keeps_a_changed_configuration(tmp_path):
    def install():
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")

    install()
    prefix = next((tmp_path / "root").rglob("bin/gavial")).parents[1]
    check_installed(prefix, tmp_path)
    config = next((tmp_path / "root").rglob("gavial/gaviald.conf"))
    config.write_text("mlock = yes\n")
    install()
    assert config.read_text() == "mlock = yes\n"


@pytest.mark.full
def test_from_a_clean_copy_of_the_source(tmp_path):
    source = tmp_path / "source"
    copy_source(source)
    host.run("meson", "setup", "build", f"--prefix={tmp_path}/prefix", cwd=source)
    host.run("meson", "install", "-C", "build", cwd=source)
    shutil.rmtree(source)
    check_installed(tmp_path / "prefix", tmp_path)


@pytest.mark.full
def test_from_this_machines_packages(tmp_path):
    packages = native_packages()[1]
    run("lintian", "--allow-root", "--fail-on=error,warning", *packages.glob("*.changes"))
    for name in "gavial", "gaviald":
        run("dpkg-deb", "--extract", *packages.glob(f"{name}_*.deb"), tmp_path / "root")
    check_installed(tmp_path / "root/usr", tmp_path)


@pytest.mark.full
def test_the_exporters_service_as_the_manual_sets_it_up():
    arch, packages = native_packages()
    debs = [next(packages.glob(f"{name}_*.deb")) for name in ("gavial", "gaviald")]
    libraries = re.findall(r"\blib[\w.+-]+", run("dpkg-deb", "--field", debs[0], "Depends").stdout)
    with Guest(Spec(arch, systemd=True, packages=tuple(libraries))) as guest:
        guest.run("dpkg --install --force-depends "
                  + " ".join(guest.put(deb, f"/tmp/{deb.name}") for deb in debs))
        assert guest.run("systemctl is-active gavial-exporter", check=False).stdout == "inactive\n"
        guest.run("""set -e
            echo 'listen = 127.0.0.1:9797' >/etc/gavial/gaviald.conf && systemctl restart gaviald
            printf '[me]\\ntarget = 127.0.0.1:9797\\n' >>/etc/gavial/boards.conf
            systemctl enable --now gavial-exporter
            systemd-analyze security --threshold=30 gavial-exporter.service
            systemd-run --uid=gavial-exporter -p Type=oneshot \\
                -p StandardInput=file:/etc/gavial/key gavial key add 127.0.0.1""")
        fetch = "busybox wget -qO- http://127.0.0.1:9798"
        guest.wait_until(lambda: Metrics(guest.run(f"{fetch}/metrics", check=False).stdout)
                         .total("context_switches_total", board="me"), "the board's switches")
        guest.run("timeout 30 sh -c 'while :; do :; done' >/dev/null 2>&1 &")
        guest.run(f"{fetch}'/debug/pprof/profile?board=me&seconds=2' | zcat | grep -q libc.so")
