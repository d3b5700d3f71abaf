"""gavial sql beside gavial report, on a capture of 8 CPUs and 2,000 threads.

Usage: ./dev bench sql [MILLIONS OF SWITCHES...]   (1 and 10; joins are run up to 2)
"""

import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.figures import interleave, print_machine, spread
from tests.bench.reader import cost
from tests.support.programs import GAVIAL, gavial_json
from tests.ui.server import make_capture

RUNS = 3
THREADS = 2000
GROUP_BY = "select tid, sum(dur) from slice group by tid"


def commands(path: Path, joins: bool) -> dict[str, tuple[object, ...]]:
    info = gavial_json("info", path)
    middle = (info["from"] + info["to"]) // 2
    second = f"ts between {middle} and {middle + 10**9}"
    cold = "sh", "-c", 'c=$(mktemp -d); XDG_CACHE_HOME=$c "$@"; s=$?; rm -r "$c"; exit $s', "sh"
    queries = {
        "count(*) of all slices": "select count(*) from slice",
        "group by tid": GROUP_BY,
        "group by an expression": "select dur / 1000 as us, count(*) from slice group by us",
        "one thread": "select sum(dur) from slice where tid = 1005",
        "one second": f"select sum(dur) from slice where {second}",
    }
    slow = {
        "one second, joined": f"""select count(*) from (select * from slice where {second}) a
            join slice b on b.cpu = 0 and b.ts < a.ts_end and b.ts_end > a.ts""",
        "join with thread": """select t.comm, sum(s.dur) from slice s join thread t using (utid)
            group by t.comm""",
        "next_ts of every slice": "select max(next_ts('slice', ts, 'tid', tid) - ts) from slice",
    }
    queries |= slow if joins else {}
    return {"report": (GAVIAL, "report", path),
            **{name: (GAVIAL, "sql", path, query) for name, query in queries.items()},
            "report, with no index yet": (*cold, GAVIAL, "report", path),
            "group by tid, likewise": (*cold, GAVIAL, "sql", path, GROUP_BY)}


def main(arguments: list[str]) -> None:
    print_machine(RUNS)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for millions in map(float, arguments or ["1", "10"]):
            path = make_capture(Path(folder, "busy.gav"), "busy-capture", int(millions * 1e6),
                                THREADS)
            results = interleave({name: partial(cost, *command)
                                  for name, command in commands(path, millions <= 2).items()},
                                 RUNS)
            report = statistics.median(cpu for _, cpu, _ in results["report"])
            print(f"{f'{millions:g} million switches':28}{'seconds':>22}{'of CPU':>22}"
                  f"{'to report':>11}{'MiB':>6}")
            for name, figures in results.items():
                walls, cpus, peaks = zip(*figures)
                print(f"{name:28}{spread(walls, 2):>22}{spread(cpus, 2):>22}"
                      f"{statistics.median(cpus) / max(report, 0.01):11.1f}{max(peaks):6.0f}",
                      flush=True)
        del os.environ["XDG_CACHE_HOME"]
