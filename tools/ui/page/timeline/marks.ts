// What is drawn over the tracks: the outline of the chosen slice, the arrow from its waker, and a
// line at the event that was zoomed to.
import { theme } from "../colours";
import { clamp } from "../dom";
import { type Slice, store } from "../store";
import { INSET, place } from "../tracks/raster";
import type { Stage } from "../tracks/track";
import type { Layout, Placed } from "./rows";

function find(layout: Layout, key: string): Placed | undefined {
  return layout.visible.filter(({ row, top, pinned }) =>
    row.key === key && (pinned || top + row.height / 2 > layout.pinnedHeight)).at(-1);
}

function arrow(stage: Stage, time: number, source: Placed, slice: Slice, target: Placed): void {
  const { pen } = stage;
  const x = (moment: number): number => clamp(stage.x(moment), -1e4, 1e4);
  const middle = ({ top, row }: Placed): number => top + row.height / 2;
  const [x0, y0, x1, y1] = [x(time), middle(source), x(slice.from), middle(target)];
  const reach = Math.max(24, (x1 - x0) / 2);
  const line = new Path2D(`M${x0} ${y0}C${x0} ${y0 + (y1 - y0) * 0.7} ${x1 - reach} ${y1} ` +
    `${x1 - 6} ${y1}`);
  const ends = new Path2D(`M${x1} ${y1}l-8-4.5v9zM${x0} ${y0 - 5}l5 5-5 5-5-5z`);
  // The paler stroke keeps it legible over any slice.
  for (const [colour, width] of [[theme.paper, 4], [theme.ink, 1.5]] as const) {
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: width });
    pen.stroke(line);
    pen.lineWidth = width - 1.4;
    pen.stroke(ends);
    pen.fill(ends);
  }
}

export function drawMarks(stage: Stage, layout: Layout): void {
  const { pen } = stage;
  const { slice, mark } = store.view;
  pen.fillStyle = theme.ink;
  if (mark !== null) pen.fillRect(Math.round(stage.x(mark)) - 1, 0, 2, stage.height);
  if (!slice) return;
  const [cpu, thread] = [find(layout, `cpu:${slice.cpu}`), find(layout, `thread:${slice.task}`)];
  const [left, width] = place(stage, slice);
  pen.save();
  Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 2 });
  for (const placed of [cpu, thread])
    if (placed)
      pen.strokeRect(left, placed.top + INSET - 1, width, placed.row.height - 2 * INSET + 2);
  const waker = store.arrow;
  if (waker) {
    const pairs = [[find(layout, `cpu:${waker.cpu}`), cpu],
      [find(layout, `thread:${waker.task}`), thread]];
    for (const [source, target] of pairs)
      if (source && target) arrow(stage, waker.time, source, slice, target);
  }
  pen.restore();
}
