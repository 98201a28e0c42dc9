/** The panel of a list of queries. The grid shows the selected query's hits. */

import { exportBatch, exportLookups } from "../../api.js";
import { getElement, createElement, addButtonListeners } from "../../dom.js";
import { formatCount, formatInteger, formatScore } from "../../format.js";
import { formatMessage, runWithRetry } from "../../notifications.js";
import { createSignalRenewer } from "../../tasks.js";
import { downloadFile } from "../download.js";
import { createContext } from "../options/context.js";
import { searchStore } from "../state.js";
import { findNearestHits, getSelectedRow, listSearchableQueries } from "./list.js";
import { QueryError } from "./text.js";

/** @import { Hit } from "../../api.js" */
/** @import { SearchState } from "../state.js" */
/** @import { ListRow } from "./list.js" */

/** @type {Record<SearchState["listFilter"], (row: ListRow) => boolean>} */
const ROW_FILTERS = {
  all: () => true,
  new: ({ knownHit }) => knownHit === null,
  known: ({ knownHit }) => Boolean(knownHit),
  failed: ({ query }) => !query,
};

const panel = getElement("batch");
const rowList = getElement("batch-queries");
const filterBar = getElement("batch-filters");
const downloadControl = getElement("batch-download");
const errorElement = getElement("batch-error");
const renewSignal = createSignalRenewer();
/** The input for which the store's `nearestHits` are, or are being fetched. */
let nearestHitsKey = "";

export function initListPanel() {
  rowList.addEventListener("change", ({ target }) => {
    searchStore.update({ listIndex: Number(/** @type {HTMLInputElement} */ (target).value) });
  });
  addButtonListeners(filterBar, "rows", (name) =>
    searchStore.update({ listFilter: /** @type {SearchState["listFilter"]} */ (name) }),
  );
  addButtonListeners(panel, "hits", (format) =>
    downloadFile(downloadControl, errorElement, "hits", format, () => {
      const context = createContext(searchStore.state);
      return exportBatch(context, listSearchableQueries(getRows()), context.searchOptions, format);
    }),
  );
  addButtonListeners(panel, "lookup", (format) =>
    downloadFile(downloadControl, errorElement, "lookup", format, () => {
      const queries = getRows().map(({ name, query }) => query ?? { name, smiles: "" });
      return exportLookups({ libraries: searchStore.state.libraries }, queries, format);
    }),
  );
  searchStore.subscribe(["list", "listFilter"], renderFilterBar);
  searchStore.subscribe(["list", "listFilter"], renderRows);
  searchStore.subscribe(["list", "listFilter", "nearestHits"], renderRowDetails);
  searchStore.subscribe(["list", "listFilter", "listIndex"], checkSelectedRow);
  searchStore.subscribe(["isSearching"], updateNearestHits);
  searchStore.subscribe(["mode", "error"], ({ mode, error }) => {
    for (const button of panel.querySelectorAll("[data-hits]"))
      button.toggleAttribute("disabled", mode !== "similar" || hasOptionError(error));
  });
}

const getRows = () => searchStore.state.list?.rows ?? [];

/** @param {Error | undefined} error */
const hasOptionError = (error) => Boolean(error) && !(error instanceof QueryError);

/**
 * Fetch the best hit of every row, after the selected row's search has validated the options.
 * @param {SearchState} state
 */
function updateNearestHits(state) {
  const { list, mode, settings, filters, isSearching, error } = state;
  const isApplicable = list && mode === "similar" && !hasOptionError(error);
  const key = isApplicable ? JSON.stringify([list.key, settings, filters]) : "";
  if (isSearching || key === nearestHitsKey) return;
  nearestHitsKey = key;
  const signal = renewSignal();
  errorElement.replaceChildren();
  searchStore.update({ nearestHits: undefined });
  if (isApplicable)
    runWithRetry(errorElement, async () => {
      const nearestHits = await findNearestHits(createContext(state, signal), list.rows);
      if (list === searchStore.state.list) searchStore.update({ nearestHits });
    });
}

/** @param {SearchState} state */
function renderFilterBar({ list, listFilter }) {
  panel.hidden = !list;
  if (!list) return;
  getElement("batch-title").textContent = formatCount(list.rows.length, "query", "queries");
  for (const button of filterBar.querySelectorAll("button")) {
    const name = /** @type {SearchState["listFilter"]} */ (button.dataset.rows);
    const rowCount = list.rows.filter(ROW_FILTERS[name]).length;
    button.ariaPressed = String(name === listFilter);
    button.disabled = !rowCount && name !== listFilter;
    button.querySelector("span")?.replaceChildren(formatInteger(rowCount));
  }
}

/** @param {SearchState} state */
function renderRows({ listFilter }) {
  const isShown = ROW_FILTERS[listFilter];
  rowList.replaceChildren(
    ...getRows().flatMap((row, index) => (isShown(row) ? createRowItem(row, index) : [])),
  );
}

/**
 * Update the rows in place, since replacing one would lose the focus or a click in progress.
 * @param {SearchState} state
 */
function renderRowDetails({ nearestHits }) {
  for (const radio of rowList.querySelectorAll("input")) {
    const index = Number(radio.value);
    radio.parentElement?.lastElementChild?.replaceChildren(
      formatRowDetails(getRows()[index], nearestHits?.[index]),
    );
  }
}

/** @param {SearchState} state */
function checkSelectedRow({ list, listIndex }) {
  const index = list?.rows.indexOf(getSelectedRow(list, listIndex));
  const radio = rowList.querySelector(`input[value="${index}"]`);
  if (!(radio instanceof HTMLInputElement && radio.parentElement)) return;
  radio.checked = true;
  // Unlike `scrollIntoView`, this never scrolls the page.
  const { offsetTop, offsetHeight } = radio.parentElement;
  const minScrollTop = offsetTop + offsetHeight - rowList.clientHeight;
  rowList.scrollTop = Math.min(offsetTop, Math.max(rowList.scrollTop, minScrollTop));
}

/**
 * @param {ListRow} row
 * @param {number} index
 */
function createRowItem({ name, error, knownHit }, index) {
  return createElement(
    "label",
    {},
    createElement("input", {
      class: "visually-hidden",
      type: "radio",
      name: "batch",
      value: index,
    }),
    createElement("strong", { class: "truncated" }, name),
    knownHit !== undefined &&
      createElement("span", { class: knownHit ? "badge" : "badge new" }, knownHit?.match ?? "new"),
    createElement("span", { class: error ? "query-error" : "muted truncated" }),
  );
}

/**
 * @param {ListRow} row
 * @param {Hit | undefined} nearestHit
 */
function formatRowDetails({ query, error, knownHit, duplicateOf }, nearestHit) {
  if (error) return formatMessage(error);
  const details = [
    duplicateOf && `Repeats ${duplicateOf}`,
    knownHit && `In library: ${knownHit.id}`,
    nearestHit &&
      nearestHit.id !== knownHit?.id &&
      `Nearest: ${nearestHit.id}, ${formatScore(nearestHit.score ?? 0)}`,
  ];
  return details.filter(Boolean).join(" · ") || (query?.smiles ?? "");
}
