"""The page, in Chromium. It leaves pictures of each view in $GAVIAL_SCREENSHOTS, if set."""

import json
import socket
import time
from pathlib import Path

from tests.guest.daemon import serve
from tests.guest.fixtures import arm64  # noqa: F401
from tests.support.programs import BUILD, Background, gavial, gavial_json, wait_for
from tests.ui.browser import LAPTOP, LARGE
from tests.ui.server import Server, between

HOSTILE = "<img onerror=a>"  # a thread of the scene
FIXTURES = Path(__file__).parents[1] / "fixtures"


def connect(browser, server, target):
    browser.driver.get(server.url)
    browser.find("input", "address").send_keys(target)
    browser.click("Connect")
    browser.find("button", "Start capture")


def wait_for_run(server, comm, least_ns):
    def has_run():
        found = server.call("processes", search=comm)["processes"]
        return found and found[0]["run_ns"] >= least_ns
    wait_for(has_run, comm)


def stop(browser):
    browser.click("Stop")
    browser.find("button", "New capture")
    browser.settle()


def find_the_burst(browser, row):
    """The shares of the width between which that row is filled, as the eye would see it."""
    browser.settle()
    return browser.script(
        """const [canvas, y] = arguments;
        const line = canvas.getContext("2d").getImageData(
            0, (y - canvas.getBoundingClientRect().top) * devicePixelRatio, canvas.width, 1).data;
        const colourful = [...Array(canvas.width).keys()].filter((x) => {
            const colour = line.slice(4 * x, 4 * x + 3);
            return Math.max(...colour) - Math.min(...colour) > 60;
        });
        return [colourful[0] / canvas.width, colourful.at(-1) / canvas.width];""",
        browser.find("canvas.tracks"), browser.place(row, 0)[1] + 3)


def assert_panels_are_the_reports(browser, path):
    start, end = browser.address("range")
    report = gavial_json("report", path, "--from", f"+{start}ns", "--to", f"+{end}ns")
    threads = browser.table("Threads")
    assert len(threads) == min(len(report["threads"]), 200)
    for row, thread in zip(threads, report["threads"]):
        assert [int(row[title]) for title in ("TID", "Run", "Waits", "Preempted", "Samples")] == [
            thread[key] for key in ("tid", "run_ns", "voluntary", "involuntary", "samples")]
    browser.click("CPUs", "[role=tab]")
    assert [[int(row[title]) for title in ("Busy", "Idle", "Unknown", "Switches")]
            for row in browser.table("CPUs")] == [
        [cpu[key] for key in ("busy_ns", "idle_ns", "unknown_ns", "switches")]
        for cpu in report["cpus"]]
    return report


