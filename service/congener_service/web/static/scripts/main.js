/** Entry point: initializes the modules, and routes between the two views. */

import { appStore, getViewFromUrl, refreshLibraries } from "./app_state.js";
import { initAuthentication } from "./auth.js";
import { getElement } from "./dom.js";
import { initLibrariesView } from "./libraries/view.js";
import { initMenus } from "./menus.js";
import { showErrorWithRetry } from "./notifications.js";
import { initSearchView } from "./search/view.js";
import { initTheme } from "./theme.js";

initTheme();
initMenus();
initAuthentication();
appStore.subscribe(["view"], ({ view }) => {
  for (const name of ["search", "libraries"]) {
    getElement(name).hidden = name !== view;
    getElement(`to-${name}`).ariaCurrent = name === view ? "page" : null;
  }
});
appStore.subscribe(["error"], ({ error }) =>
  showErrorWithRetry(getElement("service-error"), error, refreshLibraries),
);
initSearchView();
initLibrariesView();
addEventListener("hashchange", () => {
  appStore.update({ view: getViewFromUrl() });
  refreshLibraries();
});
refreshLibraries();
