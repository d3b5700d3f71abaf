// Any question, in SQL: the rows of `gavial sql`, as a table, a histogram, a plot or a track.
import { button, type Child, empty, h, segments } from "../dom";
import * as format from "../format";
import { capture, showWithMargin, show, update } from "../store";
import { addIntervals, addValues, type Item } from "../tracks/result";
import { type Axis, histogram, plot } from "./charts";
import { type Answer, nothing, type Panel } from "./panel";
import { editor, pointAt, submittedQuery } from "./query_editor";
import { type Column, table } from "./table";

type Cell = number | string | null;

interface Result extends Answer {
  columns: string[];
  rows: Cell[][];
  cut: boolean;
}

type Form = "table" | "histogram" | "plot";

const AROUND_INSTANT = 500_000;

let form: Form = "table";
let measure = ""; // the column that a histogram, a plot or a track of values is of

const isTime = (name: string): boolean => /^(\w+_)?ts(_end)?$/i.test(name);
const isLength = (name: string): boolean => /^(dur|\w+_ns|(sum|min|max|avg)\(dur\))$/i.test(name);
const isId = (name: string): boolean => /^(\w+_)?(cpu|pid|u?tid|id)$/i.test(name);

/** A time before the capture is no timestamp, such as one from which the start was taken. */
function spell(name: string, cell: Cell): string {
  if (typeof cell !== "number") return cell ?? "–";
  const { start } = capture();
  if (isTime(name) && cell >= start - 1e9) return format.moment(cell - start, 1e3);
  if (isLength(name)) return format.duration(cell);
  return isId(name) || !Number.isInteger(cell) ? String(cell) : format.count(cell);
}

function axisOf(name: string): Axis {
  return { name, spell: (value) => isTime(name) ? spell(name, value)
    : format.quantity(value, isLength(name) ? "ns" : "") };
}

function numberIn(row: Cell[] | undefined, column: number): number | undefined {
  const cell = row?.[column];
  return typeof cell === "number" ? cell : undefined;
}

/** Which columns hold what. A place is -1 where there is no such column. */
class Shape {
  readonly numeric: string[];
  readonly measures: string[];
  readonly time: number;
  readonly length: number;
  readonly value: number;

  constructor(readonly result: Result) {
    const { columns, rows } = result;
    this.numeric = columns.filter((_, at) => rows.some((row) => typeof row[at] === "number"));
    const others = this.numeric.filter((name) => !isTime(name));
    this.measures = [...others.filter((name) => !isId(name)), ...others.filter(isId)];
    const place = (...names: (string | undefined)[]): number =>
      columns.indexOf(names.find((name) => name && this.numeric.includes(name)) ?? "\0");
    this.time = place("ts", this.numeric.find(isTime));
    this.length = place("dur");
    this.value = place(measure, this.measures[0]);
  }

  nameOf(column: number): string {
    return this.result.columns[column] ?? "";
  }

  jumpTo(row: Cell[] | undefined): void {
    const time = numberIn(row, this.time);
    if (time === undefined) return;
    const [from, length = 0] = [time - capture().start, numberIn(row, this.length)];
    if (length > 0) showWithMargin({ from, to: from + length }, 0.5);
    else show(from - AROUND_INSTANT, from + AROUND_INSTANT);
    update({ mark: from });
  }

  addTrack(): void {
    const { columns, rows } = this.result;
    const ofIntervals = this.length >= 0;
    const label = columns.findIndex((_, at) => typeof rows[0]?.[at] === "string");
    const name = submittedQuery().replace(/\s+/g, " ").trim();
    const items = rows.flatMap((row): Item[] => {
      const time = numberIn(row, this.time);
      const amount = numberIn(row, ofIntervals ? this.length : this.value);
      if (time === undefined || amount === undefined) return [];
      const from = time - capture().start;
      return [{ from, to: from + (ofIntervals ? Math.max(amount, 0) : 0),
        value: ofIntervals ? NaN : amount, label: String(row[label] ?? "Query"),
        facts: () => columns.map((column, at) => [column, spell(column, row[at] ?? null)]) }];
    });
    if (ofIntervals) addIntervals(name, items);
    else addValues(name, isLength(this.nameOf(this.value)) ? "ns" : "", items);
  }
}

function asTable(shape: Shape): HTMLElement {
  const columns = shape.result.columns.map((title, at): Column<Cell[]> => ({
    title, value: (row) => row[at] ?? null, show: (row) => spell(title, row[at] ?? null),
    ...shape.numeric.includes(title) ? {} : { kind: "text" } }));
  // The order of one query's result is not that of the next.
  const made = table(`Result of ${submittedQuery()}`, columns, shape.result.rows, (row, line) => {
    if (numberIn(row, shape.time) !== undefined) line.onclick = () => shape.jumpTo(row);
  });
  made.ariaLabel = "Result";
  return h("div.rows", null, made);
}

function asChart(shape: Shape): HTMLElement {
  const { value, time } = shape;
  if (value < 0) return empty("This result has no number to draw", "Select one, such as dur.");
  const other = shape.numeric.find((name) => name !== shape.nameOf(value));
  const across = time >= 0 || !other ? time : shape.result.columns.indexOf(other);
  const rows = shape.result.rows.filter((row) => numberIn(row, value) !== undefined &&
    (form === "histogram" || across < 0 || numberIn(row, across) !== undefined));
  const up = axisOf(shape.nameOf(value));
  if (!rows.length) return empty("No row has both numbers", "Choose another column.");
  if (form === "histogram") return histogram(rows.map((row) => numberIn(row, value) ?? 0), up);
  return plot(rows.map((row, at) => [numberIn(row, across) ?? at + 1, numberIn(row, value) ?? 0]),
    axisOf(shape.nameOf(across) || "row"), up, (at) => shape.jumpTo(rows[at]));
}

function toolbar(shape: Shape, redraw: () => void): HTMLElement {
  const { rows, cut } = shape.result;
  const measures = h("select", { ariaLabel: "Column", onchange() {
    measure = measures.value;
    redraw();
  } }, ...shape.measures.map((name) =>
    h("option", { value: name, selected: name === shape.nameOf(shape.value) }, name)));
  const track = button("Add as track", () => shape.addTrack(), "plus");
  track.disabled = shape.time < 0 || shape.value < 0;
  track.title = "For a result with ts and dur, or with ts and a value";
  return h("div.toolbar", null,
    segments<Form>([["table", "Table"], ["histogram", "Histogram"], ["plot", "Plot"]], form,
      (chosen) => {
        form = chosen;
        redraw();
      }),
    form !== "table" && shape.measures.length > 0 && measures,
    h("span.note.grow", null, cut ? `The first ${format.count(rows.length)} rows; gavial sql ` +
      "prints all" : format.counted(rows.length, "row")), track);
}

export const queryPanel: Panel<Result> = {
  name: "query",
  title: "Query",
  whole: true,
  command: "query",
  options: () => ({ query: submittedQuery() }),
  controls: editor,
  lack: () => submittedQuery() ? undefined : empty("Ask the capture anything, in SQL",
    "Choose an example, or write a query and press Ctrl+Enter."),

  afterFailure({ cause }) {
    pointAt(cause);
    return null;
  },

  render(result, redraw): Child[] {
    if (!result.rows.length) return [nothing(result, "The result has no row")];
    const shape = new Shape(result);
    return [h("div.result", null, toolbar(shape, redraw),
      form === "table" ? asTable(shape) : asChart(shape))];
  },
};
