/** The lists of running and recent jobs. */

import { createElement, getElement } from "../dom.js";
import { formatInteger, formatProgress } from "../format.js";
import { exportResult } from "./api.js";
import { getJobProgress, requestCancellation, showReport } from "./jobs.js";
import { renderKeyedList } from "./keyed_list.js";
import { createDownloadButton, createListItem } from "./list_item.js";
import { listReportCounts } from "./load_report.js";
import { findLibrary, formatServiceMessage, isAnalysis, isJobActive, store } from "./state.js";

/** @import { Job } from "./api.js" */
/** @import { LibrariesState } from "./state.js" */

const MAX_RECENT_JOBS = 10;
const ANALYSIS_TITLES = new Map([
  ["cluster", "Clusters of"],
  ["pick", "Diverse pick from"],
  ["split", "Train-test split of"],
  ["neighbors", "Neighbors in"],
]);
const timeFormat = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });

export function initJobLists() {
  store.subscribe(
    ["jobs", "draftJobId", "cancelingJobIds", "isOffline", "hasWriteAccess"],
    renderActiveJobs,
  );
  store.subscribe(["jobs", "libraryList"], renderRecentJobs);
}

/**
 * @param {Element} label
 * @param {HTMLProgressElement} bar
 * @param {string} stage
 * @param {number | null} fraction
 */
export function renderProgress(label, bar, stage, fraction) {
  const text = formatProgress(stage, fraction);
  if (label.textContent !== text) label.textContent = text; // a status is announced on each write
  if (fraction === null) bar.removeAttribute("value");
  else bar.value = fraction;
}

/** @param {LibrariesState} state */
function renderActiveJobs({ jobs, draftJobId, hasWriteAccess }) {
  const activeJobs = jobs.filter((job) => isJobActive(job) && job.id !== draftJobId).reverse();
  const entries = activeJobs.map((job) => ({
    key: [job.id, job.library, hasWriteAccess],
    createItem: () => createActiveItem(job, hasWriteAccess || isAnalysis(job)),
  }));
  for (const [index, item] of renderKeyedList(getElement("active-jobs"), entries).entries()) {
    const [stage, fraction] = getJobProgress(activeJobs[index]);
    const [label] = item.getElementsByClassName("stage");
    renderProgress(label, item.getElementsByTagName("progress")[0], stage, fraction);
    item.querySelector("button")?.toggleAttribute("disabled", stage === "canceling");
  }
  getElement("active-jobs-section").hidden = !activeJobs.length;
}

/**
 * @param {Job} job
 * @param {boolean} isCancelable
 */
function createActiveItem(job, isCancelable) {
  const title = formatJobTitle(job);
  const click = () => requestCancellation(job.id);
  return createListItem(
    title,
    [createElement("p", { class: "stage" }), createElement("progress", { "aria-label": title })],
    [isCancelable && createElement("button", { class: "small", click }, "Cancel")],
  );
}

/** @param {LibrariesState} state */
function renderRecentJobs({ jobs }) {
  const recentJobs = jobs.filter((job) => !isJobActive(job)).slice(0, MAX_RECENT_JOBS);
  const entries = recentJobs.map((job) => {
    const hasOutput = job.state === "done" && job.library.split(",").every(findLibrary);
    return { key: [job, hasOutput], createItem: () => createRecentItem(job, hasOutput) };
  });
  renderKeyedList(getElement("recent-jobs"), entries);
  getElement("recent-jobs-section").hidden = !recentJobs.length;
}

/**
 * @param {Job} job
 * @param {boolean} hasOutput
 */
function createRecentItem(job, hasOutput) {
  return createListItem(
    formatJobTitle(job),
    [
      `${formatOutcome(job)} · ${timeFormat.format(new Date(job.created))}`,
      job.error && createElement("p", { class: "failure" }, formatServiceMessage(job.error)),
    ],
    [
      hasOutput &&
        job.report &&
        createElement("button", { class: "small", click: () => showReport(job.id) }, "Report"),
      hasOutput && isAnalysis(job) && createDownloadButton("Result", () => exportResult(job.id)),
    ],
  );
}

/** @param {Job} job */
function formatJobTitle({ kind, library, target, files, mode }) {
  if (kind === "copy") return `Copy of ${library} to ${target}`;
  if (kind !== "load") return `${ANALYSIS_TITLES.get(kind)} ${library.replaceAll(",", ", ")}`;
  const source = files.length > 2 ? `${files.length} files` : files.join(" and ") || "an upload";
  return `Load of ${source} into ${library}${mode && mode !== "add" ? ` (${mode})` : ""}`;
}

/** @param {Job} job */
function formatOutcome({ state, report }) {
  if (state !== "done") return state === "failed" ? "Failed" : "Canceled";
  const counts = (report ? listReportCounts(report) : [])
    .filter(([name, count]) => count && name !== "Rows")
    .map(([name, count]) => `${formatInteger(count)} ${name.toLowerCase()}`);
  return counts.length ? `Done: ${counts.join(", ")}` : "Done";
}