def test_a_burst_on_a_board_whose_cpu_goes_offline(browser, arm64, tmp_path):  # noqa: F811
    arm64.compile(Path(__file__).with_name("scene.c"))
    with serve(arm64) as daemon, arm64.spawn("scene") as scene, Server() as server:
        connect(browser, server, daemon.target)
        browser.find("input[name=frequency]").send_keys("199")
        browser.click("FP")
        browser.find("input", "Find events").send_keys("page-fau")
        browser.find(".offers .item", "page-faults")
        browser.screenshot("connect")
        browser.click("page-faults", ".offers .item")
        browser.click("Start capture")
        server.until("live")
        wait_for_run(server, "camera", 200e6)
        scene.signal("USR1")
        wait_for_run(server, "indexer", 500e6)
        time.sleep(0.8)
        arm64.set_online(2, False)
        time.sleep(1.5)
        arm64.set_online(2, True)
        time.sleep(0.8)
        browser.find(".live", "Live")
        browser.screenshot("live")
        stop(browser)
        saved = tmp_path / "saved.gav"
        saved.write_bytes(server.get(browser.find("a", "Save").get_dom_attribute("href")))

        browser.resize(1366, 1200)
        left, right = find_the_burst(browser, "indexer")
        browser.drag(browser.place("ruler", left), browser.place("ruler", right))
        browser.click("Processes", "[role=tab]")
        # Under emulation the daemon itself can take a whole CPU.
        names = [row["Process"] for row in browser.table("Processes")]
        assert next(name for name in names if name != "gaviald") == "indexer"
        browser.click("Threads", "[role=tab]")
        assert_panels_are_the_reports(browser, saved)

        info = gavial_json("info", saved)
        gap, = (gap for gap in info["gaps"] if gap["reason"] == "offline")
        middle = ((gap["from"] + gap["to"]) / 2 - info["from"]) / info["duration_ns"]
        browser.mouse("mouseMoved", browser.place("CPU 2", middle))
        browser.find(".tip", "The CPU was offline")

        browser.resize(*LAPTOP)
        for tab, selector in (("Functions", "td.text"), ("Flame graph", ".flame rect"),
                              ("Counters", "td.text"), ("Migrations", ".matrix, .empty"),
                              ("Findings", ".verdict"), ("Ledger", ".verdict")):
            browser.click(tab, "[role=tab]")
            browser.find(selector)
            browser.screenshot(tab.lower().replace(" ", "-"))

        # The encoder sleeps until the camera has a frame.
        task = server.call("processes", search="h264")["processes"][0]["threads"][0]["id"]
        switches = server.view("dump", "--from", "+6ms", "--only", "sched:sched_switch",
                               "--limit", 200)
        starts = (event["time"] - info["from"] for event in switches
                  if event["fields"].get("next_comm") == "h264-encode")
        start = next(start for start in starts if (server.view(
            "slice", *between(start, start + 1), "--task", task)["cause"] or {}
        ).get("kind") == "thread")
        browser.driver.get(f"{server.url}#view={start - 6_000_000},{start + 14_000_000}"
                           "&search=h264")
        browser.settle()
        browser.drag(*[browser.place("h264-encode", 0.305)] * 2)
        browser.find(".slice", "Woken bycamera")
        browser.screenshot("wakeup")


def test_looking_back_while_live_and_hostile_names(browser, daemon):
    with Background(BUILD / "tests/ui/scene"), Server() as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        browser.driver.get(server.url)
        browser.find("input", "address").send_keys(f"127.0.0.1:{closed.getsockname()[1]}\n")
        browser.find("[role=alert]", "gaviald")
        browser.screenshot("refused")

        connect(browser, server, daemon.target)
        browser.click("Start capture")
        server.until("live")
        browser.wheel(browser.place("CPU 0", 0.01), -500)
        view = browser.address("view")
        seen = server.call("state")["capture"]["duration"]
        browser.until(lambda: server.call("state")["capture"]["duration"] > seen + 5e8, "time")
        assert browser.address("view") == view
        browser.click("Follow live")
        browser.until(lambda: "view=" not in browser.driver.current_url, "following")
        stop(browser)

        browser.keys("/onerror\n")
        browser.find(".label", HOSTILE)
        browser.mouse("mouseMoved", (100, browser.place(HOSTILE, 0)[1]))
        browser.click(f"Only {HOSTILE}", ".label button")
        assert [row["Thread"] for row in browser.table("Threads")] == [HOSTILE]
        assert browser.script("return document.images.length") == 0

        browser.click("New capture")
        browser.find(".item", daemon.target)
        browser.click(".gav", ".item")
        browser.until(lambda: not server.call("state")["from_board"], "the recent capture")


