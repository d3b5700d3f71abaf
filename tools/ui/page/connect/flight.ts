// A board's flight recorder, and the snapshots that it has saved: `gavial snapshot --list`.
import type { Firing } from "../api";
import { button, type Child, h } from "../dom";
import * as format from "../format";

interface Saved {
  name: string;
  size: number;
  realtime: number;
  cause: Firing | null;
}

export interface Flight {
  recorder: { history_ns: number; history_size: number;
    triggers: { trigger: string; fired: number }[] } | null;
  snapshots: Saved[];
  disk_full: boolean;
  pending: number;
  unsaved: number;
  last_unsaved: { cause: string } | null;
}

export function flightRecorder(
  { recorder, snapshots, ...saves }: Flight,
  steer: (ask: string) => void,
  open: (snapshot: string) => void,
): Child[] {
  const item = ({ name, size, realtime, cause }: Saved): HTMLElement => {
    const text = cause ? cause.description : name;
    return h("button.item",
      { type: "button", title: `${name}: ${text}`, onclick: () => open(name) },
      h("span.name", null, text), h("span.note", null,
        [realtime > 0 && new Date(realtime / 1e6).toLocaleString(), format.size(size)]
          .filter(Boolean).join(" · ")));
  };
  return [
    recorder && h("div.recorder", null,
      h("p", null, h("b", null, "The flight recorder is on"), h("span.note", null,
        ` · it holds ${format.duration(recorder.history_ns, 1)} in ` +
        format.size(recorder.history_size))),
      ...recorder.triggers.map(({ trigger, fired }) => h("p.note", null, h("code", null, trigger),
        ` has fired ${format.counted(fired, "time")}`)),
      h("div.line", null, button("Look now", () => open("now")),
        button("Save a snapshot", () => steer("save")), button("Refresh", () => steer("status")),
        button("Turn off", () => steer("land")))),
    saves.pending > 0 &&
      h("p.note", null, `${format.counted(saves.pending, "snapshot")} still to be saved`),
    saves.disk_full &&
      h("p.note", null, "The board's disk is full, so older snapshots make room for new ones"),
    saves.last_unsaved && h("p.note", null,
      `${format.counted(saves.unsaved, "snapshot")} could not be saved. The last time, ` +
      saves.last_unsaved.cause),
    snapshots.length > 0 && h("h3", null, "Snapshots"),
    snapshots.length > 0 &&
      h("div.list", { ariaLabel: "Snapshots" }, ...[...snapshots].reverse().map(item)),
  ];
}
