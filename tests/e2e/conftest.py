import os

import pytest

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
