// Downloads the capture, or the selected range, in the format of another tool.
import { call, post, problemOf } from "./api";
import { fill, h, icon, iconButton, notice } from "./dom";
import * as format from "./format";
import { profileOptions, sourceName } from "./panels/profile";
import { extent, store } from "./store";

interface Format {
  name: string;
  extension: string;
  summary: string;
  profile: boolean; // it holds the stacks of one event
}

const KEPT_MS = 60_000; // for the browser to save it

export class Exporter {
  private readonly scope = h("p.note");
  private readonly list = h("div.list");
  private readonly outcome = h("div");

  readonly element = h("dialog.export", { ariaLabel: "Export" },
    h("header", null, h("h2.grow", null, "Export"),
      iconButton("close", "Close", () => this.close())),
    h("div", null, this.scope, this.list, this.outcome));

  private close(): void {
    this.element.close();
  }

  private async download({ name, extension, profile }: Format): Promise<void> {
    const { selection, only } = store.view;
    const { event, "off-cpu": off_cpu } = profileOptions();
    fill(this.outcome, h("p.waiting", null, h("span.spinner"), `Writing ${name}…`));
    try {
      const response = await post("export",
        { format: name, ...(selection ?? { from: 0, to: extent() }), pid: only.join(),
          ...(profile && { event, off_cpu }) });
      const href = URL.createObjectURL(await response.blob());
      const stem = store.state.path?.replace(/.*\//, "").replace(/\.(gav|data)$/i, "") ?? "";
      h("a", { href, download: `${stem}${selection ? "-part" : ""}${extension}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
      this.close();
    } catch (failure) {
      fill(this.outcome, notice("error", problemOf(failure)));
    }
  }

  async show(): Promise<void> {
    const { selection, only } = store.view;
    this.scope.textContent = (selection
      ? `The selected ${format.duration(selection.to - selection.from)}` : "The whole capture") +
      (only.length ? `, for ${only.join(", ")} only.` : ".");
    fill(this.outcome);
    fill(this.list, ...(await call<Format[]>("formats")).map((one) =>
      h("button.item", { type: "button", onclick: () => void this.download(one) },
        icon("download"), h("span.name", null, one.name),
        h("span.note", null, one.summary, one.profile && ` (${sourceName()})`))));
    this.element.showModal();
  }
}
