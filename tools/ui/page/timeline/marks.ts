// What is drawn over the tracks: the outline of the chosen slice, the arrow from its waker, a
// line at the event that was zoomed to, and the chain of the chosen delay.
import { theme } from "../colours";
import { clamp } from "../dom";
import { store } from "../store";
import { INSET, place } from "../tracks/raster";
import type { Stage } from "../tracks/track";
import type { Layout, Placed } from "./rows";

function find(layout: Layout, key: string): Placed | undefined {
  return layout.visible.filter(({ row, top, pinned }) =>
    row.key === key && (pinned || top + row.height / 2 > layout.pinnedHeight)).at(-1);
}

function arrow(stage: Stage, time: number, source: Placed, until: number, target: Placed): void {
  const { pen } = stage;
  const x = (moment: number): number => clamp(stage.x(moment), -1e4, 1e4);
  const middle = ({ top, row }: Placed): number => top + row.height / 2;
  const [x0, y0, x1, y1] = [x(time), middle(source), x(until), middle(target)];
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

function drawChain(stage: Stage, layout: Layout): void {
  const { pen } = stage;
  const [, from, to] = store.view.delay;
  if (from === undefined || to === undefined) return;
  pen.save();
  Object.assign(pen, { fillStyle: theme.bad, textBaseline: "middle", textAlign: "center" });
  for (const edge of [from, to]) pen.fillRect(Math.round(stage.x(edge)), 0, 1, stage.height);
  for (const leg of store.chain) {
    const placed = find(layout, `thread:${leg.task}`);
    if (!placed) continue;
    const [left, width] = place(stage, leg);
    const [top, height] = [placed.top + INSET, placed.row.height - 2 * INSET];
    Object.assign(pen, { strokeStyle: theme.bad, lineWidth: 1.5 });
    pen.strokeRect(left, top, width, height);
    const room = pen.measureText(leg.label).width + 10;
    // The track's own label is at the left.
    if (width < room + 140) continue;
    pen.fillStyle = theme.paper;
    pen.fillRect(left + (width - room) / 2, top + 1, room, height - 2);
    pen.fillStyle = theme.bad;
    pen.fillText(leg.label, left + width / 2, top + height / 2 + 1);
  }
  for (const leg of store.chain) {
    const source = find(layout, `thread:${leg.waker}`), target = find(layout, `thread:${leg.task}`);
    if (source && target) arrow(stage, leg.to, source, leg.to, target);
  }
  pen.restore();
}

export function drawMarks(stage: Stage, layout: Layout): void {
  drawChain(stage, layout);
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
      if (source && target) arrow(stage, waker.time, source, slice.from, target);
  }
  pen.restore();
}
