/** The options bar: libraries, similarity settings, filters, and the error of an option. */

import { appStore } from "../../app_state.js";
import { getElement, createElement } from "../../dom.js";
import { formatInteger } from "../../format.js";
import { showErrorWithRetry } from "../../notifications.js";
import { QueryError } from "../query/text.js";
import { DEFAULT_SETTINGS, repeatSearch, searchStore } from "../state.js";
import { OPTION_LABELS } from "./context.js";
import { initFilterControls } from "./filter_controls.js";

/** @import { Library } from "../../api.js" */

const controls = {
  measure: getElement("measure", "select"),
  alpha: getElement("alpha", "input"),
  beta: getElement("beta", "input"),
  threshold: getElement("threshold", "input"),
  k: getElement("k", "select"),
};
const libraryMenu = getElement("library-options");

export function initOptionsBar() {
  initSettingControls();
  initLibraryMenu();
  initFilterControls();
  searchStore.subscribe(["error"], ({ error }) => {
    const optionError = error instanceof QueryError ? undefined : error;
    showErrorWithRetry(getElement("options-error"), optionError, repeatSearch, OPTION_LABELS);
  });
}

function initSettingControls() {
  for (const name of /** @type {(keyof typeof controls)[]} */ (Object.keys(controls))) {
    const control = controls[name];
    /** @param {string} value */
    const setValue = (value) =>
      searchStore.update({ settings: { ...searchStore.state.settings, [name]: value } });
    control.addEventListener("input", () => setValue(control.value));
    searchStore.subscribe(["settings"], ({ settings }) => {
      if (control.value === settings[name]) return;
      control.value = settings[name];
      // A URL may have a value that the control cannot show.
      if (control.value !== settings[name]) setValue(control.value || DEFAULT_SETTINGS[name]);
    });
  }
  searchStore.subscribe(["settings"], ({ settings }) => {
    const threshold = Number(settings.threshold);
    getElement("threshold-value").textContent = threshold ? threshold.toFixed(2) : "off";
    getElement("weights").hidden = settings.measure !== "tversky";
  });
}

function initLibraryMenu() {
  /** @type {Library[]} */
  let previousLibraries = [];
  appStore.subscribe(["libraryList"], ({ libraryList }) => {
    if (!libraryList) return;
    const { libraries } = libraryList;
    getElement("first-library").hidden = libraries.length > 0;
    getElement("options").hidden = !libraries.length;
    // A dropped library is deselected. One that a link names stays, so that the search fails.
    const isDropped = (/** @type {string} */ name) =>
      hasLibrary(previousLibraries, name) && !hasLibrary(libraries, name);
    const selectedNames = searchStore.state.libraries;
    if (selectedNames.some(isDropped) || !selectedNames.length)
      searchStore.update({ libraries: selectedNames.filter((name) => !isDropped(name)) });
    previousLibraries = libraries;
    renderLibraryMenu();
  });
  searchStore.subscribe(["libraries"], ({ libraries }) => {
    const [firstLibrary] = appStore.state.libraryList?.libraries ?? [];
    // In the menu, the user may deselect one library before selecting another.
    if (!libraries.length && firstLibrary && !libraryMenu.checkVisibility())
      return searchStore.update({ libraries: [firstLibrary.name] });
    getElement("selected-libraries").replaceChildren(
      createElement("span", { class: "visually-hidden" }, "Libraries: "),
      createElement("span", { class: "truncated" }, libraries.join(", ") || "Choose a library"),
    );
    if (!libraryMenu.contains(document.activeElement)) renderLibraryMenu();
  });
}

/** @type {(libraries: Library[], name: string) => boolean} */
const hasLibrary = (libraries, name) => libraries.some((library) => library.name === name);

function renderLibraryMenu() {
  const libraries = appStore.state.libraryList?.libraries ?? [];
  const sizes = new Map(libraries.map(({ name, compounds }) => [name, formatInteger(compounds)]));
  const names = new Set([...sizes.keys(), ...searchStore.state.libraries]);
  libraryMenu.replaceChildren(
    ...[...names].map((name) => createLibraryCheckbox(name, sizes.get(name) ?? "absent")),
  );
}

/**
 * @param {string} name
 * @param {string} compoundCount
 */
function createLibraryCheckbox(name, compoundCount) {
  const updateSelection = () => {
    const otherNames = searchStore.state.libraries.filter((other) => other !== name);
    searchStore.update({ libraries: checkbox.checked ? [...otherNames, name] : otherNames });
  };
  const checkbox = createElement("input", {
    type: "checkbox",
    checked: searchStore.state.libraries.includes(name),
    input: updateSelection,
  });
  return createElement(
    "label",
    { class: "checkbox-label" },
    checkbox,
    createElement("span", { class: "truncated" }, name),
    createElement("span", { class: "muted align-end" }, compoundCount),
  );
}
