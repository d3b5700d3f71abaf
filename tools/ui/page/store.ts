// All that the page knows. Whoever changes it calls changed(), and everything is drawn again.
import type { Capture, Range, State } from "./api";
import { clamp, type Problem } from "./dom";

export interface Task {
  id: number;
  tid: number;
  comm: string;
  process: number; // -1 if it is not known; likewise its pid
  pid: number;
  processComm: string;
  kernel: boolean;
}

export interface Process {
  id: number;
  pid: number;
  comm: string;
  kernel: boolean;
  matches: boolean;
  run_ns: number;
  threads: { id: number; tid: number; comm: string; run_ns: number }[];
}

/** A thread's time on a CPU. */
export interface Slice extends Range {
  task: number;
  cpu: number;
}

/** A stretch of the chosen delay, on one thread of its chain. */
export interface Leg extends Range {
  task: number;
  label: string;
  waker: number | null; // the task that ended it
}

/** What the address holds. */
export interface View extends Range {
  mode: "all" | "follow" | "free";
  selection: Range | null;
  slice: Slice | null;
  panel: string;
  source: string; // the event that profiles are of, or "" for the timer
  mark: number | null; // the time of an event that was zoomed to
  delay: number[]; // the chosen one's task, start and end; or empty
  other: string; // the file that the capture is compared with
  swapped: boolean; // that file is the new one
  search: string;
  only: number[]; // the pids or tids that panels are about
  toggled: Set<string>; // the rows that are not folded or open as they are at first
  pinned: Set<string>;
}

export const NARROWEST = 1000;
const LIVE_WINDOW = 10e9;

export function freshView(): View {
  return {
    from: 0, to: LIVE_WINDOW, mode: "all", selection: null, slice: null, panel: "threads",
    source: "", mark: null, delay: [], other: "", swapped: false, search: "", only: [],
    toggled: new Set(), pinned: new Set(),
  };
}

export const store = {
  state: { version: 0, session: 0, phase: "none" } as State,
  view: freshView(),
  trouble: null as Problem | null, // with the C side itself
  connecting: false, // the first screen is shown over a capture
  tasks: new Map<number, Task>(),
  processes: [] as Process[], // those that match the search
  processTotal: 0,
  knownProcesses: new Map<number, Process>(),
  highlight: null as number | null, // a process
  arrow: null as { time: number; cpu: number; task: number } | null, // to the chosen slice
  chain: [] as Leg[],
  reveal: null as string | null, // a row to scroll to
  drawingTime: 0, // of the last frame, in milliseconds
};

const renderers: (() => void)[] = [];
let scheduled = false;

export function onChange(render: () => void): void {
  renderers.push(render);
}

export function changed(): void {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    const began = performance.now();
    for (const render of renderers) render();
    setTimeout(() => (store.drawingTime = performance.now() - began));
  });
}

export function update(change: Partial<View>): void {
  Object.assign(store.view, change);
  changed();
}

export function capture(): Capture {
  if (!store.state.capture) throw new Error("no capture is open");
  return store.state.capture;
}

export function isLive(): boolean {
  return store.state.phase === "live" || store.state.phase === "stopping";
}

/** How far the view may reach. A young live capture fills its window from the left. */
export function extent(): number {
  return Math.max(store.state.capture?.duration ?? 0, isLive() ? LIVE_WINDOW : NARROWEST);
}

/** Moves the view, and keeps it within the capture. */
export function show(from: number, to: number): void {
  const length = clamp(to - from, NARROWEST, extent());
  const start = clamp((from + to - length) / 2, 0, extent() - length);
  update({ from: start, to: start + length, mode: length < extent() ? "free" : "all" });
}

export function showWithMargin(range: Range, share = 0.1): void {
  const margin = (range.to - range.from) * share;
  show(range.from - margin, range.to + margin);
}

/** `anchor` is the share of the view's width that stays in place. */
export function zoom(factor: number, anchor: number): void {
  const { from, to, mode } = store.view;
  const length = clamp((to - from) * factor, NARROWEST, extent());
  const start = from + anchor * (to - from - length);
  show(start, start + length);
  // Zooming out changes how much of a live capture is followed; zooming in is to look closer.
  if (mode === "follow" && factor > 1) update({ mode });
}

export function pan(share: number): void {
  const { from, to } = store.view;
  show(from + share * (to - from), to + share * (to - from));
}

export function follow(): void {
  const { from, to, mode } = store.view;
  const length = mode === "all" ? LIVE_WINDOW : clamp(to - from, LIVE_WINDOW / 10, extent());
  update({ mode: "follow", from: Math.max(0, to - length), to: Math.max(to, length) });
}

export function toggle(set: Set<string>, key: string): void {
  if (!set.delete(key)) set.add(key);
  changed();
}

/** Only a pointer that moves counts, since rows also come to lie under one that rests. */
export function highlightOnHover(element: HTMLElement, process: number): void {
  element.onpointermove = element.onpointerleave = ({ type }) => {
    const highlight = type === "pointermove" && process >= 0 ? process : null;
    if (highlight !== store.highlight) changed();
    store.highlight = highlight;
  };
}

/** Opens a thread's process, and scrolls to it. */
export function revealThread(task: number, process: number): void {
  store.view.toggled.delete("processes");
  store.view.toggled.add(`process:${process}`);
  store.reveal = `thread:${task}`;
  changed();
}
