// The keyboard. W, A, S and D go by their place, so that they work in any layout.
import { follow, isLive, pan, showWithMargin, store, update, zoom } from "../store";

const ZOOM_IN_A_SECOND = 24;
const WIDTHS_IN_A_SECOND = 1.2;
const FIRST_STEP = 0.06; // seconds; so that a tap does something

/** `anchor` gives the share of the width to zoom about. */
export function listenToKeys(anchor: () => number, scroller: HTMLElement): void {
  const closer = (seconds: number): void => zoom(ZOOM_IN_A_SECOND ** -seconds, anchor());
  const later = (seconds: number): void => pan(WIDTHS_IN_A_SECOND * seconds);
  const motions: Record<string, ((seconds: number) => void) | undefined> = {
    KeyW: closer, "+": closer, "=": closer,
    KeyS: (seconds) => closer(-seconds), "-": (seconds) => closer(-seconds),
    KeyD: later, ArrowRight: later,
    KeyA: (seconds) => later(-seconds), ArrowLeft: (seconds) => later(-seconds),
  };
  const actions: Record<string, (() => void) | undefined> = {
    0: () => update({ mode: "all" }),
    f() {
      const range = store.view.slice ?? store.view.selection;
      if (range) showWithMargin(range, range === store.view.slice ? 1 : 0.1);
    },
    m() {
      const { from, to } = store.view.slice ?? store.view;
      update({ selection: { from: Math.round(from), to: Math.round(to) } });
    },
    l() {
      if (isLive()) follow();
    },
    Escape: () => update(store.view.slice ? { slice: null }
      : store.view.selection ? { selection: null } : { only: [] }),
    ArrowDown: () => scroller.scrollBy(0, 52),
    ArrowUp: () => scroller.scrollBy(0, -52),
  };

  const held = new Map<string, (seconds: number) => void>();
  let last = 0;
  const move = (now: number): void => {
    for (const motion of held.values()) motion(Math.min(Math.max(now - last, 0) / 1000, 0.1));
    last = held.size ? now : 0;
    if (held.size) requestAnimationFrame(move);
  };

  addEventListener("keydown", (event) => {
    const target = event.target as Element;
    if (event.ctrlKey || event.metaKey || event.altKey || !scroller.clientWidth ||
      target.closest("input, select, textarea, dialog") ||
      (event.key.startsWith("Arrow") && target.closest(".dock"))) return;
    const [motion, action] = [motions[event.code] ?? motions[event.key], actions[event.key]];
    if (motion ?? action) event.preventDefault();
    if (!motion) action?.();
    if (!motion || held.has(event.code)) return;
    motion(FIRST_STEP);
    held.set(event.code, motion);
    if (!last) requestAnimationFrame(move);
    last ||= performance.now();
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
}
