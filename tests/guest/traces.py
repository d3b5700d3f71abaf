"""Records ftrace's traces in guests. `python3 -m tests.guest.traces` renews the committed ones."""

import gzip
import re
import sys
from pathlib import Path

from tests.guest.machine import Guest
from tests.guest.spec import Spec

FIXTURES = Path(__file__).parents[1] / "fixtures/traces"
TRACING = "/sys/kernel/tracing"
EVENTS = ("sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup_new",
          "sched:sched_migrate_task", "sched:sched_process_fork", "sched:sched_process_exec",
          "sched:sched_process_exit", "task:task_newtask", "task:task_rename",
          "irq:irq_handler_entry", "irq:irq_handler_exit", "irq:softirq_entry", "irq:softirq_exit",
          "timer:hrtimer_start", "timer:hrtimer_expire_entry", "timer:hrtimer_expire_exit")
LISTED = " ".join(f"-e {event}" for event in EVENTS)
ZSTD = "--file-version 7 --compression zstd"


class Recorder:
    def __init__(self, guest: Guest, folder: Path, arch: str) -> None:
        self.guest, self.folder, self.arch = guest, folder, arch
        guest.run(f"mount -t tracefs tracefs {TRACING}", check=False)
        guest.compile(Path(__file__).with_name("traced.c"), ["-pthread", "-D_GNU_SOURCE"])
        self.symbols = guest.get("/proc/kallsyms", folder / "kallsyms").read_text().splitlines()
        (folder / "kallsyms").unlink()
        guest.run("touch /tmp/kallsyms; mount --bind /tmp/kallsyms /proc/kallsyms")

    def set(self, **files: object) -> None:
        for name, value in files.items():
            self.guest.run(f"echo {value} >{TRACING}/{name}")

    def text(self, name: str, options: str) -> str:
        for option in options.split():
            self.set(trace_options=option)
        self.guest.run(f"cat {TRACING}/trace >/tmp/trace.txt")
        path = self.guest.get("/tmp/trace.txt", self.folder / f"{self.arch}-{name}.txt.gz")
        text = path.read_bytes()
        path.write_bytes(gzip.compress(text, mtime=0))
        return text.decode()

    def keep_symbols(self, text: str) -> None:
        """A trace.dat holds all of kallsyms. To keep it small, show it only those that are used."""
        words = set(re.findall(r"[\w.]+", text))
        self.guest.write("/tmp/used", "".join(f"{line}\n" for line in self.symbols
                                              if line.split()[2] in words))
        self.guest.run("cat /tmp/used >/tmp/kallsyms")

    def dat(self, name: str, command: str, work: str = "") -> None:
        self.guest.run(f"trace-cmd {command} -o /tmp/trace.dat {work}")
        self.guest.run(f"trace-cmd convert {ZSTD} -i /tmp/trace.dat -o /tmp/packed.dat")
        self.guest.get("/tmp/packed.dat", self.folder / f"{self.arch}-{name}.dat")

    def scheduler(self) -> None:
        """One buffer, as text in three forms and as a trace.dat."""
        self.set(tracing_on=0, trace_options="record-tgid", set_event=" ".join(EVENTS))
        self.guest.run(f"cd {TRACING}; echo 1 >tracing_on; traced; echo 0 >tracing_on")
        self.text("sched-tgid", "record-tgid irq-info")
        self.text("sched-bare", "norecord-tgid noirq-info")
        self.keep_symbols(self.text("sched", "irq-info"))
        self.dat("sched", "extract")
        self.set(set_event="")

    def graph(self) -> None:
        self.set(tracing_on=0, set_graph_function="vfs_statx", max_graph_depth=3,
                 current_tracer="function_graph")
        self.guest.run(f"cd {TRACING}; echo 1 >tracing_on; ls /tmp /etc/passwd; echo 0 >tracing_on")
        self.text("graph-bare", "")
        self.keep_symbols(self.text("graph", "funcgraph-abstime funcgraph-proc"))
        self.dat("graph", "extract")
        self.set(current_tracer="nop")

    def instances(self) -> None:
        self.dat("instances", "record -e sched:sched_switch -B second -e sched:sched_waking "
                 "-B third -e irq:softirq_entry", "traced")

    def loss(self) -> None:
        """First a small buffer is overwritten, and then its readers stand still for a while."""
        self.set(tracing_on=0, buffer_size_kb=8, set_event=" ".join(EVENTS))
        self.guest.run(f"cd {TRACING}; echo 1 >tracing_on; traced; echo 0 >tracing_on")
        self.text("overwritten", "")
        readers = "$(cat /proc/$PPID/task/$PPID/children | sed s/$$//)"
        self.dat("lost", f"record {LISTED} -b 8",
                 f"sh -c 'readers={readers}; traced; kill -STOP $readers; traced; traced; "
                 "kill -CONT $readers; traced'")


def record(arch: str, folder: Path) -> None:
    with Guest(Spec(arch, packages=("trace-cmd",))) as guest:
        recorder = Recorder(guest, folder, arch)
        recorder.scheduler()
        if arch == "arm64":
            recorder.graph()
            recorder.instances()
            recorder.loss()


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for wanted in sys.argv[1:] or ("arm64", "armhf"):
        record(wanted, FIXTURES)
