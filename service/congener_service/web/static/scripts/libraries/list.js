/** The list of libraries, with search, export, rename and drop actions. */

import { getElement, createElement } from "../dom.js";
import { formatCount } from "../format.js";
import { exportLibrary } from "./api.js";
import { confirmDrop, promptForName } from "./dialogs.js";
import { renderKeyedList } from "./keyed_list.js";
import { createListItem, createSearchLink, downloadFile } from "./list_item.js";
import { isJobActive, store } from "./state.js";

/** @import { Library } from "../api.js" */
/** @import { LibrariesState } from "./state.js" */

const EXPORT_FORMAT_LABELS = {
  "csv-bom": "CSV",
  xlsx: "Excel",
  parquet: "Parquet",
  sdf: "SDF",
  smiles: "SMILES",
  jsonl: "JSON Lines",
};

export function initLibraryList() {
  store.subscribe(["libraryList", "hasWriteAccess", "jobs"], renderLibraryList);
}

/** @param {LibrariesState} state */
function renderLibraryList({ libraryList, hasWriteAccess, jobs }) {
  if (!libraryList) return;
  const activeLoads = jobs.filter((job) => job.kind === "load" && isJobActive(job));
  const items = renderKeyedList(getElement("library-list"), [
    ...libraryList.libraries.map((library) => {
      const { name, compounds, fingerprint, standardize, fields } = library;
      const isLoading = activeLoads.some((job) => job.library === name);
      return {
        key: [name, compounds, fingerprint, standardize, fields, isLoading, hasWriteAccess],
        createItem: () => createLibraryItem(library, isLoading, hasWriteAccess),
      };
    }),
    ...libraryList.unreadable.map(({ name, error }) => ({
      key: [name, error, hasWriteAccess],
      createItem: () =>
        createListItem(name, [error], [hasWriteAccess && createDropButton(name, "files")]),
    })),
  ]);
  getElement("no-libraries").hidden = items.length > 0;
}

/**
 * @param {Library} library
 * @param {boolean} isLoading A drop would end the load, and a rename would wait for it.
 * @param {boolean} hasWriteAccess
 */
function createLibraryItem(library, isLoading, hasWriteAccess) {
  const { name, compounds, fingerprint, standardize, fields } = library;
  const contents = formatCount(compounds, "compound");
  const summary = [
    isLoading && "Loading…",
    (compounds > 0 || !isLoading) && contents,
    fingerprint,
    standardize === "parent" ? "compared as parents" : "compared as given",
  ];
  const isEditable = hasWriteAccess && !isLoading;
  return createListItem(
    name,
    [summary.filter(Boolean).join(" · "), fields.length > 0 && `Fields: ${fields.join(", ")}`],
    [
      createSearchLink(name),
      createExportMenu(library),
      isEditable && createIconButton("Rename", "draw", name, () => promptForName(name)),
      isEditable && createDropButton(name, contents),
    ],
  );
}

/** @type {(name: string, contents: string) => HTMLElement} */
const createDropButton = (name, contents) =>
  createIconButton("Drop", "trash", name, () => confirmDrop(name, contents));

/**
 * @param {string} verb
 * @param {string} icon
 * @param {string} name
 * @param {() => unknown} click
 */
function createIconButton(verb, icon, name, click) {
  return createElement("button", {
    class: "small ghost",
    "data-icon": icon,
    "aria-label": `${verb} ${name}`,
    title: `${verb} this library`,
    click,
  });
}

/** @param {Library} library */
function createExportMenu({ name, fingerprint }) {
  const summary = createElement(
    "summary",
    { class: "button small", "data-icon": "download", "aria-label": `Export ${name}` },
    "Export",
  );
  const buttons = Object.entries(EXPORT_FORMAT_LABELS)
    .filter(([format]) => fingerprint !== "counts" || format === "jsonl")
    .map(([format, label]) => {
      const click = () => downloadFile(summary, () => exportLibrary(name, format));
      return createElement("button", { click }, label);
    });
  return createElement(
    "details",
    { class: "menu right" },
    summary,
    createElement("div", {}, ...buttons),
  );
}
