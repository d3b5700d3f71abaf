// A panel is one module here, listed in dock.ts, and shows what a command prints with --json.
import type { Inquiry, Options } from "../api";
import { button, type Child, empty, h, type Problem } from "../dom";
import * as format from "../format";
import { update } from "../store";

export interface Gap {
  cpu: number | null;
  from: number;
  to: number;
  reason: string;
  detail: string;
}

/** What the result of most commands has. */
export interface Answer {
  gaps: Gap[];
  warnings: Problem[];
}

export interface Panel<Result = unknown> {
  name: string;
  title: string;
  command: string;
  /** Unless a range is selected it is about the whole capture, and not about what is in view. */
  whole?: boolean;
  /** Its command prints one document a line, and `Result` is the list of those. */
  lines?: boolean;
  /** It looks threads up with trackOf. */
  findsTracks?: boolean;
  /** It shows the gaps and the warnings itself. */
  showsLedger?: boolean;
  /** Beside the selection, which these override. */
  options?(): Options;
  /** For a command that compares. */
  files?(): Pick<Inquiry, "other" | "swapped">;
  /** If the capture lacks what it needs: an empty state that says what to record. */
  lack?(): HTMLElement | undefined;
  /** `redraw` is for a change that needs no new answer; one that does calls changed(). */
  render(result: Result, redraw: () => void): Child[];
  /** For a result that does not have its `gaps` at the top. */
  gaps?(result: Result): Gap[];
  /** What follows the message if the command fails. */
  afterFailure?(problem: Problem): Child;
  /** What stays beside it through every answer and failure. It gives the same element each time. */
  controls?(): HTMLElement;
}

/** Whether something may have happened unseen in the range. Nothing does on an offline CPU. */
export function hasGap({ gaps }: { gaps: Gap[] }): boolean {
  return gaps.some(({ reason }) => reason !== "offline");
}

/** An empty state. Where a gap touches the range, it does not say that nothing happened. */
export function nothing(result: { gaps: Gap[] }, title: string, ...advice: Child[]): HTMLElement {
  if (!hasGap(result)) return empty(title, ...advice);
  const note = empty("Events were not seen here", "A gap touches this range. The Ledger says why.");
  note.append(h("p", null, button("Open the Ledger", () => update({ panel: "ledger" }))));
  return note;
}

/** Says that a list is cut, if it is. */
export function cutNote(shown: number, all: number, noun: string, rest: string): Child {
  return shown < all && h("p.note.cut", null,
    `${format.count(shown)} of ${format.counted(all, noun)} are listed. `, h("code", null, rest),
    " lists all.");
}
