// Names the recent captures that a new one would replace. Only what is named here is ever deleted.
import { h } from "../dom";
import * as format from "../format";
import { type Entry, sizeAndTime } from "./files";

export class Surplus {
  private readonly agreed = h("input", { type: "checkbox", checked: true });
  private readonly entries: Entry[];
  readonly element: HTMLElement;

  constructor(recent: Entry[]) {
    this.entries = recent.filter(({ surplus }) => surplus);
    const count = this.entries.length;
    this.element = h("div.surplus", { hidden: count === 0 },
      h("label", null, this.agreed, "When it has started, delete the " +
        (count > 1 ? `${format.count(count)} oldest recent captures` : "oldest recent capture")),
      ...this.entries.map((entry) =>
        h("p.note", null, h("code", null, entry.name), ` · ${sizeAndTime(entry)}`)));
  }

  /** Nothing is deleted for a start that does not show this. */
  show(shown: boolean): void {
    this.element.hidden = !shown || this.entries.length === 0;
  }

  names(): string[] {
    return this.agreed.checked ? this.entries.map(({ name }) => name) : [];
  }
}
