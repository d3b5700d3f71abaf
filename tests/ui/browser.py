"""The page in headless Chromium, worked as a user works it."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException

from tests.support.programs import PATIENCE, wait_for

SELENIUM: Any = webdriver  # whose annotations are incomplete

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"]
LAPTOP = 1366, 768
LARGE = 2560, 1300

Point = tuple[float, float]


class Browser:
    def __init__(self) -> None:
        options = SELENIUM.ChromeOptions()
        options.binary_location = shutil.which("chromium") or "chromium"
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = webdriver.chrome.service.Service(shutil.which("chromedriver") or "chromedriver")
        self.driver: Any = webdriver.Chrome(service=service, options=options)
        self.driver.set_script_timeout(PATIENCE)
        self.resize(*LAPTOP)

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})

    def script(self, body: str, *arguments: object) -> Any:
        return self.driver.execute_script(body, *arguments)

    def faults(self) -> list[str]:
        """Exceptions and breaches of the page's policy, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]

    def until(self, condition: Callable[[], Any], what: str) -> Any:
        def attempt() -> Any:
            try:
                return condition()
            except StaleElementReferenceException:
                return None
        return wait_for(attempt, what)

    def find(self, selector: str, text: str = "") -> Any:
        """Waits for a visible element that has this in its text or its label."""
        return self.until(lambda: self.script(
            """const [selector, text] = arguments;
            return [...document.querySelectorAll(selector)].find((one) => one.checkVisibility() &&
                `${one.textContent} ${one.ariaLabel}`.includes(text));""", selector, text),
            f"{selector} with {text!r}")

    def click(self, text: str, selector: str = "button, a") -> None:
        self.until(lambda: self.find(selector, text).click() or True, f"a click on {text!r}")

    def keys(self, text: str) -> None:
        SELENIUM.ActionChains(self.driver).send_keys(text).perform()

    def settle(self) -> None:
        """Waits until the pictures and the panel are those of the view."""
        self.find("canvas.tracks")
        self.driver.execute_async_script(
            """const done = arguments[0];
            let calm = 0;
            (function look() {
                calm = document.querySelector('[aria-busy="true"]') ? 0 : calm + 1;
                if (calm > 4) done(); else requestAnimationFrame(look);
            })();""")

    def place(self, row: str, share: float) -> Point:
        """A point at a share of the timeline's width: on the ruler, or on the row of that name."""
        level = self.find("canvas.ruler") if row == "ruler" else self.find(".label", row)
        x, y = self.script(
            """const [across, level] = [...arguments].slice(0, 2).map((one) =>
                one.getBoundingClientRect());
            return [across.left + arguments[2] * across.width, level.top + level.height * 0.7];""",
            self.find("canvas.tracks"), level, share)
        return x, y

    def mouse(self, kind: str, point: Point, **more: object) -> None:
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent",
                                    {"type": kind, "x": point[0], "y": point[1], **more})

    def drag(self, start: Point, end: Point) -> None:
        """With both the same, it is a click."""
        self.mouse("mouseMoved", start)
        self.mouse("mousePressed", start, button="left", clickCount=1)
        self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, button="left", clickCount=1)

    def wheel(self, point: Point, amount: int) -> None:
        self.mouse("mouseWheel", point, deltaX=0, deltaY=amount)

    def table(self, name: str) -> list[dict[str, str]]:
        """Its rows, with the exact value behind each cell."""
        self.settle()
        rows: list[dict[str, str]] = self.script(
            """const table = arguments[0];
            const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
            return [...table.tBodies[0].rows].map((row) => Object.fromEntries(
                [...row.cells].map((cell, at) => [titles[at], cell.dataset.value])));""",
            self.find(f'table[aria-label="{name}"]'))
        return rows

    def address(self, key: str) -> list[int]:
        """Waits for a part of the view to be in the address."""
        text = self.until(lambda: self.script(
            "return new URLSearchParams(location.hash.slice(1)).get(arguments[0])", key), key)
        return [int(number) for number in text.split(",")]

    def screenshot(self, name: str) -> None:
        """In both themes, and only if $GAVIAL_SCREENSHOTS names a folder."""
        if not (folder := os.environ.get("GAVIAL_SCREENSHOTS")):
            return
        for _ in range(2):
            theme = self.driver.execute_async_script(
                """document.querySelector('[aria-label^="Light or dark"]')?.click();
                requestAnimationFrame(() => requestAnimationFrame(() =>
                    arguments[0](document.documentElement.dataset.theme ?? "light")));""")
            self.driver.save_screenshot(str(Path(folder, f"{name}-{theme}.png")))
