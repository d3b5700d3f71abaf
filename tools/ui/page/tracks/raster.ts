// The picture of a CPU, a thread or a process: columns where it is dense, and slices elsewhere.
import { decode, type Range, unpack } from "../api";
import { theme } from "../colours";
import { clamp } from "../dom";
import * as format from "../format";
import type { Hit, Stage } from "./track";

export const RUNNING = 0;
export const RUNNABLE = 1; // on a CPU: unknown

export interface Column {
  x: number;
  running: number;
  runnable: number;
  blocked: number;
  who: number;
}

export interface Bar extends Range {
  doing: number;
  who: number;
}

export interface Gap extends Range {
  reason: string;
  detail: string;
}

export interface Raster {
  columns: Column[];
  bars: Bar[];
  gaps: Gap[];
  peak: number;
}

const WHOLE_SHARE = 4096;
export const INSET = 3;

interface Packed {
  columns: string;
  slices: string;
  gaps?: Gap[];
  peak?: number;
}

export function decodeRaster(answer: unknown): Raster {
  const given = decode<Packed>("raster", answer);
  const raster: Raster = { columns: [], bars: [], gaps: given.gaps ?? [], peak: given.peak ?? 1 };
  const columns = new DataView(unpack(given.columns));
  const share = (at: number): number => columns.getUint16(at, true) / WHOLE_SHARE;
  for (let at = 0; at < columns.byteLength; at += 12)
    raster.columns.push({ x: columns.getUint16(at, true), running: share(at + 2),
      runnable: share(at + 4), blocked: share(at + 6), who: columns.getUint32(at + 8, true) });
  const slices = new Float64Array(unpack(given.slices));
  for (let at = 0; at < slices.length; at += 4) {
    const [from = 0, to = 0, doing = 0, who = 0] = slices.subarray(at, at + 4);
    raster.bars.push({ from, to, doing, who });
  }
  return raster;
}

export function columnRange({ window }: Stage, x: number): Range {
  const step = (window.to - window.from) / window.width;
  return { from: window.from + x * step, to: window.from + (x + 1) * step };
}

/** On whole pixels of the screen, so that neighbours leave no seam. */
function snap(x: number): number {
  return Math.round(x * devicePixelRatio) / devicePixelRatio;
}

/** The left edge and the width of a range, cut to what a canvas can draw. */
export function place(stage: Stage, range: Range): [number, number] {
  const left = snap(clamp(stage.x(range.from), -8, stage.width + 8));
  const right = snap(clamp(stage.x(range.to), -8, stage.width + 8));
  return [left, Math.max(right - left, 1 / devicePixelRatio)];
}

/** Stands a share of the track's height on `base`, and returns its top. */
export function stack(stage: Stage, x: number, share: number, base = 0): number {
  const room = stage.height - 2 * INSET;
  const height = Math.min(Math.max(snap(share * room), 2), room - base);
  const [left, width] = place(stage, columnRange(stage, x));
  stage.pen.fillRect(left, stage.height - INSET - base - height, width, height);
  return base + height;
}

/** Writes as much of a text as fits into the visible part of a box. */
export function caption(stage: Stage, text: string, left: number, width: number, y: number): void {
  const start = Math.max(left, 0) + 5;
  const room = Math.min(left + width, stage.width) - start - 3;
  if (room < 20) return;
  const needed = stage.pen.measureText(text).width;
  const letters = Math.floor((text.length * room) / needed) - 2;
  if (needed <= room || letters > 1)
    stage.pen.fillText(needed <= room ? text : `${text.slice(0, letters)}…`, start, y + 0.5);
}

export function box(stage: Stage, range: Range, colour: string, ink: string, text: string,
  top = INSET, height = stage.height - 2 * INSET): void {
  const [left, width] = place(stage, range);
  stage.pen.fillStyle = colour;
  stage.pen.fillRect(left, top, width > 4 ? width - 1 / devicePixelRatio : width, height);
  if (width < 28) return;
  stage.pen.fillStyle = ink;
  caption(stage, text, left, width, top + height / 2);
}

const hatches = new Map<string, CanvasPattern | null>();

