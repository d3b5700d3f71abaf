// The form of capture options. Values go to the C side as typed, which parses them as a command
// line's, and words the errors.
import { h, segments } from "../dom";
import { EventPicker } from "./events";

export type Options = [name: string, value: string][];

// An event waits for up to two drains, so the daemon's usual rate would feel slow.
const LIVE_RATE = "50ms";

function field(name: string, control: HTMLElement): HTMLElement {
  return h(control.matches("input") ? "label.field" : "div.field", null, h("span", null, name),
    control);
}

export class Settings {
  readonly element: HTMLElement;
  private readonly picker: EventPicker;
  private readonly values: Map<string, string>;
  private readonly trigger: HTMLElement;

  /** `last` is what this board was last captured with. */
  constructor(target: string, last: Options | undefined,
    private readonly onMode: (flight: boolean) => void) {
    this.picker = new EventPicker(target,
      (last ?? []).filter(([name]) => name === "event").map(([, value]) => value));
    this.values = new Map(last ?? [["wakeups", "yes"]]);
    if (this.values.has("stacks") && !this.values.has("call-graph"))
      this.values.set("call-graph", "fp");
    if (this.values.has("one-shot")) this.values.set("mode", "one-shot");
    if (this.values.get("preset") === "latency") this.values.set("wakeups", "why");
    this.trigger = field("Save a snapshot when", this.text("trigger", "wait:audio:2ms"));
    this.element = h("div.settings", null,
      field("Duration", this.text("duration", "until stopped")),
      field("Samples a second", this.text("frequency", "997")),
      field("Buffer on the board", this.text("buffer", "16M")),
      field("Mode", this.choice("mode", [["", "Stream"], ["one-shot", "One-shot"],
        ["flight", "Flight"]])),
      field("Wakeups", this.choice("wakeups", [["", "Off"], ["yes", "On"], ["why", "For why"]])),
      field("Call stacks",
        this.choice("call-graph", [["", "Off"], ["fp", "FP"], ["dwarf", "DWARF"]])),
      this.trigger, field("More events and counters", this.picker.element));
    this.element.onclick = () => this.showMode();
    this.showMode();
  }

  get flight(): boolean {
    return this.values.get("mode") === "flight";
  }

  private showMode(): void {
    const input = (name: string): HTMLInputElement =>
      this.element.querySelector(`[name=${name}]`) as HTMLInputElement;
    this.trigger.hidden = !this.flight;
    input("duration").disabled = this.flight;
    input("frequency").placeholder =
      this.flight && this.values.get("wakeups") !== "why" ? "0" : "997";
    this.onMode(this.flight);
  }

  private text(name: string, placeholder: string): HTMLElement {
    const input = h("input", { name, placeholder, value: this.values.get(name) ?? "" });
    input.oninput = () => this.values.set(name, input.value.trim());
    return input;
  }

  private choice(name: string, choices: [string, string][]): HTMLElement {
    return segments(choices, this.values.get(name) ?? "", (value) => this.values.set(name, value));
  }

  options(): Options {
    const shown = [this.flight ? "trigger" : "duration", "frequency", "buffer", "call-graph"];
    const options = [...this.values].filter(([name, value]) => value && shown.includes(name));
    for (const event of this.picker.chosen) options.push(["event", event]);
    const [mode, wakeups] = [this.values.get("mode"), this.values.get("wakeups")];
    if (wakeups) options.push(wakeups === "why" ? ["preset", "latency"] : ["wakeups", "yes"]);
    return [...options, mode ? [mode, "yes"] : ["live-rate", LIVE_RATE]];
  }
}
