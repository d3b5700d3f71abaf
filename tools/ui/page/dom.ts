// Builds elements. A string only ever becomes a text node, whatever a board put into it.

export type Child = Node | string | null | undefined | false;

type Properties<Element> = Partial<Omit<Element, "style">> & { style?: string };

/** `name` is a tag with any classes, as in "button.primary". */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  name: Tag | `${Tag}.${string}`,
  properties?: Properties<HTMLElementTagNameMap[Tag]> | null,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag as Tag);
  const { style, ...rest } = properties ?? {};
  Object.assign(element, rest);
  element.classList.add(...classes.filter(Boolean));
  if (style) element.style.cssText = style;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

const ICONS = {
  back: "M10 3 5 8l5 5",
  check: "m3 8.5 3.5 3.5L13 4.5",
  chevron: "m6 4 4 4-4 4",
  close: "m4 4 8 8m0-8-8 8",
  download: "M8 2v8m-3.5-3.5L8 10l3.5-3.5M3 13.5h10",
  file: "M4 1.5h5l3.5 3.5v9.5H4zM9 1.5V5h3.5",
  filter: "M2 3h12L9.5 8.5V13l-3-1.5v-3z",
  fit: "M2 3v10M14 3v10M4.5 8h7M6.5 6l-2 2 2 2m3-4 2 2-2 2",
  folder: "M1.5 3.5h4.5l1.5 2h7v7.5h-13z",
  board: "M4.5 4.5h7v7h-7zM6.5 2v2.5m3-2.5v2.5m-3 7V14m3-2.5V14M2 6.5h2.5" +
    "M2 9.5h2.5m7-3H14m-2.5 3H14",
  help: "M5.8 6a2.2 2.2 0 1 1 3.2 2c-.7.4-1 .8-1 1.6M8 12.3v.2",
  minus: "M3.5 8h9",
  move: "M8 2v12M2 8h12M6.5 3.5 8 2l1.5 1.5m-3 9L8 14l1.5-1.5m-6-6L2 8l1.5 1.5" +
    "m9-3L14 8l-1.5 1.5",
  pin: "M6 2h4v4.5L12 9.5H4L6 6.5zM8 9.5V14",
  play: "M5 3v10l8-5z",
  plus: "M3.5 8h9M8 3.5v9",
  search: "M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9zm3.3-1.2L14 14",
  select: "M3 2v12M13 2v12M6 5h4M6 8h4m-4 3h4",
  stop: "M4 4h8v8H4z",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  warning: "M8 2 14.5 13.5h-13zM8 6.5v3m0 1.9v.2",
};
export type Icon = keyof typeof ICONS;

export function icon(name: Icon): SVGElement {
  const space = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(space, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon ${name}-icon`);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(space, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function button(text: string, onclick: () => void, name?: Icon): HTMLButtonElement {
  return h("button", { type: "button", onclick }, name && icon(name), text);
}

export function iconButton(name: Icon, title: string, onclick: () => void): HTMLButtonElement {
  return h("button.bare", { type: "button", title, ariaLabel: title, onclick }, icon(name));
}

/** Buttons of which one is pressed. */
export function segments<Value>(
  choices: [Value, string][],
  chosen: Value,
  choose: (value: Value) => void,
): HTMLElement {
  const buttons = choices.map(([value, text]) => {
    const one = button(text, () => {
      for (const other of buttons) other.ariaPressed = String(other === one);
      choose(value);
    });
    one.ariaPressed = String(value === chosen);
    return one;
  });
  return h("div.segments", { role: "group" }, ...buttons);
}

export function swatch(colour: string): HTMLElement {
  return h("span.swatch", { style: `background:${colour}` });
}

export interface Problem {
  cause: string;
  cure: string;
}

export function sentence(text: string): string {
  return /^(gaviald?|\S*[-_:./\d]\S*)\b/.test(text) ? text : text.replace(/^./, (first) =>
    first.toUpperCase());
}

export function notice(kind: "error" | "warning", problem: Problem): HTMLElement {
  return h(`div.notice.${kind}`, { role: kind === "error" ? "alert" : "status" }, icon("warning"),
    h("div", null, h("strong", null, sentence(problem.cause)),
      problem.cure && h("span", null, sentence(problem.cure))));
}

export function empty(title: string, ...advice: Child[]): HTMLElement {
  return h("div.empty", null, h("strong", null, title), h("p", null, ...advice));
}

export function facts(pairs: [string, Child][]): HTMLElement {
  return h("dl.facts", null, ...pairs.flatMap(([name, value]) =>
    value ? [h("dt", null, name), h("dd", null, value)] : []));
}

/** Returns a function that says whether its arguments differ from those of its last call. */
export function watcher(): (...values: unknown[]) => boolean {
  let last: string | undefined;
  return (...values) => {
    const before = last;
    last = JSON.stringify(values);
    return last !== before;
  };
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