def test_from_a_whole_file_down_to_a_microsecond(browser, busy):
    with Server(cwd=busy.parent) as server:
        browser.driver.get(server.url)
        browser.click("busy.gav")
        duration = server.until("ended")["capture"]["duration"]
        browser.settle()
        browser.wheel(browser.place("CPU 1", 0.75), -10000)
        start, end = browser.address("view")
        assert end - start == 1000 and abs(start / duration - 0.75) < 0.002

        browser.keys("0")
        browser.until(lambda: "view=" not in browser.driver.current_url, "the whole capture")
        browser.keys("wwwwd")
        start, end = browser.address("view")
        assert end - start < duration / 2 and start + end > duration

        browser.driver.get(f"{server.url}#view=700000000,701000000")
        browser.settle()
        browser.drag(browser.place("CPU 1", 0.6), browser.place("CPU 1", 0.4))
        browser.until(lambda: abs(browser.address("view")[0] - 700_200_000) < 2000, "the drag")
        browser.drag(browser.place("ruler", 0.2), browser.place("ruler", 0.7))
        assert_panels_are_the_reports(browser, busy)
        browser.mouse("mouseMoved", (100, browser.place("CPU 1", 0)[1]))
        browser.click("Pin CPU 1")
        browser.until(lambda: "pinned=cpu:1" in browser.driver.current_url, "the pin")

        address, rows = browser.driver.current_url, browser.table("CPUs")
        browser.driver.refresh()
        browser.find(".label.pinned", "CPU 1")
        assert (browser.table("CPUs"), browser.driver.current_url) == (rows, address)

        browser.click("Migrations")
        browser.find(".empty", "--wakeups")
        browser.keys("?")
        browser.find("dialog", "Zoom in and out")
        browser.screenshot("help")
        browser.click("Close")
        browser.click("Export")
        browser.find("dialog", "Perfetto")
        browser.screenshot("export")
        browser.click("Close")
        browser.click("Light or dark")
        browser.find("[data-theme=dark]")
        browser.click("Threads", "[role=tab]")
        browser.resize(*LARGE)
        browser.click("server-1020", ".label button")
        browser.settle()
        browser.screenshot("large")


def test_time_lost_on_one_cpu_does_not_pass_for_sleep(browser):
    """Of its 20 ms, CPU 1 lost 14 to 16, and was offline from 18."""
    with Server(FIXTURES / "format-1.gav") as server:
        duration = server.until("ended")["capture"]["duration"]
        gaps = server.paint(0, duration, 100, [])["cpu_gaps"]
        assert [(gap["from"], gap["to"]) for gap in gaps] == [(14_000_000, 16_000_000)]
        browser.driver.get(f"{server.url}#range=14100000,14200000&only=300")
        browser.settle()
        browser.find(".empty", "Events were not seen here")
        browser.mouse("mouseMoved", browser.place("player", 0.785))
        browser.find(".tip", "events lost")
        browser.screenshot("lost")
        browser.click("Functions", "[role=tab]")
        browser.settle()
        browser.click("Open the Ledger")
        assert [row["Gap"] for row in browser.table("Gaps")] == ["events lost"]
        browser.driver.get(f"{server.url}#range=18100000,18200000&only=300")
        browser.find(".empty", "No thread ran here")


def test_blocked_time_is_told_in_waits_and_durations(browser):
    path = FIXTURES / "armhf.data"
    with Server(path) as server:
        duration = server.until("ended")["capture"]["duration"]
        browser.driver.get(f"{server.url}#panel=functions")
        assert "Self samples" in browser.table("Functions")[0]
        choice = browser.find("select", "Samples")
        assert choice.text.split("\n") == ["On the CPU", "Blocked time"]
        choice.send_keys("Blocked")
        browser.until(lambda: "source=" in browser.driver.current_url, "the source")
        browser.driver.refresh()
        top = gavial_json("top", path, "--off-cpu")
        browser.find(".toolbar", f"{top['total_samples']} waits")
        assert sum(int(row["Self time"]) for row in browser.table("Functions")) == (
            top["total_weight"])
        browser.screenshot("blocked")

        request = {"format": "folded", "from": 0, "to": duration, "off_cpu": True}
        assert server.send(f"/{server.token}/export", json.dumps(request))[1].decode() == (
            gavial("export", path, "-f", "folded", "--off-cpu", "-o", "-").stdout)

        browser.click("Events", "[role=tab]")
        browser.click("sched_switch", "tbody tr:nth-child(20)")
        browser.click("Zoom to it")
        start, end = browser.address("view")
        assert start <= browser.address("mark")[0] < end
        browser.settle()
        browser.find("tbody tr:nth-child(21).details", "Zoom to it")
        browser.screenshot("marked")
