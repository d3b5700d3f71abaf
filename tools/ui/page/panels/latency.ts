// Wakeup latency, from a wakeup until the thread has a CPU: `gavial report`, with its histogram.
import { button, empty, h } from "../dom";
import * as format from "../format";
import { capture, store, update } from "../store";
import { type Answer, nothing, type Panel } from "./panel";
import { id, named, type Owner } from "./report";
import { type Column, table } from "./table";
import { type Named, trackOf } from "./tasks";

interface Octave {
  from_ns: number;
  to_ns: number;
  count: number;
}

type Figure = "p50_ns" | "p99_ns" | "p999_ns" | "max_ns";
type Latency = Record<Figure | "count", number> & { max_unfinished: boolean; histogram: Octave[] };
type Row = Named & { comm: string | null; latency: Latency | null };
type Thread = Row & Owner & { latency: Latency };

const FIGURES: [Figure, string][] =
  [["p50_ns", "p50"], ["p99_ns", "p99"], ["p999_ns", "p99.9"], ["max_ns", "Max"]];
const MOST_LABELS = 8; // under the bars

let chosen: number | null = null; // the thread whose histogram is shown

/** Heights go by the logarithm of the count, or the one late wakeup would not show. */
function histogram(latency: Latency, axis: Octave[]): HTMLElement {
  const counts = new Map(latency.histogram.map(({ from_ns, count }) => [from_ns, count]));
  const tallest = Math.log1p(Math.max(...counts.values()));
  const step = Math.ceil(axis.length / MOST_LABELS);
  const bar = ({ from_ns, to_ns }: Octave, at: number): HTMLElement => {
    const count = counts.get(from_ns) ?? 0;
    const here = FIGURES.filter(([key]) => from_ns <= latency[key] && latency[key] < to_ns);
    const title = `${format.duration(from_ns, 1)} to ${format.duration(to_ns, 1)}: ` +
      `${format.counted(count, "wakeup")}, ${format.percent(count / latency.count)}`;
    const made = h("li", { title, ariaLabel: title },
      ...here.reverse().map(([, name]) => h("b", null, name)),
      count > 0 && h("span.note", null, format.quantity(Number(count.toPrecision(2)), "")),
      count > 0 && h(`i.${from_ns > latency.p99_ns ? "tail" : ""}`,
        { style: `height:${(68 * Math.log1p(count)) / tallest}%` }),
      at % step === 0 &&
        h("span.tick.note", null, format.briefDuration(Number(from_ns.toPrecision(2)))));
    made.dataset.count = String(count);
    return made;
  };
  return h("ol.histogram", { ariaLabel: "Histogram of wakeup latency" }, ...axis.map(bar));
}

function figure([key, title]: [Figure, string]): Column<Thread> {
  return { title, value: (row) => row.latency[key],
    show: (row) => (key === "max_ns" && row.latency.max_unfinished ? ">" : "") +
      format.duration(row.latency[key], 1) };
}

export function lacksWakeups(): boolean {
  return !capture().events.some((name) => /^sched:sched_wak(ing|eup)$/.test(name));
}

export const latencyPanel: Panel<Answer & { latency: Latency | null; threads: Row[] }> = {
  name: "latency",
  title: "Latency",
  command: "report",
  findsTracks: true,
  lack: () => !lacksWakeups() ? undefined
    : empty("This capture has no wakeups", "Start a capture with wakeups on, or record with ",
      h("code", null, "--preset latency"), "."),

  render(report, redraw) {
    const { latency } = report;
    if (!latency)
      return [nothing(report, "No thread was woken here", "Zoom out, or choose another range.")];
    const threads = report.threads.flatMap((row): Thread[] =>
      row.latency ? [{ ...row, ...trackOf(row), latency: row.latency }] : []);
    const thread = threads.find(({ tid }) => tid === chosen);
    const shown = thread?.latency ?? latency;
    const choose = (tid: number | null): void => {
      chosen = tid === chosen ? null : tid;
      redraw();
    };
    const explain = (): void =>
      update({ panel: "delays", only: thread?.tid ? [thread.tid] : store.view.only });
    const worstFirst = [...threads].sort((a, b) => b.latency.max_ns - a.latency.max_ns);
    return [h("div.columns.latency", null,
      h("div.lead", null,
        h("div.toolbar", null,
          h("b.name", null, thread ? format.name(thread.comm) : "All threads"),
          h("span.note.grow.name", null, `${format.counted(shown.count, "wakeup")}, ` +
            `the longest ${shown.max_unfinished ? "unfinished " : ""}after ` +
            format.duration(shown.max_ns, 1)),
          thread && button("All threads", () => choose(null)), button("Why?", explain)),
        histogram(shown, latency.histogram)),
      h("div.grow", null, table<Thread>("Latency", [
        named("Thread", (row) => row.tid), id("TID", (row) => row.tid),
        { title: "Wakeups", value: (row) => row.latency.count }, ...FIGURES.map(figure),
      ], worstFirst, (row, element) => {
        element.ariaCurrent = String(row === thread);
        element.onclick = () => choose(row.tid);
      })))];
  },
};
