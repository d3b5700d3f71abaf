// Which threads moved between CPUs, and how far from their caches: `gavial migrate`.
import { empty, facts, h } from "../dom";
import * as format from "../format";
import { capture } from "../store";
import { cpus } from "../tracks/cpu";
import { type Answer, nothing, type Panel } from "./panel";
import { id } from "./report";
import { table } from "./table";

interface Counts {
  total: number;
  same_l2_percent: number | null;
  same_llc_percent: number | null;
}

type Mover = Counts & { tid: number | null; comm: string | null };

interface Migrations extends Counts, Answer {
  basis: string;
  tasks: Mover[];
  matrix: { from_cpu: number; to_cpu: number; count: number; same_llc: boolean | null }[];
}

function share(percent: number | null): string {
  return percent === null ? "unknown" : format.percent(percent / 100);
}

function matrix({ matrix: pairs }: Migrations, shared: string): HTMLElement {
  const numbers = cpus().map((cpu) => cpu.id);
  const most = Math.max(...pairs.map(({ count }) => count));
  const byCpus = new Map(pairs.map((pair) => [`${pair.from_cpu} ${pair.to_cpu}`, pair]));
  const cell = (from: number, to: number): HTMLElement => {
    const pair = byCpus.get(`${from} ${to}`);
    if (!pair) return h("td.note", null, from === to ? "" : "0");
    const far = pair.same_llc === false;
    return h("td", { title: `From CPU ${from} to CPU ${to}${far ? `, out of the ${shared}` : ""}`,
      style: `background:color-mix(in srgb,var(--${far ? "warn" : "accent"}) ` +
        `${8 + (47 * pair.count) / most}%,var(--paper))` },
    format.count(pair.count) + (far ? "*" : ""));
  };
  return h("table.matrix", { ariaLabel: "Migrations from CPU to CPU" },
    h("thead", null, h("tr", null, h("th"), ...numbers.map((to) => h("th", null, `to ${to}`)))),
    h("tbody", null, ...numbers.map((from) => h("tr", null, h("th", null, `from ${from}`),
      ...numbers.map((to) => cell(from, to))))),
    pairs.some((pair) => pair.same_llc === false) && h("caption", null, `* out of the ${shared}`));
}

export const migrationsPanel: Panel<Migrations> = {
  name: "migrations",
  title: "Migrations",
  command: "migrate",
  options: () => ({ interval: "1d" }), // the timeline shows when
  lack: () => capture().events.includes("sched:sched_migrate_task") ? undefined
    : empty("This capture has no migrations", "Start a capture with wakeups on, or record with ",
      h("code", null, "--wakeups"), "."),

  render(result) {
    if (!result.total)
      return [nothing(result, "No thread moved here", "Zoom out, or choose another range.")];
    const shared = result.basis.startsWith("cluster") ? "cluster" : "last-level cache";
    return [h("div.columns", null,
      h("div.lead", null, facts([["Migrations", format.count(result.total)],
        ["Within an L2", share(result.same_l2_percent)],
        [`Within the ${shared}`, share(result.same_llc_percent)]]), matrix(result, shared)),
      h("div.grow", null, table<Mover>("Migrations", [
        { title: "Thread", kind: "text", value: (row) => format.name(row.comm) },
        id("TID", (row) => row.tid),
        { title: "Moves", value: (row) => row.total },
        { title: "Within an L2", value: (row) => row.same_l2_percent,
          show: (row) => share(row.same_l2_percent) },
        { title: `Within the ${shared}`, value: (row) => row.same_llc_percent,
          show: (row) => share(row.same_llc_percent) },
        { title: "", kind: "wide", value: () => "" },
      ], result.tasks)))];
  },
};
