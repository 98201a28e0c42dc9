/** File selection, drag and drop, and downloads. */

import { createElement } from "./dom.js";

const OBJECT_URL_LIFETIME_MILLISECONDS = 60_000;

/**
 * Call `onFiles` with the files selected in `input`, or dropped on the page while `view` is visible.
 * @param {HTMLElement} view
 * @param {HTMLInputElement} input
 * @param {(...files: File[]) => unknown} onFiles
 */
export function addFileListeners(view, input, onFiles) {
  /** @param {FileList | null} files */
  const passFiles = (files) =>
    files?.length && onFiles(...[...files].slice(0, input.multiple ? Infinity : 1));
  input.addEventListener("change", () => {
    passFiles(input.files);
    input.value = ""; // so that the same file can be selected again
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      view.classList.toggle("drag-over", type === "dragover");
      if (type === "drop" && view.checkVisibility()) passFiles(event.dataTransfer.files);
    });
  }
}

/**
 * @param {Blob} contents
 * @param {string} name
 */
export function saveFile(contents, name) {
  const href = URL.createObjectURL(contents);
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MILLISECONDS);
}
