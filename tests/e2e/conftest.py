import os

import pytest

from tests.support.probed import build_for_host
from tests.support.programs import Daemon


@pytest.fixture(scope="session")
def privileged():
    if os.geteuid() != 0:
        pytest.skip("capturing the whole machine needs root; ./dev test uses sudo")


@pytest.fixture
def daemon(privileged):
    with Daemon() as running:
        yield running


@pytest.fixture
def gav(tmp_path):
    """Where a test's capture goes."""
    return tmp_path / "test.gav"


@pytest.fixture(scope="session")
def built_probed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probed")
    build_for_host(folder)
    return folder


@pytest.fixture
def probed(privileged, built_probed, monkeypatch):
    """The test runs in the folder of the programs of tests/programs/probed."""
    monkeypatch.chdir(built_probed)
    return built_probed
