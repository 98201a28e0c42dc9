/** The kinds of search. Each returns a `Result`, and throws a `QueryError` for an invalid query. */

import {
  convertPattern,
  findCompounds,
  lookUpQueries,
  readQueries,
  searchBatch,
  searchQuery,
} from "../api.js";
import { formatCount, formatInteger } from "../format.js";
import { pickDiverseHits } from "./diverse_pick.js";
import { QueryError, isInputError, throwAsQueryError } from "./query/text.js";

/** @import { FilterOptions, Query } from "../api.js" */
/** @import { SearchContext } from "./options/context.js" */
/** @import { Result } from "./state.js" */

/** A multiple of the grid's block size. */
export const PAGE_SIZE = 48;

/**
 * @param {SearchContext} context
 * @param {Query} query
 * @returns {Promise<Result>}
 */
export async function searchInMode(context, query) {
  if (context.mode === "same") return searchSameCompound(context, query);
  if (query.inchikey)
    throw new QueryError("No compound has this InChIKey, so its structure is unknown.");
  return (context.mode === "similar" ? searchSimilar : searchSubstructure)(context, query);
}

/**
 * @param {SearchContext} context
 * @returns {Promise<Result>}
 */
export async function browseLibraries(context) {
  return { kind: "browse", ...(await findFirstPage(context, context.filterOptions)) };
}

/** @type {typeof searchInMode} */
async function searchSimilar(context, query) {
  const options = context.searchOptions;
  const { query: searched, hits } = await searchQuery(context, query, options).catch(
    async (error) => {
      if (!isInputError(error)) throw error;
      // A batch fails for an invalid option, but returns an error entry for an invalid query.
      const [result] = await searchBatch(context, [query], options);
      throw "error" in result ? new QueryError(result.error) : error;
    },
  );
  return {
    kind: "similar",
    query,
    hits: hits.sort((first, second) => (second.score ?? 0) - (first.score ?? 0)),
    total: hits.length,
    searchedText: searched.smiles ?? undefined,
    reference: searched.smiles,
    pickedFrom: options.diverse ? `the top ${formatInteger(options.k ?? 0)}` : undefined,
  };
}

/** @type {typeof searchInMode} */
async function searchSubstructure(context, query) {
  const pattern = query.smiles ?? query.molfile ?? (await convertToSmiles(query, context.signal));
  const { contains = [] } = context.filterOptions;
  const page = findFirstPage(context, {
    ...context.filterOptions,
    contains: [pattern, ...contains],
  });
  page.catch(() => {}); // the conversion's error takes precedence, since it is the query's
  const { smiles } = await convertPattern(pattern, context.signal).catch(throwAsQueryError);
  return {
    kind: "substructure",
    ...(await page),
    query: query.molfile ? query : { ...query, smiles: pattern },
    reference: smiles,
    patterns: [pattern],
  };
}

/** @type {typeof searchInMode} */
async function searchSameCompound(context, query) {
  if (query.id) throw new QueryError("This compound has no structure.");
  const [result] = await lookUpQueries(context, [query]);
  if ("error" in result) throw new QueryError(result.error);
  const { hits } = result;
  const identicalHit = hits.find(({ match }) => match === "identical");
  const reference = query.smiles ?? query.molfile ?? query.inchi ?? identicalHit?.smiles;
  const searchedText = query.smiles ?? query.inchi ?? query.inchikey;
  return { kind: "same", query, hits, total: hits.length, reference, searchedText };
}

/**
 * @param {SearchContext} context
 * @param {FilterOptions} options
 * @returns {Promise<Omit<Result, "kind">>}
 */
async function findFirstPage(context, options) {
  const page = await findCompounds(context, { ...options, limit: PAGE_SIZE });
  const { hits, total, next } = page;
  const searchedText = page.patterns?.[0].smarts.join(" or ");
  if (!context.diverseCount || context.diverseCount >= total)
    return { hits, total, next, searchedText, findOptions: options };
  const pickedHits = await pickDiverseHits(context, options, context.diverseCount);
  const pickedFrom = formatCount(total, "compound");
  return { hits: pickedHits, total: pickedHits.length, searchedText, pickedFrom };
}

/**
 * @param {Query} query An InChI, or the id of a compound without a structure.
 * @param {AbortSignal | undefined} signal
 */
async function convertToSmiles({ inchi }, signal) {
  if (!inchi) throw new QueryError("This compound has no structure.");
  const [row] = await readQueries(new File([inchi], "InChI"), signal).catch(throwAsQueryError);
  if ("error" in row) throw new QueryError(row.error);
  return row.smiles ?? "";
}
