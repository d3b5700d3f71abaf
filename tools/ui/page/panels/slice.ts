// The card of the chosen slice: whose it is, who woke them, and why it ended.
import { decode, inquire } from "../api";
import { colourOf } from "../colours";
import { button, type Child, facts, fill, h, iconButton, swatch, watcher } from "../dom";
import * as format from "../format";
import { changed, revealThread, showWithMargin, type Slice, store, update } from "../store";
import { describeTask } from "../tracks/cpu";

interface Cause {
  kind: "preempted" | "interrupt" | "softirq" | "thread";
  waited_ns: number;
  cpu: number;
  task: number;
  tid: number | null;
  comm: string | null;
}

interface Story {
  has_wakeups: boolean;
  cause: Cause | null;
  ending: string | null;
}

const ENDINGS: Record<string, string | undefined> = {
  preempted: "Was preempted",
  sleeping: "Went to sleep",
  uninterruptible: "Blocked, uninterruptibly",
  exited: "Exited",
};

function tell({ has_wakeups, cause, ending }: Story): [string, Child][] {
  const ended: [string, Child] = ["Then", ENDINGS[ending ?? ""]];
  if (!cause)
    return [["Woken by", has_wakeups ? "Not seen" : "Record with wakeups to see"], ended];
  const thread = `${format.name(cause.comm)} (${cause.tid ?? "?"})`;
  const who = { preempted: thread, thread, interrupt: "An interrupt", softirq: "A soft interrupt" };
  return [
    [cause.kind === "preempted" ? "Displaced by" : "Woken by",
      `${who[cause.kind]} on CPU ${cause.cpu}`],
    ["Waited", format.duration(cause.waited_ns)], ended];
}

export class SliceCard {
  readonly element = h("aside.slice", { hidden: true, ariaLabel: "Chosen slice" });
  private readonly isOther = watcher();
  private readonly looksOther = watcher();
  private story: Story | null = null;

  private async ask(slice: Slice): Promise<void> {
    const options = { from: `+${slice.from}ns`, to: `+${slice.to}ns`, task: slice.task };
    const text = await inquire({ command: "slice", options },
      () => this.wanted === JSON.stringify(slice));
    if (text === null) return;
    const { cause } = (this.story = decode<Story>("slice", JSON.parse(text)));
    store.arrow = cause && cause.kind !== "preempted" ? { time: slice.from - cause.waited_ns,
      cpu: cause.cpu, task: cause.kind === "thread" ? cause.task : -1 } : null;
    changed();
  }

  private get wanted(): string {
    return JSON.stringify(store.view.slice);
  }

  draw(): void {
    const { slice } = store.view;
    this.element.hidden = !slice;
    if (this.isOther(slice, store.state.session)) {
      this.story = store.arrow = null;
      changed();
      if (slice) this.ask(slice).catch(() => undefined);
    }
    const task = slice ? store.tasks.get(slice.task) : undefined;
    if (!slice || !this.looksOther(slice, this.story, task?.comm, colourOf(task))) return;
    const { title, facts: names } = describeTask(task);
    const from = store.arrow?.time ?? slice.from;
    fill(this.element,
      h("header", null, swatch(colourOf(task)), h("strong.grow", null, title),
        iconButton("close", "Close (Esc)", () => update({ slice: null }))),
      facts([...names, ["Ran", `${format.duration(slice.to - slice.from)} on CPU ${slice.cpu}`],
        ["Start", format.moment(slice.from)], ...(this.story ? tell(this.story) : [])]),
      h("footer", null, button("Zoom", () => showWithMargin({ from, to: slice.to }, 0.5)),
        button("Select", () => update({ selection: { from: slice.from, to: slice.to } })),
        task && button("Show thread", () => revealThread(task.id, task.process))));
  }
}
