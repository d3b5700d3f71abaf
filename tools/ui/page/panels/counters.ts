// What the counters counted in the range: `gavial stat`.
import { empty, h } from "../dom";
import * as format from "../format";
import { capture } from "../store";
import type { Panel } from "./panel";
import { type Column, table } from "./table";

interface Counter {
  name: string;
  value: number | null;
  time_enabled: number;
  time_running: number;
  scaled: boolean;
  unit: string | null;
  unit_scale: number;
  error: string | null;
}

interface Stat {
  counted_ns: number;
  counters: Counter[];
  cpus: { cpu: number; counters: Counter[] }[];
}

function spell(counter: Counter | undefined): string {
  if (typeof counter?.value !== "number") return "–";
  const { value, unit, unit_scale } = counter;
  if (unit === "ns") return format.duration(value);
  return unit ? format.quantity(value * unit_scale, unit) : format.count(value);
}

function remark({ error, scaled, time_running, time_enabled }: Counter): string {
  const share = format.percent(time_running / time_enabled);
  return error ?? (scaled ? `Scaled: it counted for ${share} of the time` : "");
}

export const countersPanel: Panel<Stat> = {
  name: "counters",
  title: "Counters",
  command: "stat",
  options: () => ({ "per-cpu": true }),
  lack: () => capture().has_counters ? undefined : empty("This capture has no counters",
    "Add some when you start a capture, or record with ",
    h("code", null, "-e page-faults,cycles"), "."),

  render({ counted_ns, counters, cpus }) {
    const rate = ({ value, unit, unit_scale }: Counter): string | null => {
      if (value === null || !counted_ns) return null;
      return unit === "ns" ? `${(value / counted_ns).toFixed(2)} CPUs`
        : `${format.quantity((value * unit_scale * 1e9) / counted_ns, unit ?? "")}/s`;
    };
    return [table<Counter>("Counters", [
      { title: "Counter", kind: "text", value: (row) => row.name },
      { title: "Total", value: (row) => row.value, show: spell },
      { title: "Rate", value: rate },
      ...cpus.map((cpu): Column<Counter> => ({ title: `CPU ${cpu.cpu}`,
        value: (row) => cpu.counters[counters.indexOf(row)]?.value ?? null,
        show: (row) => spell(cpu.counters[counters.indexOf(row)]) })),
      { title: "", kind: "wide", value: remark },
    ], counters)];
  },
};
