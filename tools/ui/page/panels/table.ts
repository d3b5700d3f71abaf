// A table that sorts by a click on a heading, and shows its rows a few hundred at a time.
import { button, type Child, fill, h } from "../dom";
import * as format from "../format";
import { store } from "../store";

export interface Column<Row> {
  title: string;
  hint?: string;
  kind?: "text" | "wide" | "code"; // a figure, if it is not given
  value: (row: Row) => number | string | null;
  show?: (row: Row) => Child;
}

const AT_A_TIME = 200;

// By a table's name, so that its order outlives each new answer.
const orders = new Map<string, { title: string; falling: boolean }>();
const unfolded = new Set<string>();

export function meter(share: number, colour?: string): HTMLElement {
  const style = `width:${Math.min(100, 100 * share)}%;${colour ? `background:${colour}` : ""}`;
  return h("span.meter", null, h("span.bar", null, h("span", { style })),
    h("span", null, format.percent(share)));
}

function cell<Row>(column: Column<Row>, row: Row): HTMLElement {
  const value = column.value(row);
  const plain = typeof value === "number" ? format.count(value) : value ?? "–";
  const element = h(`td.${column.kind ?? "figure"}`, null, column.show ? column.show(row) : plain);
  if (value !== null) element.dataset.value = element.title = String(value);
  return element;
}

function sorted<Row>(rows: Row[], column: Column<Row>, falling: boolean): Row[] {
  return [...rows].sort((left, right) => {
    const [a, b] = [column.value(left) ?? -1, column.value(right) ?? -1];
    return (falling ? -1 : 1) * (typeof a === "number" && typeof b === "number" ? a - b
      : String(a).localeCompare(String(b)));
  });
}

/** `adorn` may give each row's element its handlers. */
export function table<Row>(
  name: string,
  columns: Column<Row>[],
  rows: Row[],
  adorn?: (row: Row, element: HTMLElement) => void,
): HTMLElement {
  const element = h("table", { ariaLabel: name });
  let limit = AT_A_TIME;
  const heading = (column: Column<Row>): HTMLElement => {
    const order = orders.get(name);
    const chosen = order?.title === column.title;
    return h(`th.${column.kind ?? "figure"}`, { title: column.hint ?? "", scope: "col",
      ariaSort: chosen ? order.falling ? "descending" : "ascending" : null },
    button(column.title, () => {
      orders.set(name, { title: column.title, falling: chosen ? !order.falling : !column.kind });
      draw();
      element.querySelector<HTMLElement>("[aria-sort] button")?.focus();
    }));
  };
  const line = (row: Row): HTMLElement => {
    const made = h("tr", null, ...columns.map((column) => cell(column, row)));
    adorn?.(row, made);
    if (made.onclick) {
      made.tabIndex = 0;
      made.onkeydown = ({ key, target }) => {
        if (key === "Enter" && target === made) made.click();
      };
    }
    return made;
  };
  function draw(): void {
    const order = orders.get(name);
    const by = columns.find(({ title }) => title === order?.title);
    const shown = (by && order ? sorted(rows, by, order.falling) : rows).slice(0, limit);
    const more = button(`Show more of the ${format.count(rows.length)}`, () => {
      limit *= 4;
      draw();
    });
    fill(element, h("thead", null, h("tr", null, ...columns.map(heading))),
      h("tbody", null, ...shown.map(line)), rows.length > limit &&
      h("tfoot", null, h("tr", null, h("td", { colSpan: columns.length }, more))));
  }
  draw();
  return element;
}

/**
 * Makes a click on a row show more under it, and a second one hide that. `identity` tells the row
 * from all others, so that it is still open in the next answer.
 */
export function unfoldsInto(row: HTMLElement, identity: unknown[], more: () => Child[]): void {
  const key = JSON.stringify([store.state.session, ...identity]);
  const unfold = (): void => row.after(h("tr.details", null,
    h("td", { colSpan: row.children.length }, h("div", null, ...more()))));
  row.onclick = () => {
    if (unfolded.delete(key)) {
      if (row.nextElementSibling?.matches(".details")) row.nextElementSibling.remove();
    } else {
      unfolded.add(key);
      unfold();
    }
  };
  // By then the row is in its table.
  if (unfolded.has(key)) queueMicrotask(unfold);
}
