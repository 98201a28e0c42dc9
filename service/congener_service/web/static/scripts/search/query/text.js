/** Classifies the text of the query box by its syntax. */

import { ServiceError } from "../../http.js";

/** @import { Query } from "../../api.js" */

const ID_PREFIX = "id:";
const MOLFILE = /\n[^]*(?:M {2}END|V[23]000)/;
const MULTIPLE_MOLFILES = /\nM {2}END[^]*\nM {2}END/;
const INVISIBLE_CHARACTER = /\p{Format}/gu;
const INCHIKEY = /^(?:InChIKey=)?[A-Z]{14}-[A-Z]{10}-[A-Z]$/i;
const INCHIKEY_FIRST_BLOCK = /^[A-Z]{14}$/;
/** Text of SMILES or SMARTS tokens only, which may be incomplete, and then a title or extension. */
const LINE_NOTATION =
  /^(?=[A-Za-z*[])(?:Cl|Br|\[[^\]]*(?:\]|$)|[ABCNOPSFIabcnops*\d()=#$:/\\.%+@~,;!&-])+(?:\s|$)/;
const STRUCTURE_PUNCTUATION = /[=#()[]/;
const QUERY_FEATURE = /^\S*?(?:\[[#!]|\[[^\]]*[,;&]|~)|^smarts:/i;

/** The search options are valid, but the query is not. */
export class QueryError extends ServiceError {
  /** @param {string} message */
  constructor(message) {
    super(message, 422);
  }
}

/**
 * @param {unknown} error
 * @returns {error is ServiceError}
 */
export const isInputError = (error) => error instanceof ServiceError && error.isInputError;

/**
 * Rethrow the error of a request whose only input was the query.
 * @param {Error} error
 * @returns {never}
 */
export function throwAsQueryError(error) {
  throw isInputError(error) ? new QueryError(error.message) : error;
}

/** @param {File} file */
export const getFileKey = ({ name, size, lastModified }) => [name, size, lastModified].join();

/** @param {string} text */
export function isListText(text) {
  return MOLFILE.test(text) ? MULTIPLE_MOLFILES.test(text) : text.trim().includes("\n");
}

/**
 * Whether `text` has syntax that only a substructure pattern can have.
 * @param {string} text
 */
export const isPatternText = (text) => !MOLFILE.test(text) && QUERY_FEATURE.test(text.trim());

/** @typedef {Query & { compoundName?: string }} Interpretation `compoundName` may also be an id. */

/**
 * Return the possible interpretations of one query's `text`, most likely first.
 * @param {string} text
 * @returns {Interpretation[]}
 */
export function listInterpretations(text) {
  if (MOLFILE.test(text)) return [{ molfile: text }];
  const line = text.replace(INVISIBLE_CHARACTER, "").trim();
  if (line.startsWith("InChI=")) return [{ inchi: line }];
  if (line.startsWith(ID_PREFIX)) return [{ id: line.slice(ID_PREFIX.length).trim() }];
  if (INCHIKEY.test(line)) return [{ inchikey: line }];
  if (/^smarts:/i.test(line)) return [{ smiles: line }];
  if (LINE_NOTATION.test(line)) {
    if (STRUCTURE_PUNCTUATION.test(line)) return [{ smiles: line }];
    return [{ smiles: line }, { compoundName: line }];
  }
  return [
    { compoundName: line },
    INCHIKEY_FIRST_BLOCK.test(line) ? { inchikey: line } : { smiles: line },
  ];
}

/**
 * Return query text that parses as `id`, even if `id` is also valid SMILES.
 * @param {string} id
 */
export const formatIdQuery = (id) => ID_PREFIX + id;
