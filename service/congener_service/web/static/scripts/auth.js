/** The API key dialog. */

import { getAccess } from "./api.js";
import { appStore, refreshLibraries } from "./app_state.js";
import { getElement, createElement } from "./dom.js";
import { runWithErrorDisplay } from "./notifications.js";
import { ServiceError, apiKeyStorage } from "./http.js";

const dialog = getElement("key-dialog", "dialog");
const input = getElement("key", "input");
const errorElement = getElement("key-error");
const changeButton = getElement("change-key");
const forgetButton = getElement("forget-key");

export function initAuthentication() {
  appStore.subscribe(["access"], ({ access }) => {
    if (access?.auth) showKeyLabel(access.role === "write" ? "Write key" : "Read key");
  });
  changeButton.addEventListener("click", () => promptForKey(""));
  getElement("key-close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => (input.value = ""));
  input.addEventListener("input", () => errorElement.replaceChildren());
  forgetButton.addEventListener("click", () => {
    apiKeyStorage.removeKey();
    location.reload();
  });
  getElement("key-form").addEventListener("submit", (event) => {
    event.preventDefault();
    runWithErrorDisplay(errorElement, async () => {
      const key = input.value.trim();
      await getAccess(key);
      apiKeyStorage.setKey(key);
      dialog.close();
      getElement("query").blur(); // otherwise Chromium restores the focus without a caret
      getElement("query").focus();
      refreshLibraries();
    });
  });
  ServiceError.onUnauthorized = ({ message }) => {
    if (dialog.open) return;
    showKeyLabel("Enter key");
    promptForKey(apiKeyStorage.getKey() ? message : "");
  };
}

/** @param {string} label */
function showKeyLabel(label) {
  changeButton.hidden = false;
  changeButton.replaceChildren(createElement("span", { class: "wide-label" }, label));
}

/** @param {string} errorMessage */
function promptForKey(errorMessage) {
  errorElement.textContent = errorMessage;
  forgetButton.hidden = !apiKeyStorage.getKey();
  dialog.showModal();
}
