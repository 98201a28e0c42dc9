/** Fetches and caches SVG depictions of structures. */

import { fetchDepictions } from "../../api.js";
import { appStore } from "../../app_state.js";
import { createElement } from "../../dom.js";
import { runInBackground } from "../../notifications.js";
import { isAbortError } from "../../tasks.js";

/** @import { Result } from "../state.js" */

/** The hits that are depicted without scrolling. */
export const INITIAL_HIT_COUNT = 24;

const DEPICTION_SIZE = { width: 240, height: 170 };
const MAX_CACHE_ENTRIES = 3000;
/** The maximum wait for depictions before the grid is replaced. Waiting prevents flicker. */
const PREFETCH_TIMEOUT_MILLISECONDS = 250;

/** @type {Map<string, Promise<string>>} */
const cache = new Map();
const parser = new DOMParser();

/**
 * Return an empty container for `renderDepictions`, or null if there is no structure.
 * @param {string | null | undefined} structure
 */
export function createDepictionContainer(structure) {
  if (!structure) return null;
  return createElement("span", { class: "structure", "data-structure": structure });
}

/**
 * Return the structure that the overview depicts. A pattern has none.
 * @param {Result} result
 */
export const getQueryStructure = ({ patterns, reference }) => (patterns ? null : reference);

/**
 * Request the first depictions of `result`, and wait briefly for them.
 * @param {Result} result
 * @param {AbortSignal} signal
 */
export async function prefetchDepictions(result, signal) {
  const structures = [
    getQueryStructure(result),
    ...result.hits.slice(0, INITIAL_HIT_COUNT).map(({ smiles }) => smiles),
  ].flatMap((structure) => structure ?? []);
  await Promise.race([
    runInBackground(() => getSvgTexts(structures, result, signal)),
    new Promise((resolve) => setTimeout(resolve, PREFETCH_TIMEOUT_MILLISECONDS)),
  ]);
  signal.throwIfAborted();
}

/**
 * Insert a depiction into each of `containers`. Aborting `signal` cancels server-side rendering.
 * The SVG is inlined, since an `<img>` would create a document for each depiction. It contains
 * only paths, never user-supplied text.
 * @param {(HTMLElement | null)[]} optionalContainers
 * @param {Result} result
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function renderDepictions(optionalContainers, result, signal) {
  const containers = optionalContainers.filter((container) => container !== null);
  const structures = containers.map((container) => container.dataset.structure ?? "");
  try {
    for (const [index, svgText] of (await getSvgTexts(structures, result, signal)).entries())
      containers[index].replaceChildren(
        parser.parseFromString(svgText, "image/svg+xml").documentElement,
      );
  } catch (error) {
    // A shared request is aborted with the search that started it.
    if (isAbortError(error) && !signal.aborted) return renderDepictions(containers, result, signal);
    throw error;
  }
}

/**
 * @param {string[]} structures
 * @param {Result} result
 * @param {AbortSignal} signal
 */
function getSvgTexts(structures, { reference, patterns }, signal) {
  const style = { like: reference, highlight: patterns, dark: appStore.state.isDarkTheme };
  const keyPrefix = JSON.stringify(style);
  const uncachedStructures = [...new Set(structures)].filter(
    (text) => !cache.has(keyPrefix + text),
  );
  if (uncachedStructures.length) {
    const request = { structures: uncachedStructures, ...style, ...DEPICTION_SIZE };
    const response = fetchDepictions(request, signal);
    response.catch(() => uncachedStructures.forEach((text) => cache.delete(keyPrefix + text)));
    for (const [index, text] of uncachedStructures.entries())
      cache.set(
        keyPrefix + text,
        response.then((svgTexts) => svgTexts[index]),
      );
  }
  const svgTexts = Promise.all(structures.map((text) => cache.get(keyPrefix + text) ?? ""));
  for (const oldestKey of cache.keys()) {
    if (cache.size <= MAX_CACHE_ENTRIES) break;
    cache.delete(oldestKey);
  }
  return svgTexts;
}
