// The form of capture options. Values go to the C side as typed, which parses them as a command
// line's, and words the errors.
import { fill, h, segments } from "../dom";
import { EventPicker } from "./events";

export type Options = [name: string, value: string][];

// An event waits for up to two drains, so the daemon's usual rate would feel slow.
const LIVE_RATE = "50ms";

function field(name: string, control: HTMLElement): HTMLElement {
  return h(control.matches("input") ? "label.field" : "div.field", null, h("span", null, name),
    control);
}

/** A flag's value, as the command line takes it. */
function isOn(value: string): boolean {
  return /^(yes|true|on|1)$/.test(value);
}

/** The values of the form's controls that stand for these options. Later options win. */
function valuesOf(options: Options): Map<string, string> {
  const values = new Map<string, string>();
  for (const [name, given] of options) {
    const value = given.trim().toLowerCase();
    if (name === "wakeups") {
      if (values.get(name) !== "why") values.set(name, isOn(value) ? "yes" : "");
    } else if (name === "preset") {
      values.set("wakeups", "why");
    } else if (name === "stacks") {
      if (!isOn(value) || !values.get("call-graph"))
        values.set("call-graph", isOn(value) ? "fp" : "");
    } else if (name === "call-graph") {
      values.set(name, /^(fp|dwarf)/.exec(value)?.[0] ?? "");
    } else if (name === "one-shot" || name === "flight") {
      if (isOn(value)) values.set("mode", name);
    } else values.set(name, given);
  }
  return values;
}

export class Settings {
  readonly element: HTMLElement;
  private readonly picker: EventPicker;
  private readonly values: Map<string, string>;
  private readonly trigger: HTMLElement;
  private readonly wakeups = h("div.field");
  private readonly advice = h("p.note.advice", null,
    "Without call stacks, Worst delays cannot show where in its code a thread waited.");

  /** `last` is what this board was last captured with. */
  constructor(target: string, last: Options | undefined,
    private readonly onMode: (flight: boolean) => void) {
    this.picker = new EventPicker(target,
      (last ?? []).filter(([name]) => name === "event").map(([, value]) => value));
    this.values = valuesOf(last ?? [["wakeups", "yes"]]);
    this.trigger = field("Save a snapshot when", this.text("trigger", "wait:audio:2ms"));
    this.element = h("div.settings", null,
      field("Duration", this.text("duration", "until stopped")),
      field("Samples a second", this.text("frequency", "997")),
      field("Buffer on the board", this.text("buffer", "16M")),
      field("Mode", this.choice("mode", [["", "Stream"], ["one-shot", "One-shot"],
        ["flight", "Flight"]])),
      this.wakeups,
      field("Call stacks",
        this.choice("call-graph", [["", "Off"], ["fp", "FP"], ["dwarf", "DWARF"]])),
      this.advice, this.trigger, field("More events and counters", this.picker.element));
    fill(this.wakeups, h("span", null, "Wakeups"),
      this.choice("wakeups", [["", "Off"], ["yes", "On"], ["why", "For why"]]));
    this.element.onclick = this.element.oninput = () => this.refresh();
    this.refresh();
  }

  get flight(): boolean {
    return this.values.get("mode") === "flight";
  }

  private get forWhy(): boolean {
    return this.values.get("wakeups") === "why";
  }

  /** The timer rests in flight, unless the preset or the call stacks need it. */
  private get usualFrequency(): string {
    return this.flight && !this.forWhy && !this.values.get("call-graph") ? "0" : "997";
  }

  /** Makes each control show what the board will do, where one setting bears on another. */
  private refresh(): void {
    const input = (name: string): HTMLInputElement =>
      this.element.querySelector(`[name=${name}]`) as HTMLInputElement;
    this.trigger.hidden = !this.flight;
    input("duration").disabled = this.flight;
    input("duration").value = this.flight ? "" : input("duration").value ||
      (this.values.get("duration") ?? "");
    input("frequency").placeholder = this.usualFrequency;

    const needsWakeups = this.flight && /^\s*(wait|cycle)\s*:/i.test(input("trigger").value);
    const [off, on] = this.wakeups.querySelectorAll("button");
    if (off) off.disabled = needsWakeups;
    if (needsWakeups && !this.values.get("wakeups")) on?.click();

    this.advice.hidden = !this.forWhy || Boolean(this.values.get("call-graph"));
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
    const shown = [this.flight ? "trigger" : "duration", "frequency", "buffer"];
    const options = [...this.values].filter(([name, value]) => value && shown.includes(name));
    const stacks = this.values.get("call-graph") ?? "";
    // The preset records stacks unless it is told not to, and they are taken with timer samples.
    if (stacks || this.forWhy) options.push(["call-graph", stacks || "no"]);
    if (stacks && this.flight && !this.values.get("frequency"))
      options.push(["frequency", this.usualFrequency]);
    for (const event of this.picker.events()) options.push(["event", event]);
    const [mode, wakeups] = [this.values.get("mode"), this.values.get("wakeups")];
    if (wakeups) options.push(wakeups === "why" ? ["preset", "latency"] : ["wakeups", "yes"]);
    return [...options, mode ? [mode, "yes"] : ["live-rate", LIVE_RATE]];
  }
}
