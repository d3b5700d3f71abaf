// The stacks of the range, merged from the outermost call down: `gavial flame`.
import flamegraph, { type Chart } from "d3-flame-graph";
import { select } from "d3-selection";

import { button, empty, h } from "../dom";
import * as format from "../format";
import type { Panel } from "./panel";
import { noSamples, type Profile, profileOptions, profileToolbar } from "./profile";

interface Call {
  name: string;
  kind: string;
  library?: string;
  value: number;
  children: Call[];
}

// The warm and the cool colours differ in more than red and green.
const TINTS: Record<string, string[] | undefined> = {
  user: ["#f2b351", "#f5c374", "#eea43a", "#f7cf8f"],
  kernel: ["#86c3ea", "#a1d1f0", "#6fb6e3"],
  jit: ["#7fd0b5"],
  unknown: ["#d5cdc2"],
  cut: ["#f09a8a"],
};

const NARROWEST_PERCENT = 0.025;
let wanted = "";

function tint({ name, kind }: Call): string {
  if (wanted && name.toLowerCase().includes(wanted.toLowerCase())) return "#d996f0";
  const tints = TINTS[kind] ?? ["#c3cbd4"];
  return tints[(name.length + name.charCodeAt(0)) % tints.length] ?? "#c3cbd4";
}

/** It is drawn once the element has a width. */
export function chartIn<Data>(element: HTMLElement, root: Data): Chart<Data> {
  const chart = flamegraph<Data>() as Chart<Data> & { inverted(inverted: boolean): unknown };
  chart.inverted(true);
  chart.transitionDuration(0).minFrameSize(1).resetHeightOnZoom(true);
  let width = 0;
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) observer.disconnect();
    if (!element.isConnected || element.clientWidth === width) return;
    chart.width(element.clientWidth);
    if (width) chart.update();
    else select(element).datum(root).call(chart);
    width = element.clientWidth;
  });
  observer.observe(element);
  return chart;
}

function chartOf(profile: Profile, root: Call, element: HTMLElement): Chart<Call> {
  const amount = (value: number): string => profile.unit === "ns" ? format.duration(value)
    : `${format.count(value)} ${profile.unit}`;
  return chartIn(element, root).setColorMapper(({ data }) => tint(data))
    .setLabelHandler(({ data }) => `${data.name}${data.library ? ` in ${data.library}` : ""}\n` +
      `${amount(data.value)}, ${format.percent(data.value / root.value)}`);
}

export const flamePanel: Panel<Profile & Call> = {
  name: "flame",
  title: "Flame graph",
  command: "flame",
  options: () => ({ ...profileOptions(), "no-inline": true, "min-width": NARROWEST_PERCENT }),

  render(profile) {
    if (!profile.total_samples) return [profileToolbar(profile), noSamples(profile)];
    if (!profile.has_stacks)
      return [profileToolbar(profile), empty("These samples have no call stacks",
        "Start a capture with call stacks, or record with ", h("code", null, "-g"), " or ",
        h("code", null, "--call-graph dwarf"), ". Functions shows where they fell.")];
    const graph = h("div.flame");
    const chart = chartOf(profile, profile, graph);
    const search = h("input", { type: "search", placeholder: "Find a function", value: wanted,
      ariaLabel: "Find a function" });
    search.oninput = () => {
      wanted = search.value;
      chart.update();
    };
    return [profileToolbar(profile, search, button("Reset zoom", () => chart.resetZoom())),
      profile.omitted > 0 && h("p.note.cut", null,
        `Calls under ${NARROWEST_PERCENT}% are left out. `, h("code", null, "gavial flame"),
        " draws all."), graph];
  },
};
