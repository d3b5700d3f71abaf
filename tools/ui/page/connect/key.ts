// Takes a board's key, once: the C side keeps it as `gavial key add` does.
import { call, problemOf } from "../api";
import { fill, h, notice, type Problem } from "../dom";

export interface Locked {
  locked: Problem;
  refused: boolean;
}

export function keyForm(target: string, { locked, refused }: Locked, then: () => void): Element {
  const input = h("input.grow", { type: "password", ariaLabel: "The board's key", required: true,
    placeholder: "64 hexadecimal digits", autocomplete: "off" });
  const trouble = h("div", null, notice(refused ? "error" : "warning", { cause: locked.cause,
    cure: "paste the contents of /etc/gavial/key on the board; this host will remember it" }));
  const submit = (event: Event): void => {
    event.preventDefault();
    call("key", { target, key: input.value })
      .then(then, (failure: unknown) => fill(trouble, notice("error", problemOf(failure))));
  };
  return h("div.found", null, trouble,
    h("form.line", { onsubmit: submit }, input, h("button.primary", null, "Use this key")));
}
