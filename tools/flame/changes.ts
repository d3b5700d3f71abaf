// A differential flame graph's frames, for `gavial diff --flame-graph` and the GUI's comparison.

export interface Change {
  old: number | null;
  new: number | null;
  noise: number | null;
  verdict: "more" | "less" | "noise" | "unjudged";
  significant: boolean;
}

/** Its figures are shares of all samples. */
export interface ChangedCall extends Change {
  name: string;
  kind: string;
  library?: string;
  children: ChangedCall[];
}

export interface ShapedCall extends ChangedCall {
  value: number;
  children: ShapedCall[];
}

/** Whose shares the widths are. Their mean also shows what only one of the two has. */
export type Shape = "both" | "old" | "new";
export const SHAPES: [Shape, string][] = [["both", "Both"], ["old", "Old"], ["new", "New"]];

// Orange and blue stay apart under colour blindness, and all shades take black text.
const SAME = "#d3d7dc";
const shade = (grew: boolean, depth: number): string =>
  grew ? `hsl(24 95% ${78 - 22 * depth}%)` : `hsl(205 85% ${80 - 24 * depth}%)`;

export const CHANGE_KEY: [text: string, colour: string][] =
  [["more", shade(true, 0.6)], ["less", shade(false, 0.6)], ["within noise", SAME]];

const growthOf = (change: Change): number => (change.new ?? 0) - (change.old ?? 0);

export function shaped(call: ChangedCall, shape: Shape): ShapedCall {
  const value = shape === "both" ? ((call.old ?? 0) + (call.new ?? 0)) / 2 : call[shape] ?? 0;
  return { ...call, value, children: call.children.map((child) => shaped(child, shape))
    .filter((child) => child.value > 0).sort((a, b) => a.name.localeCompare(b.name)) };
}

/** The deepest shade is for 20 points. */
export function changeColour(change: Change): string {
  const growth = growthOf(change);
  return change.significant ? shade(growth > 0, Math.min(1, Math.abs(growth) / 0.2)) : SAME;
}

export function changeText(change: Change): string {
  const points = (share: number | null): string => (100 * Math.abs(share ?? 0)).toFixed(2);
  const verdict = change.noise === null ? "too few samples to judge"
    : `${change.significant ? "beyond" : "within"} the noise of ${points(change.noise)}`;
  return `${points(change.old)}% → ${points(change.new)}%, ${growthOf(change) < 0 ? "−" : "+"}` +
    `${points(growthOf(change))} points, ${verdict}`;
}
