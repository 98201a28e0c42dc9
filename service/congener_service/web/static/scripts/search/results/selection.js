/** The selected hits. Each query has its own selection, which no change of a filter reduces. */

import { getElement, createElement } from "../../dom.js";
import { formatInteger } from "../../format.js";
import { searchStore } from "../state.js";

/** @import { Hit } from "../../api.js" */
/** @import { SearchState, SelectedHit } from "../state.js" */

const selectAllCheckbox = getElement("select-all", "input");

export function initSelection() {
  selectAllCheckbox.addEventListener("change", () => {
    const hits = selectAllCheckbox.checked ? searchStore.state.hits : [];
    setSelection(new Map(hits.map(createEntry)));
  });
  searchStore.subscribe(["selections", "hits"], renderSelection);
}

/** Return the selected hits: those that are shown, in their order, and then the others. */
export function getSelectedHits() {
  const selection = getSelection();
  const shownHits = selection.size ? searchStore.state.hits.filter(isSelected) : [];
  const shownKeys = new Set(shownHits.map(getHitKey));
  // A hit that was selected under another measure is exported only if it has a current score.
  const hiddenHits = [...selection].flatMap(([key, { hit, scoring }]) =>
    shownKeys.has(key) || scoring !== getScoring() ? [] : hit,
  );
  return { shownHits, hiddenHits };
}

/**
 * Return the checkbox that selects `hit`.
 * @param {Hit} hit
 */
export function createHitCheckbox(hit) {
  const updateSelection = () => {
    const selection = new Map(getSelection());
    if (checkbox.checked) selection.set(...createEntry(hit));
    else selection.delete(getHitKey(hit));
    setSelection(selection);
  };
  const checkbox = createElement("input", {
    type: "checkbox",
    "aria-label": `Select ${hit.id}`,
    checked: isSelected(hit),
    change: updateSelection,
  });
  return checkbox;
}

/** @param {Hit} hit */
const getHitKey = ({ library, id, smiles, fields }) =>
  JSON.stringify([library, id, smiles, fields]);

/** @type {(hit: Hit) => [string, SelectedHit]} */
const createEntry = (hit) => [getHitKey(hit), { hit, scoring: getScoring() }];

function getScoring() {
  const { measure, alpha, beta } = searchStore.state.settings;
  return searchStore.state.result?.kind === "similar" ? [measure, alpha, beta].join() : "";
}

function getQueryKey() {
  const { kind, query, searchedText } = searchStore.state.result ?? {};
  return JSON.stringify([kind, kind === "similar" ? (searchedText ?? query) : query]);
}

/** @returns {ReadonlyMap<string, SelectedHit>} */
const getSelection = () => searchStore.state.selections.get(getQueryKey()) ?? new Map();

/** @param {Hit} hit */
function isSelected(hit) {
  const selection = getSelection();
  return selection.size > 0 && selection.has(getHitKey(hit));
}

/** @param {Map<string, SelectedHit>} selection */
function setSelection(selection) {
  const selections = new Map(searchStore.state.selections).set(getQueryKey(), selection);
  searchStore.update({ selections });
}

/** @param {SearchState} state */
function renderSelection({ hits, next }) {
  const { shownHits, hiddenHits } = getSelectedHits();
  const selectedHits = new Set(shownHits);
  for (const [index, checkbox] of getElement("hits").querySelectorAll("input").entries())
    checkbox.checked = selectedHits.has(hits[index]);
  const count = shownHits.length + hiddenHits.length;
  selectAllCheckbox.checked = count > 0;
  selectAllCheckbox.indeterminate = count > 0 && (shownHits.length < hits.length || Boolean(next));
  const hiddenNote = hiddenHits.length ? `, ${formatInteger(hiddenHits.length)} not shown` : "";
  const prompt = next ? `Select first ${formatInteger(hits.length)}` : "Select all";
  getElement("selection").textContent = count
    ? `${formatInteger(count)} selected${hiddenNote}`
    : prompt;
}
