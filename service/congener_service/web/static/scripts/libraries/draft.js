/** The actions of the load form: selecting files, editing options, previewing and uploading. */

import { ServiceError } from "../http.js";
import { showToast } from "../notifications.js";
import { createSignalRenewer } from "../tasks.js";
import { previewLoad, startLoad } from "./api.js";
import { pollJobs, requestCancellation } from "./jobs.js";
import { findLibrary, runWithErrorState, store } from "./state.js";

/** @import { Draft } from "./state.js" */

/** A preview needs only a file's start, so a large file is not uploaded twice. */
const PREVIEW_BYTES = 16_000_000;
const PREVIEW_DELAY_MILLISECONDS = 300;
const HEADER_BYTES = 100;
const MAX_LIBRARY_NAME_LENGTH = 64;
const LIBRARY_NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;
const REJECTS_HEADER = /^id[,;\t]structure[,;\t]row[,;\t]reason/;
const INDEX_AT_END_SIGNATURE = /^(PK|PAR1)/; // zip, which includes xlsx, and Parquet

let previewTimer = 0;
const renewPreviewSignal = createSignalRenewer();
let uploadController = new AbortController();

/**
 * Add `files` to the draft, or start one. A file replaces an earlier one of the same name.
 * @param {File[]} files
 */
export async function addFiles(...files) {
  const header = await readHeader(files[0]).catch(() => ""); // the preview reports the error
  const { draft, upload, draftJobId } = store.state;
  if (upload || draftJobId) return showToast("Wait until this load has ended, or cancel it");
  if (draft) {
    const keptFiles = draft.files.filter(({ name }) => files.every((file) => file.name !== name));
    return editDraft({ files: [...keptFiles, ...files] });
  }
  const options = { structure_column: "", id_column: "", fingerprint: "", standardize: "" };
  store.update({
    draft: { files, ...options, ...suggestTarget(files[0].name, header), force: false },
    reportedJob: undefined,
    error: "",
  });
  refreshPreview();
}

/** @param {string} name */
export function removeFile(name) {
  const files = store.state.draft?.files.filter((file) => file.name !== name) ?? [];
  if (files.length) editDraft({ files });
  else cancelDraft();
}

/**
 * Apply `changes`. `force` confirms one particular load, so any other change resets it.
 * @param {Partial<Draft>} changes
 */
export function editDraft(changes) {
  const { draft, previews } = store.state;
  if (!draft) return;
  store.update({
    draft: { ...draft, force: false, ...changes },
    previews: changes.files ? [] : previews,
    draftError: "",
  });
  if ("force" in changes) return;
  stopPreview();
  previewTimer = setTimeout(refreshPreview, PREVIEW_DELAY_MILLISECONDS);
}

/** Cancel the draft's upload or job, or if it has neither, discard the draft. */
export function cancelDraft() {
  const { upload, draftJobId } = store.state;
  if (draftJobId) return requestCancellation(draftJobId);
  if (upload) {
    store.update({ upload: { ...upload, isCanceling: true } });
    // After the last byte a job may exist, which `submitDraft` cancels once it has its id.
    if (upload.fraction === 1) return;
    uploadController.abort();
    return showToast("Canceled. Nothing was loaded");
  }
  stopPreview();
  store.update({ draft: undefined, previews: [], draftError: "" });
}

export async function submitDraft() {
  const { draft } = store.state;
  if (!draft) return;
  stopPreview();
  const { signal } = (uploadController = new AbortController());
  /** @param {number} fraction */
  const setUploadProgress = (fraction) =>
    store.update({ upload: { isCanceling: false, ...store.state.upload, fraction } });
  setUploadProgress(0);
  await runWithErrorState("draftError", async () => {
    await validateDraft(draft);
    signal.throwIfAborted();
    const form = createFormData(draft, draft.files);
    const job = await startLoad(draft.library, form, signal, setUploadProgress).catch(
      async (error) => {
        await validateDraft(draft); // a browser reports a changed file as a network error
        throw error;
      },
    );
    const otherJobs = store.state.jobs.filter(({ id }) => id !== job.id);
    store.update({ jobs: [job, ...otherJobs], draftJobId: job.id });
    if (store.state.upload?.isCanceling) requestCancellation(job.id);
    pollJobs();
  });
  store.update({ upload: undefined });
}

/**
 * Return the names of the options that apply to `draft`.
 * @param {Draft} draft
 * @returns {(keyof Draft)[]}
 */
export function listRelevantOptions({ library, mode }) {
  if (!findLibrary(library)) return ["structure_column", "id_column", "fingerprint", "standardize"];
  if (mode === "update") return ["id_column", "mode"];
  return ["structure_column", "id_column", "mode", "force"];
}

/**
 * Return the library in `fileName`. Corrected rejects return to the load that rejected them.
 * @param {string} fileName
 * @param {string} header The first characters of the file.
 */
function suggestTarget(fileName, header) {
  const words = fileName
    .split(".")[0]
    .toLowerCase()
    .match(/[a-z0-9][a-z0-9_-]*/g);
  const library = words?.join("-").slice(0, MAX_LIBRARY_NAME_LENGTH) ?? "library";
  if (!REJECTS_HEADER.test(header)) return { library, mode: "add" };
  const loads = store.state.jobs.filter(
    ({ report, error, kind }) => kind === "load" && (report?.rejected || error),
  );
  const origin =
    loads.find((job) => job.library === library) ??
    (findLibrary(library) ? undefined : loads.find(({ report }) => report));
  // A sync of only the corrected rows would remove all the others.
  const mode = origin?.mode === "sync" ? "replace" : (origin?.mode ?? "add");
  return { library: origin?.library ?? library, mode };
}

function stopPreview() {
  clearTimeout(previewTimer);
  renewPreviewSignal();
}

function refreshPreview() {
  const { draft } = store.state;
  const signal = renewPreviewSignal();
  if (!draft?.library) return;
  runWithErrorState("draftError", async () => {
    try {
      await validateDraft(draft);
      const form = createFormData(draft, await Promise.all(draft.files.map(sliceForPreview)));
      store.update({ previews: await previewLoad(draft.library, form, signal) });
    } catch (error) {
      signal.throwIfAborted();
      store.update({ previews: [] });
      throw error;
    }
  });
}

/**
 * Throw the errors that a request would report as a missing route or a network failure.
 * @param {Draft} draft
 */
async function validateDraft({ library, files }) {
  if (!LIBRARY_NAME.test(library)) {
    throw new ServiceError(
      `“${library}” cannot name a library: use up to ${MAX_LIBRARY_NAME_LENGTH} lower-case ` +
        "letters, digits, _ and -, starting with a letter or a digit",
    );
  }
  await Promise.all(files.map(readHeader));
}

/** @param {File} file */
const readHeader = (file) =>
  file
    .slice(0, HEADER_BYTES)
    .text()
    .catch(() => {
      throw new ServiceError(
        `The file ${file.name} changed or moved after you chose it, or is a directory. Add it again.`,
      );
    });

/** @param {File} file */
async function sliceForPreview(file) {
  const needsWholeFile = INDEX_AT_END_SIGNATURE.test(await readHeader(file));
  return needsWholeFile ? file : new File([file.slice(0, PREVIEW_BYTES)], file.name);
}

/**
 * @param {Draft} draft
 * @param {File[]} files
 */
function createFormData(draft, files) {
  const form = new FormData();
  for (const name of listRelevantOptions(draft)) form.set(name, String(draft[name]));
  for (const file of files) form.append("file", file);
  return form;
}
