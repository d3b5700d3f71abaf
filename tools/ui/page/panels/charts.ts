// A histogram and a plot of any numbers.
import { h } from "../dom";
import * as format from "../format";

export interface Axis {
  name: string;
  spell: (value: number) => string;
}

const BINS = 24;
const MOST_LABELS = 6;
const WIDE = 100; // where the largest is this many times the smallest, bins grow by a factor
const PLOT_SIZE = 1000;

function extremes(values: number[]): [number, number] {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

/** The first is the least value, and the last is no less than the largest. */
function edgesOf(values: number[]): number[] {
  const [low, high] = extremes(values);
  const whole = values.every(Number.isInteger);
  const step = whole ? Math.ceil((high + 1 - low) / BINS) : (high - low) / BINS || 1;
  if (low > 0 && high >= WIDE * low)
    return Array.from({ length: BINS + 1 }, (_, at) => low * (high / low) ** (at / BINS));
  const count = Math.min(BINS, Math.floor((high - low) / step) + 1);
  return Array.from({ length: count + 1 }, (_, at) => low + at * step);
}

/** Heights go by the logarithm of the count, so that a single outlier shows. `values` has some. */
export function histogram(values: number[], axis: Axis): HTMLElement {
  const edges = edgesOf(values);
  const counts = edges.slice(1).map(() => 0);
  for (const value of values) {
    const after = edges.findIndex((edge) => edge > value);
    const bin = after < 0 ? counts.length - 1 : after - 1;
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
  const tallest = Math.log1p(Math.max(...counts));
  const step = Math.ceil(counts.length / MOST_LABELS);
  const ariaLabel = `Histogram of ${axis.name}`;
  return h("ol.histogram", { ariaLabel }, ...counts.map((count, at) => {
    const [from = "", to = ""] = edges.slice(at, at + 2).map(axis.spell);
    const bar = h("li", { title: `${from} to ${to}: ${format.counted(count, "row")}` },
      count > 0 && h("span.note", null, format.quantity(Number(count.toPrecision(2)), "")),
      count > 0 && h("i", { style: `height:${(82 * Math.log1p(count)) / tallest}%` }),
      at % step === 0 && h("span.tick.note", null, from));
    bar.dataset.count = String(count);
    return bar;
  }));
}

/** A dot for each point, of which there are some. `choose` is given the one nearest to a click. */
export function plot(points: [x: number, y: number][], across: Axis, up: Axis,
  choose: (at: number) => void): HTMLElement {
  const [left, right] = extremes(points.map(([x]) => x));
  const [low, high] = extremes([0, ...points.map(([, y]) => y)]);
  const dots = points.map(([x, y]) => [(x - left) / (right - left || 1),
    1 - (y - low) / (high - low || 1)].map((share) => Math.round(share * PLOT_SIZE)));
  const space = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(space, "svg");
  svg.setAttribute("viewBox", `0 0 ${PLOT_SIZE} ${PLOT_SIZE}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.appendChild(document.createElementNS(space, "path"))
    .setAttribute("d", [...new Set(dots.map((dot) => `M${dot.join(" ")}h.01`))].join(""));
  const field = h("div.dots", { onclick({ clientX, clientY }) {
    const box = svg.getBoundingClientRect();
    const distances = dots.map(([x = 0, y = 0]) => Math.hypot(
      box.left + (x * box.width) / PLOT_SIZE - clientX,
      box.top + (y * box.height) / PLOT_SIZE - clientY));
    choose(distances.indexOf(extremes(distances)[0]));
  } }, svg);
  const scale = (...marks: string[]): HTMLElement[] => marks.map((mark) => h("span", null, mark));
  return h("div.plot", { role: "img", ariaLabel: `Plot of ${up.name} by ${across.name}` },
    h("div.up.note", null, ...scale(up.spell(high), up.spell(low))), field,
    h("div.across.note", null, ...scale(across.spell(left), across.name, across.spell(right))));
}
