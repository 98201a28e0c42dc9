/** Typed client for the routes that manage libraries and jobs. */

import { getLibraryPath } from "../api.js";
import { fetchJson, fetchBlob, fetchFile, uploadForm } from "../http.js";

/**
 * @typedef {{ file: string, format: string, structure_column: string | null,
 *   id_column: string | null, fields: string[] }} Layout
 * @typedef {{ layout: Layout, rows: { row: number, id: string, smiles: string | null,
 *   fields: Record<string, string>, reason: string | null }[], notes: string[],
 *   settings: { fingerprint?: string, standardize?: string } }} Preview
 * @typedef {{ rows: number, added: number, changed: number, unchanged: number, skipped: number,
 *   rejected: number, removed: number, notes: string[], dropped_fields: Record<string, number>,
 *   rejects: { file: string, row: number, id: string, text: string, reason: string }[] }} Report
 * @typedef {{ id: string, kind: string, library: string, target: string | null,
 *   mode: string | null, files: string[], state: string, stage: string | null, progress: number,
 *   cancel_requested: boolean, report: Report | null, error: string | null, created: string }} Job
 */

/** @type {(name: string) => Promise<unknown>} */
export const dropLibrary = (name) => fetchBlob(getLibraryPath([name]), { method: "DELETE" });

/** @type {(name: string, newName: string) => Promise<unknown>} */
export const renameLibrary = (name, newName) =>
  fetchJson(`${getLibraryPath([name])}/rename`, { json: { name: newName } });

/** @type {(name: string, format: string) => Promise<File>} */
export const exportLibrary = (name, format) =>
  fetchFile(`${getLibraryPath([name])}/export?format=${format}`);

/** @type {(name: string, form: FormData, signal: AbortSignal) => Promise<Preview[]>} */
export const previewLoad = async (name, form, signal) => {
  form.set("preview", "true");
  const preview = await fetchJson(`${getLibraryPath([name])}/loads`, { body: form, signal });
  return [preview, ...preview.others];
};

/** @type {(name: string, form: FormData, signal: AbortSignal, onProgress: (fraction: number) => void) => Promise<Job>} */
export const startLoad = (name, form, signal, onProgress) =>
  uploadForm(`${getLibraryPath([name])}/loads`, form, signal, onProgress);

/** @type {(signal: AbortSignal) => Promise<Job[]>} */
export const listJobs = async (signal) => (await fetchJson("jobs", { signal })).jobs;

/** @type {(id: string) => Promise<Job>} */
export const getJob = (id) => fetchJson(`jobs/${id}`);

/** @type {(id: string) => Promise<Job>} */
export const cancelJob = (id) => fetchJson(`jobs/${id}`, { method: "DELETE" });

/** @type {(id: string) => Promise<File>} */
export const exportRejects = (id) => fetchFile(`jobs/${id}/rejects?format=csv-bom`);

/** @type {(id: string) => Promise<File>} */
export const exportResult = (id) => fetchFile(`jobs/${id}/result?format=csv-bom`);
