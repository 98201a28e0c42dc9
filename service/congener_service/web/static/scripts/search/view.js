/** The search view. Its modules communicate only through the store of `state.js`. */

import { initStructureEditor } from "./editor/editor.js";
import { initHistory } from "./history.js";
import { initOptionsBar } from "./options/bar.js";
import { initQueryBox } from "./query/box.js";
import { initListPanel } from "./query/list_panel.js";
import { initResults } from "./results/view.js";
import { initSearchRunner } from "./runner.js";

export function initSearchView() {
  initHistory();
  initQueryBox();
  initListPanel();
  initOptionsBar();
  initResults();
  initSearchRunner();
  initStructureEditor();
}
