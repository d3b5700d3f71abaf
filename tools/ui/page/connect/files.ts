// Opens a capture: a recent one, or one from a folder of this machine.
import { call, problemOf } from "../api";
import { fill, h, icon, notice } from "../dom";
import * as format from "../format";

export interface Entry {
  name: string;
  path: string;
  folder: boolean;
  size: number;
  time: number;
  surplus?: boolean; // a recent capture that the next one is to replace
}

const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function sizeAndTime({ size, time }: Entry): string {
  return `${format.size(size)} · ${when.format(time * 1000)}`;
}

export class Files {
  private readonly path = h("input.grow", { ariaLabel: "A file or a folder", spellcheck: false });
  private readonly problem = h("div");
  private readonly folder = h("div.list.tall");
  private readonly recent = h("div");
  private readonly title = h("h2");

  readonly element = h("section.card", null, this.title,
    h("p.note", null, "A .gav file, a perf.data, a trace.dat, or ftrace's text."),
    h("form.line", { onsubmit: (event: Event) => {
      event.preventDefault();
      void this.enter(this.path.value.trim() || ".");
    } }, this.path, h("button", null, "Open")), this.problem, this.folder, this.recent);

  /** `open` is given the path of the file that was chosen. */
  constructor(
    title = "Open a capture",
    private readonly open = (source: string): unknown => call("open", { source }),
  ) {
    fill(this.title, title);
  }

  private item(entry: Entry): HTMLElement {
    return h("button.item", { type: "button", title: entry.path,
      onclick: () => void this.enter(entry.path) }, icon(entry.folder ? "folder" : "file"),
    h("span.name", null, entry.name), !entry.folder &&
      h("span.note", null, sizeAndTime(entry)));
  }

  showRecent(entries: Entry[]): void {
    fill(this.recent, entries.length > 0 && h("h3", null, "Recent live captures"),
      entries.length > 0 && h("div.list", null, ...entries.map((entry) => this.item(entry))));
  }

  /** Lists a folder, or opens a file. */
  async enter(path: string): Promise<void> {
    fill(this.problem);
    try {
      const found = await call<{ path: string; entries?: Entry[] }>("browse", { path });
      if (!found.entries) {
        await this.open(found.path);
        return;
      }
      this.path.value = found.path.replace(/\/?$/, "/");
      const up = { name: "..", path: `${found.path}/..`, folder: true, size: 0, time: 0 };
      fill(this.folder, found.path !== "/" && this.item(up),
        ...found.entries.map((entry) => this.item(entry)));
    } catch (failure) {
      fill(this.problem, notice("error", problemOf(failure)));
    }
  }
}
