/** The structure editor, openchemlib's `CanvasEditor`, and its synchronization with the query. */

import { getElement } from "../../dom.js";
import { runInBackground } from "../../notifications.js";
import { createSignalRenewer } from "../../tasks.js";
import { isListText, isPatternText, listInterpretations } from "../query/text.js";
import { searchStore, setQuery } from "../state.js";
import { CanvasInput } from "./canvas_input.js";
import {
  computeLayout,
  convertToText,
  copyMolecule,
  getIdCode,
  hasQueryFeatures,
  toolkit,
} from "./conversion.js";
import { replaceToolbar } from "./toolbar.js";
import { UndoHistory } from "./undo_history.js";

/** @import { CanvasEditor, Molecule } from "openchemlib" */
/** @import { Mode } from "../state.js" */

/**
 * @typedef {object} Drawing
 * @property {Molecule} [molecule] A copy that is never edited. Undefined if the canvas is empty.
 * @property {string} [text] The typed text that it shows. Undefined if the user drew it.
 * @property {boolean} [isEdited] Whether typing must not replace it in the undo history.
 */

/** Typed text is drawn after a pause, since openchemlib would delay the next keystroke. */
const DRAW_DELAY_MILLISECONDS = 250;

const host = getElement("structure-editor");
const renewSignal = createSignalRenewer();
const drawings = new UndoHistory(/** @type {Drawing} */ ({ text: "" }));

/** @type {CanvasEditor | undefined} Created when it is first visible. */
let editor;
/** @type {CanvasInput | undefined} */
let canvasInput;
/** The editor scales a structure to its own size, so it cannot draw while hidden. */
let isRedrawPending = false;
/** The text and the mode that the editor last set, or started to draw. */
let synchronizedKey = "";
/** @type {(() => Promise<void>) | undefined} Draws the query now. Undefined if it is drawn. */
let drawPendingQuery;
/** Changes of the mode run in sequence, since each converts the text of the previous one. */
let modeChange = Promise.resolve();

export async function initStructureEditor() {
  const editorPanel = getElement("editor-panel", "details");
  const narrowScreenQuery = matchMedia("(width < 60rem)");
  editorPanel.open = !narrowScreenQuery.matches;
  narrowScreenQuery.addEventListener(
    "change",
    () => (editorPanel.open ||= !narrowScreenQuery.matches),
  );
  searchStore.subscribe(["text", "mode", "revision"], scheduleQueryDrawing);
  const { CanvasEditor } = await toolkit;
  new ResizeObserver(() => {
    if (!host.clientWidth) return;
    editor ??= configureEditor(new CanvasEditor(host));
    requestAnimationFrame(() => (isRedrawPending ? renderDrawing() : editor?.moleculeChanged()));
  }).observe(host);
}

/**
 * Set the mode. The text of a drawing is converted to the notation of that mode.
 * @param {Mode} mode
 */
export function changeMode(mode) {
  modeChange = modeChange.then(() => applyMode(mode));
}

/** @param {Mode} mode */
async function applyMode(mode) {
  const { text, mode: previousMode } = searchStore.state;
  const isPattern = mode === "substructure";
  if (isPattern !== (previousMode === "substructure") && text && !isListText(text)) {
    const needsSmiles = !isPattern && isPatternText(text);
    if (needsSmiles) await drawPendingQuery?.();
    const { molecule, text: typedText } = drawings.current;
    if (molecule && !drawPendingQuery && (typedText === undefined || needsSmiles)) {
      drawings.pushEntry({ molecule, isEdited: true }, true);
      await publishDrawing(mode);
      renderDrawing();
    }
  }
  searchStore.update({ mode, diverseCount: undefined });
}

/** @type {(text: string, mode: Mode) => string} */
const getSynchronizationKey = (text, mode) => `${mode === "substructure"} ${text}`;

const isPatternMode = () => searchStore.state.mode === "substructure";

/** @param {CanvasEditor} editor */
function configureEditor(editor) {
  canvasInput = new CanvasInput(host, editor, {
    drawPendingQuery: () => drawPendingQuery?.(),
    moveInHistory,
  });
  replaceToolbar(host, {
    actions: { undo: () => moveInHistory(-1), redo: () => moveInHistory(1), tidy: cleanLayout },
    onQueryToolChange: (tool) => canvasInput?.setQueryTool(tool),
  });
  editor.setOnChangeListener(({ type, isUserEvent }) => {
    if (type === "molecule" && isUserEvent) recordEdit(editor.getMolecule());
  });
  isRedrawPending = true;
  return editor;
}

