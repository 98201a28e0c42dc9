/** Filters on substructures, properties and fields, and triage options: their model. */

import { ServiceError } from "../../http.js";

/** @import { Bounds, FilterOptions } from "../../api.js" */

const TRIAGE_KINDS = /** @type {const} */ (["alerts", "not_in", "unique"]);
const FILTER_KINDS = /** @type {const} */ ([
  "contains",
  "lacks",
  "property",
  "number",
  "text",
  ...TRIAGE_KINDS,
]);

/**
 * @typedef {object} Filter
 * @property {number} id Stays the same when `values` change.
 * @property {(typeof FILTER_KINDS)[number]} kind `number` and `text` apply to a field.
 * @property {string} name The property, field, alert set, library or value of `unique`.
 * @property {string[]} values [min, max], one string, or none for a triage option.
 */

export const PROPERTY_LABELS = new Map([
  ["mw", "Molecular weight"],
  ["logp", "logP"],
  ["tpsa", "Polar surface area"],
  ["hbd", "H-bond donors"],
  ["hba", "H-bond acceptors"],
  ["rotatable_bonds", "Rotatable bonds"],
  ["heavy_atoms", "Heavy atoms"],
  ["rings", "Rings"],
  ["aromatic_rings", "Aromatic rings"],
  ["charge", "Formal charge"],
  ["fraction_csp3", "Fraction of sp3 carbons"],
  ["qed", "QED"],
]);
export const ALERT_LABELS = new Map([
  ["pains", "PAINS"],
  ["brenk", "Brenk"],
  ["nih", "NIH"],
]);

let filterCount = 0;

/**
 * @param {Filter["kind"]} kind
 * @param {string} name
 * @param {string[]} [values] Missing values are empty.
 * @returns {Filter}
 */
export function createFilter(kind, name, values = []) {
  const length = isTriageFilter({ kind }) ? 0 : isRangeFilter({ kind }) ? 2 : 1;
  return {
    id: ++filterCount,
    kind,
    name,
    values: Array.from({ length }, (_, index) => values[index] ?? ""),
  };
}

/**
 * @param {string} kind
 * @returns {kind is Filter["kind"]}
 */
export const isFilterKind = (kind) => FILTER_KINDS.some((known) => known === kind);

/** @param {Pick<Filter, "kind">} filter */
export const isRangeFilter = ({ kind }) => kind === "property" || kind === "number";

/** @param {Pick<Filter, "kind">} filter */
export const isTriageFilter = ({ kind }) => TRIAGE_KINDS.some((known) => known === kind);

/** @param {Pick<Filter, "kind" | "name">} filter */
export function getFilterTitle({ kind, name }) {
  return {
    contains: "Contains",
    lacks: "Lacks",
    property: PROPERTY_LABELS.get(name) ?? name,
    number: name,
    text: `${name} is`,
    alerts: `No ${ALERT_LABELS.get(name) ?? name} alerts`,
    not_in: `Not in ${name}`,
    unique: name === "parent" ? "One hit per parent" : "One hit per parent in Download all",
  }[kind];
}

/**
 * Convert `filters` to options, ignoring those that lack a value. Throw for an empty range.
 * @param {Filter[]} filters
 * @returns {FilterOptions}
 */
export function convertFiltersToOptions(filters) {
  const activeFilters = filters.filter(
    (filter) => isTriageFilter(filter) || filter.values.some(Boolean),
  );
  /** @param {Filter["kind"]} kind */
  const getFiltersOfKind = (kind) => activeFilters.filter((filter) => filter.kind === kind);
  /** @type {Map<string, Bounds & { in?: string[] }>} */
  const fields = new Map(getFiltersOfKind("number").map(getBoundsEntry));
  for (const { name, values } of getFiltersOfKind("text")) {
    const predicate = fields.get(name);
    fields.set(name, { ...predicate, in: [...(predicate?.in ?? []), values[0]] });
  }
  const options = {
    contains: getFiltersOfKind("contains").map(({ values }) => values[0]),
    lacks: getFiltersOfKind("lacks").map(({ values }) => values[0]),
    properties: Object.fromEntries(getFiltersOfKind("property").map(getBoundsEntry)),
    fields: Object.fromEntries(fields),
    exclude_alerts: getFiltersOfKind("alerts").map(({ name }) => name),
    not_in: getFiltersOfKind("not_in").map(({ name }) => name),
    unique: getFiltersOfKind("unique")[0]?.name,
  };
  return Object.fromEntries(
    Object.entries(options).filter(([, value]) => Object.keys(value ?? {}).length),
  );
}

/**
 * @param {Filter} filter
 * @returns {[string, Bounds]}
 */
function getBoundsEntry(filter) {
  const [min, max] = filter.values.map((value) => (value ? Number(value) : undefined));
  if (min !== undefined && max !== undefined && min > max) {
    const message = `${getFilterTitle(filter)}: the minimum ${min} is above the maximum ${max}.`;
    throw new ServiceError(message, 422);
  }
  return [filter.name, { min, max }];
}
