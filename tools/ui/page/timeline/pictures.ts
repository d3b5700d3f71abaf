// Fetches the pictures of the rows in sight. One request is under way at a time, and until its
// answer comes the last pictures are stretched to the view.
import { call, type Range } from "../api";
import { watcher } from "../dom";
import { capture, changed, extent, store } from "../store";
import type { Gap } from "../tracks/raster";
import type { Row } from "../tracks/track";

export type Window = Range & { width: number };

interface Answer {
  tracks: Record<string, unknown>;
  tasks: [number, number, string, number, number, string, boolean][];
  gaps: Gap[];
  cpu_gaps: Gap[];
  rough: boolean;
  horizon: number;
}

/** Where the view is to be. Following moves by whole pixels, or columns would shimmer. */
function wantedWindow(width: number): Window {
  const { from, to, mode } = store.view;
  if (mode === "all") return { from: 0, to: extent(), width };
  if (mode === "free") return { from: Math.floor(from), to: Math.ceil(to), width };
  const length = Math.round(to - from);
  const pixel = length / width;
  const end = Math.max(length, Math.round(Math.ceil(capture().duration / pixel) * pixel));
  return { from: end - length, to: end, width };
}

export class Pictures {
  readonly all = new Map<string, { window: Window; picture: unknown }>();
  gaps: Gap[] = [];
  cpuGaps: Gap[] = []; // of single CPUs, in which any thread may have run
  horizon = 0;
  busy = false;
  answers = 0;
  private session = 0;
  private refinements = 0;
  private readonly isStale = watcher();

  want(rows: Row[], width: number): void {
    const { session, version } = store.state;
    if (session !== this.session) {
      this.all.clear();
      this.gaps = [];
      this.cpuGaps = [];
      this.session = session;
    }
    const window = wantedWindow(width);
    const keys = (chosen: Row[]): string[] => [...new Set(chosen.map((row) => row.key))];
    const drawn = rows.filter((row) => row.kind);
    const tracks = keys(drawn.filter((row) => !row.kind?.inPage));
    if (this.busy || !this.isStale(window, keys(drawn), version, this.refinements)) return;
    this.busy = true;
    const { from, to, mode } = store.view;
    void call<Answer>("tracks", { ...window, tracks }).then((answer) => {
      if (session !== store.state.session) return;
      this.take(answer, rows, window);
      // A view that moves by itself waits for its picture, or its edge would flicker.
      const { view } = store;
      if (mode !== "free" && view.mode === mode && view.from === from && view.to === to)
        Object.assign(view, { from: window.from, to: window.to });
    }, () => undefined).finally(() => {
      this.busy = false;
      changed();
    });
  }

  private take(answer: Answer, rows: Row[], window: Window): void {
    for (const [id, tid, comm, process, pid, processComm, kernel] of answer.tasks)
      store.tasks.set(id, { id, tid, comm, process, pid, processComm, kernel });
    this.all.clear();
    for (const { key, kind } of rows)
      if (kind) this.all.set(key, { window, picture: kind.decode(answer.tracks[key]) });
    this.answers++;
    this.gaps = answer.gaps;
    this.cpuGaps = answer.cpu_gaps;
    this.horizon = answer.horizon;
    if (answer.rough) this.refinements++;
  }
}