export function hatch(pen: CanvasRenderingContext2D, colour: string): CanvasPattern | string {
  if (!hatches.has(colour)) {
    const tile = Object.assign(document.createElement("canvas"), { width: 16, height: 16 });
    const brush = tile.getContext("2d");
    if (brush) Object.assign(brush, { strokeStyle: colour, lineWidth: 2.5 });
    brush?.stroke(new Path2D("M-4 4 4-4M-4 20 20-4M12 20l8-8"));
    hatches.set(colour, pen.createPattern(tile, "repeat"));
    hatches.get(colour)?.setTransform(new DOMMatrix().scale(0.5));
  }
  return hatches.get(colour) ?? colour;
}

const REASONS: Record<string, [label: string, meaning: string, loss: boolean] | undefined> = {
  offline: ["offline", "The CPU was offline.", false],
  starting: ["starting", "The CPU was back, and had not yet given an event.", false],
  lost: ["events lost", "The kernel's ring overflowed. Record with a larger --mmap-pages.", true],
  throttled: ["throttled", "The kernel stopped the events. Record at a lower rate.", true],
  dropped: ["dropped", "This reader fell behind. Use a larger buffer, or one-shot.", true],
  failed: ["failed", "The CPU's events could not be opened.", true],
  damaged: ["damaged", "This part of the capture cannot be read.", true],
  suspend: ["suspended", "The board was suspended.", false],
  joined: ["before joining", "The capture was joined after this.", false],
};

export function describeGap(reason: string): [label: string, meaning: string, loss: boolean] {
  return REASONS[reason] ?? [reason.replaceAll("_", " "), "Events were not seen.", false];
}

export function drawGaps(stage: Stage, gaps: Gap[], labelled = true): void {
  const { pen, height } = stage;
  for (const gap of gaps) {
    const [label, , loss] = describeGap(gap.reason);
    const [left, width] = place(stage, gap);
    pen.fillStyle = hatch(pen, loss ? theme.bad : theme.hatch);
    pen.fillRect(left, 1, Math.max(width, 2), height - 2);
    const [start, end] = [Math.max(left, 0), Math.min(left + width, stage.width)];
    const needed = pen.measureText(label).width + 12;
    if (!labelled || end - start < needed + 4) continue;
    pen.fillStyle = theme.paper;
    pen.beginPath();
    pen.roundRect((start + end - needed) / 2, height / 2 - 8, needed, 16, 3);
    pen.fill();
    pen.fillStyle = loss ? theme.bad : theme.faint;
    pen.fillText(label, (start + end - needed) / 2 + 6, height / 2 + 0.5);
  }
}

export function within<Item extends Range>(items: Item[], time: number): Item | undefined {
  return items.find((item) => item.from <= time && time < item.to);
}

export function timing(range: Range): [string, string][] {
  return [["Duration", format.duration(range.to - range.from)],
    ["Start", format.moment(range.from)]];
}

export function hitGap(gaps: Gap[], time: number): Hit | undefined {
  const gap = within(gaps, time);
  if (!gap) return undefined;
  const [label, meaning] = describeGap(gap.reason);
  return { title: `Gap: ${label}`, range: gap,
    facts: [["Why", gap.detail || meaning], ...timing(gap)] };
}

/** The nearest column within two pixels, since a lone one is hard to point at. */
export function columnAt(stage: Stage, raster: Raster, time: number): Column | undefined {
  const { from, to, width } = stage.window;
  const x = Math.floor(((time - from) / (to - from)) * width);
  return raster.columns.filter((column) => Math.abs(column.x - x) <= 2)
    .sort((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x))[0];
}

export function overColumn(stage: Stage, column: Column): [string, string] {
  const { from, to } = columnRange(stage, column.x);
  return ["Over", `${format.duration(to - from, 1)} at ${format.moment(from, to - from)}`];
}

/** Says what the top of a track stands for. */
export function scaleLabel({ pen }: Stage, text: string): void {
  pen.fillStyle = `${theme.paper}d8`;
  pen.beginPath();
  pen.roundRect(3, 2, pen.measureText(text).width + 8, 14, 3);
  pen.fill();
  pen.fillStyle = theme.faint;
  pen.fillText(text, 7, 9.5);
}
