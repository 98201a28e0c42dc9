/** The search input as a URL fragment, which a browser never sends to a server. */

import { createFilter, isFilterKind } from "./options/filters.js";
import { DEFAULT_SETTINGS, MODES } from "./state.js";

/** @import { SearchInput } from "./state.js" */

const SETTING_NAMES = /** @type {(keyof typeof DEFAULT_SETTINGS)[]} */ (
  Object.keys(DEFAULT_SETTINGS)
);

/** @param {SearchInput} input */
export function serializeUrlState(input) {
  const parameters = new URLSearchParams(input.text ? { q: input.text } : {});
  if (input.listIndex !== undefined) parameters.set("row", String(input.listIndex + 1));
  if (input.mode !== MODES[0]) parameters.set("mode", input.mode);
  for (const name of input.libraries) parameters.append("library", name);
  for (const name of SETTING_NAMES) {
    if (input.settings[name] !== DEFAULT_SETTINGS[name]) parameters.set(name, input.settings[name]);
  }
  for (const { kind, name, values } of input.filters) {
    const filterParameters = new URLSearchParams({ kind, name });
    for (const value of values) filterParameters.append("value", value);
    parameters.append("filter", String(filterParameters));
  }
  if (input.diverseCount) parameters.set("diverse", String(input.diverseCount));
  return `#${parameters}`;
}

/**
 * @param {string} fragment
 * @returns {SearchInput}
 */
export function parseUrlState(fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  const settings = { ...DEFAULT_SETTINGS };
  for (const name of SETTING_NAMES) settings[name] = parameters.get(name) ?? settings[name];
  const rowNumber = parsePositiveInteger(parameters.get("row"));
  return {
    text: parameters.get("q") ?? "",
    listIndex: rowNumber && rowNumber - 1,
    mode: MODES.find((mode) => mode === parameters.get("mode")) ?? MODES[0],
    libraries: parameters.getAll("library"),
    settings,
    filters: parameters.getAll("filter").flatMap(parseFilter),
    diverseCount: parsePositiveInteger(parameters.get("diverse")),
  };
}

/** @param {string | null} text */
const parsePositiveInteger = (text) => (/^[1-9]\d*$/.test(text ?? "") ? Number(text) : undefined);

/** @param {string} text */
function parseFilter(text) {
  const parameters = new URLSearchParams(text);
  const kind = parameters.get("kind") ?? "";
  return isFilterKind(kind)
    ? [createFilter(kind, parameters.get("name") ?? "", parameters.getAll("value"))]
    : [];
}
