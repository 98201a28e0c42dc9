/** Converts the search input to the options of requests. */

import { ServiceError } from "../../http.js";
import { convertFiltersToOptions } from "./filters.js";

/** @import { FilterOptions, Scope, SearchOptions } from "../../api.js" */
/** @import { Mode, SearchInput } from "../state.js" */

/**
 * `searchOptions` are for a similarity search, and include `filterOptions`.
 * @typedef {Scope & { mode: Mode, filterOptions: FilterOptions, searchOptions: SearchOptions,
 *   diverseCount?: number }} SearchContext
 */

/** The page's name for each option that a message of the service may mention. */
export const OPTION_LABELS = {
  contains: "Contains",
  lacks: "Lacks",
  exclude_alerts: "Add filter, Triage",
  not_in: "Not in",
  unique: "One hit per parent",
  diverse: "Pick diverse",
};

/**
 * Return the context of `input`, or throw a `ServiceError` if an option is invalid.
 * @param {SearchInput} input
 * @param {AbortSignal} [signal]
 * @returns {SearchContext}
 */
export function createContext({ libraries, mode, settings, filters, diverseCount }, signal) {
  if (!libraries.length) throw new ServiceError("Choose a library to search.", 422);
  const filterOptions = mode === "same" ? {} : convertFiltersToOptions(filters);
  /** @param {string} text */
  const parseWeight = (text) => (text && settings.measure === "tversky" ? Number(text) : undefined);
  const k = Number(settings.k);
  const searchOptions = {
    k,
    threshold: Number(settings.threshold) || undefined,
    measure: settings.measure,
    alpha: parseWeight(settings.alpha),
    beta: parseWeight(settings.beta),
    diverse: diverseCount && diverseCount < k ? diverseCount : undefined,
    ...filterOptions,
  };
  return { libraries, signal, mode, filterOptions, searchOptions, diverseCount };
}
