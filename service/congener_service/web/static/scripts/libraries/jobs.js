/** Polls the service's jobs, cancels them, and reacts when one ends. */

import { appStore, refreshLibraries } from "../app_state.js";
import { ServiceError } from "../http.js";
import { showToast } from "../notifications.js";
import { createSignalRenewer } from "../tasks.js";
import { cancelJob, getJob, listJobs } from "./api.js";
import { formatServiceMessage, isJobActive, runWithErrorState, store } from "./state.js";

/** @import { Job } from "./api.js" */

const ACTIVE_POLL_INTERVAL_MILLISECONDS = 400;
const IDLE_POLL_INTERVAL_MILLISECONDS = 5000;

let pollTimer = 0;
const renewPollSignal = createSignalRenewer();

/** Fetch the jobs now, and then periodically while the view is shown or its load is active. */
export async function pollJobs() {
  clearTimeout(pollTimer);
  const signal = renewPollSignal();
  const { view, access } = appStore.state;
  if (!access || (view !== "libraries" && !store.state.draftJobId)) return;
  try {
    updateJobs(await listJobs(signal));
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof ServiceError)) throw error;
    if (error.status === 401) return; // another request would reopen the key dialog
    store.update({ isOffline: true });
  }
  const interval = store.state.jobs.some(isJobActive)
    ? ACTIVE_POLL_INTERVAL_MILLISECONDS
    : IDLE_POLL_INTERVAL_MILLISECONDS;
  if (!signal.aborted) pollTimer = setTimeout(pollJobs, interval);
}

/** @param {string} id */
export async function requestCancellation(id) {
  store.update({ cancelingJobIds: [...store.state.cancelingJobIds, id] });
  await runWithErrorState("error", () => cancelJob(id));
  await pollJobs();
  store.update({ cancelingJobIds: store.state.cancelingJobIds.filter((other) => other !== id) });
}

/**
 * Fetch and show the report of a load, since the list of jobs omits its rejected rows.
 * @param {string} id
 */
export const showReport = (id) =>
  runWithErrorState("error", async () => store.update({ reportedJob: await getJob(id) }));

/**
 * Return the stage of an active job, and its completed fraction or null.
 * @param {Job} job
 * @returns {[string, number | null]}
 */
export function getJobProgress({ id, state, stage, progress, cancel_requested }) {
  const { cancelingJobIds, isOffline } = store.state;
  if (isOffline) return ["waiting for the service", null];
  if (cancel_requested || cancelingJobIds.includes(id)) return ["canceling", null];
  return [stage ?? state, progress > 0 && progress < 1 ? progress : null];
}

/** @param {Job[]} jobs */
function updateJobs(jobs) {
  const { jobs: previousJobs, draftJobId } = store.state;
  const previousById = new Map(previousJobs.map((job) => [job.id, job]));
  const draftJob = jobs.find(({ id }) => id === draftJobId);
  store.update({ jobs, isOffline: false });
  if (draftJobId && !(draftJob && isJobActive(draftJob))) finishDraftJob(draftJob);

  const changedJobs = jobs.filter(({ id, state }) => previousById.get(id)?.state !== state);
  if (!changedJobs.length) return;
  const endedLoads = changedJobs.filter((job) => job.kind === "load" && previousById.has(job.id));
  refreshLibraries().then(() => {
    for (const { id, library, report, error } of endedLoads) {
      const isDraftJob = id === draftJobId;
      if (report && (isDraftJob || !store.state.reportedJob)) showReport(id);
      if (report && !isDraftJob) showToast(`The load into ${library} is done`);
      if (error && !isDraftJob)
        store.update({ error: `The load into ${library} failed: ${formatServiceMessage(error)}` });
    }
  });
}

/** @param {Job | undefined} job Undefined if a scoped key lost access to its library. */
function finishDraftJob(job) {
  store.update({ draftJobId: undefined });
  if (!job) store.update({ draftError: "The library was dropped before the load ended." });
  else if (job.error) store.update({ draftError: formatServiceMessage(job.error) });
  else if (job.report) store.update({ draft: undefined, previews: [] });
  else showToast("Canceled. Nothing was loaded");
}
