/** Binds the load form to the draft. */

import { getElement, createElement } from "../dom.js";
import { addFileListeners } from "../file_transfer.js";
import {
  addFiles,
  cancelDraft,
  editDraft,
  listRelevantOptions,
  removeFile,
  submitDraft,
} from "./draft.js";
import { renderProgress } from "./job_list.js";
import { getJobProgress } from "./jobs.js";
import { renderKeyedList } from "./keyed_list.js";
import { createNoteItems, createPreviewTable } from "./load_report.js";
import { store } from "./state.js";

/** @import { LibrariesState } from "./state.js" */

const form = getElement("load-form", "form");
const fileInput = getElement("load-file", "input");
const forceCheckbox = getElement("load-force", "input");
const controls = {
  library: getElement("load-library", "input"),
  structure_column: getElement("structure-column", "input"),
  id_column: getElement("id-column", "input"),
  fingerprint: getElement("load-fingerprint", "select"),
  standardize: getElement("load-standardize", "select"),
  mode: getElement("load-mode", "select"),
};

export function initLoadForm() {
  addFileListeners(getElement("loader"), fileInput, addFiles);
  getElement("add-files").addEventListener("click", () => fileInput.click());
  for (const [name, control] of Object.entries(controls))
    control.addEventListener("input", () => editDraft({ [name]: control.value }));
  forceCheckbox.addEventListener("input", () => editDraft({ force: forceCheckbox.checked }));
  getElement("load-cancel").addEventListener("click", cancelDraft);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submitDraft();
  });

  store.subscribe(["hasWriteAccess", "libraryList"], ({ hasWriteAccess, libraryList }) => {
    getElement("loader").hidden = !hasWriteAccess;
    getElement("read-only").hidden = hasWriteAccess || !libraryList;
    renderSuggestions("library-names", libraryList?.libraries.map(({ name }) => name) ?? []);
  });
  store.subscribe(["draft", "previews", "libraryList"], renderDraft);
  store.subscribe(["previews"], renderPreviews);
  store.subscribe(["upload", "draftJobId", "jobs", "cancelingJobIds", "isOffline"], renderStatus);
  store.subscribe(["draftError"], ({ draftError }) => {
    getElement("load-error").textContent = draftError;
  });
}

/** @param {LibrariesState} state */
function renderDraft({ draft, previews }) {
  const isOpening = form.hidden && draft;
  form.hidden = !draft;
  getElement("drop-zone").hidden = Boolean(draft);
  if (!draft) return;

  const exportSettings = Object.assign({}, ...previews.map(({ settings }) => settings).reverse());
  const fingerprint = draft.fingerprint || exportSettings.fingerprint || "morgan2";
  const standardize = draft.standardize || exportSettings.standardize || "parent";
  if (![...controls.fingerprint.options].some(({ value }) => value === fingerprint))
    controls.fingerprint.add(new Option(fingerprint));
  const values = new Map(Object.entries({ ...draft, fingerprint, standardize }));
  for (const [name, control] of Object.entries(controls)) control.value = String(values.get(name));
  forceCheckbox.checked = draft.force;

  const visibleNames = ["library", ...listRelevantOptions(draft)];
  for (const control of [...Object.values(controls), forceCheckbox])
    control.closest("label")?.toggleAttribute("hidden", !visibleNames.includes(control.name));

  const formats = previews.map(({ layout }) => layout.format);
  renderKeyedList(
    getElement("load-files"),
    draft.files.map((file, index) => ({
      key: [file.name, formats[index]],
      createItem: () => createFileItem(file, formats[index]),
    })),
  );
  if (isOpening) {
    controls.library.focus();
    controls.library.select();
  }
}

/**
 * @param {File} file
 * @param {string | undefined} format
 */
function createFileItem(file, format) {
  return createElement(
    "li",
    {},
    createElement(
      "div",
      {},
      createElement("strong", {}, file.name),
      createElement("span", { class: "muted" }, format),
    ),
    createElement("button", {
      type: "button",
      class: "small ghost",
      "data-icon": "close",
      "aria-label": `Remove ${file.name}`,
      click: () => removeFile(file.name),
    }),
  );
}

/** @param {LibrariesState} state */
function renderPreviews({ previews }) {
  const layouts = previews.map(({ layout }) => layout);
  const columns = layouts.flatMap((layout) => [
    layout.structure_column,
    layout.id_column,
    ...layout.fields,
  ]);
  renderSuggestions(
    "column-names",
    [...new Set(columns)].filter((name) => name !== null),
  );
  for (const name of /** @type {const} */ (["structure_column", "id_column"])) {
    const detectedNames = new Set(layouts.map((layout) => layout[name] ?? "none"));
    controls[name].placeholder = layouts.length ? `Found: ${[...detectedNames].join(", ")}` : "";
  }
  getElement("load-notes").replaceChildren(
    ...createNoteItems(previews.flatMap(({ notes }) => notes)),
  );
  getElement("load-preview").replaceChildren(
    ...(previews.length ? [createPreviewTable(previews)] : []),
  );
}

/** @param {LibrariesState} state */
function renderStatus({ upload, draftJobId, jobs }) {
  const job = jobs.find(({ id }) => id === draftJobId);
  /** @type {[string, number | null] | undefined} */
  const uploadProgress =
    upload && (upload.isCanceling ? ["canceling", null] : ["uploading", upload.fraction]);
  const progress = job ? getJobProgress(job) : uploadProgress;
  getElement("load-options", "fieldset").disabled = Boolean(progress);
  getElement("load-start", "button").disabled = Boolean(progress);
  getElement("load-cancel", "button").disabled = progress?.[0] === "canceling";
  getElement("load-progress").hidden = !progress;
  if (progress)
    renderProgress(getElement("load-stage"), getElement("load-bar", "progress"), ...progress);
}

/**
 * @param {string} listId
 * @param {string[]} values
 */
function renderSuggestions(listId, values) {
  getElement(listId).replaceChildren(...values.map((value) => createElement("option", { value })));
}
