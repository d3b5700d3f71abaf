// The panels under the timeline. They are about the selected range, or else about what is in view.
import { inquire, type Inquiry, problemOf, type Range } from "../api";
import { button, type Child, clamp, fill, h, iconButton, notice, watcher } from "../dom";
import * as format from "../format";
import {
  capture, changed, extent, isLive, showWithMargin, store, update, type View,
} from "../store";
import { drag } from "../timeline/canvas";
import { comparePanel } from "./compare";
import { countersPanel } from "./counters";
import { delaysPanel } from "./delays";
import { eventsPanel } from "./events";
import { findingsPanel } from "./findings";
import { flamePanel } from "./flame";
import { functionsPanel } from "./functions";
import { latencyPanel } from "./latency";
import { ledgerPanel } from "./ledger";
import { migrationsPanel } from "./migrations";
import { type Answer, hasGap, type Panel } from "./panel";
import { queryPanel } from "./query";
import { cpusPanel, processesPanel, threadsPanel } from "./report";
import { SliceCard } from "./slice";
import { spansPanel } from "./spans";
import { loadTasks } from "./tasks";

export const PANELS: Panel[] = [threadsPanel, processesPanel, cpusPanel, latencyPanel,
  delaysPanel, eventsPanel, functionsPanel, flamePanel, countersPanel, spansPanel,
  migrationsPanel, comparePanel, queryPanel, findingsPanel, ledgerPanel];

const SETTLING_MS = 120; // a view that is still moving is not asked about
const LIVE_REFRESH_MS = 1000;
const IN_USE_MS = 2500; // after the pointer moved in a panel, which must then hold still
const IN_USE = ":is(select, input):focus, tr.details, .fade"; // a refresh would undo these

function shownPanel(): Panel {
  return PANELS.find(({ name }) => name === store.view.panel) ?? threadsPanel as Panel;
}

/** How the range follows the view, if none is selected. */
function panelMode(): View["mode"] {
  return shownPanel().whole ? "all" : store.view.mode;
}

export function panelRange(): Range {
  const { selection, from, to } = store.view;
  const range = selection ?? (panelMode() === "all" ? { from: 0, to: extent() } : { from, to });
  return { from: Math.round(range.from), to: Math.round(range.to) };
}

/** A range that reaches an end of the capture is like one without --from or --to. */
function inquiryOf(panel: Panel): Inquiry {
  const { from, to } = panelRange();
  return { command: panel.command, ...panel.files?.(), options: {
    from: from > 0 && `+${from}ns`, to: to < capture().duration && `+${to}ns`,
    pid: store.view.only.join(), ...panel.options?.() } };
}

function parse(panel: Panel, text: string): unknown {
  const documents = text.split("\n").filter(Boolean).map((line): unknown => JSON.parse(line));
  return panel.lines ? documents : documents[0];
}

/** What weakens a result. The capture's own warnings are in the bar and the Ledger. */
function caveats(panel: Panel, result: Partial<Answer>): Child {
  const gaps = panel.gaps?.(result) ?? result.gaps ?? [];
  const own = (result.warnings ?? [])
    .filter(({ cause }) => !capture().warnings.some((one) => one.cause === cause));
  const summary = [hasGap({ gaps }) && "A gap touches this range",
    own.length > 0 && format.counted(own.length, "warning")].filter(Boolean).join(" · ");
  return summary && h("details.hints", null, h("summary", null, summary),
    hasGap({ gaps }) && notice("warning", { cause: "events were not seen in a part of this range",
      cure: "what happened there is unknown; the Ledger lists the gaps" }),
    ...own.map((warning) => notice("warning", warning)));
}

export class Dock {
  private readonly tabs = PANELS.map((panel) => h("button", { type: "button", role: "tab",
    onclick: () => update({ panel: panel.name }) }, panel.title));
  private readonly scope = h("div.scope");
  private readonly progress = h("div.progress");
  private readonly body = h("div.body", { role: "tabpanel" });
  private readonly controls = h("div.controls");
  private readonly caveats = h("div.caveats");
  private readonly card = new SliceCard();
  private readonly splitter = h("div.splitter", { role: "separator", tabIndex: 0,
    ariaLabel: "Height of the panels" });

  readonly element = h("section.dock", { ariaLabel: "Panels" }, this.splitter,
    h("header", null, h("div.tabs", { role: "tablist" }, ...this.tabs), this.scope, this.progress),
    this.caveats, h("div.panes", null, this.controls, this.body, this.card.element));

  private readonly scopeChanged = watcher();
  private readonly subjectChanged = watcher();
  private readonly panelChanged = watcher();
  private readonly grew = watcher();
  private turn = 0;
  private busy = false;
  private heldUntil = 0; // a live panel is not refreshed before this

