// The open capture against a saved one: `gavial diff`.
import { CHANGE_KEY, type Change, changeColour, type ChangedCall, changeText, type Shape, shaped,
  SHAPES } from "../../../flame/changes";
import { Files } from "../connect/files";
import { button, type Child, empty, h, type Problem, segments, swatch } from "../dom";
import * as format from "../format";
import { store, update } from "../store";
import { chartIn } from "./flame";
import { cutNote, type Gap, type Panel } from "./panel";
import { table } from "./table";

interface Row extends Change {
  name: string;
  figure: string;
  only_in: "old" | "new" | null;
  old_unfinished?: boolean;
  new_unfinished?: boolean;
}

interface Side {
  source: string;
  seen_ns: number;
  total_samples: number;
  gaps: Gap[];
}

type Kind = "threads" | "spans" | "functions" | "counters";

interface Diff extends Record<Kind, Row[]> {
  old: Side;
  new: Side;
  differences: number;
  omitted: Record<Kind, number>;
  warnings: Problem[];
  tree: ChangedCall | null;
}

type Part = "differences" | Kind | "flame";

const PARTS: [Part, string][] = [["differences", "Differences"], ["threads", "Threads"],
  ["spans", "Spans"], ["functions", "Functions"], ["counters", "Counters"],
  ["flame", "Flame graph"]];

const share = (value: number): string => `${(100 * value).toFixed(2)}%`;
const rate = (value: number): string => format.quantity(value, "/s");
const time = (value: number): string => format.duration(value, 1);
const FIGURES: Record<string, [title: string, spell: (value: number) => string] | undefined> = {
  cpu: ["Share of a CPU", share],
  switch_rate: ["Switches", rate],
  latency_p50: ["Latency, p50", time],
  latency_p99: ["Latency, p99", time],
  latency_p999: ["Latency, p99.9", time],
  latency_max: ["Latency, maximum", time],
  span_p50: ["Length, p50", time],
  span_p99: ["Length, p99", time],
  span_max: ["Length, maximum", time],
  rate: ["Count", rate],
  self: ["Samples in its own code", share],
  total: ["Samples with its calls", share],
};
const VERDICTS =
  { more: "more", less: "less", noise: "within noise", unjudged: "too few to judge" };

const MOST_ROWS = 500; // of each figure, besides those that differ

let part: Part = "differences";
let shape: Shape = "both";
let files: Files | undefined;

function growth(row: Row): number | null {
  return row.old === null || row.new === null ? null : row.new - row.old;
}

function spell(row: Row, value: number | null, sign = ""): string {
  return value === null ? "–" : sign + (FIGURES[row.figure]?.[1] ?? String)(Math.abs(value));
}

function verdict(row: Row): HTMLElement {
  const text = row.figure === "latency_max" ? "one wait, so never judged"
    : row.figure === "span_max" ? "one span, so never judged" : VERDICTS[row.verdict];
  return h(`span.change.${row.verdict}`, null, text,
    row.only_in && h("span.note", null, ` only in the ${row.only_in} one`));
}

function rowsTable(rows: Row[]): HTMLElement {
  const side = (title: string, key: "old" | "new") => ({ title, value: (row: Row) => row[key],
    show: (row: Row) => spell(row, row.only_in && row.only_in !== key ? null : row[key],
      row[`${key}_unfinished`] ? ">" : "") });
  return table<Row>("Comparison", [
    { title: "Name", kind: "text", value: (row) => row.name },
    { title: "Figure", kind: "text", value: (row) => FIGURES[row.figure]?.[0] ?? row.figure },
    side("Old", "old"), side("New", "new"),
    { title: "Change", value: growth,
      show: (row) => spell(row, growth(row), (growth(row) ?? 0) < 0 ? "−" : "+") },
    { title: "Noise", hint: "The largest change that means nothing", value: (row) => row.noise,
      show: (row) => spell(row, row.noise, "±") },
    { title: "Verdict", kind: "wide", value: (row) => row.verdict, show: verdict },
  ], [...rows].sort((a, b) => Number(b.significant) - Number(a.significant)));
}

function flame(tree: ChangedCall, redraw: () => void): Child[] {
  const graph = h("div.flame");
  const chart = chartIn(graph, shaped(tree, shape)).setColorMapper(({ data }) => changeColour(data))
    .setLabelHandler(({ data }) => `${data.name}\n${changeText(data)}`);
  return [h("div.toolbar", null, h("span.note", null, "Widths"), segments(SHAPES, shape, (next) => {
    shape = next;
    redraw();
  }), button("Reset zoom", () => chart.resetZoom()), h("span.grow"),
  ...CHANGE_KEY.flatMap(([text, colour]) => [swatch(colour), text])), graph];
}

function contents(diff: Diff, redraw: () => void): Child[] {
  if (part === "flame")
    return diff.tree ? flame(diff.tree, redraw) : [empty("There are no samples to compare",
      "Record both with the timer on, and with ", h("code", null, "-g"), ".")];
  if (part !== "differences")
    return [cutNote(diff[part].length, diff[part].length + diff.omitted[part], "row",
      "gavial diff --limit 0"),
    diff[part].length ? rowsTable(diff[part]) : empty(`There are no ${part} to compare`)];
  const all = [...diff.threads, ...diff.spans, ...diff.counters, ...diff.functions];
  if (diff.differences) return [rowsTable(all.filter((row) => row.significant))];
  return [all.some((row) => row.verdict !== "unjudged")
    ? empty("Nothing differs by more than noise", "Threads and Functions have the figures.")
    : empty("Nothing could be judged", "There is too little in what is selected.")];
}

function describe(label: string, { source, seen_ns, total_samples }: Side): HTMLElement {
  return h("span.name", { title: `${source}: ${format.counted(total_samples, "sample")}` },
    h("span.note", null, `${label} `), h("b", null, source.replace(/.*\//, "")),
    h("span.note", null, ` ${format.duration(seen_ns, 1)}`));
}

/** Ids differ from one capture to the next, so the filter goes by its threads' names. */
function filteredNames(): string[] {
  const { only } = store.view;
  return [...new Set([...store.tasks.values()]
    .filter(({ tid, pid }) => only.includes(tid) || only.includes(pid)).map(({ comm }) => comm))];
}

const another = (): HTMLElement => button("Choose another", () => update({ other: "" }), "folder");

export const comparePanel: Panel<Diff> = {
  name: "compare",
  title: "Compare",
  whole: true,
  command: "diff",
  options: () => ({ pid: "", comm: filteredNames(), limit: MOST_ROWS, tree: true }),
  files: () => ({ other: store.view.other, swapped: store.view.swapped }),
  gaps: (diff) => [...diff.old.gaps, ...diff.new.gaps],
  afterFailure: () => h("div.toolbar", null, another()),

  lack() {
    if (store.view.other) return undefined;
    if (!files) {
      files = new Files("Compare with an older capture", (other) => update({ other }));
      void files.enter(store.state.path?.replace(/[^/]*$/, ".") ?? ".");
    }
    return files.element;
  },

  render(diff, redraw) {
    return [h("div.toolbar", null, segments(PARTS, part, (next) => {
      part = next;
      redraw();
    }), h("span.grow"), describe("Old", diff.old), describe("New", diff.new),
    button("Swap", () => update({ swapped: !store.view.swapped })), another()),
    ...contents(diff, redraw)];
  },
};
