/** The panel above the hits: their number, what was searched, and the score chart. */

import { lookUpQueries } from "../../api.js";
import { getElement, createElement } from "../../dom.js";
import { formatCount } from "../../format.js";
import { runInBackground } from "../../notifications.js";
import { createSignalRenewer, waitForTimeout } from "../../tasks.js";
import { changeMode } from "../editor/editor.js";
import { isDifferentStructure } from "../editor/conversion.js";
import { navigateToQuery } from "../history.js";
import { searchStore } from "../state.js";
import { createScoreChart } from "./score_chart.js";

/** @import { Match } from "../../api.js" */
/** @import { Result } from "../state.js" */

/** Low-priority updates are deferred for this long, so that they delay no keystroke. */
const IDLE_DELAY_MILLISECONDS = 200;

/** @type {Record<Match, string>} */
const MATCH_PHRASES = {
  identical: "as it is",
  "same parent": "as a salt or parent",
  tautomer: "as a tautomer",
  stereoisomer: "as a stereoisomer",
};
const NO_HITS_ADVICE = {
  similar: "Lower the threshold, loosen a filter or add a library.",
  substructure: "Make the query smaller, loosen a filter or add a library.",
  same: "Neither it nor a salt, tautomer or stereoisomer of it is in the selected libraries.",
  browse: "Loosen a filter or add a library.",
  choices: "",
};

const standardizationNote = getElement("standardization-note");
const relationNote = getElement("relation-note");
const conjunctionFormat = new Intl.ListFormat("en");
const renewSignal = createSignalRenewer();

export function initOverview() {
  for (const example of getElement("examples").querySelectorAll("button")) {
    example.addEventListener("click", () => {
      getElement("hit-count").focus();
      navigateToQuery(example.value);
    });
  }
  getElement("show-all").addEventListener("click", () => {
    getElement("hit-count").focus();
    searchStore.update({ diverseCount: undefined });
  });
}

/**
 * @param {Result} result
 * @param {(index: number) => void} onChartClick
 */
export function renderOverview(result, onChartClick) {
  const { kind, hits, searchedText = "", pickedFrom } = result;
  getElement("results").dataset.kind = kind;
  getElement("hit-count").textContent = formatHeading(result);
  getElement("pick-note").hidden = !pickedFrom;
  getElement("picked-from").textContent = `Picked from ${pickedFrom}.`;
  getElement("choices-note").textContent =
    kind === "choices" ? `${result.note} Click one to search with it.` : "";

  const hasSearchedText = Boolean(searchedText) && kind !== "browse";
  const code = getElement("query-smiles");
  code.textContent = code.title = hasSearchedText ? searchedText : "";
  standardizationNote.hidden = !hasSearchedText || kind === "same";
  const legend = getElement("legend");
  legend.textContent = result.patterns ? "Matches the query" : "Differs from the query";
  legend.hidden = !hits.length || !(result.reference || result.patterns);

  const scores = hits.flatMap(({ score }) => score ?? []);
  getElement("score-chart").replaceChildren(
    ...(scores.length ? createScoreChart(scores, onChartClick) : []),
  );
  getElement("no-hits").hidden = hits.length > 0;
  getElement("no-hits-title").textContent =
    kind === "same" ? "This compound is new" : "No compound matches";
  getElement("no-hits-advice").textContent = NO_HITS_ADVICE[kind];

  const signal = renewSignal();
  relationNote.hidden = kind !== "same" && !(kind === "similar" && searchedText);
  relationNote.textContent = kind === "same" ? formatRelations(hits.map(({ match }) => match)) : "";
  if (kind === "similar" && searchedText) runInBackground(() => renderIdleNotes(result, signal));
  else showStandardizationNote(false);
}

/** @param {Result} result */
function formatHeading({ kind, total, pickedFrom }) {
  const noun = kind === "similar" || kind === "same" ? "hit" : "compound";
  return total ? formatCount(total, pickedFrom ? `diverse ${noun}` : noun) : `No ${noun}s`;
}

/** @param {(Match | null | undefined)[]} matches Closest first. */
function formatRelations(matches) {
  const phrases = new Set(matches.flatMap((match) => (match ? MATCH_PHRASES[match] : [])));
  return phrases.size
    ? `In the library ${conjunctionFormat.format(phrases)}.`
    : "Not in the library.";
}

/**
 * Show whether standardization changed the query, and in which forms the libraries have it.
 * A lookup is needed, since a filter or a low score can keep such a form out of the hits.
 * @param {Result} result
 * @param {AbortSignal} signal
 */
async function renderIdleNotes({ query = {}, searchedText = "" }, signal) {
  await waitForTimeout(IDLE_DELAY_MILLISECONDS, signal);
  const lookup = lookUpQueries({ libraries: searchStore.state.libraries, signal }, [query]);
  const [[result], isChanged] = await Promise.all([
    lookup,
    isDifferentStructure(query.smiles ?? query.molfile ?? searchedText, searchedText),
  ]);
  signal.throwIfAborted();
  showStandardizationNote(isChanged);
  if ("error" in result) return;
  relationNote.textContent = formatRelations(result.hits.map(({ match }) => match));
  if (result.match)
    relationNote.append(
      " ",
      createElement("button", { class: "link", click: showSameCompounds }, "Show"),
    );
}

function showSameCompounds() {
  getElement("hit-count").focus();
  changeMode("same");
}

/** @param {boolean} isChanged Whether standardization changed the query. */
function showStandardizationNote(isChanged) {
  standardizationNote.classList.toggle("changed", isChanged);
  standardizationNote.textContent = isChanged ? "Standardized, and searched as" : "Searched as";
}
