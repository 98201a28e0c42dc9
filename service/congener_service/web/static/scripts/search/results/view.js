/** Renders the store's result, and loads its further pages. */

import { findCompounds } from "../../api.js";
import { appStore } from "../../app_state.js";
import { getElement } from "../../dom.js";
import { ServiceError } from "../../http.js";
import { showErrorWithRetry } from "../../notifications.js";
import { isAbortError } from "../../tasks.js";
import { PAGE_SIZE } from "../modes.js";
import { searchStore } from "../state.js";
import { createDepictionContainer, getQueryStructure } from "./depictions.js";
import { HitGrid } from "./grid.js";
import { initOverview, renderOverview } from "./overview.js";
import { initSelection } from "./selection.js";
import { initToolbar } from "./toolbar.js";

/** Hits fade only during a slow search or a persistent error, so typing causes no flicker. */
const FADE_DELAY_MILLISECONDS = 500;

const results = getElement("results");
const errorElement = getElement("hits-error");

/** @type {HitGrid | undefined} */
let grid;
let fadeTimer = 0;

export function initResults() {
  searchStore.subscribe(["result"], ({ result }) => {
    results.hidden = !result;
    if (result) renderOverview(result, (index) => grid?.scrollToHit(index));
    renderGrid();
  });
  searchStore.subscribe(["hits"], ({ hits }) => grid?.appendPage(hits));
  searchStore.subscribe(["next"], ({ next }) => (getElement("more-hits").hidden = !next));
  searchStore.subscribe(["isSearching", "error"], ({ isSearching, error }) => {
    getElement("search").classList.toggle("searching", isSearching);
    // The previous hits stay visible, but must not be exported as those of the current input.
    results.inert = Boolean(error);
    if (isSearching) grid?.resetIdleTimer();
    else if (error) return;
    clearTimeout(fadeTimer);
    if (!isSearching) results.classList.remove("faded");
    else fadeTimer = setTimeout(() => results.classList.add("faded"), FADE_DELAY_MILLISECONDS);
  });
  appStore.subscribe(["isDarkTheme"], renderGrid);
  initOverview();
  initSelection();
  initToolbar();
}

function renderGrid() {
  const { result, hits } = searchStore.state;
  grid?.abortRendering();
  errorElement.replaceChildren();
  if (!result) return;
  const queryContainer = createDepictionContainer(getQueryStructure(result));
  getElement("query-depiction").replaceChildren(...(queryContainer ? [queryContainer] : []));
  grid = new HitGrid(result, { onEndReached: loadNextPage, onError: showGridError });
  grid.renderCards(hits, queryContainer);
}

/** @param {AbortSignal} signal */
async function loadNextPage(signal) {
  const { result, next, libraries } = searchStore.state;
  if (!next) return;
  const options = { ...result?.findOptions, limit: PAGE_SIZE, after: next, count: false };
  const page = await findCompounds({ libraries, signal }, options);
  const { hits, next: currentCursor } = searchStore.state;
  if (currentCursor === next)
    searchStore.update({ hits: [...hits, ...page.hits], next: page.next });
}

/** @param {unknown} error Of a page or of depictions. A new grid requests what is missing. */
function showGridError(error) {
  if (error instanceof ServiceError) showErrorWithRetry(errorElement, error, renderGrid);
  else if (!isAbortError(error)) throw error;
}
