import { store } from "../store";
import type { Row } from "./track";

/** A heading and, unless it is folded, the rows under it. With no rows there is no heading. */
export function group(key: string, label: string, note: string, rows: Row[], open = true): Row[] {
  const shown = open !== store.view.toggled.has(key);
  const heading = { key, label, note, height: 26, depth: 0, open: shown };
  return rows.length ? [heading, ...(shown ? rows : [])] : [];
}

export function matchesSearch(text: string): boolean {
  return text.toLowerCase().includes(store.view.search.trim().toLowerCase());
}
