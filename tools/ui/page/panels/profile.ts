// What the functions and the flame graph share: which samples they are of, and hints on names.
import { type Child, empty, h, notice, type Problem } from "../dom";
import * as format from "../format";
import { capture, changed } from "../store";

export interface Profile {
  event: string;
  unit: string;
  has_stacks: boolean;
  total_samples: number;
  hints: (Problem & { samples: number })[];
}

const SWITCH = "sched:sched_switch";
let source = ""; // the timer, or an event with stacks

export function profileRequest(): { panel: string; event: string; off_cpu: boolean } {
  if (!capture().stacked.includes(source)) source = "";
  return { panel: "profile", event: source === SWITCH ? "" : source, off_cpu: source === SWITCH };
}

export function profileToolbar(profile: Profile, ...more: Child[]): HTMLElement {
  const others = [...new Set(capture().stacked)].filter((name) => name !== "cpu-clock");
  const choice = h("select", { ariaLabel: "Samples" }, h("option", { value: "" }, "On the CPU"),
    ...others.map((value) => h("option", { value, selected: value === source },
      value === SWITCH ? "Blocked time" : value)));
  choice.onchange = () => {
    source = choice.value;
    changed();
  };
  return h("div.toolbar", null, others.length > 0 && choice, ...more, h("span.grow"),
    h("span.note", null, `${format.counted(profile.total_samples, "sample")} of ${profile.event}`));
}

/** Those that matter to a twentieth of the samples, folded so that they leave room. */
export function hints(profile: Profile): Child {
  const weighty = profile.hints.filter(({ samples }) => 20 * samples >= profile.total_samples);
  return weighty.length > 0 && h("details.hints", null,
    h("summary", null, "Some names or callers are missing"),
    ...weighty.map((hint) => notice("warning", hint)));
}

export function noSamples(): HTMLElement {
  return empty("No sample fell here", "Select a longer range, or record at a higher rate.");
}
