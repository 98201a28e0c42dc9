/** The elements that the lists of libraries and jobs share. */

import { createElement } from "../dom.js";
import { saveFile } from "../file_transfer.js";
import { runWithBusyState } from "../notifications.js";
import { runWithErrorState } from "./state.js";

/** @import { Child } from "../dom.js" */

/**
 * @param {string} title
 * @param {Child[]} details Each string becomes a paragraph.
 * @param {Child[]} actions
 */
export function createListItem(title, details, actions) {
  const lines = details.map((line) =>
    line && typeof line === "string" ? createElement("p", {}, line) : line,
  );
  return createElement(
    "li",
    {},
    createElement("div", {}, createElement("h3", {}, title), ...lines),
    createElement("div", { class: "row" }, ...actions),
  );
}

/** @param {string} name */
export function createSearchLink(name) {
  const href = `#${new URLSearchParams({ library: name })}`;
  return createElement(
    "a",
    { class: "button small", href, "data-icon": "search", "aria-label": `Search ${name}` },
    "Search",
  );
}

/**
 * @param {string} label
 * @param {() => Promise<File>} fetchDownload
 */
export function createDownloadButton(label, fetchDownload) {
  /** @type {HTMLElement} */
  const button = createElement(
    "button",
    { class: "small", "data-icon": "download", click: () => downloadFile(button, fetchDownload) },
    label,
  );
  return button;
}

/**
 * Save the result of `fetchDownload`, with `control` busy meanwhile.
 * @param {HTMLElement} control
 * @param {() => Promise<File>} fetchDownload
 */
export const downloadFile = (control, fetchDownload) =>
  runWithBusyState(control, () =>
    runWithErrorState("error", async () => {
      const file = await fetchDownload();
      saveFile(file, file.name);
    }),
  );
