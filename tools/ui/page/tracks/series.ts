// A number over time: a sensor, the rate of a counter, or a marked value.
import { decode, type Range, unpack } from "../api";
import { theme } from "../colours";
import * as format from "../format";
import { capture } from "../store";
import { group } from "./heading";
import * as raster from "./raster";
import type { Row, Stage, TrackKind } from "./track";

interface Series {
  id: number;
  name: string;
  unit: string;
  group: string;
  low: number;
  high: number;
}

export type Point = Range & { low: number; high: number }; // NaN where the read failed

function all(): Series[] {
  return decode<Series[]>("list of series", capture().tracks.series ?? []);
}

function spell({ group, unit }: Series, value: number): string {
  if (group !== "Counters") return format.quantity(value, unit);
  if (unit === "ns") return `${(value / 1e9).toFixed(2)} CPUs`;
  return `${format.quantity(value, unit)}/s`;
}

function row(id: number): Row | undefined {
  const series = all()[id];
  return series &&
    { key: `series:${id}`, label: series.name, height: 36, depth: 1, kind: seriesTrack, id };
}

export function drawPoints(stage: Stage, points: Point[], scale: Omit<Point, keyof Range>): void {
  const { pen, height } = stage;
  const y = (value: number): number => Math.round(height - raster.INSET -
    ((value - scale.low) / (scale.high - scale.low || 1)) * (height - 2 * raster.INSET));
  points.forEach((point, at) => {
    const [left, width] = raster.place(stage, point);
    if (Number.isNaN(point.low)) {
      pen.fillStyle = raster.hatch(pen, theme.hatch);
      pen.fillRect(left, 1, width, height - 2);
      return;
    }
    pen.fillStyle = `${theme.accent}2c`;
    pen.fillRect(left, y(point.high), width, y(0) - y(point.high));
    pen.fillStyle = theme.accent;
    pen.fillRect(left, y(point.high) - 1, width, y(point.low) - y(point.high) + 1);
    const before = points[at - 1];
    if (before?.to === point.from && !Number.isNaN(before.high))
      pen.fillRect(left, y(point.high) - 1, 1, y(before.high) - y(point.high));
  });
}

export const seriesTrack: TrackKind<Point[]> = {
  name: "series",
  row,

  // Every capture has sensors, asked for or not, so they start folded.
  section: () => ["Marked values", "Counters", "Sensors"].flatMap((name) => {
    const rows = all().flatMap(({ id, group }) => (group === name ? row(id) : null) ?? []);
    return group(name.toLowerCase().replace(" ", "-"), name, String(rows.length), rows,
      name !== "Sensors");
  }),

  decode(answer) {
    const numbers = new Float64Array(unpack(answer as string));
    return Array.from({ length: numbers.length / 4 }, (_, at) => {
      const [from = 0, to = 0, low = NaN, high = NaN] = numbers.subarray(4 * at, 4 * at + 4);
      return { from, to, low, high };
    });
  },

  draw(stage, points, id) {
    const series = all()[id];
    if (!series) return;
    drawPoints(stage, points, series);
    raster.scaleLabel(stage, spell(series, series.high));
  },

  hit(stage, points, id, time) {
    const [series, point] = [all()[id], raster.within(points, time)];
    if (!series || !point) return undefined;
    const value = Number.isNaN(point.low) ? "The read failed"
      : [...new Set([point.low, point.high].map((end) => spell(series, end)))].join(" to ");
    return { title: series.name, range: point, facts: [["Value", value], ...raster.timing(point)] };
  },
};
