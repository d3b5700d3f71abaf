// Keeps the view in the address's fragment, so that a reload or a bookmark comes back to it.
import { freshView, store, type View } from "./store";

const SETTLING_MS = 150; // browsers refuse to change the address at every frame

function numbers(text: string | null): number[] {
  const list = text ? text.split(",").map(Number) : [];
  return list.every((number) => Number.isFinite(number) && number >= 0) ? list : [];
}

function range(text: string | null): { from: number; to: number } | null {
  const [from = 0, to = 0] = numbers(text);
  return from < to ? { from, to } : null;
}

export function readAddress(address = location.href): View {
  const given = new URLSearchParams(new URL(address).hash.slice(1));
  const keys = (name: string): Set<string> => new Set(given.get(name)?.split(",").filter(Boolean));
  const [window, slice] = [range(given.get("view")), range(given.get("slice"))];
  const [, , task = 0, cpu = 0] = numbers(given.get("slice"));
  return {
    ...freshView(),
    ...(window && { ...window, mode: "free" }),
    selection: range(given.get("range")),
    slice: slice && { ...slice, task, cpu },
    panel: given.get("panel") ?? "threads",
    source: given.get("source") ?? "",
    mark: numbers(given.get("mark"))[0] ?? null,
    delay: numbers(given.get("delay")),
    other: given.get("other") ?? "",
    swapped: given.has("swapped"),
    search: given.get("search") ?? "",
    only: numbers(given.get("only")),
    toggled: keys("toggled"),
    pinned: keys("pinned"),
  };
}

function spell({ from, to, mode, selection, slice, ...view }: View): string {
  const parts = {
    view: mode === "free" ? [Math.round(from), Math.round(to)] : [],
    range: selection ? [selection.from, selection.to] : [],
    slice: slice ? [slice.from, slice.to, slice.task, slice.cpu] : [],
    panel: view.panel === "threads" ? [] : [encodeURIComponent(view.panel)],
    source: view.source ? [encodeURIComponent(view.source)] : [],
    mark: view.mark === null ? [] : [view.mark],
    delay: view.delay,
    other: view.other ? [encodeURIComponent(view.other)] : [],
    swapped: view.swapped ? [1] : [],
    search: view.search ? [encodeURIComponent(view.search)] : [],
    only: view.only,
    toggled: [...view.toggled],
    pinned: [...view.pinned],
  };
  return Object.entries(parts).filter(([, values]) => values.length)
    .map(([name, values]) => `${name}=${values.join(",")}`).join("&");
}

let timer = 0;

export function writeAddress(): void {
  timer ||= setTimeout(() => {
    timer = 0;
    const fragment = spell(store.view);
    if (fragment !== location.hash.slice(1))
      history.replaceState(null, "", fragment ? `#${fragment}` : location.pathname);
  }, SETTLING_MS);
}
