/** Runs the searches: each change to the input aborts the last search and starts one. */

import { appStore } from "../app_state.js";
import { ServiceError } from "../http.js";
import { createSignalRenewer, waitForTimeout } from "../tasks.js";
import { showBuildProgress } from "./build_progress.js";
import { browseLibraries, searchInMode } from "./modes.js";
import { createContext } from "./options/context.js";
import { getSelectedRow, loadList } from "./query/list.js";
import { searchText } from "./query/resolver.js";
import { QueryError, isListText } from "./query/text.js";
import { prefetchDepictions } from "./results/depictions.js";
import { INPUT_KEYS, repeatSearch, searchStore } from "./state.js";

/** @import { SearchState } from "./state.js" */

/** A change is searched immediately, unless it is within this interval of the previous one. */
const DEBOUNCE_MILLISECONDS = 60;

const renewSignal = createSignalRenewer();
let lastChangeTime = -Infinity;

export function initSearchRunner() {
  searchStore.subscribe([...INPUT_KEYS, "revision"], runSearch);
  let lastTrigger = "";
  appStore.subscribe(["view", "libraryList"], ({ view, libraryList }) => {
    // Each navigation fetches the list again, which alone must not repeat the search.
    const sizes = libraryList?.libraries.map(({ name, compounds }) => [name, compounds]);
    const trigger = JSON.stringify([view, sizes]);
    if (trigger !== lastTrigger || searchStore.state.error) repeatSearch();
    lastTrigger = trigger;
  });
}

/** @param {SearchState} state */
async function runSearch(state) {
  const signal = renewSignal();
  const { view, libraryList } = appStore.state;
  if (!libraryList?.libraries.length) return searchStore.update({ result: undefined, hits: [] });
  if (view !== "search") return;
  searchStore.update({ isSearching: true });
  const shouldDebounce = performance.now() - lastChangeTime < DEBOUNCE_MILLISECONDS;
  lastChangeTime = performance.now();
  try {
    if (shouldDebounce) await waitForTimeout(DEBOUNCE_MILLISECONDS, signal);
    const searchPromise = executeSearch(state, signal);
    showBuildProgress(searchPromise, state.libraries);
    const result = await searchPromise;
    await prefetchDepictions(result, signal);
    const { hits, next } = result;
    searchStore.update({ result, hits, next, error: undefined, isSearching: false });
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof ServiceError)) throw error;
    searchStore.update({ error, isSearching: false });
  }
}

/**
 * @param {SearchState} state
 * @param {AbortSignal} signal
 */
async function executeSearch(state, signal) {
  const listSource = state.file ?? (isListText(state.text) ? state.text : undefined);
  if (listSource === undefined) {
    searchStore.update({ list: undefined, listFilter: "all" });
    const context = createContext(state, signal);
    return state.text.trim() ? searchText(context, state.text) : browseLibraries(context);
  }
  const row = getSelectedRow(await loadList(listSource, signal), state.listIndex);
  if (!row.query) throw new QueryError(row.error ?? "");
  return searchInMode(createContext(state, signal), row.query);
}
