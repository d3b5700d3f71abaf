// The bar at the top: what is open, how it goes, and what can be done with it.
import { call } from "./api";
import { switchTheme } from "./colours";
import { button, fill, h, icon, iconButton, notice, watcher } from "./dom";
import { Exporter } from "./exporter";
import * as format from "./format";
import { helpDialog } from "./help";
import { PANELS } from "./panels/dock";
import { changed, follow, isLive, store, update } from "./store";

function setConnecting(connecting: boolean): void {
  store.connecting = connecting;
  changed();
}

function primary(element: HTMLElement): HTMLElement {
  element.classList.add("primary");
  return element;
}

export class Bar {
  private readonly help = helpDialog();
  private readonly exporter = new Exporter();
  private readonly search = h("input", { type: "search", placeholder: "Search threads",
    ariaLabel: "Search threads", spellcheck: false });
  private readonly finder = h("label.finder", null, icon("search"), this.search,
    h("kbd", null, "/"));
  private readonly title = h("div.source");
  private readonly figures = h("span.note.figures");
  private readonly alarms = h("div.actions");
  private readonly actions = h("div.actions");
  private readonly progress = h("div.progress");
  private readonly looksOther = watcher();
  private readonly alarmsChanged = watcher();

  readonly banner = h("div.banner");
  readonly element = h("header.top", null,
    h("span.brand", null, h("span.logo", null, h("i"), h("i"), h("i")), "gavial"),
    this.title, this.figures, this.alarms, h("span.grow"), this.finder, this.actions,
    iconButton("theme", "Light or dark (T)", switchTheme),
    iconButton("help", "Help (?)", () => this.help.showModal()), this.progress, this.help,
    this.exporter.element);

  constructor() {
    this.search.oninput = () => update({ search: this.search.value });
    this.search.onkeydown = ({ key }) => {
      if (key === "Enter") store.reveal = "processes";
      if (key === "Escape") update({ search: "" });
      if (key === "Enter" || key === "Escape") this.search.blur();
      changed();
    };
    addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey ||
        (event.target as Element).closest("input, select, textarea, dialog")) return;
      const panel = PANELS[Number(event.key) - 1];
      if (panel) update({ panel: panel.name });
      else if (event.key === "/") this.search.select();
      else if (event.key === "?") this.help.showModal();
      else if (event.key === "t") switchTheme();
      else return;
      event.preventDefault();
    });
  }

  private drawActions(shown: boolean): void {
    const { phase, capture, from_board } = store.state;
    const stop = (): void => void call("stop").catch(() => undefined);
    if (!shown) {
      fill(this.actions,
        capture && button("Back to the capture", () => setConnecting(false), "back"));
      return;
    }
    fill(this.actions,
      isLive() && store.view.mode !== "follow" && button("Follow live", follow, "play"),
      phase === "live" && primary(button("Stop", stop, "stop")),
      phase === "stopping" && button("Stop waiting", stop, "stop"),
      from_board && h("a.button", { href: "capture", download: "" }, icon("download"), "Save"),
      !isLive() && button("Export", () => void this.exporter.show()),
      !isLive() && button("New capture", () => setConnecting(true), "plus"));
  }

  private drawAlarms(shown: boolean): void {
    const { lost = 0, warnings = [], cause, start = 0 } =
      (shown ? store.state.capture : null) ?? {};
    if (!this.alarmsChanged(lost, warnings.length, cause)) return;
    const alarm = (text: string, kind: string): HTMLElement =>
      h(`button.alarm.${kind}`, { type: "button", title: "See the ledger",
        onclick: () => update({ panel: "ledger" }) }, icon("warning"), text);
    fill(this.alarms, lost > 0 && alarm(`${format.counted(lost, "event")} lost`, "error"),
      warnings.length > 0 && alarm(format.counted(warnings.length, "note"), "warning"),
      cause && h("button", { type: "button", title: cause.description,
        onclick: () => update({ panel: "delays", mark: cause.time - start }) }, "Snapshot: why?"));
  }

  draw(shown: boolean): void {
    const { phase, capture, source = "", from_board, progress = 0, error, link_lost, resumes = 0,
      full } = store.state;
    const loading = shown && phase === "loading";
    this.finder.hidden = !shown;
    if (this.search.value !== store.view.search) this.search.value = store.view.search;
    this.progress.style.width = loading ? `${100 * progress}%` : "0";
    this.figures.textContent = !shown || !capture ? "" : [
      loading && `Loading ${Math.floor(100 * progress)}%`, capture.machine,
      format.counted(capture.tracks.cpu?.length ?? 0, "CPU"),
      format.duration(capture.duration, phase === "ended" ? 3 : 1), format.size(capture.size),
      resumes > 0 && `resumed ${format.counted(resumes, "time")}`,
    ].filter(Boolean).join(" · ");
    this.drawAlarms(shown);

    const problem = store.trouble ?? (shown && error);
    if (!this.looksOther(shown, phase, source, Boolean(capture), store.view.mode, problem,
      link_lost, full)) return;
    const name = from_board ? capture?.hostname : source.replace(/.*\//, "");
    document.title = shown && name ? `${name} – gavial` : "gavial";
    fill(this.title, shown && h("strong", { title: source }, name),
      shown && isLive() && h(link_lost ? "span.live.lost" : "span.live", null,
        link_lost ? "Reconnecting" : phase === "live" ? "Live" : "Stopping"));
    fill(this.banner, problem ? notice("error", problem) : link_lost && notice("warning", {
      cause: `the link to ${source} is down`,
      cure: "the board goes on capturing, and the view catches up once it answers again" }),
    shown && full && notice("warning", {
      cause: "the capture was stopped, since its file reached the size limit",
      cure: "start gavial ui with a larger --max-size" }));
    this.drawActions(shown);
  }
}
