"""gavial sql, held against the reports, against dump, and against plain SQLite on an export."""

import csv
import io
import json
import math
import random
import re
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.support.captures import capture
from tests.support.programs import GAVIAL, TOP, WORKLOAD, dump, gavial, gavial_json
from tests.ui.server import make_capture

CHAIN = capture("chain")
NO_WAKEUPS = TOP / "tests/fixtures/format-1.gav"
WORKED = dict(re.findall(r"^## (.*?)\n.*?```sql\n(.*?)```", (TOP / "docs/queries.md").read_text(),
                         re.MULTILINE | re.DOTALL))
FOR_EVER = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"


def sql(source, query, *options, **more):
    done = gavial("sql", source, query, "--json", *options, **more)
    return [json.loads(line) for line in done.stdout.splitlines()]


def tuples(source, query, *options, **more):
    return [tuple(row.values()) for row in sql(source, query, *options, **more)]


def piped(path, *arguments, **more):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return gavial(*arguments, stdin=cat.stdout, **more)


def worked(title, path=CHAIN, *options):
    query, = (query for heading, query in WORKED.items() if heading.startswith(title))
    rows = sql(path, query, *options)
    assert rows
    return rows


def thread(report, name):
    found, = (row for row in report["threads"] if row["comm"] == name)
    return found


@pytest.fixture(scope="module")
def report():
    return gavial_json("report", CHAIN)


@pytest.fixture(scope="module")
def events():
    return dump(CHAIN, "-e", "sched:*,irq_handler_*")


def fields(events, name):
    return [(event["time"], event, event["fields"]) for event in events if event["event"] == name]


def test_each_worked_query_has_a_test():
    titles = re.findall(r'worked\("(.*?)"', (TOP / "tests/e2e/test_sql.py").read_text())
    assert len(WORKED) == 12
    assert all(any(heading.startswith(title) for title in titles) for heading in WORKED)


def test_run_times_states_and_load_are_the_reports(report):
    assert {row["tid"]: row["run_ns"] for row in worked("Who used")} == {
        row["tid"]: row["run_ns"] for row in report["threads"] if row["run_ns"]}
    states, audio = {row["state"]: row["total_ns"] for row in worked("Where did")}, thread(
        report, "audio")
    assert (states["running"], states["runnable"], states["sleeping"]) == (
        audio["run_ns"], audio["runnable_ns"], audio["sleeping_ns"])
    start = report["from"] + 2_200_000_000
    part = gavial_json("report", CHAIN, "--from", start, "--to", start + 100_000_000)
    assert {row["cpu"]: round(row["percent"] * 1e6) for row in worked("How busy")
            if row["ts"] == start} == {
        row["cpu"]: row["busy_ns"] for row in part["cpus"] if row["busy_ns"]} != {}


def test_latencies_are_the_reports(report):
    found = {row["tid"]: row for row in worked("How long do threads")}
    expected = {row["tid"]: row["latency"] for row in report["threads"] if row["latency"]}
    assert found.keys() == expected.keys()
    for tid, latency in expected.items():
        assert found[tid]["wakeups"] == latency["count"]
        assert found[tid]["max_ns"] == latency["max_ns"]
        for key in "p50_ns", "p99_ns":  # the report's are the top of a bucket of 1/32
            assert found[tid][key] <= latency[key] <= found[tid][key] * 33 / 32


