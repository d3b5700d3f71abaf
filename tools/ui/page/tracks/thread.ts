// A thread: when it ran, waited for a CPU, or was blocked. Asleep, it leaves its track empty.
import { colourOf, inkOn, theme } from "../colours";
import * as format from "../format";
import { store } from "../store";
import { describeTask } from "./cpu";
import * as raster from "./raster";
import type { Row, TrackKind } from "./track";

const STATES = ["Running", "Runnable, waiting for a CPU", "Blocked, uninterruptibly"];
const RUNNABLE_ALPHA = "48"; // appended to a colour

function row(id: number): Row | undefined {
  const task = store.tasks.get(id);
  return task && { key: `thread:${id}`, label: format.name(task.comm), note: String(task.tid),
    height: 22, depth: 2, kind: threadTrack, id, only: task.tid };
}

export const threadTrack: TrackKind<raster.Raster> = {
  name: "thread",
  row,
  decode: raster.decodeRaster,

  draw(stage, picture, id) {
    const { pen, height } = stage;
    const colour = colourOf(store.tasks.get(id));
    const blocked = (range: { from: number; to: number }): void => {
      const [left, width] = raster.place(stage, range);
      pen.fillStyle = theme.ink;
      pen.fillRect(left, height / 2 - 1, width, 2);
    };
    for (const column of picture.columns) {
      pen.fillStyle = colour;
      const top = column.running && raster.stack(stage, column.x, column.running);
      pen.fillStyle = colour + RUNNABLE_ALPHA;
      if (column.runnable) raster.stack(stage, column.x, column.runnable, top);
      if (column.blocked > column.running) blocked(raster.columnRange(stage, column.x));
    }
    for (const bar of picture.bars) {
      if (bar.doing === raster.RUNNING)
        raster.box(stage, bar, colour, inkOn(colour), `CPU ${bar.who}`);
      else if (bar.doing === raster.RUNNABLE)
        raster.box(stage, bar, colour + RUNNABLE_ALPHA, theme.ink, "runnable");
      else blocked(bar);
    }
  },

  hit(stage, picture, task, time) {
    const hit = describeTask(store.tasks.get(task));
    const bar = raster.within(picture.bars, time);
    const runs = bar?.doing === raster.RUNNING;
    if (bar)
      return { ...hit, range: bar,
        slice: runs ? { from: bar.from, to: bar.to, task, cpu: bar.who } : undefined,
        facts: [["State", runs ? `Running on CPU ${bar.who}` : STATES[bar.doing] ?? ""],
          ...hit.facts, ...raster.timing(bar)] };
    const column = raster.columnAt(stage, picture, time);
    return column && { ...hit, facts: [...hit.facts,
      ["Running", format.percent(column.running)], ["Runnable", format.percent(column.runnable)],
      ["Blocked", column.blocked ? format.percent(column.blocked) : ""],
      raster.overColumn(stage, column)] };
  },
};
