// A kind of track is one module here, listed in timeline/rows.ts, and a gv_track_kind in C.
import type { Range } from "../api";
import type { Slice } from "../store";

/** Where a picture goes. It was made for `window`, which may be an earlier view. */
export interface Stage {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  view: Range;
  window: Range & { width: number };
  x: (time: number) => number;
}

/** What is under the pointer. */
export interface Hit {
  title: string;
  colour?: string;
  facts: [string, string][];
  process?: number;
  range?: Range; // for a double click to zoom to
  slice?: Slice;
}

export interface Row {
  key: string; // a track's is its kind and its number
  label: string;
  note?: string;
  colour?: string;
  height: number;
  depth: number;
  open?: boolean; // set if it folds
  kind?: TrackKind; // a heading has none
  id?: number;
  remove?: () => void;
  only?: number; // the pid or tid to narrow the panels to
}

export interface TrackKind<Picture = unknown> {
  name: string;
  /** The page has what it draws, so it has no gv_track_kind and asks for no picture. */
  inPage?: boolean;
  /** Its part of the timeline, headings included. */
  section?(): Row[];
  row(id: number): Row | undefined;
  decode(answer: unknown): Picture;
  draw(stage: Stage, picture: Picture, id: number): void;
  hit(stage: Stage, picture: Picture, id: number, time: number, y: number): Hit | undefined;
}