/**
 * Add `editedMolecule` to the undo history, and unless only its atoms moved, make it the query.
 * @param {Molecule} editedMolecule
 */
async function recordEdit(editedMolecule) {
  const molecule = copyMolecule(editedMolecule);
  const previous = drawings.current;
  const previousMolecule = previous.molecule ?? new (await toolkit).Molecule(0, 0);
  if ((await getIdCode(molecule)) !== (await getIdCode(previousMolecule))) {
    drawings.pushEntry({ molecule, isEdited: true });
    showDrawingNote("");
    return publishDrawing(searchStore.state.mode);
  }
  if (molecule.getAllAtoms() && molecule.getIDCoordinates() !== previousMolecule.getIDCoordinates())
    drawings.pushEntry({ ...previous, molecule, isEdited: true });
}

/**
 * Make the current drawing the query, in the notation of `mode`.
 * @param {Mode} mode
 */
async function publishDrawing(mode) {
  const signal = renewSignal();
  drawPendingQuery = undefined;
  const { molecule, text: typedText } = drawings.current;
  const text =
    typedText ?? (molecule ? await convertToText(molecule, mode === "substructure") : "");
  if (signal.aborted) return;
  synchronizedKey = getSynchronizationKey(text, mode);
  setQuery(text, mode);
}

/** @param {-1 | 1} step */
async function moveInHistory(step) {
  await drawPendingQuery?.();
  if (!drawings.moveBy(step)) return;
  showDrawingNote("");
  renderDrawing();
  publishDrawing(searchStore.state.mode);
}

async function cleanLayout() {
  await drawPendingQuery?.();
  const drawing = drawings.current;
  if (!drawing.molecule) return;
  const isPattern = hasQueryFeatures(drawing.molecule);
  const molecule = await computeLayout(await convertToText(drawing.molecule, isPattern), isPattern);
  if (!molecule || drawing !== drawings.current) return;
  drawings.pushEntry({ ...drawing, molecule, isEdited: true });
  renderDrawing();
}

/** Draw the query after a pause, or as soon as the user points at the editor. */
function scheduleQueryDrawing() {
  const { text, mode } = searchStore.state;
  const key = getSynchronizationKey(text, mode);
  if (key === synchronizedKey && (drawings.current.molecule || !text)) return;
  synchronizedKey = key;
  const signal = renewSignal();
  /** @type {Promise<void> | undefined} */
  let drawingPromise;
  const drawOnce = () => (drawingPromise ??= runInBackground(() => drawQuery(text, signal)));
  drawPendingQuery = drawOnce;
  setTimeout(() => signal.aborted || drawOnce(), DRAW_DELAY_MILLISECONDS);
}

/**
 * @param {string} text
 * @param {AbortSignal} signal
 */
async function drawQuery(text, signal) {
  const isDrawable = Boolean(text.trim()) && !isListText(text);
  const [{ smiles, molfile }] = listInterpretations(text);
  const structure = isDrawable ? (smiles ?? molfile) : undefined;
  let molecule = structure ? await computeLayout(structure, isPatternMode(), signal) : undefined;
  const resolvedStructure = isDrawable && !molecule ? await waitForResolvedStructure() : undefined;
  if (resolvedStructure && resolvedStructure !== structure)
    molecule = await computeLayout(resolvedStructure, isPatternMode(), signal);
  signal.throwIfAborted();
  drawings.pushEntry({ molecule, text }, !drawings.current.isEdited);
  showDrawingNote(resolvedStructure && !molecule ? "The editor cannot show this query." : "");
  await renderDrawing();
  if (!signal.aborted) drawPendingQuery = undefined;
}

/** Return the structure that the current search used, which for a name only the service knows. */
async function waitForResolvedStructure() {
  const { error, result } = await searchStore.waitForState(({ isSearching }) => !isSearching);
  if (error || !result?.query) return undefined;
  return result.query.smiles ?? result.query.molfile ?? result.reference ?? undefined;
}

/** Show the current drawing, and resolve once the editor has scaled it. */
async function renderDrawing() {
  const { Molecule } = await toolkit;
  isRedrawPending = !editor || !host.clientWidth;
  if (isRedrawPending) return;
  const molecule = copyMolecule(drawings.current.molecule ?? new Molecule(0, 0));
  // A fragment is drawn without implicit hydrogens, which a pattern does not require.
  if (!hasQueryFeatures(molecule)) molecule.setFragment(isPatternMode());
  canvasInput?.clearHighlight();
  editor?.setMolecule(molecule);
  await new Promise(requestAnimationFrame);
}

/** @param {string} text */
const showDrawingNote = (text) => (getElement("drawing-note").textContent = text);
