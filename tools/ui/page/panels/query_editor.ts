// Where a query is written: the tables at hand, examples, and the queries that were run before.
import { decode, inquire } from "../api";
import { button, fill, h, watcher } from "../dom";
import { changed, store } from "../store";

interface Table {
  table: string;
  row: string;
  columns: { name: string; type: string }[];
}

const EXAMPLES: [title: string, query: string][] = [
  ["Run time by thread",
    "select comm, tid, sum(dur) as run_ns\nfrom slice\ngroup by comm, tid\norder by run_ns desc"],
  ["The longest runs", "select ts, dur, comm, cpu\nfrom slice\norder by dur desc\nlimit 100"],
  ["Wakeup latency over time", "select ts, dur as latency_ns, comm\nfrom wakeup\norder by ts"],
  ["Who wakes whom", "select waker_comm, comm, count(*) as wakeups,\n" +
    "  percentile(dur, 99) as p99_ns\nfrom wakeup\ngroup by waker_comm, comm\n" +
    "order by wakeups desc"],
  ["Uninterruptible sleeps",
    "select ts, dur, comm\nfrom state\nwhere state = 'uninterruptible'\norder by dur desc"],
  ["Runs in each 10 ms",
    "select min(ts) as ts, count(*) as runs\nfrom slice\ngroup by ts / 10000000"],
  ["The hottest functions", "select function, module, count(*) as samples\nfrom sample\n" +
    "group by function, module\norder by samples desc"],
  ["The slowest spans", "select ts, dur, name, comm\nfrom span\norder by dur desc\nlimit 100"],
];
const HISTORY = "gavial-queries";
const MOST_IN_HISTORY = 30;

let submitted = "";

/** The query that was last run, or "". */
export function submittedQuery(): string {
  return submitted;
}

function readHistory(): string[] {
  try {
    const kept: unknown = JSON.parse(localStorage.getItem(HISTORY) ?? "[]");
    return Array.isArray(kept) ? kept.filter((one): one is string => typeof one === "string") : [];
  } catch {
    return [];
  }
}

let history = readHistory();

const text = h("textarea", { ariaLabel: "Query", spellcheck: false,
  placeholder: "select comm, sum(dur) from slice group by comm",
  onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run(text.value);
  } });
const tables = h("div.tables", { ariaLabel: "Tables" });
const examples = h("select", { ariaLabel: "Examples" });
const earlier = h("select", { ariaLabel: "History" });

function offer(list: HTMLSelectElement, choices: [title: string, query: string][]): void {
  fill(list, h("option", { value: "", hidden: true }, list.ariaLabel),
    ...choices.map(([title, value]) => h("option", { value }, title)));
  list.disabled = !choices.length;
  list.onchange = () => {
    run(list.value);
    list.value = "";
  };
}

function offerHistory(): void {
  offer(earlier, history.map((query) => [query.replace(/\s+/g, " ").slice(0, 100), query]));
}

function run(query: string): void {
  text.value = query;
  submitted = query.trim() && query;
  changed();
  if (!submitted) return;
  history = [query, ...history.filter((one) => one !== query)].slice(0, MOST_IN_HISTORY);
  offerHistory();
  try {
    localStorage.setItem(HISTORY, JSON.stringify(history));
  } catch {
    // The history then lasts only as long as the page.
  }
}

function insert(name: string): void {
  const word = /^[a-z_]\w*$/i.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
  text.setRangeText(word, text.selectionStart, text.selectionEnd, "end");
  text.focus();
}

function listTable({ table, row, columns }: Table): HTMLElement {
  return h("details", null, h("summary", { title: `Each row is ${row}` }, table),
    ...columns.map(({ name, type }) => Object.assign(button(name, () => insert(name)),
      { title: `${type}; a click puts it into the query` })));
}

async function loadTables(session: number): Promise<void> {
  fill(tables);
  const answer = await inquire({ command: "sql", options: {} },
    () => session === store.state.session).catch(() => null);
  if (answer === null) return;
  const lines = answer.split("\n").filter(Boolean).map((line): unknown => JSON.parse(line));
  fill(tables, ...decode<Table[]>("sql", lines).map(listTable));
}

/** Puts the caret where an error's "line 1, column 8" is. */
export function pointAt(cause: string): void {
  const [, line, column] = /^line (\d+), column (\d+)/.exec(cause) ?? [];
  if (!line || text.value !== submitted) return;
  const lines = submitted.split("\n");
  const before = [...lines.slice(0, Number(line) - 1),
    Array.from(lines[Number(line) - 1] ?? "").slice(0, Number(column) - 1).join("")];
  const start = before.join("\n").length;
  text.focus();
  text.setSelectionRange(start, start + (/^[\w.]+/.exec(submitted.slice(start))?.[0].length ?? 1));
}

const stop = button("Stop", () => {
  submitted = "";
  changed();
}, "stop");
stop.classList.add("stop");

const element = h("div.editor", null, tables, h("div.writing", null, text,
  h("div.toolbar", null,
    Object.assign(button("Run", () => run(text.value), "play"), { title: "Ctrl+Enter" }),
    examples, earlier, stop)));
offer(examples, EXAMPLES);
offerHistory();

const sessionChanged = watcher();

export function editor(): HTMLElement {
  const { session } = store.state;
  if (sessionChanged(session)) void loadTables(session);
  return element;
}
