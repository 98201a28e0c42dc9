/** Keeps the search input in the browser's history: a file in memory, the rest in the URL. */

import { getViewFromUrl } from "../app_state.js";
import { getElement } from "../dom.js";
import { getFileKey } from "./query/text.js";
import { INPUT_KEYS, searchStore, setQuery } from "./state.js";
import { parseUrlState, serializeUrlState } from "./url_state.js";

/** Browsers limit the rate of `replaceState`, so it is not called for each keystroke. */
const SAVE_DELAY_MILLISECONDS = 200;

/** The last fragment read or written. If `location.hash` differs, a navigation is pending. */
let appliedFragment = "";
let saveTimer = 0;
/** @type {Map<string, File>} By the key in a history entry, which cannot hold a file itself. */
const files = new Map();

export function initHistory() {
  restoreInput();
  addEventListener("popstate", restoreInput);
  searchStore.subscribe(INPUT_KEYS, (state) => {
    getElement("to-search", "a").href = serializeUrlState(state);
    clearTimeout(saveTimer);
    saveTimer = setTimeout(saveInput, SAVE_DELAY_MILLISECONDS);
  });
  searchStore.subscribe(["result"], ({ result }) => result && saveInput());
  getElement("to-libraries").addEventListener("click", saveInput);
}

/**
 * Search with `query` in a new history entry, so that Back returns to the current search.
 * @param {string | File} query
 * @param {import("./state.js").Mode} [mode]
 */
export function navigateToQuery(query, mode) {
  saveInput();
  history.pushState(null, "");
  setQuery(query, mode);
  saveInput();
  scrollTo({ top: 0 });
}

function saveInput() {
  if (getViewFromUrl() !== "search" || location.hash !== appliedFragment) return;
  const { file } = searchStore.state;
  const fileKey = file && getFileKey(file);
  if (file) files.set(getFileKey(file), file);
  history.replaceState({ fileKey }, "", serializeUrlState(searchStore.state));
  appliedFragment = location.hash;
}

function restoreInput() {
  if (getViewFromUrl() !== "search") return;
  appliedFragment = location.hash;
  // The header's link creates an entry without the file, and must not discard it.
  if (!history.state && appliedFragment === serializeUrlState(searchStore.state)) saveInput();
  else
    searchStore.update({
      ...parseUrlState(appliedFragment),
      file: files.get(history.state?.fileKey),
    });
}