def test_the_chain_of_wakeups_is_that_of_the_events(report, events):
    mixer, decoder, audio = (thread(report, name)["tid"] for name in ("mixer", "decoder", "audio"))
    wakings = [(ts, event["tid"], own["pid"], own["common_flags"])
               for ts, event, own in fields(events, "sched:sched_waking")]
    by_audio = [ts for ts, waker, woken, _ in wakings if (waker, woken) == (audio, mixer)]
    assert {row["waker"]: row["wakeups"] for row in worked("Who wakes")}["audio"] == 141
    assert len(by_audio) in (140, 141)
    runs = [ts for ts, _, own in fields(events, "sched:sched_switch") if own["next_pid"] == decoder]
    found = {row["ts"]: row["dur"] for row in worked("For each wakeup")}
    assert [found[ts] for ts in by_audio] == [
        next((run - ts for run in runs if run > ts), None) for ts in by_audio]
    ticks = [ts for ts, _, woken, flags in wakings if woken == audio and flags & 8]
    periods = sorted(later - ts for ts, later in zip(ticks, ticks[1:]))
    assert worked("How steady") == [{"cycles": len(periods), "min_ns": periods[0],
                                     "p50_ns": periods[(len(periods) - 1) // 2],
                                     "max_ns": periods[-1]}]


def test_preemptions_and_interrupts_are_those_of_the_events(report, events):
    assert sum(row["times"] for row in worked("Who preempts") if row["victim"] == "mixer"
               ) == thread(report, "mixer")["involuntary"] > 0
    totals, open_on = Counter(), {}
    for event in events:
        if event["event"] == "irq:irq_handler_entry":
            open_on[event["cpu"]] = event
        elif event["event"] == "irq:irq_handler_exit" and (entry := open_on.pop(event["cpu"], 0)):
            totals[entry["fields"]["name"]] += event["time"] - entry["time"]
    assert {row["name"]: row["total_ns"] for row in worked("Which interrupt")} == totals


def test_the_hog_is_in_the_way_for_as_long_as_the_report_says():
    path = capture("hog")
    (ts, dur), = tuples(path, "select ts, max(dur) from wakeup where comm = 'audio'")
    first = worked("Who had the CPU", path, "--from", ts, "--to", ts + dur)[0]
    during = gavial_json("report", path, "--from", ts, "--to", ts + dur)
    assert first["in_the_way_ns"] == thread(during, first["comm"])["run_ns"] > 0.9 * dur


def test_spans_and_functions_are_those_of_their_commands():
    handle, = gavial_json("spans", capture("calls"), "--span", "handle", "--slowest", 3)["spans"]
    found = {(row["ts"], row["state"]): row["state_ns"]
             for row in worked("Was a slow call", capture("calls"))}
    for span in handle["slowest"]:
        assert found[span["from"], "running"] == span["running_ns"]
        assert found.get((span["from"], "sleeping"), 0) == span["blocked_ns"]
    path = capture("shares-new")
    expected = Counter()
    for line in gavial("export", path, "--format", "folded", "-o", "-").stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        expected[stack.split(";")[-1], stack.split(";")[-2]] += int(count)
    rows = worked("Which functions", path)[:3]
    assert [((row["function"], row["caller"]), row["samples"]) for row in rows] == (
        expected.most_common(3))
    assert re.search(r";main;(.*;)?heavy$",
                     sql(path, "select stack from sample where function = 'heavy'")[0]["stack"])


def test_a_tracepoints_table_has_each_hit_with_its_fields(events):
    expected = [{"ts": ts, "cpu": event["cpu"], "common_pid": event["pid"],
                 "common_tid": event["tid"],
                 **{key: value for key, value in own.items() if not key.startswith("common_")}}
                for ts, event, own in fields(events, "sched:sched_switch")]
    assert sql(CHAIN, f"select {', '.join(expected[0])} from sched_switch") == expected
    tables = [json.loads(line) for line in gavial("sql", CHAIN, "--json").stdout.splitlines()]
    assert {"process", "thread", "slice", "state", "wakeup", "span", "sample", "frame", "value",
            "gap", "sched_switch"} <= {table["table"] for table in tables}
    assert "sched_waking: a hit of sched:sched_waking\n  ts, cpu, " in gavial("sql", CHAIN).stdout


def test_gaps_and_values_are_those_of_info_and_dump(tmp_path):
    path = make_capture(tmp_path / "troubled.gav", "troubled-capture")
    info = gavial_json("info", path)
    assert Counter(tuples(path, "select ts, ts_end, cpu, reason from gap")) == Counter(
        (gap["from"], gap["to"], gap["cpu"], gap["reason"]) for gap in info["gaps"])
    told = gavial("sql", path, "select count(*) from slice").stderr
    assert info["warnings"] and all(warning["cause"] in told for warning in info["warnings"])
    path = TOP / "tests/fixtures/format-1-x86.gav"
    assert tuples(path, "select ts, name, value, unit from value where unit is not null") == [
        (event["time"], event["event"], event["fields"]["value"], event["fields"]["unit"])
        for event in dump(path) if event["fields"].get("unit")] != []


def test_markers_are_rows(privileged):
    script = f"{GAVIAL} mark \"it's\"; {GAVIAL} mark --value 2.5 level"
    assert tuples("local", "select name, null from marker union all select name, value from value "
                  "where tid", "-F", 0, "--", "sh", "-c", script) == [
        ("it's", None), ("level", 2.5)]


def questions(chance, start, end):
    a = chance.randrange(start, end)
    b = a + (end - start) // 40
    for table in "slice", "state", "wakeup":
        yield f"select * from {table} where ts between {a} and {b}"
        yield f"select * from {table} where ts <= {a}.5 and ts_end > {b} - {b - a}.5"
        yield f"select * from {table} where ts_end <= {b} and ts_end >= {a} and cpu = 1"
    yield f"select * from sched_switch where ts > {a} and ts < {b} and common_tid in (100, '101')"
    yield f"select ts, tid from slice where tid = 101 or (cpu = 0 and ts < {a}) or ts > {b} * 2"
    yield "select comm, cpu, count(*), sum(dur) from state group by comm, cpu order by 1, 2"
    yield "select distinct state, tid from state"
    yield f"""select w.ts, s.ts, s.tid from wakeup w join slice s on s.ts < w.ts_end and
              s.ts_end > w.ts where w.ts between {a} and {b}"""
    yield f"""select ts, (select min(ts) from slice s where s.tid = w.tid and s.ts >= w.ts),
              (select max(ts_end) from slice s where s.cpu is w.cpu and s.ts_end < w.ts)
              from wakeup w where ts between {a} and {b}"""
    yield f"""select t.tid, count(s.ts) from (select * from slice where ts < {a}) s
              right join thread t on t.utid = s.utid group by t.tid"""


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.full)
                                       for seed in range(2, 12))])
