// The raw events of the range, as `gavial dump` prints them.
import type { Range } from "../api";
import { button, type Child, empty, facts, h, watcher } from "../dom";
import * as format from "../format";
import { capture, changed, store, update } from "../store";
import { describeGap } from "../tracks/raster";
import type { Panel } from "./panel";
import { id } from "./report";
import { table, unfoldsInto } from "./table";

export interface Frame {
  address: string | null;
  name?: string;
  library?: string;
  file?: string | null;
  line?: number | null;
  inlined?: boolean;
}

export interface Event {
  time: number;
  cpu: number | null;
  event: string;
  tid: number | null;
  comm: string | null;
  text?: string; // a gap has none
  function?: string;
  fields: Record<string, unknown>;
  stack: Frame[];
}

const PAGE = 200;
const isElsewhere = watcher();
let [chosen, skip] = ["", 0];

export function stackList(stack: Frame[]): HTMLElement {
  return h("ol.stack", { ariaLabel: "Stack, innermost first" }, ...stack.map((frame) =>
    h("li", null, h("code", null, frame.name ?? frame.address), h("span.note", null,
      [frame.inlined && "inlined", frame.library,
        frame.file && `${frame.file.replace(/.*\//, "")}:${frame.line ?? "?"}`]
        .filter(Boolean).join(" · ")))));
}

function viewRange(): Range {
  return { from: Math.round(store.view.from), to: Math.round(store.view.to) };
}

const offset = (event: Event): number => event.time - capture().start;

function describe(event: Event): string {
  if (event.text !== undefined)
    return event.function ? `${event.function}  ${event.text}` : event.text;
  const { from, reason, detail } = event.fields;
  const [label, meaning] = describeGap(String(reason));
  return `${label}, for ${format.duration(event.time - Number(from))} up to here. ` +
    (String(detail) || meaning);
}

function details(event: Event): Child[] {
  const spell = (value: unknown): string =>
    typeof value === "string" ? value : JSON.stringify(value);
  const centre = (): void => {
    const length = Math.min(store.view.to - store.view.from, 100e3);
    const from = Math.max(0, offset(event) - length / 2);
    // The list would otherwise change with the view.
    update({ from, to: from + length, mode: "free", mark: offset(event),
      selection: store.view.selection ?? viewRange() });
  };
  return [facts(Object.entries(event.fields).map(([name, value]) => [name, spell(value)])),
    event.stack.length > 0 && stackList(event.stack), button("Zoom to it", centre, "search")];
}

function toolbar(shown: number, more: boolean): HTMLElement {
  const turn = (text: string, by: number, possible: boolean): HTMLElement =>
    Object.assign(button(text, () => {
      skip += by;
      changed();
    }), { disabled: !possible });
  const kinds = h("select", { ariaLabel: "Kind of event" },
    h("option", { value: "" }, "All events"),
    ...capture().events.map((name) => h("option", { selected: name === chosen }, name)));
  kinds.onchange = () => {
    chosen = kinds.value;
    changed();
  };
  return h("div.toolbar", null, kinds, h("span.grow"),
    shown > 0 && h("span.note", null, `${format.count(skip + 1)} to ${format.count(skip + shown)}`),
    turn("Earlier", -PAGE, skip > 0), turn("Later", PAGE, more));
}

export const eventsPanel: Panel<Event[]> = {
  name: "events",
  title: "Events",
  command: "dump",
  lines: true,

  options() {
    const { selection, only } = store.view;
    if (!capture().events.includes(chosen)) chosen = "";
    if (isElsewhere(selection ?? viewRange(), only, chosen)) skip = 0;
    // The one beyond the page shows that there are more.
    return { only: chosen, skip, limit: PAGE + 1 };
  },

  render: (events) => [toolbar(Math.min(events.length, PAGE), events.length > PAGE), !events.length
    ? empty("No such event here", "Zoom out, or choose another range.")
    : table<Event>("Events", [
      { title: "Time", value: offset, show: (row) => format.moment(offset(row)) },
      id("CPU", (row) => row.cpu),
      { title: "Thread", kind: "text", value: (row) => row.comm },
      id("TID", (row) => row.tid),
      { title: "Event", kind: "text", value: (row) => row.event },
      { title: "Fields", kind: "code", value: describe },
    ], events.slice(0, PAGE), (row, element) =>
      unfoldsInto(element, [row.time, row.cpu, row.event], () => details(row)))],
};
