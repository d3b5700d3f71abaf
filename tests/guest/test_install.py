"""Installed outside the checkout, both programs do their main job."""

import json
import os
import shutil

import pytest

from cross import host
from cross.packages import build_packages, copy_source
from cross.targets import TARGETS
from tests.support.programs import BUILD, assert_balanced, run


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
    native, = (target for target in TARGETS.values()
               if target.debian == run("dpkg", "--print-architecture").stdout.strip())
    packages = build_packages(native)
    run("lintian", "--allow-root", "--fail-on=error,warning", *packages.glob("*.changes"))
    for name in "gavial", "gaviald":
        run("dpkg-deb", "--extract", *packages.glob(f"{name}_*.deb"), tmp_path / "root")
    check_installed(tmp_path / "root/usr", tmp_path)
