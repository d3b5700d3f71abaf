// Finds the tracks of a thread that a command's result names.
import { call } from "../api";
import { store } from "../store";

type Row = [tid: number, birth: number, process: number, kernel: boolean, outside: boolean];

/** `birth` tells apart threads that had one id. */
export interface Named {
  tid: number;
  birth: number | null;
  outside_namespace?: boolean;
}

/** Indexes of the timeline, each -1 if it is not known. */
export interface Tracked {
  task: number;
  process: number;
  kernel: boolean;
}

let byId = new Map<string, (Tracked & { birth: number })[]>();
let completeFor = 0; // a session

export async function loadTasks(): Promise<void> {
  const { session, phase } = store.state;
  if (completeFor === session) return;
  const rows = await call<Row[]>("tasks");
  if (session !== store.state.session) return;
  byId = new Map();
  rows.forEach(([tid, birth, process, kernel, outside], task) => {
    const namesakes = byId.get(`${tid} ${outside}`) ?? [];
    namesakes.push({ task, birth, process, kernel });
    byId.set(`${tid} ${outside}`, namesakes);
  });
  completeFor = phase === "ended" ? session : 0;
}

export function trackOf({ tid, birth, outside_namespace = false }: Named): Tracked {
  const namesakes = byId.get(`${tid} ${outside_namespace}`) ?? [];
  const { task = -1, process = -1, kernel = false } =
    namesakes.find((one) => one.birth === (birth ?? 0)) ?? namesakes[0] ?? {};
  return { task, process, kernel };
}
