// How long each function, system call or marked span took, and the slowest: `gavial spans`.
import { h } from "../dom";
import * as format from "../format";
import { capture, showWithMargin } from "../store";
import { type Answer, nothing, type Panel } from "./panel";
import { type Column, table } from "./table";

interface Split {
  running_ns: number;
  runnable_ns: number;
  blocked_ns: number;
  unknown_ns: number;
}

interface Span extends Split {
  from: number;
  to: number;
  unfinished: boolean;
  tid: number | null;
  comm: string | null;
  args: Record<string, unknown>;
  result: unknown;
  error: string | null;
}

interface Row extends Split {
  name: string;
  declaration: string | null;
  count: number;
  unfinished: number;
  unsure: number;
  total_ns: number;
  p50_ns: number;
  p99_ns: number;
  max_ns: number;
  max_unfinished: boolean;
  slowest: Span[];
}

const MOST_SLOWEST = 20;
const PARTS: [string, keyof Split][] = [["Running", "running_ns"], ["Runnable", "runnable_ns"],
  ["Blocked", "blocked_ns"]];

let chosen: string | undefined;

function time<T>(title: string, value: (row: T) => number): Column<T> {
  return { title, value, show: (row) => format.duration(value(row)) };
}

function splitColumns<T extends Split>(): Column<T>[] {
  const isSplit = (row: T): boolean => row.running_ns + row.runnable_ns + row.blocked_ns > 0;
  return PARTS.map(([title, key]) => ({ title, value: (row) => row[key],
    show: (row) => isSplit(row) ? format.duration(row[key]) : "–" }));
}

// A number that is too large to be a count is most likely an address.
function spell(value: unknown): string {
  if (typeof value === "number" && value >= 2 ** 32) return `0x${value.toString(16)}`;
  return typeof value === "string" ? value : value === null ? "?" : JSON.stringify(value);
}

function call({ args, result, error }: Span): string {
  const given = Object.entries(args).map(([name, value]) => `${name}=${spell(value)}`).join(", ");
  return [given && `(${given})`, result !== null && `= ${spell(result)}`, error]
    .filter(Boolean).join(" ");
}

function slowest(row: Row): HTMLElement {
  const { start } = capture();
  return h("div", null,
    h("p.note.cut", null, "The slowest of ", h("code", null, row.declaration ?? row.name),
      ". Choose one to see it on the timeline."),
    table<Span>("Slowest spans", [
      { title: "Length", value: (span) => span.to - span.from,
        show: (span) => (span.unfinished ? ">" : "") + format.duration(span.to - span.from) },
      { title: "Start", value: (span) => span.from,
        show: (span) => format.moment(span.from - start, 1e3) },
      { title: "Thread", kind: "text", value: (span) => format.name(span.comm) },
      ...splitColumns<Span>(),
      { title: "Arguments and result", kind: "wide", value: call },
    ], row.slowest, (span, element) => {
      element.onclick = () => showWithMargin({ from: span.from - start, to: span.to - start }, 0.5);
    }));
}

export const spansPanel: Panel<Answer & { spans: Row[] }> = {
  name: "spans",
  title: "Spans",
  whole: true,
  command: "spans",
  options: () => ({ slowest: MOST_SLOWEST }),

  render({ spans, gaps }, redraw) {
    const shown = spans.find((row) => row.name === chosen) ?? spans[0];
    if (!shown)
      return [nothing({ gaps }, "There is no span here", "Record with ",
        h("code", null, "--probe"), " or ", h("code", null, "--pair"),
        ", or mark spans in your program.")];
    return [table<Row>("Spans", [
      { title: "Span", kind: "text", value: (row) => row.name },
      { title: "Count", value: (row) => row.count },
      { title: "Unfinished", value: (row) => row.unfinished },
      { title: "Unsure", hint: "They touch a gap", value: (row) => row.unsure },
      time("Total", (row) => row.total_ns), time("p50", (row) => row.p50_ns),
      time("p99", (row) => row.p99_ns),
      { title: "Max", value: (row) => row.max_ns,
        show: (row) => (row.max_unfinished ? ">" : "") + format.duration(row.max_ns) },
      ...splitColumns<Row>(),
    ], spans, (row, element) => {
      element.ariaCurrent = String(row === shown);
      element.onclick = () => {
        chosen = row.name;
        redraw();
      };
    }), shown.slowest.length > 0 && slowest(shown)];
  },
};
