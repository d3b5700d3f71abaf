// A CPU: who ran on it, in the colour of their process.
import { decode } from "../api";
import { colourOf, inkOn, theme } from "../colours";
import * as format from "../format";
import { capture, store, type Task } from "../store";
import { group, matchesSearch } from "./heading";
import * as raster from "./raster";
import type { Hit, Row, TrackKind } from "./track";

interface Cpu {
  id: number;
  package: number;
  cluster: number;
  model: string;
}

const DIMMED = "30"; // an alpha, appended to a colour

export function cpus(): Cpu[] {
  return decode<Cpu[]>("list of cpu", capture().tracks.cpu ?? []);
}

function row(id: number): Row {
  const height = cpus().length > 16 ? 18 : cpus().length > 8 ? 24 : innerHeight > 950 ? 36 : 30;
  return { key: `cpu:${id}`, label: `CPU ${id}`, height, depth: 1, kind: cpuTrack, id };
}

function clusters(): Cpu[][] {
  const by = (key: (cpu: Cpu) => unknown[]): Cpu[][] => {
    const groups = new Map<string, Cpu[]>();
    for (const cpu of cpus())
      groups.set(key(cpu).join(), [...groups.get(key(cpu).join()) ?? [], cpu]);
    return [...groups.values()];
  };
  const fine = by((cpu) => [cpu.package, cpu.cluster, cpu.model]);
  // An x86 kernel calls each core a cluster.
  const tiny = fine.every(({ length }) => length <= (capture().machine.includes("86") ? 2 : 1));
  return tiny ? by((cpu) => [cpu.package, cpu.model]) : fine;
}

function section(): Row[] {
  return clusters().flatMap((members, index, all) => group(`cluster${index}`,
    all.length > 1 ? `Cluster ${index}` : "CPUs", members[0]?.model ?? "",
    members.map((cpu) => row(cpu.id))));
}

function standsOut(task: Task | undefined): boolean {
  const search = store.view.search.trim();
  if (store.highlight !== null) return task?.process === store.highlight;
  return !search || (task !== undefined && (matchesSearch(task.comm) ||
    matchesSearch(task.processComm) || [task.tid, task.pid].includes(Number(search))));
}

export function describeTask(task: Task | undefined): Hit {
  if (!task) return { title: "?", facts: [] };
  const process = task.pid < 0 ? "not known" : `${format.name(task.processComm)} (${task.pid})`;
  return { title: format.name(task.comm), colour: colourOf(task), process: task.process,
    facts: [["Thread", String(task.tid)], ["Process", process]] };
}

const UNKNOWN = "The capture does not show who ran here.";

export const cpuTrack: TrackKind<raster.Raster> = {
  name: "cpu",
  section,
  row,
  decode: raster.decodeRaster,

  draw(stage, picture) {
    const { pen } = stage;
    const unknown = raster.hatch(pen, theme.hatch);
    const choose = (who: number): string =>
      colourOf(store.tasks.get(who)) + (standsOut(store.tasks.get(who)) ? "" : DIMMED);
    for (const column of picture.columns) {
      pen.fillStyle = choose(column.who);
      const top = column.running && raster.stack(stage, column.x, column.running);
      pen.fillStyle = theme.hatch;
      if (column.runnable) raster.stack(stage, column.x, column.runnable, top);
    }
    for (const bar of picture.bars) {
      if (bar.doing === raster.RUNNING) {
        const [colour, task] = [choose(bar.who), store.tasks.get(bar.who)];
        const ink = standsOut(task) ? inkOn(colour) : theme.faint;
        raster.box(stage, bar, colour, ink, task?.comm ?? "");
      } else if (!raster.within(picture.gaps, bar.from)) {
        const [left, width] = raster.place(stage, bar);
        pen.fillStyle = unknown;
        pen.fillRect(left, raster.INSET, width, stage.height - 2 * raster.INSET);
      }
    }
    raster.drawGaps(stage, picture.gaps);
  },

  hit(stage, picture, cpu, time) {
    const gap = raster.hitGap(picture.gaps, time);
    const bar = raster.within(picture.bars, time);
    if (bar?.doing === raster.RUNNING) {
      const hit = describeTask(store.tasks.get(bar.who));
      return { ...hit, facts: [...hit.facts, ...raster.timing(bar)], range: bar,
        slice: { from: bar.from, to: bar.to, task: bar.who, cpu } };
    }
    if (gap ?? bar)
      return gap ?? { title: "Unknown", facts: [["Why", UNKNOWN]], range: bar };
    const column = raster.columnAt(stage, picture, time);
    if (!column?.running) return column && { title: "Unknown", facts: [["Why", UNKNOWN]] };
    const hit = describeTask(store.tasks.get(column.who));
    return { ...hit, title: `Mostly ${hit.title}`, facts: [...hit.facts,
      ["CPU busy", format.percent(column.running)], raster.overColumn(stage, column)] };
  },
};