  constructor() {
    const resize = (height: number): void => {
      this.element.style.height = `${clamp(height, 38, innerHeight - 180)}px`;
    };
    this.body.onpointermove = this.body.onwheel = () => {
      this.heldUntil = performance.now() + IN_USE_MS;
    };
    this.splitter.onpointerdown = (press) =>
      drag(press, (event) => resize(innerHeight - event.clientY));
    this.splitter.onkeydown = ({ key }) =>
      resize(this.element.offsetHeight + (key === "ArrowUp" ? 40 : key === "ArrowDown" ? -40 : 0));
  }

  private drawScope(): void {
    const [{ selection, only }, mode] = [store.view, panelMode()];
    if (!this.scopeChanged(selection, only, mode === "all", store.tasks.size > 0)) return;
    const names = only.map((tid) => {
      const task = [...store.tasks.values()].find((known) => known.tid === tid);
      return task ? `${format.name(task.comm)} (${tid})` : String(tid);
    });
    const length = selection ? selection.to - selection.from : 0;
    fill(this.scope,
      only.length > 0 && h("span.chip", null, h("span", null, `Only ${names.join(", ")}`),
        iconButton("close", "Clear the filter", () => update({ only: [] }))),
      selection ? h("span.chip", null,
        Object.assign(button(`${format.duration(length)} selected, from ` +
          format.moment(selection.from, length / 100), () => showWithMargin(selection)),
        { title: "Zoom to it (F)" }),
        iconButton("close", "Clear the selection", () => update({ selection: null })))
        : h("span.note", null, h("b", null, mode === "all" ? "Whole capture" : "In view"),
          h("span.advice", null, " · drag on the ruler to select a range")));
  }

  private show(...children: Child[]): void {
    if (this.body.matches(":hover")) store.highlight = null;
    const list = (): Element | null => this.body.querySelector(".columns > .grow");
    const top = list()?.scrollTop ?? 0;
    fill(this.body, ...children);
    if (top) list()?.scrollTo({ top });
  }

  private showCaveats(content?: Child): void {
    const open = this.caveats.querySelector("details")?.open ?? false;
    fill(this.caveats, content);
    this.caveats.querySelector("details")?.toggleAttribute("open", open);
  }

  private async ask(panel: Panel, turn: number): Promise<void> {
    const current = (): boolean => turn === this.turn && Boolean(store.state.capture);
    if (!current()) return;
    try {
      const text = await inquire(inquiryOf(panel), (progress) => {
        if (current()) this.progress.style.width = `${100 * progress}%`;
        return current();
      });
      if (text !== null && panel.findsTracks) await loadTasks();
      if (text === null || !current()) return;
      const result = parse(panel, text);
      const draw = (): void => this.show(...panel.render(result, draw));
      draw();
      if (!panel.showsLedger) this.showCaveats(caveats(panel, result as Partial<Answer>));
    } catch (failure) {
      if (current()) this.showCaveats();
      const problem = problemOf(failure);
      if (current()) this.show(notice("error", problem), panel.afterFailure?.(problem));
    }
    if (current()) this.rest();
  }

  private rest(): void {
    this.busy = false;
    this.heldUntil = performance.now() + LIVE_REFRESH_MS;
    this.body.ariaBusy = "false";
    this.body.classList.remove("stale");
    this.progress.style.width = "0";
    changed();
  }

  private start(panel: Panel, delay: number): void {
    const turn = ++this.turn;
    const lack = panel.lack?.();
    if (lack) {
      this.showCaveats();
      this.show(lack);
      this.rest();
      return;
    }
    this.busy = true;
    this.body.ariaBusy = "true";
    setTimeout(() => void this.ask(panel, turn), delay);
  }

  draw(): void {
    const { view, state } = store;
    const panel = shownPanel();
    this.tabs.forEach((tab, at) => (tab.ariaSelected = String(PANELS[at] === panel)));
    this.drawScope();
    this.card.draw();

    const moving = !view.selection && panelMode() !== "free";
    const other = this.panelChanged(state.session, panel.name);
    if (other) fill(this.controls, panel.controls?.());
    if (other) this.show();
    if (other) this.showCaveats();
    if (other) this.body.scrollTop = 0;
    if (isLive() && !capture().duration) return;
    if (this.subjectChanged(state.session, panel.name, panel.options?.(), panel.files?.(),
      view.only, state.phase, moving ? panelMode() : panelRange())) {
      this.body.classList.add("stale");
      // Reading it twice at once would only slow the load.
      if (state.phase !== "loading" || !moving) this.start(panel, other ? 0 : SETTLING_MS);
    } else if (isLive() && !this.busy && !this.body.querySelector(IN_USE) &&
      performance.now() > this.heldUntil &&
      this.grew(moving ? capture().duration : Math.min(capture().duration, panelRange().to))) {
      this.start(panel, 0);
    }
  }
}
