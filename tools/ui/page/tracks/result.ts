// A query's result: its intervals, or its values over time. The page holds it, and not the server.
import type { Range } from "../api";
import { colourByName, inkOn } from "../colours";
import * as format from "../format";
import { changed, store } from "../store";
import { group } from "./heading";
import * as raster from "./raster";
import { drawPoints, type Point } from "./series";
import type { Row, Stage, TrackKind } from "./track";

export interface Item extends Range {
  label: string;
  value: number; // NaN for an interval
  facts: () => [string, string][];
}

interface Result {
  session: number;
  name: string;
  levels: Item[][]; // each by time; an interval goes into the first in which it overlaps none
  scale: { low: number; high: number; unit: string } | null; // of values
}

const LEVEL = 18;
const MOST_LEVELS = 6;

const results = new Map<number, Result>();
let lastId = 0;

function byTime(items: Item[]): Item[] {
  return [...items].sort((a, b) => a.from - b.from || b.to - a.to);
}

function add(result: Omit<Result, "session">): void {
  results.set(++lastId, { ...result, session: store.state.session });
  store.view.toggled.delete("results");
  store.reveal = `result:${lastId}`;
  changed();
}

export function addIntervals(name: string, items: Item[]): void {
  const levels: Item[][] = [];
  for (const item of byTime(items)) {
    const free = levels.findIndex((level) => (level[level.length - 1]?.to ?? 0) <= item.from);
    (levels[free < 0 ? Math.min(levels.length, MOST_LEVELS - 1) : free] ??= []).push(item);
  }
  add({ name, levels, scale: null });
}

/** Each value lasts until the next. */
export function addValues(name: string, unit: string, items: Item[]): void {
  const steps = byTime(items)
    .map((item, at, all) => ({ ...item, to: all[at + 1]?.from ?? item.to }));
  const low = steps.reduce((least, { value }) => Math.min(least, value), 0);
  const high = steps.reduce((most, { value }) => Math.max(most, value), 0);
  add({ name, levels: [steps], scale: { low, high, unit } });
}

function row(id: number): Row | undefined {
  const result = results.get(id);
  if (result?.session !== store.state.session) return undefined;
  const key = `result:${id}`;
  return { key, label: result.name, depth: 1, kind: resultTrack, id,
    height: result.scale ? 36 : Math.max(result.levels.length, 1) * LEVEL + 2 * raster.INSET,
    remove() {
      results.delete(id);
      store.view.pinned.delete(key);
      changed();
    } };
}

function inView({ view }: Stage, items: Item[]): Item[] {
  return items.filter(({ from, to }) => to >= view.from && from <= view.to);
}

/** Values that share a pixel become one point. */
function pointsOf(stage: Stage, items: Item[]): Point[] {
  const points: Point[] = [];
  for (const { from, to, value } of items) {
    const last = points[points.length - 1];
    if (last && stage.x(to) - stage.x(last.from) < 1)
      Object.assign(last, { to, low: Math.min(last.low, value), high: Math.max(last.high, value) });
    else points.push({ from, to, low: value, high: value });
  }
  return points;
}

function drawIntervals(stage: Stage, items: Item[], top: number): void {
  let drawnTo = -Infinity;
  for (const item of items) {
    if (stage.x(item.to) < drawnTo + 0.5) continue;
    drawnTo = stage.x(item.to);
    const colour = colourByName(item.label);
    raster.box(stage, item, colour, inkOn(colour), item.label, top, LEVEL - 1);
  }
}

export const resultTrack: TrackKind<null> = {
  name: "result",
  inPage: true,
  row,
  section() {
    const rows = [...results.keys()].flatMap((id) => row(id) ?? []);
    return group("results", "Queries", String(rows.length), rows);
  },
  decode: () => null,

  draw(stage, _, id) {
    const { levels = [], scale = null } = results.get(id) ?? {};
    levels.forEach((items, depth) => {
      if (scale) drawPoints(stage, pointsOf(stage, inView(stage, items)), scale);
      else drawIntervals(stage, inView(stage, items), raster.INSET + depth * LEVEL);
    });
    if (scale) raster.scaleLabel(stage, format.quantity(scale.high, scale.unit));
  },

  hit(stage, _, id, time, y) {
    const result = results.get(id);
    const items = result?.levels[result.scale ? 0 : Math.floor((y - raster.INSET) / LEVEL)] ?? [];
    const near = (slack: number): Item | undefined =>
      items.find(({ from, to }) => from - slack <= time && time < to + slack);
    const item = near(0) ?? near((2 * (stage.view.to - stage.view.from)) / stage.width);
    return item && { title: item.label, range: item, facts: item.facts() };
  },
};
