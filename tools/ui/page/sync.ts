// Follows the C side: its state, and the list of processes.
import { readAddress } from "./address";
import { call, problemOf, type State } from "./api";
import { assignColours, forgetColours } from "./colours";
import { pause, watcher } from "./dom";
import { changed, follow, freshView, isLive, onChange, type Process, store } from "./store";

const LIVE_LIST_MS = 1000;
const RETRY_MS = 2000;

function take(state: State): void {
  const first = store.state.version === 0;
  const fresh = first || state.session !== store.state.session;
  const wasLive = !fresh && isLive();
  if (fresh) {
    store.view = first ? readAddress() : freshView();
    store.tasks.clear();
    store.knownProcesses.clear();
    store.processes = [];
    store.arrow = null;
    store.chain = [];
    forgetColours();
  }
  if (state.capture && (fresh || !store.state.capture)) store.connecting = false;
  store.state = state;
  if (isLive() && !wasLive && store.view.mode === "all") follow();
  if (!isLive() && store.view.mode === "follow") store.view.mode = "all";
}

async function followState(): Promise<never> {
  for (;;) {
    try {
      take(await call<State>("state", { seen: store.trouble ? 0 : store.state.version }));
      store.trouble = null;
    } catch (failure) {
      store.trouble = problemOf(failure);
    }
    changed();
    // A slow machine draws less often, and stays free to answer its user.
    await pause(store.trouble ? RETRY_MS : Math.min(4 * store.drawingTime, RETRY_MS));
  }
}

async function listProcesses(search: string): Promise<void> {
  const { session } = store.state;
  const answer = await call<{ processes: Process[]; total: number }>("processes", { search });
  if (session !== store.state.session) return;
  // While a file loads its processes change places, and the busiest should get colours apart.
  if (!search && !store.state.from_board) forgetColours();
  assignColours(answer.processes);
  for (const process of answer.processes) {
    const { id, pid, comm, kernel } = process;
    if (!search || !store.knownProcesses.has(id)) store.knownProcesses.set(id, process);
    for (const thread of process.threads)
      store.tasks.set(thread.id, { ...thread, process: id, pid, processComm: comm, kernel });
  }
  store.processes = answer.processes;
  store.processTotal = answer.total;
}

function followProcesses(): void {
  const isStale = watcher();
  let busy = false;
  onChange(() => {
    const { session, phase, capture } = store.state;
    // Often at first, when each round brings new processes.
    const beat = isLive() && capture && capture.duration < 1e9 ? LIVE_LIST_MS / 10 : LIVE_LIST_MS;
    const age = phase === "ended" ? 0 : Math.floor(performance.now() / beat);
    // Pinned tracks need their names even if the first search hides them.
    const search = store.knownProcesses.size ? store.view.search.trim() : "";
    // Rows must not change places under the pointer.
    if (isLive() && store.processes.length && document.querySelector(".labels:hover")) return;
    if (busy || !capture || !isStale(session, search, age)) return;
    busy = true;
    void listProcesses(search).catch(() => undefined).finally(() => {
      busy = false;
      changed();
    });
  });
}

export function startSync(): void {
  followProcesses();
  void followState();
}