def test_limits_groups_and_joins_give_what_plain_sqlite_gives(tmp_path, seed):
    path = make_capture(tmp_path / "random.gav", "random-capture", seed, 20_000)
    gavial("export", path, "-o", tmp_path / "all.sqlite")
    info, rows = gavial_json("info", path), 0
    with closing(sqlite3.connect(tmp_path / "all.sqlite")) as plain:
        assert plain.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert "USING INDEX" in str(plain.execute(
            "explain query plan select * from slice where tid = 1 and ts > 2").fetchall())
        for query in questions(random.Random(seed), info["from"], info["to"]):
            expected, found = plain.execute(query).fetchall(), tuples(path, query)
            assert (found == expected if "order by" in query
                    else Counter(found) == Counter(expected)), query
            rows += len(found)
    assert rows > 1000


def test_a_selection_cuts_slices_as_in_a_report():
    selection = "--from", "+100.5ms", "--to", "+400.2ms", "--comm", "[am]*", "--cpu", 1
    assert dict(tuples(CHAIN, "select tid, sum(dur) from slice group by tid", *selection)) == {
        row["tid"]: row["run_ns"] for row in gavial_json("report", CHAIN, *selection)["threads"]}


def test_a_stream_gives_what_its_file_gives():
    for query in (WORKED["Which interrupt handlers take longest?"], WORKED["Who preempts whom?"],
                  "select common_stack, count(*) from sched_switch group by 1"):
        assert piped(CHAIN, "sql", "-", query).stdout == gavial("sql", CHAIN, query).stdout
    path = TOP / "tests/fixtures/armhf.data"
    assert dict(tuples(path, "select tid, count(*) from sample where tid group by tid")) == {
        row["tid"]: row["samples"] for row in gavial_json("report", path)["threads"]
        if row["samples"]} != {}


def test_a_board_is_asked(privileged):
    workload = "--", WORKLOAD, "pingpong", 200
    assert tuples("local", "select count(*) from wakeup w join thread t using (utid) "
                  "where t.pid in (select pid from process where comm = 'ping')",
                  "-F", 0, *workload)[0][0] >= 100
    event = "-F", 0, "-e", "sched:sched_process_exit", "--filter", 'comm == "ping"'
    exits = [row for row in dump("local", *event, *workload) if row["event"] != "gap"]
    assert {(row["event"], row["fields"]["comm"]) for row in exits} == {
        ("sched:sched_process_exit", "ping")}
    assert gavial_json("top", "local", *event, "--by", "comm", *workload)["rows"][0]["by"] == {
        "comm": "ping"}


