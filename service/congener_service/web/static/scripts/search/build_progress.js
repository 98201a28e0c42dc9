/** Progress of a slow search: the first use of a filter builds a column over all compounds. */

import { listLibraries } from "../api.js";
import { getElement } from "../dom.js";
import { formatProgress } from "../format.js";

const POLL_INTERVAL_MILLISECONDS = 1000;
const statusElement = getElement("build-progress");

/**
 * @param {Promise<unknown>} searchPromise
 * @param {string[]} libraryNames The libraries that it searches.
 */
export async function showBuildProgress(searchPromise, libraryNames) {
  let isSettled = false;
  const pollTimer = setInterval(async () => {
    const libraryList = await listLibraries().catch(() => undefined); // the search reports errors
    const buildStatus = libraryList?.libraries.find(
      ({ name, preparing }) => preparing && libraryNames.includes(name),
    )?.preparing;
    if (isSettled) return;
    statusElement.textContent = buildStatus
      ? `${formatProgress(buildStatus.stage, buildStatus.progress)}. This is done only once.`
      : "Searching…";
  }, POLL_INTERVAL_MILLISECONDS);
  await Promise.allSettled([searchPromise]);
  isSettled = true;
  clearInterval(pollTimer);
  statusElement.replaceChildren();
}
