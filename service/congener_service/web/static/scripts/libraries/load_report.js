/** Renders the preview of a load's files, and the report of a load. */

import { createElement, getElement } from "../dom.js";
import { formatCount, formatInteger } from "../format.js";
import { exportRejects } from "./api.js";
import { createDownloadButton, createSearchLink } from "./list_item.js";
import { formatServiceMessage, store } from "./state.js";

/** @import { Child } from "../dom.js" */
/** @import { Job, Preview, Report } from "./api.js" */

const MAX_LISTED_REJECTS = 200;

export function initLoadReport() {
  const container = getElement("load-report");
  store.subscribe(["reportedJob"], ({ reportedJob: job, draft }) => {
    container.replaceChildren(...(job?.report ? [createReportPanel(job, job.report)] : []));
    if (job && !draft) container.scrollIntoView({ block: "nearest" });
  });
}

/** @param {Preview[]} previews */
export function createPreviewTable(previews) {
  const fieldNames = [...new Set(previews.flatMap(({ layout }) => layout.fields))];
  const hasStructures = previews.some(({ layout }) => layout.structure_column !== null);
  const rows = previews.flatMap(({ layout, rows }) =>
    rows.map(({ row, id, smiles, fields, reason }) => {
      const values = new Map(Object.entries(fields));
      const structure = smiles ? createElement("code", {}, smiles) : !hasStructures && "unchanged";
      return [
        formatRowNumber(row, previews.length > 1 ? layout.file : undefined),
        id,
        reason ? createReasonLabel(reason) : structure,
        ...fieldNames.map((name) => values.get(name)),
      ];
    }),
  );
  return createTable("First rows", ["Row", "Id", "Structure", ...fieldNames], rows);
}

/** @type {(notes: string[]) => HTMLElement[]} */
export const createNoteItems = (notes) =>
  [...new Set(notes)].map((note) => createElement("li", {}, formatServiceMessage(`Note: ${note}`)));

/**
 * Return the counts by name. The service counts a changed compound as both added and removed.
 * @param {Report} report
 */
export function listReportCounts({ rows, added, changed, unchanged, skipped, rejected, removed }) {
  return Object.entries({
    Rows: rows,
    New: added - changed,
    Changed: changed,
    Unchanged: unchanged,
    ...(skipped > 0 && { Skipped: skipped }),
    Rejected: rejected,
    Removed: removed - changed,
  });
}

/**
 * @param {Job} job
 * @param {Report} report
 */
function createReportPanel(job, report) {
  const droppedFieldNotes = Object.entries(report.dropped_fields).map(
    ([name, count]) => `${formatCount(count, "id")} lost the field ${name}, which the file lacks`,
  );
  return createElement(
    "div",
    { class: "panel padded stack" },
    createElement(
      "div",
      { class: "row" },
      createElement("h3", {}, `Loaded into ${job.library}`),
      createElement("div", { class: "align-end" }, createSearchLink(job.library)),
      createElement("button", {
        class: "small ghost",
        "data-icon": "close",
        "aria-label": "Close the report",
        click: () => store.update({ reportedJob: undefined }),
      }),
    ),
    createElement(
      "dl",
      { class: "report-counts" },
      ...listReportCounts(report).map(([name, count]) =>
        createElement(
          "div",
          {},
          createElement("dt", {}, name),
          createElement("dd", {}, formatInteger(count)),
        ),
      ),
    ),
    createElement(
      "ul",
      { class: "notes" },
      ...createNoteItems([...report.notes, ...droppedFieldNotes]),
    ),
    ...(report.rejects.length ? createRejectsSection(job, report) : []),
  );
}

/**
 * @param {Job} job
 * @param {Report} report
 */
function createRejectsSection(job, { rejected, rejects }) {
  const listedRejects = rejects.slice(0, MAX_LISTED_REJECTS);
  const title =
    (listedRejects.length < rejected ? `The first ${listedRejects.length} of ` : "") +
    formatCount(rejected, "rejected row");
  return [
    createElement(
      "div",
      { class: "row wrap" },
      createElement("strong", {}, title),
      createElement(
        "div",
        { class: "align-end" },
        createDownloadButton("Download as CSV", () => exportRejects(job.id)),
      ),
    ),
    createTable(
      "Rejected rows",
      ["Row", "Id", "Reason", "Text"],
      listedRejects.map(({ file, row, id, text, reason }) => [
        formatRowNumber(row, job.files.length > 1 ? file : undefined),
        id,
        createReasonLabel(reason),
        createElement("code", {}, text),
      ]),
    ),
  ];
}

/** @type {(row: number, file: string | undefined) => string} */
const formatRowNumber = (row, file) => `${file ? `${file}: ` : ""}${formatInteger(row)}`;

/** @param {string} reason */
const createReasonLabel = (reason) =>
  createElement("span", { class: "reason" }, formatServiceMessage(reason));

/**
 * @param {string} label
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
function createTable(label, headings, rows) {
  /** @type {(tag: "th" | "td", cells: Child[]) => HTMLElement} */
  const createRow = (tag, cells) =>
    createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, cell)));
  return createElement(
    "div",
    { class: "table", role: "region", "aria-label": label, tabindex: 0 },
    createElement(
      "table",
      {},
      createElement("thead", {}, createRow("th", headings)),
      createElement("tbody", {}, ...rows.map((cells) => createRow("td", cells))),
    ),
  );
}
