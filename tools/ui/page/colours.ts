// The theme, and each process's colour.
import { changed, type Process } from "./store";

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness, and two
// darker ones that differ from them in lightness.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e6d53c",
  "#6a55c8", "#9c3468"];
const LIGHT = new Set(["#e69f00", "#cc79a7", "#56b4e9", "#e6d53c"]);
const KERNEL = "#7b8794";

const assigned = new Map<number, number>();

export function forgetColours(): void {
  assigned.clear();
}

/** A process keeps its colour. A new one gets that which the least run time has. */
export function assignColours(processes: Process[]): void {
  const loads = PALETTE.map(() => 0);
  const add = (process: Process, place: number): void => {
    assigned.set(process.id, place);
    loads[place] = (loads[place] ?? 0) + process.run_ns;
  };
  const own = processes.filter((process) => !process.kernel && process.id >= 0);
  for (const process of own) {
    const place = assigned.get(process.id);
    if (place !== undefined) add(process, place);
  }
  for (const process of own)
    if (!assigned.has(process.id)) add(process, loads.indexOf(Math.min(...loads)));
}

/** For what has a name and no process. */
export function colourByName(name: string): string {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.charCodeAt(0)) % 65521;
  return seriesColour(hash);
}

function seriesColour(index: number): string {
  return PALETTE[index % PALETTE.length] ?? KERNEL;
}

export function colourOf(owner: { process: number; kernel: boolean } | undefined): string {
  if (!owner || owner.kernel || owner.process < 0) return KERNEL;
  return seriesColour(assigned.get(owner.process) ?? owner.process);
}

export function inkOn(colour: string): string {
  return LIGHT.has(colour) ? "#14181d" : "#fff";
}

/** The style sheet's colours, for canvases. */
export const theme = {
  paper: "", raised: "", ink: "", faint: "", rule: "", grid: "", accent: "", hatch: "", bad: "",
  font: "",
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function apply(name: string): void {
  document.documentElement.dataset.theme = name;
  const style = getComputedStyle(document.documentElement);
  for (const key of Object.keys(theme) as (keyof typeof theme)[])
    theme[key] = style.getPropertyValue(`--${key}`).trim();
  changed();
}

// A cookie, since the port differs from run to run and local storage goes by port.
export function startTheme(): void {
  const start = (): void => apply(/\bgavial_theme=(dark|light)/.exec(document.cookie)?.[1] ??
    (prefersDark.matches ? "dark" : "light"));
  prefersDark.addEventListener("change", start);
  start();
}

export function switchTheme(): void {
  const name = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  document.cookie = `gavial_theme=${name};path=/;max-age=31536000;samesite=strict`;
  apply(name);
}
