import subprocess

import pytest

from tests.e2e.conftest import daemon, privileged  # noqa: F401
from tests.ui.browser import LAPTOP, Browser
from tests.ui.server import BUSY_CAPTURE


@pytest.fixture(scope="session")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    chromium.resize(*LAPTOP)
    yield chromium
    chromium.driver.delete_all_cookies()
    chromium.driver.get("about:blank")
    assert chromium.faults() == []


@pytest.fixture(scope="session")
def busy(tmp_path_factory):
    path = tmp_path_factory.mktemp("busy") / "busy.gav"
    with path.open("wb") as out:
        subprocess.run([BUSY_CAPTURE, "200000", "80"], stdout=out, check=True)
    return path
