/** The actions on the hits: pick, copy, download and share. An empty selection means all hits. */

import { exportHits, exportLookups, exportMatches } from "../../api.js";
import { copyText } from "../../clipboard.js";
import { getElement, addButtonListeners } from "../../dom.js";
import { formatInteger } from "../../format.js";
import { showToast } from "../../notifications.js";
import { downloadFile } from "../download.js";
import { searchStore } from "../state.js";
import { serializeUrlState } from "../url_state.js";
import { getSelectedHits } from "./selection.js";

const toolbar = getElement("hit-export");

export function initToolbar() {
  addButtonListeners(toolbar, "copy", copyColumn);
  for (const button of toolbar.querySelectorAll("button")) {
    const { format } = button.dataset;
    if (format)
      button.addEventListener("click", () =>
        downloadFile(button, getElement("hits-error"), "hits", format, () => exportResult(format)),
      );
  }
  getElement("share").addEventListener("click", () => {
    copyText(new URL(serializeUrlState(searchStore.state), location.href).href);
    showToast("Copied a link to this search");
  });
  getElement("diverse-form").addEventListener("submit", (event) => {
    event.preventDefault();
    searchStore.update({ diverseCount: getElement("diverse-count", "input").valueAsNumber });
  });
  searchStore.subscribe(["result", "selections", "file"], ({ result, file }) => {
    toolbar.hidden = !result?.hits.length && !listSelectedHits().length;
    getElement("share").hidden = Boolean(file);
    getElement("diverse").hidden = result?.kind === "same" || result?.kind === "choices";
  });
}

function listSelectedHits() {
  const { shownHits, hiddenHits } = getSelectedHits();
  return [...shownHits, ...hiddenHits];
}

/** @param {string} column `id` or `smiles`. */
function copyColumn(column) {
  const { hits, next, result } = searchStore.state;
  const selectedHits = listSelectedHits();
  const lines = (selectedHits.length ? selectedHits : hits).flatMap((hit) =>
    column === "id" ? hit.id : (hit.smiles ?? []),
  );
  copyText(lines.join("\n"));
  const count = formatInteger(lines.length);
  const isPartial = next && result && !selectedHits.length;
  const quantity = isPartial ? `the first ${count} of ${formatInteger(result.total)}` : count;
  showToast(`Copied ${quantity} ${column !== "id" ? "SMILES" : lines.length === 1 ? "id" : "ids"}`);
}

/** @param {string} format */
function exportResult(format) {
  const { hits, result, libraries } = searchStore.state;
  const selectedHits = listSelectedHits();
  if (!selectedHits.length && result?.findOptions)
    return exportMatches({ libraries }, result.findOptions, format);
  if (!selectedHits.length && result?.kind === "same" && result.query)
    return exportLookups({ libraries }, [result.query], format);
  const exportedHits = (selectedHits.length ? selectedHits : hits).map(({ match, ...hit }) =>
    hit.score === undefined ? hit : { ...hit, match },
  );
  return exportHits(exportedHits, result?.query?.name, format);
}
