/** The state of the libraries view. */

import { ServiceError } from "../http.js";
import { formatMessage } from "../notifications.js";
import { Store } from "../store.js";
import { isAbortError } from "../tasks.js";

/** @import { Library, LibraryList } from "../api.js" */
/** @import { Job, Preview } from "./api.js" */

/**
 * The files and options in the load form. An empty option is left to the service.
 * @typedef {object} Draft
 * @property {File[]} files
 * @property {string} library
 * @property {string} structure_column
 * @property {string} id_column
 * @property {string} fingerprint
 * @property {string} standardize
 * @property {string} mode
 * @property {boolean} force
 */

/**
 * @typedef {object} LibrariesState
 * @property {LibraryList} [libraryList] A copy of the application's, as is `hasWriteAccess`.
 * @property {boolean} hasWriteAccess
 * @property {Job[]} jobs Newest first.
 * @property {boolean} isOffline The latest request for `jobs` failed.
 * @property {string[]} cancelingJobIds
 * @property {Job} [reportedJob] The load whose report is shown.
 * @property {string} error Of an action in one of the lists.
 * @property {Draft} [draft]
 * @property {Preview[]} previews One for each file of `draft`.
 * @property {string} draftError
 * @property {{ fraction: number, isCanceling: boolean }} [upload] Set while `draft` is being sent.
 * @property {string} [draftJobId] Set while the job that loads `draft` is active.
 */

/** @type {LibrariesState} */
const initialState = {
  hasWriteAccess: false,
  jobs: [],
  isOffline: false,
  cancelingJobIds: [],
  error: "",
  previews: [],
  draftError: "",
};
export const store = new Store(initialState);

const OPTION_LABELS = {
  structure_column: "Structure column",
  id_column: "Id column",
  fingerprint: "Fingerprint",
  standardize: "Compare",
  "standardize=parent": "Parents, without salts",
  "standardize=none": "Structures as drawn",
  force: "Force a load",
  "mode=add": "Refuse the load (add)",
  "mode=append": "Keep both (append)",
  "mode=replace": "Take the file’s (replace)",
  "mode=sync": "Take the file’s, and remove ids it lacks (sync)",
  "mode=update": "Set its fields, and keep the rest (update)",
};

/** @type {(message: string) => string} Name the options in `message` as the load form does. */
export const formatServiceMessage = (message) => formatMessage(message, OPTION_LABELS);

/** @type {(name: string) => Library | undefined} */
export const findLibrary = (name) =>
  store.state.libraryList?.libraries.find((library) => library.name === name);

/** @type {(job: Job) => boolean} */
export const isJobActive = ({ state }) => state === "queued" || state === "running";

/** @type {(job: Job) => boolean} */
export const isAnalysis = ({ kind }) => kind !== "load" && kind !== "copy";

/**
 * Clear the error `key`, and await `action`. On a `ServiceError`, store its message as `key`.
 * @param {"error" | "draftError"} key
 * @param {() => Promise<unknown>} action
 */
export async function runWithErrorState(key, action) {
  store.update({ [key]: "" });
  try {
    await action();
  } catch (error) {
    if (error instanceof ServiceError) store.update({ [key]: formatServiceMessage(error.message) });
    else if (!isAbortError(error)) throw error;
  }
}
