/** Toasts and inline error messages. */

import { getElement, createElement } from "./dom.js";
import { ServiceError } from "./http.js";
import { isAbortError } from "./tasks.js";

const TOAST_DURATION_MILLISECONDS = 2500;
const OPTION_REFERENCE = /`([a-z_]+)(?:=([^`\s]+))?`/g;
const toast = getElement("toast");
let toastTimer = 0;

addEventListener("online", () => {
  for (const button of document.querySelectorAll("button.retry"))
    if (button instanceof HTMLElement) button.click();
});

/**
 * Show `text` briefly, to confirm an action that has no other visible effect.
 * @param {string} text
 */
export function showToast(text) {
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_DURATION_MILLISECONDS);
}

/**
 * Replace each `name` or `name=value` in a service message with the label of its control.
 * @param {string} message
 * @param {Record<string, string>} [optionLabels] By `name`, or by `name=value`.
 */
export function formatMessage(message, optionLabels = {}) {
  const labels = new Map(Object.entries(optionLabels));
  return message.replace(OPTION_REFERENCE, (reference, name, value) => {
    const nameLabel = labels.get(name) ?? name.replaceAll("_", " ");
    return `“${labels.get(reference.slice(1, -1)) ?? (value ? `${nameLabel}: ${value}` : nameLabel)}”`;
  });
}

/**
 * Await `action`. On a `ServiceError`, write its message to `errorElement`.
 * @param {HTMLElement} errorElement
 * @param {() => Promise<unknown>} action
 * @param {Record<string, string>} [optionLabels] See `formatMessage`.
 */
export async function runWithErrorDisplay(errorElement, action, optionLabels) {
  try {
    await action();
    errorElement.replaceChildren();
  } catch (error) {
    if (error instanceof ServiceError)
      errorElement.textContent = formatMessage(error.message, optionLabels);
    else if (!isAbortError(error)) throw error;
  }
}

/**
 * Write `error` to `errorElement`, or clear it. A transient error gets a button that calls
 * `onRetry`, as does the return of the network.
 * @param {HTMLElement} errorElement
 * @param {ServiceError | undefined} error
 * @param {() => unknown} onRetry
 * @param {Record<string, string>} [optionLabels] See `formatMessage`.
 */
export function showErrorWithRetry(errorElement, error, onRetry, optionLabels) {
  errorElement.textContent = error ? formatMessage(error.message, optionLabels) : "";
  if (error?.isTransient)
    errorElement.append(createElement("button", { class: "retry small", click: onRetry }, "Retry"));
}

/**
 * Await `action`, which must be safe to repeat. On a `ServiceError`, call `showErrorWithRetry`.
 * @param {HTMLElement} errorElement
 * @param {() => Promise<unknown>} action
 */
export async function runWithRetry(errorElement, action) {
  try {
    await action();
  } catch (error) {
    const retryAction = () => {
      errorElement.replaceChildren();
      runWithRetry(errorElement, action);
    };
    if (error instanceof ServiceError) showErrorWithRetry(errorElement, error, retryAction);
    else if (!isAbortError(error)) throw error;
  }
}

/**
 * Await `action`, whose failure another module reports or the user need not know of.
 * @param {() => Promise<unknown>} action
 */
export async function runInBackground(action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof ServiceError || isAbortError(error))) throw error;
  }
}

/**
 * Await `action` with `control` marked as busy. A second call meanwhile is ignored.
 * @param {HTMLElement} control
 * @param {() => Promise<unknown>} action
 */
export async function runWithBusyState(control, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  await action().finally(() => (control.ariaBusy = null));
}
