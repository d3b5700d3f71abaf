// The tracks, on one canvas, with the overview and the ruler above them.
import { theme } from "../colours";
import { clamp, facts, fill, h, iconButton, swatch, watcher } from "../dom";
import * as format from "../format";
import { changed, pan, show, showWithMargin, store, update, zoom } from "../store";
import { drawGaps, type Gap, hitGap } from "../tracks/raster";
import type { Hit, Stage } from "../tracks/track";
import { drag, prepare, shareAt } from "./canvas";
import { listenToKeys } from "./keys";
import { drawMarks } from "./marks";
import { Overview } from "./overview";
import { Pictures } from "./pictures";
import { Labels, type Layout, layOut, type Placed } from "./rows";
import { drawRuler, drawSelection, ticks } from "./ruler";

const ZOOM_FOR_A_PIXEL = 1.003; // of the wheel
const EDGE = 5; // pixels either side of a selection's end

export class Timeline {
  private readonly overview = new Overview();
  private readonly pictures = new Pictures();
  private readonly labels = new Labels();
  private readonly ruler = h("canvas.ruler", { title: "Drag to select a range" });
  private readonly canvas = h("canvas.tracks", { role: "img", ariaLabel: "Timeline" });
  private readonly stage = h("div.stage", null, this.labels.element, this.canvas);
  private readonly spacer = h("div");
  private readonly scroller = h("div.scroller", { onscroll: changed }, this.stage, this.spacer);
  private readonly tip = h("div.tip", { hidden: true, role: "tooltip" });
  private readonly span = h("span.note");
  private readonly tools = {
    move: iconButton("move", "Drag to move (Shift selects)", () => this.choose(false)),
    select: iconButton("select", "Drag to select (Shift moves)", () => this.choose(true)),
  };
  private readonly looksOther = watcher();
  private drawn: Stage | undefined;
  private selects = false;
  private pointer: MouseEvent | null = null;
  private hitAt: (event: MouseEvent) => Hit | undefined = () => undefined;

  readonly element = h("section.timeline", { ariaLabel: "Timeline" },
    h("div.strip", null, h("div.corner", null, h("strong", null, "Load"), this.span),
      this.overview.canvas),
    h("div.strip", null, h("div.corner", null,
      h("span.segments", null, this.tools.move, this.tools.select), h("span.grow"),
      iconButton("minus", "Zoom out (S)", () => zoom(2.5, this.anchor())),
      iconButton("plus", "Zoom in (W)", () => zoom(0.4, this.anchor())),
      iconButton("fit", "Show everything (0)", () => update({ mode: "all" }))), this.ruler),
    this.scroller, this.tip);

  constructor() {
    this.choose(false);
    new ResizeObserver(changed).observe(this.scroller);
    listenToKeys(() => this.anchor(), this.scroller);
    for (const canvas of [this.canvas, this.ruler, this.overview.canvas])
      canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    for (const canvas of [this.canvas, this.ruler]) {
      canvas.onpointerdown = (press) => this.press(press);
      canvas.onpointermove = canvas.onpointerleave = (event) => {
        this.pointer = event.type === "pointerleave" ? null : event;
        changed();
      };
    }
    this.canvas.ondblclick = (event) => {
      const range = this.hitAt(event)?.range;
      if (range) showWithMargin(range, 0.5);
      else zoom(0.1, shareAt(this.canvas, event));
    };
  }

  private choose(selects: boolean): void {
    this.selects = selects;
    this.tools.move.ariaPressed = String(!selects);
    this.tools.select.ariaPressed = String(selects);
  }

  /** The pointer, or else the middle of what is chosen, or else of the view. */
  private anchor(): number {
    const { from, to, slice, selection } = store.view;
    const chosen = slice ?? selection ?? store.view;
    const share = ((chosen.from + chosen.to) / 2 - from) / (to - from);
    return this.pointer ? shareAt(this.canvas, this.pointer) : share > 0 && share < 1 ? share : 0.5;
  }

  private timeAt(event: MouseEvent): number {
    const { from, to } = store.view;
    return Math.round(from + clamp(shareAt(this.canvas, event), 0, 1) * (to - from));
  }

  /** If the pointer is at one end of the selection, its other end. */
  private oppositeEnd(event: MouseEvent): number | undefined {
    const { from, to, selection } = store.view;
    const near = (time: number): boolean =>
      Math.abs(time - this.timeAt(event)) < (EDGE * (to - from)) / this.canvas.clientWidth;
    if (!selection) return undefined;
    return near(selection.to) ? selection.from : near(selection.from) ? selection.to : undefined;
  }

