/** The query box, the mode selector and the note below them. */

import { getElement } from "../../dom.js";
import { addFileListeners } from "../../file_transfer.js";
import { formatMessage } from "../../notifications.js";
import { changeMode } from "../editor/editor.js";
import { navigateToQuery } from "../history.js";
import { OPTION_LABELS } from "../options/context.js";
import { MODES, searchStore, setQuery } from "../state.js";
import { QueryError } from "./text.js";

/** Longer text is searched as a file, since Firefox limits a URL to 1 MB. */
const MAX_TEXT_LENGTH = 300_000;

const PLACEHOLDERS = {
  similar: "Paste a SMILES, InChI, InChIKey, molfile, id or name",
  substructure: "Paste a SMILES, SMARTS or molfile, or draw a fragment",
  same: "Paste a SMILES, InChI, InChIKey, molfile, id or name",
};
const HINTS = {
  similar:
    "Hits follow as you type or draw. Paste several lines, or drop a file, to search a list.",
  substructure: "Finds every compound that contains the query. Hits follow as you type or draw.",
  same: "Finds salts, tautomers and stereoisomers too. Paste a list to see which are new.",
};

const view = getElement("search");
const input = getElement("query", "textarea");

export function initQueryBox() {
  input.addEventListener("input", () => {
    if (input.value === searchStore.state.text) return; // Chromium fires for each inserted line
    if (input.value.length <= MAX_TEXT_LENGTH) setQuery(input.value);
    else navigateToQuery(new File([input.value], "the pasted text"));
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !input.value.includes("\n"))
      event.preventDefault();
  });
  getElement("clear").addEventListener("click", () => {
    const { text, file } = searchStore.state;
    if (text || file) navigateToQuery("");
    input.focus();
  });
  for (const mode of MODES) {
    const radio = getElement(`mode-${mode}`, "input");
    radio.addEventListener("change", () => changeMode(mode));
    searchStore.subscribe(["mode"], (state) => (radio.checked = state.mode === mode));
  }
  getElement("open-list").addEventListener("click", () => getElement("list-file").click());
  addFileListeners(view, getElement("list-file", "input"), (file) => navigateToQuery(file));

  searchStore.subscribe(["text", "file", "mode"], ({ text, file, mode }) => {
    if (input.value !== text) input.value = text;
    input.placeholder = file ? `Searching the list in ${file.name}` : PLACEHOLDERS[mode];
    view.dataset.mode = mode;
  });
  searchStore.subscribe(["error", "result", "mode"], ({ error, result, mode }) => {
    const message = error instanceof QueryError ? formatMessage(error.message, OPTION_LABELS) : "";
    input.ariaInvalid = String(Boolean(message));
    getElement("query-error").textContent = message;
    const note = error || result?.kind === "choices" ? undefined : result?.note;
    getElement("query-hint").textContent = note ?? HINTS[mode];
    getElement("query-hint").classList.toggle("resolved", Boolean(note));
  });
}
