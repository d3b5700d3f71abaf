// The overlay that lists the keys and what the pictures mean.
import { h, iconButton } from "./dom";

const SECTIONS: [title: string, rows: [keys: string[], meaning: string][]][] = [
  ["Move", [
    [["W", "S"], "Zoom in and out, about the pointer"],
    [["A", "D"], "Earlier and later"],
    [["↑", "↓"], "Scroll the tracks"],
    [["F"], "Zoom to the slice or the selection"],
    [["0"], "Show everything"],
    [["L"], "Follow a live capture"],
  ]],
  ["Mouse", [
    [["Wheel"], "Zoom; over the names, scroll"],
    [["Drag"], "Move; on the ruler, select a range"],
    [["Shift", "Drag"], "Select a range"],
    [["Shift", "Wheel"], "Earlier and later"],
    [["Click"], "Choose a slice, and see who woke it"],
    [["Double click"], "Zoom to a slice"],
  ]],
  ["Ask", [
    [["/"], "Search threads, by name or id"],
    [["M"], "Select the slice, or what is in view"],
    [["1 to 9"], "Choose a panel"],
    [["Esc"], "Clear the slice, the range, the filter"],
    [["T"], "Light or dark"],
  ]],
];

const LEGEND = [
  ["ran", "Running, in its process's colour"],
  ["kernel", "A kernel thread"],
  ["runnable", "Runnable, waiting for a CPU"],
  ["blocked", "Blocked, uninterruptibly"],
  ["gap", "Not seen: offline, lost or throttled"],
] as const;

export function helpDialog(): HTMLDialogElement {
  const dialog = h("dialog.help", { ariaLabel: "Help" },
    h("header", null, h("h2.grow", null, "Finding your way"),
      iconButton("close", "Close", () => dialog.close())),
    h("div.sections", null,
      ...SECTIONS.map(([title, rows]) => h("section", null, h("h3", null, title),
        ...rows.map(([keys, meaning]) => h("p", null,
          h("span.keys", null, ...keys.map((key) => h("kbd", null, key))), meaning)))),
      h("section", null, h("h3", null, "Read"), ...LEGEND.map(([look, meaning]) =>
        h("p", null, h("span.keys", null, h(`span.sample.${look}`)), meaning)))));
  dialog.onclick = ({ target }) => {
    if (target === dialog) dialog.close();
  };
  return dialog;
}
