// The first screen.
import { call } from "../api";
import { h } from "../dom";
import { store } from "../store";
import { Board, type Remembered } from "./board";
import { type Entry, Files } from "./files";

export class Connect {
  private readonly board = new Board((target) => void this.list(target));
  private readonly files = new Files();
  private browsed = false;

  readonly element = h("main.connect", { hidden: true },
    h("h1", null, "What is every CPU doing?"),
    h("div.cards", null, this.board.element, this.files.element));

  private async list(forget = ""): Promise<void> {
    const places = await call<{ boards: Remembered[]; recent: Entry[] }>("places", { forget });
    this.board.showPlaces(places.boards, places.recent);
    this.files.showRecent(places.recent);
    const { from_board, source, capture } = store.state;
    if (!forget && from_board && source && capture) await this.board.connect(source);
  }

  draw(shown: boolean): void {
    if (shown && this.element.hidden) {
      this.list().catch(() => undefined);
      if (!this.browsed) void this.files.enter(".");
      this.browsed = true;
    }
    this.element.hidden = !shown;
    this.board.draw();
  }
}
