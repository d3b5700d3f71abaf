// A panel is one module here, listed in dock.ts, and shows what a gv_panel in C answers.
import { button, type Child, empty, h } from "../dom";
import { update } from "../store";

export interface Panel<Result = unknown> {
  name: string;
  title: string;
  /** Unless a range is selected it is about the whole capture, and not about what is in view. */
  whole?: boolean;
  /** What to ask, beside the range: `panel`, and that panel's own values. */
  request(): { panel: string } & Record<string, unknown>;
  /** For one that no gv_panel answers. */
  ask?(request: object): Promise<Result>;
  /** If the capture lacks what it needs: an empty state that says what to record. */
  lack?(): HTMLElement | undefined;
  /** `redraw` is for a change that needs no new answer; one that does calls changed(). */
  render(result: Result, redraw: () => void): Child[];
}

/** For an empty result in a range that a gap touches, which does not show that nothing happened. */
export function unseen(): HTMLElement {
  const note = empty("Events were not seen here", "A gap touches this range. The Ledger says why.");
  note.append(h("p", null, button("Open the Ledger", () => update({ panel: "ledger" }))));
  return note;
}
