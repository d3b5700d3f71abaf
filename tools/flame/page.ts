// The page that `gavial flame` writes. Names come from a board, so they only ever become text.
import flamegraph, { type Frame } from "d3-flame-graph";
import { select } from "d3-selection";

import { CHANGE_KEY, changeColour, type ChangedCall, changeText, type Shape, shaped,
  SHAPES } from "./changes";
import "./page.css";

interface Profile {
  title: string;
  subtitle: string;
  notes: string[];
  unit: "samples" | "ns" | "events";
  labels: [name: string, kind: string, library: string][];
  // Three numbers for each call, each after its parent: the parent's place, a label, a value.
  calls: number[];
  // In a differential graph this stands for the three above.
  changes?: ChangedCall;
}

interface Call {
  name: string;
  kind: string;
  library?: string;
  value: number;
  children: Call[];
}

// A hue and a saturation for each kind of frame.
const COLOURS: Record<string, [number, number] | undefined> = {
  user: [32, 90],
  inlined: [50, 85],
  kernel: [205, 65],
  jit: [150, 45],
  unknown: [25, 18],
  cut: [0, 75],
};

function element(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page lacks #${id}`);
  return found;
}

function hasChange(call: Call): call is Call & ChangedCall {
  return "verdict" in call;
}

function buildTree(profile: Profile, shape: Shape = "both"): Call {
  if (profile.changes) return shaped(profile.changes, shape);
  const calls: Call[] = [];
  for (let at = 0; at < profile.calls.length; at += 3) {
    const [parent = 0, label = 0, value = 0] = profile.calls.slice(at, at + 3);
    const [name, kind, library] = profile.labels[label] ?? ["", "", ""];
    const call = { name, kind, library, value, children: [] };
    calls[parent]?.children.push(call);
    calls.push(call);
  }
  if (!calls[0]) throw new Error("the profile is empty");
  return calls[0];
}

// One name has one shade everywhere, so that the eye can follow it.
function colour(kind: string, name: string): string {
  const [hue, saturation] = COLOURS[kind] ?? [210, 6];
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.charCodeAt(0)) % 1009;
  const lightness = 62 + (hash % 14);
  return `hsl(${String(hue + (hash % 13) - 6)} ${String(saturation)}% ${String(lightness)}%)`;
}

function amount(value: number, unit: Profile["unit"]): string {
  if (unit !== "ns") return `${value.toLocaleString("en")} ${unit}`;
  if (value >= 1e9) return `${(value / 1e9).toFixed(3)} s`;
  return value >= 1e6 ? `${(value / 1e6).toFixed(3)} ms` : `${(value / 1e3).toFixed(1)} us`;
}

// What is no regular expression, such as "operator[", is taken as it stands.
function matcher(term: string): (name: string) => boolean {
  const plain = term.toLowerCase();
  try {
    const pattern = new RegExp(term, "i");
    return (name) => pattern.test(name) || name.toLowerCase().includes(plain);
  } catch {
    return (name) => name.toLowerCase().includes(plain);
  }
}

// A stack counts once, however many of its frames match.
function matching(call: Call, matches: (name: string) => boolean): number {
  if (call.kind !== "root" && matches(call.name)) return call.value;
  return call.children.reduce((sum, child) => sum + matching(child, matches), 0);
}

function describe(profile: Profile): void {
  document.title = element("title").textContent = profile.title;
  element("subtitle").textContent = profile.subtitle;
  for (const note of profile.notes)
    element("notes").appendChild(document.createElement("li")).textContent = note;
  const keys = profile.changes ? CHANGE_KEY : [...new Set(profile.labels.map((label) => label[1]))]
    .filter((kind) => COLOURS[kind]).map((kind) => [kind, colour(kind, "")] as const);
  for (const [text, background] of keys) {
    const key = element("legend").appendChild(document.createElement("span"));
    key.textContent = text;
    key.style.background = background;
  }
}

function offerShapes(choose: (shape: Shape) => void): void {
  const choice = element("shape") as HTMLSelectElement;
  choice.append(...SHAPES.map(([shape, text]) => new Option(`Widths: ${text}`, shape)));
  choice.hidden = false;
  choice.addEventListener("change", () => choose(choice.value as Shape));
}

function draw(profile: Profile): void {
  let root = buildTree(profile);
  const graph = element("graph");
  const search = element("search") as HTMLInputElement;
  const share = (value: number): string =>
    (profile.changes ? "" : `${amount(value, profile.unit)}, `) +
    `${((100 * value) / (root.value || 1)).toFixed(2)}%`;
  let matches: (name: string) => boolean = () => false;

  const chart = flamegraph<Call>()
    .width(graph.clientWidth)
    .transitionDuration(0)
    .minFrameSize(0.5)
    .resetHeightOnZoom(true)
    .setDetailsElement(element("details"))
    .setLabelHandler(({ data }: Frame<Call>) => {
      const place = data.library ? ` in ${data.library}` : "";
      const inlined = data.kind === "inlined" ? ", inlined" : "";
      const figures = hasChange(data) ? changeText(data) : share(data.value);
      return `${data.name}${inlined}${place}: ${figures}`;
    })
    .setColorMapper(({ data }: Frame<Call>) =>
      data.kind !== "root" && matches(data.name) ? "#e879f9"
        : hasChange(data) ? changeColour(data) : colour(data.kind, data.name),
    );
  select(graph).datum(root).call(chart);
  graph.scrollTop = graph.scrollHeight;

  const onSearch = (): void => {
    matches = search.value ? matcher(search.value) : () => false;
    element("matches").textContent = search.value && `matched ${share(matching(root, matches))}`;
    chart.update();
  };
  search.addEventListener("input", onSearch);
  if (profile.changes) offerShapes((shape) => {
    root = buildTree(profile, shape);
    chart.update(root);
    onSearch();
  });
  element("reset").addEventListener("click", () => {
    chart.resetZoom();
    graph.scrollTop = graph.scrollHeight;
  });
  window.addEventListener("resize", () => chart.width(graph.clientWidth).update());
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    } else if (event.key === "Escape") {
      search.value = "";
      onSearch();
      element("reset").click();
    }
  });
}

const profile = JSON.parse(element("profile").textContent) as Profile;
describe(profile);
draw(profile);
