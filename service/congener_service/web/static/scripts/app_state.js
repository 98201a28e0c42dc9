/** The state that both views share: the active view, the theme, the key's role and the library list. */

import { getAccess, listLibraries } from "./api.js";
import { ServiceError } from "./http.js";
import { Store } from "./store.js";

/** @import { Access, LibraryList } from "./api.js" */

/**
 * @typedef {object} AppState
 * @property {"search" | "libraries"} view
 * @property {boolean} [isDarkTheme]
 * @property {Access} [access] Undefined until the service has responded, as is `libraryList`.
 * @property {LibraryList} [libraryList]
 * @property {ServiceError} [error] The error of the last refresh.
 */

/** @type {() => AppState["view"]} */
export const getViewFromUrl = () => (location.hash === "#libraries" ? "libraries" : "search");

/** @type {Store<AppState>} */
export const appStore = new Store({ view: getViewFromUrl() });

let refreshCount = 0;

/** Fetch the key's role and the library list. Only the latest call updates the store. */
export async function refreshLibraries() {
  const refreshNumber = ++refreshCount;
  const changes = await Promise.all([getAccess(), listLibraries()]).then(
    ([access, libraryList]) => ({ access, libraryList, error: undefined }),
    (error) => {
      if (error instanceof ServiceError) return { error };
      throw error;
    },
  );
  if (refreshNumber === refreshCount) appStore.update(changes);
}
