/** The color theme: the stored preference, or else the system's. */

import { appStore } from "./app_state.js";
import { getElement } from "./dom.js";

const THEME_STORAGE_NAME = "congener theme";
const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
const toggleButton = getElement("theme");

export function initTheme() {
  readTheme();
  darkSchemeQuery.addEventListener("change", readTheme);
  toggleButton.addEventListener("click", () => {
    localStorage.setItem(THEME_STORAGE_NAME, appStore.state.isDarkTheme ? "light" : "dark");
    readTheme();
  });
  appStore.subscribe(["isDarkTheme"], ({ isDarkTheme }) => {
    document.documentElement.dataset.theme = isDarkTheme ? "dark" : "light";
    toggleButton.ariaPressed = String(isDarkTheme);
  });
}

function readTheme() {
  const storedTheme = localStorage.getItem(THEME_STORAGE_NAME);
  appStore.update({ isDarkTheme: storedTheme ? storedTheme === "dark" : darkSchemeQuery.matches });
}
