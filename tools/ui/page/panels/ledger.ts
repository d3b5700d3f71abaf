// What became of every event, and when nothing could be seen: `gavial info`.
import { facts, h, icon, notice } from "../dom";
import * as format from "../format";
import { capture, isLive, showWithMargin, store } from "../store";
import { describeGap } from "../tracks/raster";
import { type Answer, type Gap, hasGap, type Panel } from "./panel";
import { table } from "./table";

interface Account {
  name: string;
  counted: number | null;
  delivered: number;
  lost: number;
  dropped: number;
}

interface Info extends Answer {
  complete: boolean;
  balanced: boolean;
  stop_reason: string;
  duration_ns: number;
  size: number;
  events: Account[];
  options: { name: string; value: string }[];
  board: { hostname: string; model: string; kernel: string; machine: string };
  daemon: { version: string; cpu_ns: number };
}

export function verdict(good: boolean, text: string): HTMLElement {
  return h(`p.verdict.${good ? "good" : "bad"}`, null, icon(good ? "check" : "warning"), text);
}

function judge(info: Info): HTMLElement {
  const { lost } = capture();
  if (lost) return verdict(false, `${format.counted(lost, "event")} did not arrive.`);
  if (!info.balanced)
    return verdict(false, "The kernel counted events that it neither delivered nor reported lost.");
  if (hasGap(info)) return verdict(false, "Events were not seen in the gaps below.");
  if (info.events.some(({ counted }) => counted !== null))
    return verdict(true, "Every event is accounted for, and none was lost.");
  return verdict(true, "No event is known to be lost. " + (isLive()
    ? "The kernel's own count is read when a capture ends."
    : "This file has no count by the kernel to check that against."));
}

function gaps(list: Gap[]): HTMLElement {
  const { start } = capture();
  if (!list.length) return h("p.note", null, "No gap touches this range.");
  return table<Gap>("Gaps", [
    { title: "Gap", kind: "text", value: (gap) => describeGap(gap.reason)[0] },
    { title: "CPU", value: (gap) => gap.cpu ?? "all" },
    { title: "Start", value: (gap) => gap.from, show: (gap) => format.moment(gap.from - start) },
    { title: "Duration", value: (gap) => gap.to - gap.from,
      show: (gap) => format.duration(gap.to - gap.from) },
    { title: "Why", kind: "wide", value: (gap) => gap.detail || describeGap(gap.reason)[1] },
  ], list, (gap, element) => {
    element.onclick = () => showWithMargin({ from: gap.from - start, to: gap.to - start }, 0.5);
  });
}

function about({ board, daemon, ...info }: Info): HTMLElement {
  return facts([
    ["Board", [board.hostname, board.model].filter(Boolean).join(", ")],
    ["Kernel", `${board.kernel} ${board.machine}`],
    ["Options", info.options.map(({ name, value }) =>
      value === "yes" ? `--${name}` : `--${name} ${value}`).join(" ")],
    ["Stopped", info.complete && info.stop_reason.replaceAll("_", " ")],
    ["Daemon", daemon.version && `${daemon.version}, using ` +
      `${format.percent(daemon.cpu_ns / (info.duration_ns || 1))} of a CPU`],
    ["Size", format.size(info.size)],
    ["File", !store.state.temporary && store.state.path],
  ]);
}

export const ledgerPanel: Panel<Info> = {
  name: "ledger",
  title: "Ledger",
  command: "info",
  showsLedger: true,
  render: (info) => [h("div.columns", null,
    h("div.grow", null, ...info.warnings.map((warning) => notice("warning", warning)),
      judge(info), gaps(info.gaps), table<Account>("Ledger", [
        { title: "Event, in the whole capture", kind: "text", value: (row) => row.name },
        { title: "Counted", hint: "By the kernel", value: (row) => row.counted },
        { title: "Delivered", value: (row) => row.delivered },
        { title: "Lost", hint: "In the kernel's ring", value: (row) => row.lost },
        { title: "Dropped", hint: "On the way here", value: (row) => row.dropped },
        { title: "", kind: "wide", value: () => "" },
      ], info.events)),
    h("div.aside", null, about(info)))],
};
