// What the functions and the flame graph share: which samples they are of.
import { type Child, h } from "../dom";
import * as format from "../format";
import { capture, store, update } from "../store";
import { type Answer, nothing } from "./panel";

export interface Profile extends Answer {
  event: string;
  off_cpu: boolean;
  unit: string;
  has_stacks: boolean;
  total_samples: number;
  omitted: number;
}

const SWITCH = "sched:sched_switch";

/** An event with stacks, or "" for the timer. */
function chosenSource(): string {
  return capture().stacked.includes(store.view.source) ? store.view.source : "";
}

export function sourceName(source = chosenSource()): string {
  return source === SWITCH ? "Blocked time" : source || "On the CPU";
}

export function profileOptions(): { event: string; "off-cpu": boolean } {
  const source = chosenSource();
  return { event: source === SWITCH ? "" : source, "off-cpu": source === SWITCH };
}

export function profileToolbar(profile: Profile, ...more: Child[]): HTMLElement {
  const others = [...new Set(capture().stacked)];
  const choice = h("select", { ariaLabel: "Samples" }, ...["", ...others].map((value) =>
    h("option", { value, selected: value === chosenSource() }, sourceName(value))));
  choice.onchange = () => update({ source: choice.value });
  return h("div.toolbar", null, others.length > 0 && choice, ...more, h("span.grow"),
    h("span.note", null, profile.off_cpu ? format.counted(profile.total_samples, "wait")
      : `${format.counted(profile.total_samples, "sample")} of ${profile.event}`));
}

export function noSamples(profile: Profile): HTMLElement {
  return profile.off_cpu ? nothing(profile, "No wait fell here", "Select a longer range.")
    : nothing(profile, "No sample fell here", "Select a longer range, or record at a higher rate.");
}
