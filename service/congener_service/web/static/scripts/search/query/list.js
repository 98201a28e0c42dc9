/** A list of queries: parsing its rows, and finding out which of them the libraries have. */

import { lookUpQueries, readQueries, resolveNames, searchBatch } from "../../api.js";
import { appStore } from "../../app_state.js";
import { formatInteger } from "../../format.js";
import { searchStore } from "../state.js";
import { getCommonQuery } from "./resolver.js";
import { QueryError, getFileKey, isInputError, listInterpretations } from "./text.js";

/** @import { Hit, Query, Scope } from "../../api.js" */
/** @import { SearchContext } from "../options/context.js" */

/**
 * @typedef {object} ListRow It has either `query` or `error`.
 * @property {string} name
 * @property {Query} [query]
 * @property {string} [error]
 * @property {Hit | null} [knownHit] The closest match by lookup, or null for a new compound.
 * @property {string | null} [duplicateOf] The name of an earlier row with the same compound.
 */

/** @typedef {{ key: string, rows: ListRow[] }} QueryList */

/** Above this size, a file that the service cannot parse is not read as lines of names. */
const MAX_NAME_FILE_BYTES = 1_000_000;

/**
 * Parse and look up the rows of `source`, unless the store has them, and return the list.
 * @param {File | string} source
 * @param {AbortSignal} signal
 * @returns {Promise<QueryList>}
 */
export async function loadList(source, signal) {
  const { list: storedList, libraries, revision } = searchStore.state;
  const sourceKey = source instanceof File ? getFileKey(source) : source;
  const key = JSON.stringify([sourceKey, libraries, revision]);
  if (storedList?.key === key) return storedList;
  const scope = { libraries, signal };
  try {
    const list = { key, rows: await lookUpRows(scope, await parseRows(scope, source)) };
    searchStore.update({ list, nearestHits: undefined });
    return list;
  } catch (error) {
    if (!signal.aborted) searchStore.update({ list: undefined });
    throw error;
  }
}

/**
 * @param {QueryList} list
 * @param {number | undefined} index
 */
export function getSelectedRow({ rows }, index) {
  return rows[index ?? -1] ?? rows.find(({ query }) => query) ?? rows[0];
}

/**
 * Return the queries of `rows` that a similarity search accepts.
 * @param {ListRow[]} rows
 */
export function listSearchableQueries(rows) {
  return rows.flatMap(({ query }) => (query && !query.inchikey ? query : []));
}

/**
 * Return the best hit of each of `rows`.
 * @param {SearchContext} context
 * @param {ListRow[]} rows
 */
export async function findNearestHits(context, rows) {
  const queries = listSearchableQueries(rows);
  const options = { ...context.searchOptions, k: 1, diverse: undefined, unique: undefined };
  const results = await searchBatch(context, queries, options);
  const hits = new Map(
    results.map((result, index) => [queries[index], "hits" in result ? result.hits[0] : undefined]),
  );
  return rows.map(({ query }) => query && hits.get(query));
}

/**
 * Parse `source` as a file of structures, or else as lines of ids, names and InChIKeys.
 * @param {Scope} scope
 * @param {File | string} source
 * @returns {Promise<ListRow[]>}
 */
async function parseRows(scope, source) {
  if (typeof source === "string" && splitLines(source).some(isIdOrInchiKey))
    return parseLines(scope, splitLines(source));
  try {
    const file = source instanceof File ? source : new File([source], "list");
    const queries = await readQueries(file, scope.signal);
    return queries.map((query) => ("error" in query ? query : { name: query.name, query }));
  } catch (error) {
    if (!isInputError(error)) throw error;
    if (typeof source === "string") return parseLines(scope, splitLines(source));
    const lines = source.size <= MAX_NAME_FILE_BYTES ? splitLines(await source.text()) : [];
    const rows = await parseLines(scope, lines).catch(() => []);
    if (rows.some(({ query }) => query)) return rows;
    // The view has no control for this option.
    const advice = "Give the structures a column named SMILES";
    throw new QueryError(error.message.replace(/[Ss]et `structure_column`/, advice));
  }
}

/** @param {string} text */
const splitLines = (text) => text.split(/[\r\n]/).flatMap((line) => line.trim() || []);

/** @param {string} line */
function isIdOrInchiKey(line) {
  const [{ id, inchikey }] = listInterpretations(line);
  return Boolean(id ?? inchikey);
}

/**
 * @param {Scope} scope
 * @param {string[]} lines
 * @returns {Promise<ListRow[]>}
 */
async function parseLines(scope, lines) {
  const interpretations = lines.map((line) => listInterpretations(line)[0]);
  const names = interpretations.flatMap(({ id, compoundName }) => id ?? compoundName ?? []);
  const idsOnly = interpretations.every(({ compoundName }) => compoundName === undefined);
  const nameResults = (await resolveNames(scope, names, idsOnly)).values();
  return interpretations.map(({ id, compoundName, ...query }, index) => {
    const name = id ?? compoundName;
    if (name === undefined) return { name: lines[index], query: { ...query, name: lines[index] } };
    const nameResult = nameResults.next().value;
    if (!nameResult?.total || (id !== undefined && nameResult.field))
      return { name, error: `No compound has this id${id === undefined ? " or name" : ""}.` };
    const commonQuery = getCommonQuery(nameResult);
    if (commonQuery) return { name, query: { ...commonQuery, name } };
    const count = formatInteger(nameResult.total);
    return { name, error: `${count} different compounds have this ${nameResult.field ?? "id"}.` };
  });
}

/**
 * Return `rows` with the outcome of a lookup. A known InChIKey is replaced by its structure.
 * @param {Scope} scope
 * @param {ListRow[]} rows
 * @returns {Promise<ListRow[]>}
 */
async function lookUpRows(scope, rows) {
  const hasCountsLibrary = appStore.state.libraryList?.libraries.some(
    ({ name, fingerprint }) => fingerprint === "counts" && scope.libraries.includes(name),
  );
  if (hasCountsLibrary) return rows;
  const queries = rows.flatMap(({ query }) => query ?? []);
  const results = (await lookUpQueries(scope, queries)).values();
  return rows.map((row) => {
    const result = row.query && results.next().value;
    if (!result) return row;
    const { name } = row;
    if ("error" in result) return { name, error: result.error };
    const [knownHit = null] = result.hits;
    const smiles = row.query?.inchikey && knownHit?.match === "identical" && knownHit.smiles;
    return {
      name,
      query: smiles ? { smiles, name } : row.query,
      knownHit,
      duplicateOf: result.duplicate_of,
    };
  });
}
