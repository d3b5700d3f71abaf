// What the functions and the flame graph share: which samples they are of, and hints on names.
import type { Answered } from "../api";
import { type Child, empty, h, notice, type Problem } from "../dom";
import * as format from "../format";
import { capture, store, update } from "../store";
import { unseen } from "./panel";

export interface Profile extends Answered {
  event: string;
  off_cpu: boolean;
  unit: string;
  has_stacks: boolean;
  total_samples: number;
  hints: (Problem & { samples: number })[];
}

const SWITCH = "sched:sched_switch";

/** An event with stacks, or "" for the timer. */
function chosenSource(): string {
  return capture().stacked.includes(store.view.source) ? store.view.source : "";
}

export function sourceName(source = chosenSource()): string {
  return source === SWITCH ? "Blocked time" : source || "On the CPU";
}

export function profileRequest(): { panel: string; event: string; off_cpu: boolean } {
  const source = chosenSource();
  return { panel: "profile", event: source === SWITCH ? "" : source, off_cpu: source === SWITCH };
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

/** Those that matter to a twentieth of the samples, folded so that they leave room. */
export function hints(profile: Profile): Child {
  const weighty = profile.hints.filter(({ samples }) => 20 * samples >= profile.total_samples);
  return weighty.length > 0 && h("details.hints", null,
    h("summary", null, "Some names or callers are missing"),
    ...weighty.map((hint) => notice("warning", hint)));
}

export function noSamples(profile: Profile): HTMLElement {
  if (profile.touches_gap) return unseen();
  if (profile.off_cpu) return empty("No wait fell here", "Select a longer range.");
  return empty("No sample fell here", "Select a longer range, or record at a higher rate.");
}
