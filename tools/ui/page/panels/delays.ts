// The worst delays and their causes: `gavial why`. The chosen one's chain is drawn on the timeline.
import type { Range } from "../api";
import { button, h, notice, sentence } from "../dom";
import * as format from "../format";
import { capture, showWithMargin, store, update } from "../store";
import { type Frame, stackList } from "./events";
import { type Answer, nothing, type Panel } from "./panel";
import { id } from "./report";
import { table } from "./table";
import { type Named, trackOf } from "./tasks";

interface Thread extends Named {
  pid: number | null;
  comm: string | null;
}

interface Leg extends Range, Thread {
  state: string;
  kind: string;
  holder: Thread | null;
  waker: Thread | null;
}

interface Cause {
  kind: string;
  reason: string | null;
  ns: number;
  lines: string[];
  cure: string | null;
  stack: Frame[] | null;
}

interface Delay extends Range, Thread {
  kind: string;
  waited_ns: number;
  notable: boolean;
  count: number;
  text: string;
  causes: Cause[];
  legs: Leg[];
}

const MOST_DELAYS = 20;
const MOST_OF_A_THREAD = 3;
const MOST_PINNED = 6;
let pinned: string[] = []; // for the chain, and not by the user

const taskOf = (thread: Thread): number => trackOf(thread).task;

function key(delay: Delay): number[] {
  return [taskOf(delay), delay.from - capture().start, delay.to - capture().start];
}

function label({ state, kind, holder }: Leg): string {
  return holder ? `${kind}: ${format.name(holder.comm)} has the CPU`
    : kind === state ? kind : `${kind}: ${state}`;
}

function trace(delay: Delay | undefined): void {
  const { start } = capture();
  store.chain = (delay?.legs ?? []).map((leg) => ({ task: taskOf(leg), from: leg.from - start,
    to: leg.to - start, label: label(leg), waker: leg.waker && taskOf(leg.waker) }));
}

function pin(delay: Delay | undefined): void {
  for (const row of pinned) store.view.pinned.delete(row);
  const longest = [...delay?.legs ?? []].sort((a, b) => b.to - b.from - (a.to - a.from));
  const threads = new Map([...delay ? [delay] : [],
    ...longest.flatMap((leg) => leg.holder?.tid ? [leg, leg.holder] : [leg])]
    .map((thread): [number, Thread] => [taskOf(thread), thread]));
  const shown = [...threads].slice(0, MOST_PINNED);
  // Only the busiest processes have been listed.
  for (const [task, { pid, tid, comm }] of shown.filter(([task]) => !store.tasks.has(task)))
    store.tasks.set(task, { id: task, tid, comm: comm ?? "", process: -1,
      pid: pid ?? -1, processComm: "", kernel: false });
  pinned = shown.map(([task]) => `thread:${task}`).filter((row) => !store.view.pinned.has(row));
  for (const row of pinned) store.view.pinned.add(row);
}

// Each hop is indented under the one before.
function chain([first, ...rest]: string[]): HTMLElement {
  return h("div.hop", null, first ?? "", rest.length > 0 && chain(rest));
}

function explanation(delay: Delay): HTMLElement[] {
  return [h("p", null, h("b", null, delay.text)), h("ol.causes", { ariaLabel: "Causes" },
    ...delay.causes.map(({ kind, reason, ns, lines, cure, stack }, at) => h("li", null,
      h("span.note", null, `${format.duration(ns, 1)} · ${format.percent(ns / delay.waited_ns)}`),
      h("b", null, reason ?? kind), h("div", null, chain(lines),
        at === 0 && cure && h("p", null, h("b", null, "Cure: "), cure),
        stack && stack.length > 1 &&
          h("details", null, h("summary", null, "Stack"), stackList(stack))))))];
}

export const delaysPanel: Panel<Answer & {
  summary: string; delays: Delay[]; lacks: string[];
}> = {
  name: "delays",
  title: "Worst delays",
  whole: true,
  command: "why",
  findsTracks: true,
  options: () => ({ limit: MOST_DELAYS, verbose: true,
    "per-thread": !store.view.only.length && MOST_OF_A_THREAD }),

  render({ summary, delays, lacks, gaps }, redraw) {
    const [worst] = delays;
    if (!worst)
      return [nothing({ gaps }, "No delay was found",
        "A thread that is only sleeping is not counted as delayed. ",
        lacks.length > 0 && "With --preset latency, the capture would tell more.")];
    const chosen = delays.find((delay) => key(delay).join() === store.view.delay.join());
    if (chosen) trace(chosen);
    const choose = (delay: Delay | undefined): void => {
      const [, from = 0, to = 0] = delay ? key(delay) : [];
      trace(delay);
      pin(delay);
      update({ delay: delay ? key(delay) : [] });
      if (delay) showWithMargin({ from, to }, 0.15);
      redraw();
    };
    const shown = chosen ?? worst;
    return [h("div.columns.delays", null,
      h("div.lead", null, ...explanation(shown),
        chosen ? button("Hide its chain", () => choose(undefined))
          : button("Show it on the timeline", () => choose(shown), "search"),
        lacks.length > 0 && notice("warning", {
          cause: "the capture lacks what --preset latency records where the board has it",
          cure: sentence(lacks.join("; ")) })),
      h("div.grow", null, h("p", null, summary), h("p.note.cut", null,
        `Up to ${MOST_DELAYS} are listed`,
        store.view.only.length ? ". " : `, and up to ${MOST_OF_A_THREAD} of one thread. `,
        h("code", null, "gavial why --limit 0"), " lists all."), table<Delay>("Worst delays", [
        { title: "Thread", kind: "text", value: (row) => format.name(row.comm) },
        id("TID", (row) => row.tid),
        { title: "Delay", kind: "text", value: (row) => row.kind },
        { title: "Start", value: (row) => row.from,
          show: (row) => format.moment(row.from - capture().start, 1e3) },
        { title: "Length", value: (row) => row.waited_ns,
          show: (row) => format.duration(row.waited_ns, 1) },
        { title: "Largest cause", kind: "text", value: (row) =>
          row.causes[0]?.reason ?? row.causes[0]?.kind ?? "" },
        { title: "Fault", kind: "text",
          value: (row) => !row.notable ? "" : row.count > 1 ? `${row.count} times` : "once" },
      ], delays, (row, element) => {
        element.ariaCurrent = String(row === shown);
        element.onclick = () => choose(row);
      })))];
  },
};
