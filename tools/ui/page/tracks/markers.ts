// A thread's markers: a row of instants, and its spans by how deep they nest.
import { decode } from "../api";
import { colourByName, inkOn, theme } from "../colours";
import * as format from "../format";
import { capture } from "../store";
import { group } from "./heading";
import * as raster from "./raster";
import type { Row, TrackKind } from "./track";

interface Marking {
  id: number;
  rows: number;
  instants: boolean;
  tid: number | null;
  comm: string | null;
}

type Level = raster.Raster & { names: Record<number, string | undefined> };

const LEVEL = 18;

function all(): Marking[] {
  return decode<Marking[]>("list of markers", capture().tracks.markers ?? []);
}

/** The level of instants takes no room if there are none. */
function skipped(id: number): number {
  return all()[id]?.instants ? 0 : 1;
}

function row(id: number): Row | undefined {
  const marking = all()[id];
  return marking && { key: `markers:${id}`, label: marking.comm ?? "Other threads",
    note: String(marking.tid ?? ""), depth: 1, kind: markersTrack, id,
    height: Math.max(1, marking.rows - skipped(id)) * LEVEL + 2 * raster.INSET };
}

export const markersTrack: TrackKind<Level[]> = {
  name: "markers",
  row,
  section: () => group("markers", "Markers and spans",
    format.counted(all().length, "thread"), all().flatMap(({ id }) => row(id) ?? [])),
  decode: (answer) => (answer as Level[]).map((level) =>
    ({ ...raster.decodeRaster(level), names: level.names })),

  draw(stage, levels, id) {
    const { pen } = stage;
    levels.forEach(({ columns, bars, names }, depth) => {
      const top = raster.INSET + (depth - skipped(id)) * LEVEL;
      columns.forEach(({ x, who }, at) => {
        const name = names[who] ?? "";
        const [left, width] = raster.place(stage, raster.columnRange(stage, x));
        pen.fillStyle = colourByName(name);
        if (depth > 0) {
          pen.fillRect(left, top, width, LEVEL - 1);
          return;
        }
        pen.fill(new Path2D(`M${left} ${top + 3}l5 5.5-5 5.5-5-5.5z`));
        pen.fillStyle = theme.ink;
        const room = (columns[at + 1]?.x ?? stage.width) - x - 8;
        raster.caption(stage, name, left + 3, room, top + LEVEL / 2);
      });
      for (const bar of bars) {
        const name = names[bar.who] ?? "";
        raster.box(stage, bar, colourByName(name), inkOn(colourByName(name)), name, top, LEVEL - 1);
      }
    });
  },

  hit(stage, levels, id, time, y) {
    const level = levels[Math.floor((y - raster.INSET) / LEVEL) + skipped(id)];
    if (!level) return undefined;
    const [bar, column] = [raster.within(level.bars, time), raster.columnAt(stage, level, time)];
    const title = level.names[(bar ?? column)?.who ?? -1] ?? "";
    const colour = colourByName(title);
    if (bar) return { title, colour, range: bar, facts: raster.timing(bar) };
    return column && { title, colour, facts: [raster.overColumn(stage, column)] };
  },
};
