// The load of the whole capture, with the part that is in view. Dragging here chooses that part.
import { call } from "../api";
import { theme } from "../colours";
import { clamp, h, watcher } from "../dom";
import { changed, extent, isLive, show, store } from "../store";
import * as raster from "../tracks/raster";
import { drag, prepare, shareAt } from "./canvas";
import type { Window } from "./pictures";

const GRIP = 5; // pixels either side of an edge of the view

export class Overview {
  readonly canvas = h("canvas.overview", { role: "img", ariaLabel: "Load of the whole capture" });
  private load: { window: Window; picture: raster.Raster } | undefined;
  private busy = false;
  private readonly isStale = watcher();

  constructor() {
    this.canvas.onpointerdown = (press) => this.press(press);
    this.canvas.onpointermove = (event) => {
      const cursors = { from: "ew-resize", to: "ew-resize", inside: "grab", outside: "crosshair" };
      if (!event.buttons) this.canvas.style.cursor = cursors[this.partAt(event)];
    };
    this.canvas.ondblclick = () => show(0, extent());
  }

  private timeAt(event: MouseEvent): number {
    return clamp(shareAt(this.canvas, event), 0, 1) * extent();
  }

  private partAt(event: MouseEvent): "from" | "to" | "inside" | "outside" {
    const { from, to, mode } = store.view;
    const [time, grip] = [this.timeAt(event), (GRIP / this.canvas.clientWidth) * extent()];
    if (mode === "all" || to - from >= extent() || time < from - grip || time > to + grip)
      return "outside";
    if (to - from < 4 * grip) return "inside";
    return time < from + grip ? "from" : time > to - grip ? "to" : "inside";
  }

  private press(press: PointerEvent): void {
    const { from, to } = store.view;
    const [start, part] = [this.timeAt(press), this.partAt(press)];
    const fixed = { from: to, to: from, inside: start, outside: start }[part];
    drag(press, (event) => {
      const time = this.timeAt(event);
      if (part === "inside") show(from + time - start, to + time - start);
      else show(Math.min(fixed, time), Math.max(fixed, time));
    }, () => show(start - (to - from) / 2, start + (to - from) / 2));
  }

  private fetch(width: number): void {
    const { session, phase, version } = store.state;
    const window = { from: 0, to: extent(), width };
    // A long live capture moves by less than a pixel at each round.
    const age = isLive() && window.to > 60e9 ? Math.floor(window.to / 1e9) : version;
    if (this.busy || !this.isStale(session, phase, age, width)) return;
    this.busy = true;
    void call<{ tracks: Record<string, unknown> }>("tracks", { ...window, tracks: ["load:0"] })
      .then(({ tracks }) => {
        this.load = { window, picture: raster.decodeRaster(tracks["load:0"]) };
      }, () => undefined).finally(() => {
        this.busy = false;
        changed();
      });
  }

  draw(): void {
    const stage = prepare(this.canvas, { from: 0, to: this.load?.window.to ?? extent() });
    const { pen, width, height } = stage;
    this.fetch(Math.max(1, Math.round(width / 2)));
    if (this.load) {
      stage.window = this.load.window;
      const unknown = raster.hatch(pen, theme.hatch);
      for (const column of this.load.picture.columns) {
        pen.fillStyle = `${theme.accent}b0`;
        const top = column.running && raster.stack(stage, column.x, column.running);
        pen.fillStyle = unknown;
        if (column.runnable > 0.01) raster.stack(stage, column.x, column.runnable, top);
      }
    }
    const { view } = store;
    if (view.selection) {
      const [left, length] = raster.place(stage, view.selection);
      pen.fillStyle = theme.ink;
      pen.fillRect(left, height - 2, Math.max(length, 2), 2);
    }
    if (view.mode === "all" || view.to - view.from >= extent()) return;
    const [left, length] = raster.place(stage, view);
    pen.fillStyle = `${theme.raised}a8`;
    pen.fillRect(0, 0, left, height);
    pen.fillRect(left + length, 0, width, height);
    pen.strokeStyle = pen.fillStyle = theme.ink;
    pen.strokeRect(left + 0.5, 0.5, Math.max(length - 1, 1), height - 1);
    for (const edge of [left, left + length]) pen.fillRect(edge - 2, height / 2 - 7, 4, 14);
  }
}
