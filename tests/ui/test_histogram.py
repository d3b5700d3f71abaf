"""The Latency panel, held against gavial report."""

import pytest

from tests.support.programs import BUILD, TOP, Background, gavial, gavial_json
from tests.ui.server import Server


@pytest.fixture(scope="module")
def scene(privileged, tmp_path_factory):
    path = tmp_path_factory.mktemp("histogram") / "scene.gav"
    with Background(BUILD / "tests/ui/scene"):
        gavial("record", "local", "-o", path, "--wakeups", "-m", "8M", "-d", "2.3s")
    return path


def bars(browser):
    browser.settle()
    return [int(count) for count in browser.script(
        "return [...arguments[0].children].map((bar) => bar.dataset.count)",
        browser.find(".histogram"))]


def test_a_range_has_the_latencies_of_the_report(scene):
    with Server(scene) as server:
        duration = server.until("ended")["capture"]["duration"]
        for start in 0, duration // 2, duration * 9 // 10:
            end = start + duration // 11
            report = gavial_json("report", scene, "--from", f"+{start}ns", "--to", f"+{end}ns")
            panel = server.panel("latency", start, end)
            assert panel["latency"] == report["latency"]
            assert {row["tid"]: row["latency"] for row in panel["threads"]} == {
                row["tid"]: row["latency"] for row in report["threads"] if row["latency"]}


def test_the_histogram_is_of_all_threads_or_of_the_chosen_one(browser, scene):
    report = gavial_json("report", scene)
    with Server(scene) as server:
        server.until("ended")
        browser.driver.get(f"{server.url}#panel=latency")
        octaves = report["latency"]["histogram"]
        assert bars(browser) == [octave["count"] for octave in octaves]
        assert int(browser.table("Latency")[0]["Max"]) == report["latency"]["max_ns"]
        browser.screenshot("latency")

        mixer = max((row for row in report["threads"] if row["comm"] == "audio-mixer"),
                    key=lambda row: row["switches"])
        browser.driver.get(f"{server.url}#panel=latency&only={mixer['tid']},{mixer['pid'] + 1}")
        browser.settle()
        browser.click("audio-mixer", "tbody tr")
        browser.find(".latency .toolbar", "audio-mixer")
        assert [count for count in bars(browser) if count] == [
            octave["count"] for octave in mixer["latency"]["histogram"] if octave["count"]]
        row = next(row for row in browser.table("Latency") if row["Thread"] == "audio-mixer")
        assert [int(row[title]) for title in ("Wakeups", "p50", "p99", "p99.9", "Max")] == [
            mixer["latency"][key] for key in ("count", "p50_ns", "p99_ns", "p999_ns", "max_ns")]


def test_without_wakeups_it_says_what_to_record(browser):
    with Server(TOP / "tests/fixtures/format-1.gav") as server:
        browser.driver.get(f"{server.url}#panel=latency")
        browser.find(".empty", "--preset latency")
