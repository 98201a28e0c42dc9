/** A diverse pick among all the compounds that pass filters, which the service runs as a job. */

import { getPickedHits, startPick } from "../api.js";
import { ServiceError } from "../http.js";
import { cancelJob, getJob } from "../libraries/api.js";
import { runInBackground } from "../notifications.js";
import { waitForTimeout } from "../tasks.js";

/** @import { FilterOptions, Hit, Scope } from "../api.js" */

const POLL_INTERVAL_MILLISECONDS = 200;

/**
 * Return `count` hits in pick order. Aborting the signal of `scope` cancels the job.
 * @param {Scope} scope
 * @param {FilterOptions} options
 * @param {number} count
 * @returns {Promise<Hit[]>}
 */
export async function pickDiverseHits({ libraries, signal }, options, count) {
  // The request has no signal, since a job cannot be canceled without the id in its response.
  let job = await startPick({ libraries }, { ...options, unique: undefined, n: count });
  try {
    while (job.state === "queued" || job.state === "running") {
      await waitForTimeout(POLL_INTERVAL_MILLISECONDS, signal);
      job = await getJob(job.id);
    }
  } catch (error) {
    runInBackground(() => cancelJob(job.id));
    throw error;
  }
  if (job.error) throw new ServiceError(job.error, 422);
  // A pick's score is to the earlier picks, which a card would present as one to the query.
  const hits = await getPickedHits(job.id, signal);
  return hits.map(({ library, id, smiles, fields }) => ({ library, id, smiles, fields }));
}
