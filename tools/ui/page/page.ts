// The GUI. The C side does all the reckoning, and this only asks and draws.
import "./styles/base.css";
import "./styles/connect.css";
import "./styles/panels.css";
import "./styles/timeline.css";

import { readAddress, writeAddress } from "./address";
import { Bar } from "./bar";
import { startTheme } from "./colours";
import { Connect } from "./connect/connect";
import { h } from "./dom";
import { Dock } from "./panels/dock";
import { onChange, store, update } from "./store";
import { startSync } from "./sync";
import { Timeline } from "./timeline/timeline";

const [bar, connect, timeline, dock] = [new Bar(), new Connect(), new Timeline(), new Dock()];
const workspace = h("main.workspace", { hidden: true }, timeline.element, dock.element);
document.body.append(bar.element, bar.banner, connect.element, workspace);

onChange(() => {
  const known = store.state.version > 0;
  const shown = Boolean(store.state.capture) && !store.connecting;
  workspace.hidden = !shown;
  document.body.dataset.phase = store.state.phase;
  bar.draw(shown);
  connect.draw(known && !shown);
  if (shown) {
    timeline.draw();
    dock.draw();
  }
  if (known) writeAddress();
});
// A pending writeAddress() may have put the old view back into the location by now.
addEventListener("hashchange", ({ newURL }) => update(readAddress(newURL)));
startTheme();
startSync();
