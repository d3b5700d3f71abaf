// Threads, processes and CPUs: what `gavial report` says of the range.
import { colourOf } from "../colours";
import { empty, h, iconButton, swatch } from "../dom";
import * as format from "../format";
import { capture, changed, highlightOnHover, revealThread, store, update } from "../store";
import { type Answer, nothing, type Panel } from "./panel";
import { type Column, meter, table } from "./table";
import { type Named, type Tracked, trackOf } from "./tasks";

interface Usage {
  pid: number | null;
  comm: string | null;
  run_ns: number;
  voluntary: number;
  involuntary: number;
  samples: number;
}

export interface Owner {
  process: number;
  kernel: boolean;
}

type Thread = Usage & Named & { runnable_ns: number; cpus: { cpu: number }[] };
type Process = Usage & Owner & { threads: number };
type Cpu = Record<"cpu" | "busy_ns" | "idle_ns" | "unknown_ns" | "switches" | "samples", number>;

interface Report extends Answer {
  duration_ns: number;
  threads: Thread[];
  processes: (Usage & { threads: number })[];
  cpus: Cpu[];
}

function time<Row>(title: string, value: (row: Row) => number, hint?: string): Column<Row> {
  return { title, hint, value, show: (row) => value(row) ? format.duration(value(row)) : "0" };
}

export function id<Row>(title: string, value: (row: Row) => number | null): Column<Row> {
  return { title, value, show: (row) => String(value(row) ?? "–") };
}

export function named<Row extends Owner & { comm: string | null }>(
  title: string,
  only: (row: Row) => number | null,
): Column<Row> {
  const narrow = (row: Row): HTMLElement | undefined => {
    const pid = only(row);
    return pid === null ? undefined
      : iconButton("filter", `Only ${format.name(row.comm)} in the panels`,
        () => update({ only: [pid] }));
  };
  return { title, kind: "text", value: (row) => format.name(row.comm),
    show: (row) => h("span.who", null, swatch(colourOf(row)), format.name(row.comm), narrow(row)) };
}

function usage(report: Report): Column<Usage & Owner>[] {
  const share = (row: Usage): number => row.run_ns / (report.duration_ns || 1);
  return [
    time("Run", (row) => row.run_ns),
    { title: "Share of a CPU", value: share, show: (row) => meter(share(row), colourOf(row)) },
    { title: "Waits", hint: "Switches out to wait for something", value: (row) => row.voluntary },
    { title: "Preempted", hint: "Switches out while runnable", value: (row) => row.involuntary },
    { title: "Samples", hint: "Of the timer", value: (row) => row.samples },
  ];
}

function nobody(report: Report): HTMLElement {
  if (!capture().events.some((name) => /switch/.test(name)))
    return empty("This capture has no switches", "Record without ", h("code", null, "--no-sched"),
      " to see who ran when.");
  return nothing(report, "No thread ran here", store.view.only.length
    ? "Clear the filter, or choose another range." : "Zoom out, or choose another range.");
}

export const threadsPanel: Panel<Report> = {
  name: "threads",
  title: "Threads",
  command: "report",
  findsTracks: true,
  render(report) {
    const rows = report.threads.map((thread) => ({ ...thread, ...trackOf(thread) }));
    return [!rows.length ? nobody(report) : table<Thread & Tracked>("Threads", [
      named("Thread", (row) => row.tid), id("TID", (row) => row.tid), id("PID", (row) => row.pid),
      ...usage(report), time("Runnable", (row) => row.runnable_ns, "Waiting for a CPU"),
      { title: "CPUs", kind: "wide",
        value: (row) => format.cpuList(row.cpus.map(({ cpu }) => cpu)) },
    ], rows, (row, element) => {
      highlightOnHover(element, row.process);
      element.onclick = () => revealThread(row.task, row.process);
    })];
  },
};

export const processesPanel: Panel<Report> = {
  name: "processes",
  title: "Processes",
  command: "report",
  findsTracks: true,
  render(report) {
    const owners = new Map(report.threads.map((thread) => [thread.pid, trackOf(thread)]));
    const rows = report.processes.map((row): Process => {
      const { process = -1, kernel = false } = owners.get(row.pid) ?? {};
      return { ...row, process, kernel };
    });
    return [!rows.length ? nobody(report) : table<Process>("Processes", [
      named("Process", (row) => row.pid), id("PID", (row) => row.pid), ...usage(report),
      { title: "Threads", value: (row) => row.threads },
      { title: "", kind: "wide", value: () => "" },
    ], rows, (row, element) => {
      highlightOnHover(element, row.process);
      element.onclick = () => {
        store.reveal = `process:${row.process}`;
        changed();
      };
    })];
  },
};

export const cpusPanel: Panel<Report> = {
  name: "cpus",
  title: "CPUs",
  command: "report",
  render(report) {
    const share = (row: Cpu): number => row.busy_ns / (report.duration_ns || 1);
    return [table<Cpu>("CPUs", [
      { title: "CPU", kind: "text", value: (row) => row.cpu, show: (row) => `CPU ${row.cpu}` },
      time("Busy", (row) => row.busy_ns),
      { title: "Share", value: share, show: (row) => meter(share(row)) },
      time("Idle", (row) => row.idle_ns),
      time("Unknown", (row) => row.unknown_ns, "In a gap, or between switches that do not chain"),
      { title: "Switches", value: (row) => row.switches },
      { title: "Samples", value: (row) => row.samples },
      { title: "", kind: "wide", value: () => "" },
    ], report.cpus)];
  },
};