@pytest.mark.full
def test_a_join_of_many_rows_is_not_quadratic(tmp_path):
    """With 50,000 rows a side, a join that looked at each pair would take many minutes."""
    path = make_capture(tmp_path / "busy.gav", "busy-capture", 50_000, 50)
    (slices, pairs, followed), = tuples(path, """select (select count(*) from slice),
        (select count(*) from slice a join state b on b.utid = a.utid and b.ts < a.ts_end and
         b.ts_end > a.ts),
        (select count(next_ts('slice', ts, 'cpu', cpu)) from slice)""")
    assert slices == pairs == followed + 8 > 30_000


def test_percentiles_are_by_nearest_rank():
    numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000)"
    percents = 0, 0.05, 7, 50, 99, 99.9, 99.95, 100
    found, = tuples(CHAIN, f"{numbers} select " + ", ".join(
        f"percentile(1001 - i, {percent})" for percent in percents) + " from n")
    assert found == tuple(max(1, math.ceil(round(percent * 10, 6))) for percent in percents)
    assert tuples(CHAIN, "select median(null), overlap(0, 5, 3, 9), overlap(0, 2, 3, 1), "
                  "overlap(null, 1, 1, 1), median(0.5)") == [(None, 2, 0, None, 0.5)]


@pytest.mark.parametrize("query, said", [
    ("select ts,\n  durr from slice", "line 2, column 3: no such column: durr.*>>>durr.*mean dur"),
    ("select * from slices", "column 15: no such table.*did you mean slice"),
    ("select * form slice", "column 10: .*syntax error, at: select . >>>form"),
    ('select 1 from slice where comm = "audio"', "single quotes"),
    ("select 1; select 2", "column 11: a second statement"),
    ("select (1", "incomplete input"), (" /* */ ", "empty"), ("select :x", "parameter"),
    ("select percentile(dur, 101) from slice", "from 0 to 100"),
    ("select next_ts('none', 1)", "no such table: none"),
    ("select load_extension('x')", "not authorized"),
    *((change, "can only read") for change in (
        "delete from slice", "create table t(a)", "attach 'made' as b", "vacuum into 'made'",
        "pragma temp_store_directory = '.'", "begin", "create temp view v as select 1"))])
def test_a_mistake_is_pointed_at_and_nothing_is_written(tmp_path, query, said):
    done = gavial("sql", capture("spin"), query, status=2, cwd=tmp_path)
    assert re.search(said, done.stderr, re.DOTALL), done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_text_stays_text_in_each_form():
    query = ("\ufeffSELECT\u00a0'=1+1,\"' || char(27, 10) AS \"a\x1b\", -1 as n, null as n,\r\n"
             "2.5 as r;")
    assert sql(CHAIN, query) == [{"a\x1b": '=1+1,"\x1b\n', "n": -1, "n:3": None, "r": 2.5}]
    assert list(csv.reader(io.StringIO(gavial("sql", CHAIN, query, "--csv").stdout))) == [
        ["a\\x1b", "n", "n:3", "r"], ["'=1+1,\"\\x1b\\x0a", "-1", "", "2.5"]]
    assert [line.split() for line in gavial("sql", CHAIN, query).stdout.splitlines()] == [
        ["a\\x1b", "n", "n:3", "r"], ['=1+1,"\\x1b\\x0a', "-1", "-", "2.5"]]
    cut = gavial("sql", CHAIN, "select ts from slice", "-n", 2)
    assert len(cut.stdout.splitlines()) == 3 and "more rows follow" in cut.stderr
    assert "no wakeups" in gavial("sql", NO_WAKEUPS, "select * from wakeup").stderr


def test_ctrl_c_ends_a_query_after_its_capture(privileged):
    with subprocess.Popen([GAVIAL, "sql", "local", "-d", "10ms", "--csv", FOR_EVER],
                          stdout=subprocess.DEVNULL) as process:
        def catches():
            status = open(f"/proc/{process.pid}/status").read()
            return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> signal.SIGINT - 1 & 1
        try:
            for wanted in 1, 0:
                deadline = time.monotonic() + 30
                while catches() != wanted and time.monotonic() < deadline:
                    time.sleep(0.001)
            process.send_signal(signal.SIGINT)
            assert process.wait(4) == -signal.SIGINT
        finally:
            process.kill()


