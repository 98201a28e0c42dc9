/** Typed client for the public HTTP API. `/docs` describes each route. */

import { fetchJson, fetchBlob } from "./http.js";

/**
 * @typedef {{ role: "read" | "write", auth: boolean }} Access
 * @typedef {{ name: string, compounds: number, fingerprint: string, standardize: string,
 *   fields: string[], preparing: { stage: string, progress: number | null } | null }} Library
 * @typedef {{ libraries: Library[], unreadable: ErrorResult[] }} LibraryList
 * @typedef {{ smiles?: string, molfile?: string, inchi?: string, inchikey?: string, id?: string,
 *   name?: string }} Query
 * @typedef {{ min?: number, max?: number }} Bounds
 * @typedef {{ properties?: Record<string, Bounds>, contains?: string[], lacks?: string[],
 *   fields?: Record<string, Bounds & { in?: string[] }>, exclude_alerts?: string[],
 *   not_in?: string[], unique?: string }} FilterOptions
 * @typedef {FilterOptions & { k?: number, threshold?: number, measure?: string, alpha?: number,
 *   beta?: number, diverse?: number }} SearchOptions
 * @typedef {FilterOptions & { limit: number, after?: string, count?: boolean }} FindOptions
 * @typedef {{ libraries: string[], signal?: AbortSignal }} Scope
 * @typedef {"identical" | "same parent" | "tautomer" | "stereoisomer"} Match
 * @typedef {{ library: string, id: string, smiles: string | null, score?: number,
 *   match?: Match | null, fields: Record<string, string> }} Hit
 * @typedef {{ query: { smiles: string | null }, hits: Hit[] }} SearchResult
 * @typedef {{ total: number, next: string | null, patterns?: { smarts: string[] }[],
 *   hits: Hit[] }} FindResult
 * @typedef {{ match: Match | null, duplicate_of: string | null, hits: Hit[] }} LookupResult
 * @typedef {{ field: string | null, total: number, hits: Hit[] }} NameResult
 * @typedef {{ smarts: string, molfile: string | null, smiles: string | null }} PatternNotations
 * @typedef {{ name: string, error: string }} ErrorResult
 */

/** @type {(key?: string) => Promise<Access>} */
export const getAccess = (key) => fetchJson("me", { key });

/** @type {() => Promise<LibraryList>} */
export const listLibraries = () => fetchJson("libraries");

/** @type {(scope: Scope, query: Query, options: SearchOptions) => Promise<SearchResult>} */
export const searchQuery = (scope, query, options) =>
  postQuery(scope, "search", { ...options, ...query });

/** @type {(scope: Scope, queries: Query[], options: SearchOptions) => Promise<(SearchResult | ErrorResult)[]>} */
export const searchBatch = async (scope, queries, options) =>
  (await postQuery(scope, "search/batch", { ...options, queries })).results;

/** @type {(scope: Scope, options: FindOptions) => Promise<FindResult>} */
export const findCompounds = (scope, options) => postQuery(scope, "find", options);

/** @type {(scope: Scope, queries: Query[]) => Promise<(LookupResult | ErrorResult)[]>} */
export const lookUpQueries = async (scope, queries) =>
  (await postQuery(scope, "lookup", { queries })).results;

/** @type {(scope: Scope, names: string[], idsOnly: boolean) => Promise<NameResult[]>} */
export const resolveNames = async (scope, names, idsOnly) =>
  (await postQuery(scope, "names", { names, ids_only: idsOnly })).results;

/** @type {(scope: Scope, field: string, substring: string) => Promise<string[]>} */
export const suggestValues = async (scope, field, substring) =>
  (await postQuery(scope, "values", { field, substring })).values;

/** @type {(scope: Scope, options: FilterOptions & { n: number }) => Promise<import("./libraries/api.js").Job>} */
export const startPick = (scope, options) => postQuery(scope, "pick", options);

/** @type {(jobId: string, signal?: AbortSignal) => Promise<Hit[]>} */
export const getPickedHits = async (jobId, signal) =>
  (await fetchJson(`jobs/${jobId}/result`, { signal })).hits;

/** @type {(scope: Scope, queries: Query[], options: SearchOptions, format: string) => Promise<Blob>} */
export const exportBatch = (scope, queries, options, format) =>
  postExport(scope, `search/batch?format=${format}`, { ...options, queries });

/** @type {(scope: Scope, options: FilterOptions, format: string) => Promise<Blob>} */
export const exportMatches = (scope, options, format) =>
  postExport(scope, `find?all=true&format=${format}`, { ...options, limit: 0 });

/** @type {(scope: Scope, queries: Query[], format: string) => Promise<Blob>} */
export const exportLookups = (scope, queries, format) =>
  postExport(scope, `lookup?format=${format}`, { queries });

/** @type {(hits: Hit[], queryId: string | undefined, format: string) => Promise<Blob>} */
export const exportHits = (hits, queryId, format) =>
  fetchBlob(`hits?format=${format}`, { json: { query_id: queryId, hits } });

/** @type {(file: File, signal?: AbortSignal) => Promise<(Query & { name: string } | ErrorResult)[]>} */
export const readQueries = async (file, signal) =>
  (await fetchJson(`queries?${new URLSearchParams({ name: file.name })}`, { body: file, signal }))
    .queries;

/** @type {(pattern: string, signal?: AbortSignal) => Promise<PatternNotations>} */
export const convertPattern = (pattern, signal) =>
  fetchJson("patterns", { json: { pattern }, signal });

/** @type {(json: { structures: string[] } & Record<string, unknown>, signal?: AbortSignal) => Promise<string[]>} */
export const fetchDepictions = async (json, signal) =>
  (await fetchJson("pictures", { json, signal })).pictures;

/** @param {string[]} names */
export const getLibraryPath = (names) => `libraries/${names.map(encodeURIComponent).join(",")}`;

/** @type {(scope: Scope, route: string, json: object) => Promise<any>} */
const postQuery = ({ libraries, signal }, route, json) =>
  fetchJson(`${getLibraryPath(libraries)}/${route}`, { json, signal });

/** @type {(scope: Scope, route: string, json: object) => Promise<Blob>} */
const postExport = ({ libraries }, route, json) =>
  fetchBlob(`${getLibraryPath(libraries)}/${route}`, { json });
