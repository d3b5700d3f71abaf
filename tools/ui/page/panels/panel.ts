// A panel is one module here, listed in dock.ts, and shows what a gv_panel in C answers.
import type { Child } from "../dom";

export interface Panel<Result = unknown> {
  name: string;
  title: string;
  /** What to ask, beside the range: `panel`, and that panel's own values. */
  request(): { panel: string } & Record<string, unknown>;
  /** If the capture lacks what it needs: an empty state that says what to record. */
  lack?(): HTMLElement | undefined;
  /** `redraw` is for a change that needs no new answer; one that does calls changed(). */
  render(result: Result, redraw: () => void): Child[];
}
