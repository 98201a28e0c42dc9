/** The controls of the filters, and the menu that adds one. */

import { suggestValues } from "../../api.js";
import { appStore } from "../../app_state.js";
import { getElement, createElement } from "../../dom.js";
import { runInBackground } from "../../notifications.js";
import { createSignalRenewer, waitForTimeout } from "../../tasks.js";
import { searchStore } from "../state.js";
import {
  ALERT_LABELS,
  PROPERTY_LABELS,
  createFilter,
  getFilterTitle,
  isRangeFilter,
  isTriageFilter,
} from "./filters.js";

/** @import { Filter } from "./filters.js" */

const SUGGESTION_DEBOUNCE_MILLISECONDS = 100;

const suggestionList = getElement("value-suggestions", "datalist");
const renewSuggestionSignal = createSignalRenewer();
/** @type {Map<number, HTMLElement>} By filter id. An edit keeps the element, and so its focus. */
const elements = new Map();

export function initFilterControls() {
  searchStore.subscribe(["filters"], ({ filters }) => {
    for (const [id, element] of elements) {
      if (filters.some((filter) => filter.id === id)) continue;
      element.remove();
      elements.delete(id);
    }
    for (const filter of filters.filter(({ id }) => !elements.has(id)))
      elements.set(filter.id, getElement("filters").appendChild(createFilterControls(filter)));
  });
  searchStore.subscribe(["libraries", "list"], renderMenu);
  appStore.subscribe(["libraryList"], renderMenu);
}

function renderMenu() {
  const { libraries: selectedNames, list } = searchStore.state;
  const libraries = appStore.state.libraryList?.libraries ?? [];
  const fields = [
    ...new Set(
      libraries.flatMap(({ name, fields }) => (selectedNames.includes(name) ? fields : [])),
    ),
  ];
  const otherLibraries = libraries.filter(
    ({ name, fingerprint }) => !selectedNames.includes(name) && fingerprint !== "counts",
  );
  /** @type {(kind: Filter["kind"], name: string, label?: string) => HTMLElement} */
  const createItem = (kind, name, label = getFilterTitle({ kind, name })) =>
    createElement("button", { click: () => addFilter(createFilter(kind, name)) }, label);
  const groups = {
    Substructure: [createItem("contains", ""), createItem("lacks", "")],
    Triage: [
      ...[...ALERT_LABELS.keys()].map((name) => createItem("alerts", name)),
      createItem("unique", "parent"),
      ...(list ? [createItem("unique", "parent-across-queries")] : []),
      ...otherLibraries.map(({ name }) => createItem("not_in", name)),
    ],
    Property: [...PROPERTY_LABELS.keys()].map((name) => createItem("property", name)),
    "Field, as text": fields.map((name) => createItem("text", name, name)),
    "Field, as a number": fields.map((name) => createItem("number", name)),
  };
  const groupElements = Object.entries(groups)
    .filter(([, items]) => items.length)
    .map(([title, items]) =>
      createElement(
        "div",
        { role: "group", "aria-label": title },
        createElement("p", {}, title),
        ...items,
      ),
    );
  getElement("filter-menu").replaceChildren(...groupElements);
}

/**
 * Add `filter` and focus it, or focus an existing one that it would repeat.
 * @param {Filter} filter
 */
function addFilter(filter) {
  const { filters } = searchStore.state;
  const existingFilter =
    isRangeFilter(filter) || isTriageFilter(filter)
      ? filters.find(({ kind, name }) => kind === filter.kind && name === filter.name)
      : undefined;
  if (!existingFilter) {
    const keptFilters = filters.filter(({ kind }) => kind !== "unique" || filter.kind !== kind);
    searchStore.update({ filters: [...keptFilters, filter] });
  }
  const input = elements.get((existingFilter ?? filter).id)?.querySelector("input");
  (input ?? getElement("add-filter")).focus();
}

/** @param {Filter} filter */
function createFilterControls(filter) {
  const title = getFilterTitle(filter);
  const removeFilter = () => {
    searchStore.update({ filters: searchStore.state.filters.filter(({ id }) => id !== filter.id) });
    getElement("add-filter").focus();
  };
  return createElement(
    "div",
    { class: "pill filter" },
    createElement("span", { class: "truncated" }, title),
    ...createInputs(filter, title),
    createElement("button", {
      class: "ghost small",
      "data-icon": "close",
      "aria-label": `Remove filter: ${title}`,
      click: removeFilter,
    }),
  );
}

/**
 * @param {Filter} filter
 * @param {string} title
 */
function createInputs(filter, title) {
  if (isTriageFilter(filter)) return [];
  if (isRangeFilter(filter)) {
    const [minInput, maxInput] = ["min", "max"].map((bound, index) =>
      createInput(filter, index, {
        type: "number",
        step: "any",
        placeholder: bound,
        "aria-label": `${title}, ${bound}`,
      }),
    );
    return [minInput, "–", maxInput];
  }
  const attributes = { "aria-label": title, spellcheck: "false", autocapitalize: "off" };
  if (filter.kind !== "text")
    return [createInput(filter, 0, { ...attributes, placeholder: "SMILES or SMARTS" })];
  const input = createInput(filter, 0, {
    ...attributes,
    placeholder: "exact text",
    list: suggestionList.id,
    autocomplete: "off",
  });
  input.addEventListener("focus", () => suggestionList.replaceChildren());
  for (const type of ["focus", "input"])
    input.addEventListener(type, () =>
      runInBackground(() => showSuggestions(filter.name, input.value)),
    );
  return [input];
}

/**
 * Return the input for the value at `index` of `filter`.
 * @param {Filter} filter
 * @param {number} index
 * @param {Record<string, string>} attributes
 */
function createInput({ id, values }, index, attributes) {
  const input = createElement("input", { ...attributes, value: values[index] });
  input.addEventListener("input", () => {
    const filters = searchStore.state.filters.map((filter) =>
      filter.id === id ? { ...filter, values: filter.values.with(index, input.value) } : filter,
    );
    searchStore.update({ filters });
  });
  return input;
}

/**
 * @param {string} field
 * @param {string} text
 */
async function showSuggestions(field, text) {
  const signal = renewSuggestionSignal();
  await waitForTimeout(SUGGESTION_DEBOUNCE_MILLISECONDS, signal);
  const values = await suggestValues(
    { libraries: searchStore.state.libraries, signal },
    field,
    text,
  );
  suggestionList.replaceChildren(...values.map((value) => createElement("option", { value })));
}
