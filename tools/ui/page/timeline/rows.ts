// Which rows there are, and their labels.
import { h, icon, iconButton, swatch } from "../dom";
import { highlightOnHover, store, toggle, update } from "../store";
import { cpuTrack } from "../tracks/cpu";
import { markersTrack } from "../tracks/markers";
import { processTrack } from "../tracks/process";
import { resultTrack } from "../tracks/result";
import { seriesTrack } from "../tracks/series";
import { threadTrack } from "../tracks/thread";
import type { Row, TrackKind } from "../tracks/track";

// In the order in which they are shown.
const KINDS: TrackKind[] =
  [resultTrack, cpuTrack, markersTrack, seriesTrack, processTrack, threadTrack];

export interface Placed {
  row: Row;
  top: number;
  pinned: boolean;
}

export interface Layout {
  visible: Placed[]; // the pinned ones last, since they cover the others
  pinnedHeight: number;
  height: number;
  topOf: (key: string) => number | undefined;
}

function pinnedRows(): Row[] {
  return [...store.view.pinned].flatMap((key) => {
    const [name, id] = key.split(":");
    const row = KINDS.find((kind) => kind.name === name)?.row(Number(id));
    return row ? [{ ...row, depth: 1 }] : [];
  });
}

export function layOut(scroll: number, viewport: number): Layout {
  let height = 0;
  const place = (row: Row, pinned: boolean): Placed => {
    height += row.height;
    return { row, top: height - row.height - (pinned ? 0 : scroll), pinned };
  };
  const pinned = pinnedRows().map((row) => place(row, true));
  const pinnedHeight = height;
  const rest = KINDS.flatMap((kind) => kind.section?.() ?? []).map((row) => place(row, false));
  const seen = ({ row, top }: Placed): boolean => top + row.height > pinnedHeight && top < viewport;
  return {
    visible: [...rest.filter(seen), ...pinned.filter(({ top }) => top < viewport)],
    pinnedHeight,
    height,
    topOf: (key) => rest.find(({ row }) => row.key === key)?.top,
  };
}

function tools(row: Row): HTMLElement {
  const { only, remove } = row;
  const pinned = store.view.pinned.has(row.key);
  const pin = iconButton("pin", `${pinned ? "Unpin" : "Pin"} ${row.label}`,
    () => toggle(store.view.pinned, row.key));
  pin.ariaPressed = String(pinned);
  return h("span.tools", null, only !== undefined &&
    iconButton("filter", `Only ${row.label} in the panels`, () => update({ only: [only] })),
  remove && iconButton("close", `Remove ${row.label}`, remove), pin);
}

function makeLabel({ row, pinned }: Placed): HTMLElement {
  const parts = [row.colour && swatch(row.colour), h("span.name", null, row.label),
    row.note && h("span.note", null, row.note)];
  const text = row.open === undefined ? h("span.text", null, ...parts)
    : h("button.text", { type: "button", ariaExpanded: String(row.open),
      onclick: () => toggle(store.view.toggled, row.key) }, icon("chevron"), ...parts);
  const label = h(`div.label.depth${row.depth}.${pinned ? "pinned" : ""}`,
    { title: `${row.label} ${row.note ?? ""}`, style: `height:${row.height}px` },
    text, row.kind && tools(row));
  label.dataset.key = row.key;
  if (row.kind === processTrack) highlightOnHover(label, row.id ?? -1);
  return label;
}

/** Keeps the elements of rows that are as they were, so that focus and clicks outlive a redraw. */
export class Labels {
  readonly element = h("div.labels");
  private shown = new Map<string, HTMLElement>();

  show(layout: Layout): void {
    const focused = this.element.contains(document.activeElement)
      ? document.activeElement?.closest<HTMLElement>(".label")?.dataset.key : undefined;
    const next = new Map<string, HTMLElement>();
    for (const placed of layout.visible) {
      const { key, label, note, colour, open, height } = placed.row;
      const looks = JSON.stringify([key, label, note, colour, open, height, placed.pinned,
        store.view.pinned.has(key)]);
      const element = this.shown.get(looks) ?? makeLabel(placed);
      element.style.top = `${placed.top}px`;
      next.set(looks, element);
    }
    for (const [looks, element] of this.shown) {
      if (next.has(looks)) continue;
      if (element.matches(":hover")) store.highlight = null;
      element.remove();
    }
    [...next.values()].forEach((element, at) => {
      if (this.element.children[at] === element) return;
      this.element.insertBefore(element, this.element.children[at] ?? null);
      if (element.dataset.key === focused) element.querySelector("button")?.focus();
    });
    this.shown = next;
  }
}
