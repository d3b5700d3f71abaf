// Finds a board, says how it is, and starts or joins a capture.
import { call, problemOf } from "../api";
import { button, fill, h, icon, iconButton, notice, type Problem, watcher } from "../dom";
import * as format from "../format";
import { store } from "../store";
import type { Entry } from "./files";
import { type Flight, flightRecorder } from "./flight";
import { keyForm, type Locked } from "./key";
import { type Options, Settings } from "./settings";
import { Surplus } from "./surplus";

export interface Remembered {
  target: string;
  options: Options;
}

interface Status {
  hostname: string;
  version: string;
  captures: { id: number; mode: string; age_ns: number; readers: number }[];
  checks: { name: string; verdict: string; detail: string; cure: string }[];
  flight?: Flight;
  flight_trouble?: Problem;
}

function waiting(text: string): HTMLElement {
  return h("p.waiting", { role: "status" }, h("span.spinner"), text);
}

function checks(status: Status): HTMLElement[] {
  const rows = (verdicts: string[]): HTMLElement[] => status.checks
    .filter(({ verdict }) => verdicts.includes(verdict))
    .map(({ name, verdict, detail, cure }) => verdict === "ok"
      ? h("p.check", null, icon("check"), h("b", null, name), h("span.note", null, detail))
      : notice(verdict === "missing" ? "error" : "warning", { cause: `${name}: ${detail}`, cure }));
  const [limited, fine] = [rows(["limited"]), rows(["ok"])];
  const summary = `${format.counted(fine.length, "check")} passed` +
    (limited.length ? `, ${format.counted(limited.length, "limit")} found` : "");
  return [...rows(["missing"]),
    h("details", null, h("summary", null, summary), ...limited, ...fine)];
}

export class Board {
  private readonly address = h("input.grow", { ariaLabel: "The board's address", required: true,
    placeholder: "my-board, 10.0.0.7:9797, ssh://root@my-board or local", spellcheck: false });
  private readonly list = h("div");
  private readonly status = h("div");
  private readonly outcome = h("div");
  private readonly stateChanged = watcher();
  private boards: Remembered[] = [];
  private recent: Entry[] = [];
  private turn = 0;

  readonly element = h("section.card", null, h("h2", null, "Watch a board"),
    h("p.note", null, "One that runs ", h("code", null, "gaviald"), ", or that ssh reaches."),
    h("form.line", { onsubmit: (event: Event) => {
      event.preventDefault();
      void this.connect(this.address.value.trim());
    } }, this.address, h("button", null, "Connect")), this.status, this.outcome, this.list);

  constructor(private readonly forget: (target: string) => void) {}

  showPlaces(boards: Remembered[], recent: Entry[]): void {
    this.boards = boards;
    this.recent = recent;
    const item = (target: string, note: string, removable: boolean): HTMLElement =>
      h("div.pair", null, h("button.item", { type: "button",
        onclick: () => void this.connect(target) }, icon("board"), h("span.name", null, target),
      h("span.note", null, note)),
      removable && iconButton("close", `Forget ${target}`, () => this.forget(target)));
    fill(this.list, h("h3", null, "Boards"), h("div.list", null,
      ...boards.filter(({ target }) => target !== "local").map(({ target }) =>
        item(target, "", true)), item("local", "this machine", false)));
    this.address.focus();
  }

  /** The second click of a double click must not start a second capture in place of the first. */
  private setBusy(busy: boolean): void {
    this.status.inert = busy;
  }

  /** If the request is taken, the form stays busy until `draw` sees how the start ends. */
  private async open(request: object): Promise<void> {
    if (this.status.inert && "source" in request) return;
    this.setBusy(true);
    try {
      await call("open", request);
    } catch (failure) {
      this.setBusy(false);
      fill(this.outcome, notice("error", problemOf(failure)));
    }
  }

  private offer(source: string, status: Status): void {
    const last = this.boards.find(({ target }) => target === source);
    const start = h("button.primary", null);
    const surplus = new Surplus(this.recent);
    const settings = new Settings(source, last?.options, (flight) => {
      fill(start, icon("play"), flight ? "Start the flight recorder" : "Start capture");
      surplus.show(!flight);
    });
    const steer = (ask: string, options?: Options): void => void this.steer(source, ask, options);
    fill(this.status, h("div.found", null,
      h("p.title", null, h("span.dot"), h("strong", null, status.hostname),
        h("span.note", null, `gaviald ${status.version}`)), ...checks(status),
      status.flight_trouble && notice("warning", status.flight_trouble),
      ...status.flight ? flightRecorder(status.flight, steer,
        (snapshot) => void this.open({ source, snapshot })) : [],
      ...status.captures.map(({ id, mode, age_ns, readers }) => h("p.running", null,
        h("span.grow", null, h("b", null, `Capture ${id} is running`), h("span.note", null,
          ` · ${mode.replace("_", "-")}, ${format.duration(age_ns, 0)} old, ` +
          format.counted(readers, "reader"))),
        button("Join", () => void this.open({ source, join: id })))),
      h("form", { onsubmit: (event: Event) => {
        event.preventDefault();
        if (settings.flight) steer("fly", settings.options());
        else void this.open({ source, options: settings.options(), delete: surplus.names() });
      } }, settings.element, surplus.element, start)));
    start.focus();
  }

  /** A refusal leaves the form as it was filled. */
  private async steer(target: string, ask: string, options?: Options): Promise<void> {
    if (this.status.inert) return;
    const turn = ++this.turn;
    this.setBusy(true);
    fill(this.outcome, waiting(`Asking ${target}…`));
    try {
      const answer = await call<Status | Locked>("probe", { target, ask, options });
      if (turn === this.turn) this.show(target, answer);
    } catch (failure) {
      if (turn === this.turn) fill(this.outcome, notice("error", problemOf(failure)));
    }
    if (turn === this.turn) this.setBusy(false);
  }

  private show(target: string, answer: Status | Locked): void {
    fill(this.outcome);
    if ("locked" in answer) {
      fill(this.status, keyForm(target, answer, () => void this.connect(target)));
      this.status.querySelector("input")?.focus();
    } else this.offer(target, answer);
  }

  async connect(target: string): Promise<void> {
    const turn = ++this.turn;
    this.address.value = target;
    this.setBusy(false);
    fill(this.outcome);
    fill(this.status, waiting(`Reaching ${target}…`));
    try {
      const answer = await call<Status | Locked>("probe", { target });
      if (turn === this.turn) this.show(target, answer);
    } catch (failure) {
      if (turn === this.turn) fill(this.status, notice("error", problemOf(failure)));
    }
  }

  /** How the start of a capture goes. */
  draw(): void {
    const { session, phase, source = "", error, capture } = store.state;
    if (!this.stateChanged(session, phase, Boolean(capture))) return;
    if (capture || phase === "failed" || phase === "none") this.setBusy(false);
    const cancel = button("Cancel", () => void this.open({}));
    fill(this.outcome, phase === "failed" && error && notice("error", error),
      !capture && phase !== "failed" && phase !== "none" &&
      h("div.line", null, waiting(phase === "loading" ? `Reading ${source}…`
        : `Waiting for ${source}… A one-shot or flight capture shows once it ends.`),
        phase === "connecting" && button("Stop now", () => void call("stop")), cancel));
    if (phase === "failed" && store.state.from_board) this.address.value ||= source;
  }
}
