// Whether the range can be trusted: `gavial check`.
import { button, h, sentence } from "../dom";
import * as format from "../format";
import { capture, showWithMargin } from "../store";
import { type Event, stackList } from "./events";
import { verdict } from "./ledger";
import { type Answer, cutNote, type Panel } from "./panel";
import { id } from "./report";
import { table, unfoldsInto } from "./table";

interface Finding {
  fails: boolean;
  text: string;
  cpu: number | null;
  from: number;
  to: number;
  before: Event | null;
  after: Event | null;
}

interface Check extends Answer {
  passed: boolean;
  checked: number;
  counts: Record<string, { failing: number; passing: number }>;
  findings: Finding[];
}

function side(title: string, event: Event | null): HTMLElement {
  return h("div.grow", null, h("b", null, title),
    h("p", null, event ? `${event.event} in ${format.name(event.comm)}` : "No event"),
    event && h("code", null, event.text), event && stackList(event.stack));
}

export const findingsPanel: Panel<Check> = {
  name: "findings",
  title: "Findings",
  command: "check",

  render({ passed, checked, counts, findings }) {
    const all = Object.values(counts).reduce((sum, one) => sum + one.failing + one.passing, 0);
    const { start } = capture();
    const zoom = ({ from, to }: Finding): void =>
      showWithMargin({ from: Math.min(from, to) - start, to: Math.max(from, to) - start }, 1);
    const text = passed
      ? `Passed: no loss, throttling or real disorder among ${format.counted(checked, "event")}.`
      : `Failed: ${findings.find(({ fails }) => fails)?.text ?? "events were lost"}.`;
    return [h("div.toolbar", null, verdict(passed, text)),
      cutNote(findings.length, all, "finding", "gavial check --limit 0"), findings.length > 0 &&
      table<Finding>("Findings", [
        { title: "Start", value: (row) => row.from,
          show: (row) => format.moment(row.from - start) },
        id("CPU", (row) => row.cpu),
        { title: "Verdict", kind: "text", value: (row) => row.fails ? "fails" : "harmless" },
        { title: "Finding", kind: "wide", value: (row) => sentence(row.text) },
      ], findings, (row, element) => unfoldsInto(element, [row.from, row.cpu, row.text], () =>
        [side("Before", row.before), side("After", row.after),
          button("Zoom to it", () => zoom(row), "search")]))];
  },
};