def judge(tmp_path, text, path=CHAIN, status=(0, 1)):
    (tmp_path / "budget").write_bytes(text.encode())
    return gavial("check", path, "--budget", tmp_path / "budget", "--json", status=status)


def test_a_budget_holds_a_query_to_its_limits(tmp_path, report):
    worst = thread(report, "audio")["latency"]["max_ns"]
    names = ", ".join(f"'no such thread #{number}'" for number in range(200))
    text = (f"[query worst]\nsql = select dur from wakeup where comm in ({names}, 'audio'); # all\n"
            f"max = {worst}ns\nmin = 1h\n"
            f"[query runs]\nsql = select count(*) -- of slices\nsql = from slice\nmax = 10\n"
            "[query nobody]\nsql = select max(dur) from slice where comm = 'none'\nmax = 1ms\n")
    limits = json.loads(judge(tmp_path, text, status=1).stdout)["budget"]
    assert [(limit["kind"], limit["passed"]) for limit in limits] == [
        ("query", True), *3 * [("query", False)]]
    assert limits[0]["found"] == worst > limits[1]["found"] and "under" in limits[1]["text"]
    assert limits[2]["found"] == 1057 and "is NULL" in limits[3]["text"]
    typed = "\ufeff" + text.replace("\n", " \r\n").replace("sql =", " SQL:").replace("[q", "[ Q")
    assert json.loads(judge(tmp_path, typed).stdout)["budget"] == limits
    assert json.loads(piped(CHAIN, "check", "-", "--budget", tmp_path / "budget", "--json",
                            status=1).stdout)["budget"] == limits
    judge(tmp_path, "[query q]\nsql = select count(*) from slice\nmin = 1057\n", status=0)


def test_a_query_does_not_pass_on_what_was_not_seen(tmp_path):
    troubled = make_capture(tmp_path / "troubled.gav", "troubled-capture")
    for path, table in (troubled, "slice"), (NO_WAKEUPS, "wakeup"):
        text = f"[query q]\nsql = select count(*) from {table} where dur < 0\nmax = 0\n"
        limit, = json.loads(judge(tmp_path, text, path, 1).stdout)["budget"]
        assert "cannot be judged" in limit["text"]


@pytest.mark.parametrize("text, said", [
    ("max = 1", "has no SQL"), ("sql = select 1", "has no limit"),
    ("sql = select 1\nmax = few", "neither a number nor a time"),
    ("sql = select 1\nmax-latency = 1ms", "no such line"),
    ("sql = select durr from slice\nmax = 1", "budget:1: the query q: line 1, column 8"),
    ("sql = select 1, 2\nmax = 1", "2 columns"), ("sql = select 'a'\nmax = 1", "is text")])
def test_a_mistake_in_a_budgets_query_is_named(tmp_path, text, said):
    assert said in judge(tmp_path, f"[query q]\n{text}\n", capture("spin"), 2).stderr


def test_dump_selects_events_and_top_counts_them():
    everything = dump(capture("calls"))
    assert dump(capture("calls"), "-e", "SCHED_WAKING", "-e", "probe:*") == [
        event for event in everything
        if event["event"] in ("sched:sched_waking", "gap") or event["event"].startswith("probe:")]
    assert "no event none" in gavial("dump", CHAIN, "-e", "sched_switch,none", status=2).stderr
    wakings = [event for event in everything if event["event"] == "sched:sched_waking"]
    for by, key in (("comm,target_cpu", lambda event: (event["fields"]["comm"],
                                                       event["fields"]["target_cpu"])),
                    (None, lambda event: (event["pid"], event["tid"]))):
        top = gavial_json("top", capture("calls"), "-e", "sched_waking",
                          *(("--by", by) if by else ()))
        assert top["hits"] == len(wakings)
        assert {tuple(row["by"].values())[:2]: row["hits"] for row in top["rows"]} == Counter(
            map(key, wakings))
    assert re.search(r"\n *280 +37.1% +audio\n",
                     gavial("top", CHAIN, "-e", "sched_waking", "--by", "comm").stdout)
    assert "target_cpu" in gavial("top", CHAIN, "-e", "sched_waking", "--by", "x", status=2).stderr
