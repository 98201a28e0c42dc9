/** Searches with one query's text, after resolving an id, a name or an InChIKey to a structure. */

import { lookUpQueries, resolveNames } from "../../api.js";
import { formatCount } from "../../format.js";
import { waitForTimeout } from "../../tasks.js";
import { searchInMode } from "../modes.js";
import { QueryError, isPatternText, listInterpretations } from "./text.js";

/** @import { Hit, NameResult, Query } from "../../api.js" */
/** @import { SearchContext } from "../options/context.js" */
/** @import { Result } from "../state.js" */
/** @import { Interpretation } from "./text.js" */

/** A search of all fields is too slow for each keystroke. */
const NAME_DEBOUNCE_MILLISECONDS = 150;

/**
 * Search with the first interpretation of `text` that the service accepts.
 * @param {SearchContext} context
 * @param {string} text
 */
export async function searchText(context, text) {
  const messages = [];
  for (const interpretation of listInterpretations(text)) {
    try {
      return await searchInterpretation(context, interpretation);
    } catch (error) {
      if (!(error instanceof QueryError)) throw error;
      messages.push(error.message);
    }
  }
  throw new QueryError(messages.join("\n"));
}

/**
 * Return the query for the compounds that have a name, or undefined if their structures differ.
 * @param {NameResult} nameResult It must have hits.
 * @returns {Query | undefined}
 */
export function getCommonQuery({ hits, total }) {
  const [{ id, smiles }] = hits;
  const isSame = (/** @type {Hit} */ hit) => (smiles ? hit.smiles === smiles : hit.id === id);
  if (total === hits.length && hits.every(isSame)) return smiles ? { smiles } : { id };
}

/**
 * @param {SearchContext} context
 * @param {Interpretation} interpretation
 * @returns {Promise<Result>}
 */
async function searchInterpretation(context, { compoundName, ...query }) {
  if (compoundName !== undefined) {
    await waitForTimeout(NAME_DEBOUNCE_MILLISECONDS, context.signal);
    return searchName(context, compoundName, false);
  }
  if (query.id !== undefined) return searchName(context, query.id, true);
  if (query.inchikey && context.mode !== "same") return searchInchiKey(context, query);
  if (context.mode !== "substructure" && isPatternText(query.smiles ?? ""))
    throw new QueryError("This is a pattern, not a molecule. Search it as a Substructure.");
  return searchInMode(context, query);
}

/**
 * @param {SearchContext} context
 * @param {string} name
 * @param {boolean} isId
 * @returns {Promise<Result>}
 */
async function searchName(context, name, isId) {
  const [nameResult] = await resolveNames(context, [name], isId);
  const { field, hits, total } = nameResult;
  if (!total) throw new QueryError(`No compound has the id${isId ? "" : " or name"} “${name}”.`);
  const query = getCommonQuery(nameResult);
  if (!query) {
    const note = `${formatCount(total, "compound")} have the ${field ?? "id"} “${name}”.`;
    const limitNote = total > hits.length ? ` These are the first ${hits.length}.` : "";
    return { kind: "choices", hits, total: hits.length, note: note + limitNote };
  }
  const note = `The ${field ?? "id"} of ${field ? hits[0].id : "a compound"} in ${hits[0].library}.`;
  return { ...(await searchInMode(context, field ? query : { ...query, name })), note };
}

/**
 * @param {SearchContext} context
 * @param {Query} query
 * @returns {Promise<Result>}
 */
async function searchInchiKey(context, query) {
  const [result] = await lookUpQueries(context, [query]);
  if ("error" in result) throw new QueryError(result.error);
  const [hit] = result.hits;
  if (!hit?.smiles) return searchInMode(context, query);
  const note =
    hit.match === "identical"
      ? `The InChIKey of ${hit.id} in ${hit.library}.`
      : `Searched with the closest match of this InChIKey: ${hit.id} (${hit.match}).`;
  return { ...(await searchInMode(context, { smiles: hit.smiles })), note };
}