  private wheel(event: WheelEvent): void {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.altKey) this.scroller.scrollBy(0, unit * event.deltaY);
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
      pan((unit * sideways) / this.canvas.clientWidth);
    else zoom(ZOOM_FOR_A_PIXEL ** (unit * event.deltaY),
      event.target === this.overview.canvas ? 0.5 : shareAt(this.canvas, event));
  }

  private press(press: PointerEvent): void {
    if (press.button > 1) return;
    const { from, to } = store.view;
    const { scrollTop } = this.scroller;
    const end = this.oppositeEnd(press);
    const start = end ?? this.timeAt(press);
    const selects = press.button === 0 &&
      (press.target === this.ruler || end !== undefined || this.selects !== press.shiftKey);
    drag(press, (event) => {
      const time = this.timeAt(event);
      if (!selects) {
        const shift = (shareAt(this.canvas, press) - shareAt(this.canvas, event)) * (to - from);
        if (Math.abs(press.clientX - event.clientX) > 3) show(from + shift, to + shift);
        this.scroller.scrollTop = scrollTop + press.clientY - event.clientY;
      } else if (time !== start) {
        // A live view stands still, or the range would run away.
        update({ selection: { from: Math.min(start, time), to: Math.max(start, time) },
          mode: store.state.phase === "ended" ? store.view.mode : "free" });
      }
    }, (event) => {
      const slice = this.hitAt(event)?.slice;
      update({ mark: null,
        ...(slice ? { slice } : store.view.slice ? { slice: null } : { selection: null }) });
    });
  }

  private showTip(hit: Hit | undefined): void {
    const { tip, pointer } = this;
    tip.hidden = !hit;
    if (!hit || !pointer) return;
    fill(tip, h("strong", null, hit.colour && swatch(hit.colour), hit.title), facts(hit.facts));
    const { offsetWidth: width, offsetHeight: height } = tip;
    const beside = (at: number, size: number, room: number): string =>
      `${at + 16 + size < room ? at + 14 : at - 10 - size}px`;
    tip.style.left = beside(pointer.clientX, width, innerWidth);
    tip.style.top = beside(pointer.clientY, height, innerHeight);
  }

  private cpuGapsOver({ kind }: Placed["row"]): Gap[] {
    return kind?.name === "process" || kind?.name === "thread" ? this.pictures.cpuGaps : [];
  }

  private drawRow(stage: Stage, { row, top, pinned }: Placed, grid: number[]): void {
    const { pen, width } = stage;
    const known = this.pictures.all.get(row.key);
    pen.save();
    pen.translate(0, top);
    pen.fillStyle = row.kind ? theme.paper : theme.raised;
    if (pinned || !row.kind) pen.fillRect(0, 0, width, row.height);
    pen.fillStyle = theme.grid;
    pen.fillRect(0, row.height - 1, width, 1);
    for (const x of row.kind ? grid : []) pen.fillRect(x, 0, 1, row.height);
    if (known && row.kind) {
      const own = { ...stage, height: row.height, window: known.window };
      // Beneath, since what ran on the other CPUs was seen.
      drawGaps(own, this.cpuGapsOver(row), false);
      row.kind.draw(own, known.picture, row.id ?? 0);
      drawGaps(own, this.pictures.gaps, row.kind.name === "cpu");
    }
    pen.restore();
  }

  private layOut(): Layout {
    const { scroller } = this;
    const height = scroller.clientHeight;
    const layout = layOut(scroller.scrollTop, height);
    this.stage.style.height = `${height}px`;
    this.spacer.style.height = `${Math.max(0, layout.height - height)}px`;
    const top = store.reveal === null ? undefined : layout.topOf(store.reveal);
    if (top !== undefined && (top < layout.pinnedHeight || top > height - 30))
      scroller.scrollBy(0, top - (height + layout.pinnedHeight) / 2);
    store.reveal = null;
    return layout;
  }

  private drawTracks(layout: Layout): Stage {
    const stage = prepare(this.canvas, store.view);
    const { pen, width, height } = stage;
    const grid = ticks(stage).times.map((time) => Math.round(stage.x(time)));
    for (const placed of layout.visible) this.drawRow(stage, placed, grid);
    pen.fillStyle = theme.faint;
    if (layout.pinnedHeight) pen.fillRect(0, layout.pinnedHeight - 1, width, 1);
    // What is still to come must not pass for idle time.
    pen.fillStyle = theme.raised;
    pen.fillRect(Math.max(0, Math.ceil(stage.x(this.pictures.horizon))), 0, width, height);
    if (store.view.selection) drawSelection(stage, store.view.selection);
    drawMarks(stage, layout);
    return stage;
  }

  draw(): void {
    const layout = this.layOut();
    const { view } = store;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    this.pictures.want(layout.visible.map(({ row }) => row), width);
    this.element.ariaBusy = String(this.pictures.busy);
    this.labels.show(layout);
    this.overview.draw();
    this.span.textContent = `${format.duration(view.to - view.from, 1)} in view`;
    const stale = this.looksOther(view, width, height, devicePixelRatio, theme.paper, store.arrow,
      store.highlight, store.processTotal, this.pictures.answers,
      layout.visible.map(({ row, top }) => [row.key, row.colour, top]));
    const stage = (this.drawn = stale || !this.drawn ? this.drawTracks(layout) : this.drawn);

    this.hitAt = (event) => {
      const y = event.clientY - this.canvas.getBoundingClientRect().top;
      const placed = layout.visible
        .filter(({ row, top }) => y >= top && y - top < row.height).pop();
      const known = placed && this.pictures.all.get(placed.row.key);
      if (y < 0 || !known) return undefined;
      const { kind, id = 0, height: own } = placed.row;
      const time = this.timeAt(event);
      const hit = kind?.hit(
        { ...stage, height: own, window: known.window }, known.picture, id, time, y - placed.top);
      return hitGap(this.pictures.gaps, time) ??
        (hit?.slice ? hit : hitGap(this.cpuGapsOver(placed.row), time) ?? hit);
    };
    const pointer = this.pointer?.buttons ? null : this.pointer;
    const hit = pointer ? this.hitAt(pointer) : undefined;
    const resizes = pointer && this.oppositeEnd(pointer) !== undefined;
    this.ruler.style.cursor = resizes ? "ew-resize" : "text";
    this.canvas.style.cursor = resizes ? "ew-resize" : hit?.slice ? "pointer"
      : this.selects ? "text" : "grab";
    this.showTip(hit);
    drawRuler(prepare(this.ruler, view), view.selection, pointer && this.timeAt(pointer));
  }
}
