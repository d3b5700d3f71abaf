// Chooses events from those that the board offers.
import { call, problemOf } from "../api";
import { fill, h, iconButton, notice } from "../dom";

interface Offer {
  name: string;
  kind: string;
  fields: { name: string }[];
}

const SHOWN = 60;

export class EventPicker {
  private readonly chosen: Set<string>;
  private offers: Promise<Offer[]> | undefined;
  private readonly chips = h("div.chips");
  private readonly found = h("div.list.offers", { hidden: true });
  private readonly search = h("input", { ariaLabel: "Find events", spellcheck: false,
    placeholder: "Search the board's events, such as page-faults or irq:*" });

  readonly element = h("div.picker", null, this.search, this.found, this.chips);

  constructor(private readonly target: string, chosen: string[]) {
    this.chosen = new Set(chosen);
    this.showChips();
    this.search.onfocus = this.search.oninput = () => void this.showOffers();
    // What is typed is taken as it stands, so that globs, raw codes and terms work.
    this.search.onkeydown = (event) => {
      if (event.key === "Escape") this.found.hidden = true;
      if (event.key !== "Enter" || !this.search.value.trim()) return;
      event.preventDefault();
      this.add(this.search.value.trim());
    };
  }

  /** What is chosen, with what is typed but not yet entered, since the form shows that too. */
  events(): string[] {
    return [...new Set([...this.chosen, this.search.value.trim()])].filter(Boolean);
  }

  private add(name: string): void {
    this.chosen.add(name);
    this.search.value = "";
    this.found.hidden = true;
    this.showChips();
  }

  private showChips(): void {
    fill(this.chips, ...[...this.chosen].map((name) => h("span.chip", null, name,
      iconButton("close", `Leave out ${name}`, () => {
        this.chosen.delete(name);
        this.showChips();
      }))));
  }

  private async showOffers(): Promise<void> {
    this.offers ??= call<{ events: Offer[] }>("probe", { target: this.target, ask: "offers" })
      .then(({ events }) => events);
    this.found.hidden = false;
    try {
      const offers = await this.offers;
      const parts = this.search.value.toLowerCase().split(/[\s*]+/);
      const fitting = offers.filter(({ name }) => !this.chosen.has(name) &&
        parts.every((part) => name.toLowerCase().includes(part)));
      fill(this.found, ...fitting.slice(0, SHOWN).map(({ name, kind, fields }) =>
        h("button.item", { type: "button", title: fields.map((field) => field.name).join(", "),
          onclick: () => this.add(name) }, h("span.name", null, name), h("span.note", null, kind))),
      !fitting.length && h("p.note", null, "The board lists no such event."));
    } catch (failure) {
      this.offers = undefined;
      fill(this.found, notice("error", problemOf(failure)));
    }
  }
}
