/** The dialogs that rename and drop a library. */

import { refreshLibraries } from "../app_state.js";
import { getElement } from "../dom.js";
import { runWithBusyState, runWithErrorDisplay, showToast } from "../notifications.js";
import { dropLibrary, renameLibrary } from "./api.js";
import { isJobActive, runWithErrorState, store } from "./state.js";

const dropDialog = getElement("drop-dialog", "dialog");
const renameDialog = getElement("rename-dialog", "dialog");
const nameInput = getElement("rename-name", "input");
const renameError = getElement("rename-error");

/**
 * @param {string} name
 * @param {string} contents
 */
export function confirmDrop(name, contents) {
  const hasActiveJob = store.state.jobs.some(
    (job) => isJobActive(job) && job.library.split(",").includes(name),
  );
  getElement("drop-title").textContent = `Drop ${name}?`;
  getElement("drop-warning").textContent =
    `This removes the library and its ${contents} for everyone` +
    `${hasActiveJob ? ", and stops its running jobs" : ""}. It cannot be undone.`;
  const dropAndRefresh = async () => {
    await dropLibrary(name).finally(refreshLibraries);
    showToast(`Dropped ${name}`);
  };
  dropDialog.returnValue = "";
  dropDialog.addEventListener(
    "close",
    () => dropDialog.returnValue === "drop" && runWithErrorState("error", dropAndRefresh),
    { once: true },
  );
  dropDialog.showModal();
}

/** @param {string} name */
export function promptForName(name) {
  const renameAndRefresh = async () => {
    const newName = nameInput.value.trim();
    if (newName !== name) {
      await renameLibrary(name, newName);
      store.update({ error: "" });
      await refreshLibraries();
      showToast(`Renamed ${name} to ${newName}`);
    }
    renameDialog.close();
  };
  /** @param {Event} event */
  const submitName = (event) => {
    event.preventDefault();
    runWithBusyState(getElement("rename-start"), () =>
      runWithErrorDisplay(renameError, renameAndRefresh),
    );
  };
  const listenerController = new AbortController();
  const { signal } = listenerController;
  renameDialog.addEventListener("close", () => listenerController.abort(), { signal });
  getElement("rename-form").addEventListener("submit", submitName, { signal });
  getElement("rename-cancel").addEventListener("click", () => renameDialog.close(), { signal });
  nameInput.addEventListener("input", () => renameError.replaceChildren(), { signal });

  getElement("rename-title").textContent = `Rename ${name}`;
  renameError.replaceChildren();
  nameInput.value = name;
  renameDialog.showModal();
  nameInput.select();
}
