/** Downloads of the search view. */

import { saveFile } from "../file_transfer.js";
import { runWithBusyState, runWithErrorDisplay } from "../notifications.js";
import { OPTION_LABELS } from "./options/context.js";

/**
 * Save the file that `fetchContents` returns, with `control` marked as busy meanwhile.
 * @param {HTMLElement} control
 * @param {HTMLElement} errorElement
 * @param {string} stem
 * @param {string} format As the service names it. `csv-bom` is the CSV that Excel reads as UTF-8.
 * @param {() => Promise<Blob>} fetchContents
 */
export function downloadFile(control, errorElement, stem, format, fetchContents) {
  const name = `${stem}.${format.replace("-bom", "")}`;
  const saveContents = async () => saveFile(await fetchContents(), name);
  return runWithBusyState(control, () =>
    runWithErrorDisplay(errorElement, saveContents, OPTION_LABELS),
  );
}
