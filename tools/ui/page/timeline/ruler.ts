// The time axis, and the marks of a selected range.
import type { Range } from "../api";
import { theme } from "../colours";
import * as format from "../format";
import { place } from "../tracks/raster";
import type { Stage } from "../tracks/track";

export function ticks({ view, width }: Stage, spacing = 125): { step: number; times: number[] } {
  const least = ((view.to - view.from) * spacing) / Math.max(width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max(1, power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10));
  const times = [];
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step)
    times.push(time);
  return { step, times };
}

export function drawSelection(stage: Stage, range: Range): void {
  const [left, width] = place(stage, range);
  stage.pen.fillStyle = `${theme.accent}1c`;
  stage.pen.fillRect(left, 0, width, stage.height);
  stage.pen.fillStyle = theme.accent;
  stage.pen.fillRect(left, 0, 1, stage.height);
  stage.pen.fillRect(left + width - 1, 0, 1, stage.height);
}

function tag(stage: Stage, text: string, middle: number, colour: string): void {
  const { pen, height } = stage;
  const width = pen.measureText(text).width + 12;
  const left = Math.max(0, Math.min(middle - width / 2, stage.width - width));
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(left, height / 2 - 9, width, 18, 4);
  pen.fill();
  pen.fillStyle = theme.paper;
  pen.fillText(text, left + 6, height / 2 + 0.5);
}

export function drawRuler(stage: Stage, selection: Range | null, pointer: number | null): void {
  const { pen, view, width, height } = stage;
  const { step, times } = ticks(stage);
  const [left, length] = selection ? place(stage, selection) : [0, 0];
  const seen = selection && selection.to > view.from && selection.from < view.to;
  const middle = (Math.max(left, 0) + Math.min(left + length, width)) / 2;
  pen.fillStyle = theme.rule;
  for (let part = -4; part < 5 * times.length; part++)
    pen.fillRect(Math.round(stage.x((times[0] ?? 0) + (part * step) / 5)),
      height - (part % 5 ? 4 : height), 1, height);
  pen.fillStyle = theme.faint;
  for (const time of times) {
    const [text, x] = [format.moment(time, step), Math.round(stage.x(time)) + 5];
    const end = x + pen.measureText(text).width;
    if (end < width && !(seen && end > middle - 40 && x < middle + 40))
      pen.fillText(text, x, height / 2);
  }
  if (seen) {
    drawSelection(stage, selection);
    tag(stage, format.duration(selection.to - selection.from), middle, theme.accent);
  }
  if (pointer !== null)
    tag(stage, format.moment(pointer, (view.to - view.from) / width), stage.x(pointer), theme.ink);
}
