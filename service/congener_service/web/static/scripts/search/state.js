/** The state of the search view: what the user entered, and what the service returned for it. */

import { Store } from "../store.js";

/** @import { FilterOptions, Hit, Query } from "../api.js" */
/** @import { ServiceError } from "../http.js" */
/** @import { Filter } from "./options/filters.js" */
/** @import { QueryList } from "./query/list.js" */

export const MODES = /** @type {const} */ (["similar", "substructure", "same"]);

/** The values of the similarity controls. */
export const DEFAULT_SETTINGS = {
  measure: "tanimoto",
  alpha: "",
  beta: "",
  threshold: "0",
  k: "100",
};

/** @typedef {(typeof MODES)[number]} Mode */

/**
 * What determines a search. It is stored in the browser's history.
 * @typedef {object} SearchInput
 * @property {string} text
 * @property {File} [file] A list of queries, in place of `text`.
 * @property {number} [listIndex] The selected row of a list. By default, the first valid one.
 * @property {Mode} mode
 * @property {string[]} libraries
 * @property {typeof DEFAULT_SETTINGS} settings
 * @property {Filter[]} filters
 * @property {number} [diverseCount]
 */

/**
 * @typedef {object} Result
 * @property {Mode | "browse" | "choices"} kind `choices` lists the compounds with an ambiguous name.
 * @property {Hit[]} hits The first page.
 * @property {number} total The hits in all pages.
 * @property {Query} [query]
 * @property {string} [note] How a name or an InChIKey was resolved.
 * @property {string} [searchedText] The standardized SMILES, or the SMARTS.
 * @property {string | null} [reference] The SMILES to which depictions align.
 * @property {string[]} [patterns] Highlighted in the depictions.
 * @property {FilterOptions} [findOptions] What selects the hits, if there may be more pages.
 * @property {string | null} [next] The cursor of the second page.
 * @property {string} [pickedFrom] Describes the candidates of a diverse pick.
 */

/**
 * @typedef {object} SearchOutput
 * @property {number} revision Incremented to repeat the search.
 * @property {boolean} isSearching
 * @property {ServiceError} [error] If set, `result` belongs to an earlier input.
 * @property {Result} [result]
 * @property {Hit[]} hits The loaded pages of `result`.
 * @property {string | null} [next] The cursor of the next page.
 * @property {QueryList} [list]
 * @property {(Hit | undefined)[]} [nearestHits] For each row of `list`.
 * @property {"all" | "new" | "known" | "failed"} listFilter
 * @property {Map<string, Map<string, SelectedHit>>} selections By query, and then by hit.
 */

/** @typedef {{ hit: Hit, scoring: string }} SelectedHit `scoring` identifies its score's measure. */
/** @typedef {SearchInput & SearchOutput} SearchState */

/** @type {(keyof SearchInput)[]} */
export const INPUT_KEYS = [
  "text",
  "file",
  "listIndex",
  "mode",
  "libraries",
  "settings",
  "filters",
  "diverseCount",
];

export const searchStore = new Store(
  /** @type {SearchState} */ ({
    text: "",
    mode: "similar",
    libraries: [],
    settings: DEFAULT_SETTINGS,
    filters: [],
    revision: 0,
    isSearching: false,
    hits: [],
    listFilter: "all",
    selections: new Map(),
  }),
);

/**
 * Replace the query, and reset what applied only to the previous one.
 * @param {string | File} query
 * @param {Mode} [mode]
 */
export function setQuery(query, mode = searchStore.state.mode) {
  const source =
    query instanceof File ? { text: "", file: query } : { text: query, file: undefined };
  searchStore.update({ ...source, mode, listIndex: undefined, diverseCount: undefined });
}

export function repeatSearch() {
  searchStore.update({ revision: searchStore.state.revision + 1 });
}
