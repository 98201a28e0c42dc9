/** Renders a hit as a grid card, and in the details dialog. */

import { getElement, createElement } from "../../dom.js";
import { showToast } from "../../notifications.js";
import { copyText } from "../../clipboard.js";
import { formatCount, formatScore } from "../../format.js";
import { navigateToQuery } from "../history.js";
import { formatIdQuery } from "../query/text.js";
import { searchStore } from "../state.js";
import { createHitCheckbox } from "./selection.js";

/** @import { Hit } from "../../api.js" */

const MAX_CARD_FIELD_LINES = 4;
const dialog = getElement("details", "dialog");

/**
 * @param {Hit} hit
 * @param {HTMLElement | null} depiction
 */
export function createHitCard(hit, depiction) {
  const fields = Object.entries(hit.fields);
  const visibleCount =
    fields.length > MAX_CARD_FIELD_LINES ? MAX_CARD_FIELD_LINES - 1 : fields.length;
  const hiddenCount = fields.length - visibleCount;
  const openDetails = () => showDetails(hit, depiction);
  const { score } = hit;
  const scoreBar = createElement("div", { class: "score-bar" });
  scoreBar.style.setProperty("--score", String(score ?? 0));
  return createElement(
    "div",
    { class: "hit panel", role: "listitem", "data-match": hit.match ?? null },
    createElement(
      "div",
      { class: "row" },
      createElement("label", { class: "checkbox-label" }, createHitCheckbox(hit)),
      hit.match && createElement("span", { class: "badge" }, hit.match),
      score !== undefined &&
        createElement("span", { class: "score align-end", title: score }, formatScore(score)),
    ),
    createElement(
      "button",
      {
        class: "depiction",
        title: "Search with this compound",
        "aria-label": `Search with ${hit.id}`,
        click: () => searchWithHit(hit),
      },
      depiction ?? "Search with this profile",
    ),
    scoreBar,
    createElement(
      "div",
      { class: "row names" },
      createElement(
        "button",
        { class: "id link truncated", title: `Details of ${hit.id}`, click: openDetails },
        hit.id,
      ),
      createElement("span", { class: "library truncated align-end" }, hit.library),
    ),
    fields.length > 0 && createFieldList(fields.slice(0, visibleCount)),
    hiddenCount > 0 &&
      createElement(
        "button",
        { class: "more link", click: openDetails },
        formatCount(hiddenCount, "more field"),
      ),
  );
}

/**
 * @param {Hit} hit
 * @param {HTMLElement | null} depiction
 */
function showDetails(hit, depiction) {
  const { smiles } = hit;
  const closeDialog = () => dialog.close();
  const closeAndSearch = () => {
    closeDialog();
    searchWithHit(hit);
  };
  const copySmiles = () => {
    copyText(smiles ?? "");
    closeDialog();
    showToast("Copied the SMILES");
  };
  const summary = {
    Score: hit.score?.toString(),
    Library: hit.library,
    Match: hit.match,
    SMILES: smiles,
  };
  const contents = createElement(
    "div",
    { class: "stack", "data-match": hit.match ?? null },
    createElement(
      "div",
      { class: "row" },
      createElement("h2", { id: "details-title" }, hit.id),
      createElement("button", {
        class: "ghost align-end",
        "data-icon": "close",
        "aria-label": "Close",
        click: closeDialog,
      }),
    ),
    depiction?.cloneNode(true),
    createFieldList([...Object.entries(summary), ...Object.entries(hit.fields)]),
    createElement(
      "div",
      { class: "row end wrap" },
      smiles && createElement("button", { "data-icon": "copy", click: copySmiles }, "Copy SMILES"),
      createElement("button", { class: "primary", click: closeAndSearch }, "Search with this"),
    ),
  );
  dialog.replaceChildren(contents);
  dialog.showModal();
}

/**
 * Make `hit` the query. Its card is about to be removed, so the focus moves to the results.
 * @param {Hit} hit
 */
function searchWithHit(hit) {
  getElement("hit-count").focus({ preventScroll: true });
  // A whole compound as a substructure finds little but itself, and a salt not even that.
  const isPatternResult = searchStore.state.result?.kind === "substructure";
  navigateToQuery(hit.smiles ?? formatIdQuery(hit.id), isPatternResult ? "similar" : undefined);
}

/** @param {[string, string | null | undefined][]} fields */
function createFieldList(fields) {
  const items = fields.map(
    ([name, value]) =>
      value &&
      createElement(
        "div",
        {},
        createElement("dt", { title: name }, name),
        createElement("dd", {}, value),
      ),
  );
  return createElement("dl", { class: "fields" }, ...items);
}
