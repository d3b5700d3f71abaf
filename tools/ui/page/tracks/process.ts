// A process: how many CPUs it kept busy. It opens into its threads.
import { colourOf } from "../colours";
import * as format from "../format";
import { type Process, store } from "../store";
import { group } from "./heading";
import * as raster from "./raster";
import { threadTrack } from "./thread";
import type { Row, TrackKind } from "./track";

function colour(process: Process | undefined): string {
  return colourOf(process && { process: process.id, kernel: process.kernel });
}

function rowOf(process: Process): Row {
  return { key: `process:${process.id}`, label: format.name(process.comm), height: 26, depth: 1,
    note: String(process.pid), colour: colour(process), kind: processTrack, id: process.id,
    only: process.pid };
}

function rowsOf(process: Process): Row[] {
  const threads = (): Row[] => process.threads.flatMap(({ id }) => threadTrack.row(id) ?? []);
  if (process.id < 0) return threads().map((row) => ({ ...row, depth: 1 }));
  const row = rowOf(process);
  // A search that found only threads shows them.
  row.open = process.matches === store.view.toggled.has(row.key);
  return row.open ? [row, ...threads()] : [row];
}

function section(): Row[] {
  const { processes, processTotal, view } = store;
  const note = processes.length < processTotal
    ? `busiest ${processes.length} of ${format.count(processTotal)}` : format.count(processTotal);
  if (!processes.length && view.search)
    return [{ key: "none", label: "No thread matches", height: 26, depth: 0 }];
  return group("processes", "Processes", note, processes.flatMap(rowsOf));
}

export const processTrack: TrackKind<raster.Raster> = {
  name: "process",
  section,
  decode: raster.decodeRaster,

  row(id) {
    const process = store.knownProcesses.get(id);
    return process && rowOf(process);
  },

  draw(stage, picture, id) {
    stage.pen.fillStyle = colour(store.knownProcesses.get(id));
    for (const column of picture.columns) raster.stack(stage, column.x, column.running);
    if (picture.peak > 1.05) raster.scaleLabel(stage, `${picture.peak.toFixed(1)} CPUs`);
  },

  hit(stage, picture, id, time) {
    const process = store.knownProcesses.get(id);
    const column = raster.columnAt(stage, picture, time);
    return process && column && { title: format.name(process.comm), colour: colour(process),
      process: id, facts: [["Process", String(process.pid)],
        ["Using", `${format.percent(column.running * picture.peak)} of a CPU`],
        raster.overColumn(stage, column)] };
  },
};
