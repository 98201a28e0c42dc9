/** The libraries view. */

import { appStore } from "../app_state.js";
import { getElement } from "../dom.js";
import { initJobLists } from "./job_list.js";
import { pollJobs } from "./jobs.js";
import { initLibraryList } from "./list.js";
import { initLoadForm } from "./load_form.js";
import { initLoadReport } from "./load_report.js";
import { findLibrary, store } from "./state.js";

export function initLibrariesView() {
  initLibraryList();
  initLoadForm();
  initLoadReport();
  initJobLists();
  store.subscribe(["error"], ({ error }) => (getElement("libraries-error").textContent = error));
  store.subscribe(["libraryList"], ({ reportedJob }) => {
    if (reportedJob && !findLibrary(reportedJob.library)) store.update({ reportedJob: undefined });
  });
  appStore.subscribe(["access", "libraryList"], ({ access, libraryList }) => {
    store.update({ libraryList, hasWriteAccess: access?.role === "write" });
    pollJobs();
  });
  appStore.subscribe(["view"], ({ view }) => {
    if (view !== "libraries") store.update({ error: "", reportedJob: undefined });
  });
}
