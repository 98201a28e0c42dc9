/**
 * The structure editor's toolbar, as labeled, keyboard-accessible buttons.
 *
 * openchemlib renders its toolbar on a canvas and has no API to select a tool. That canvas is
 * hidden, and each button dispatches pointer events at the corresponding position on it.
 */

import { getElement, createElement, createSvgElement } from "../../dom.js";
import { searchStore } from "../state.js";
import {
  toggleAnyAtom,
  toggleAnyBond,
  toggleAtomList,
  toggleBlockedPosition,
} from "./query_tools.js";

/** @import { QueryTool } from "./query_tools.js" */

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} [path] The icon. Without one, the button shows `label` or `name`.
 * @property {string} [label]
 * @property {number} [index] The column-major position in openchemlib's toolbar.
 * @property {"undo" | "redo" | "tidy"} [action] Runs at once, and leaves the active tool.
 * @property {QueryTool} [queryTool]
 */

const TOOLBAR_COLUMN_COUNT = 2;
const TOOLBAR_ROW_COUNT = 17;
const SELECT_TOOL_INDEX = 2;

/** @type {Tool} */
const BOND_TOOL = { name: "Bond", index: 5, path: "M4 15 16 5" };

/** @type {Record<string, Tool[]>} */
const TOOL_GROUPS = {
  "editing-tools": [
    { name: "Undo", action: "undo", path: "M7 4 4 7l3 3M4 7h8a4.2 4.2 0 0 1 0 8.5H8" },
    { name: "Redo", action: "redo", path: "m13 4 3 3-3 3M16 7H8a4.2 4.2 0 0 0 0 8.5h4" },
    {
      name: "Tidy",
      action: "tidy",
      path: "m10 3 1.8 5.2L17 10l-5.2 1.8L10 17l-1.8-5.2L3 10l5.2-1.8z",
    },
    { name: "Select", index: SELECT_TOOL_INDEX, path: "m5 3 10.5 7-5 1.2L8 16z" },
    { name: "Erase", index: 4, path: "M16 16H7l-4-4 8.5-8.5L17 9l-7 7M7 8l5.5 5.5" },
    BOND_TOOL,
    { name: "Chain", index: 22, path: "m2 13 5.3-6 5.4 6L18 7" },
    { name: "Wedged bond", index: 6, path: "M4 16 13.5 3.5l3 3zM4 16l10.5-11.5M4 16 15.5 5.5" },
    {
      name: "Hashed bond",
      index: 23,
      path: "m4.5 15 .5.5M6.5 12 8 13.5M8.5 9l2.5 2.5M10.5 6 14 9.5M12.5 3 17 7.5",
    },
    { name: "Positive charge", index: 10, path: "M5 10h10M10 5v10" },
    { name: "Negative charge", index: 27, path: "M5 10h10" },
  ],
  "atom-tools": Object.entries({
    C: 11,
    N: 12,
    O: 13,
    S: 30,
    P: 29,
    F: 14,
    Cl: 31,
    Br: 15,
    I: 32,
    H: 16,
  }).map(([name, index]) => ({ name, index })),
  "ring-tools": [
    {
      name: "Benzene",
      index: 26,
      path: `${createPolygonPath(6)}M6.5 10a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0`,
    },
    ...[7, 24, 8, 25, 9].map((index, step) => ({
      name: `Ring of ${step + 3}`,
      index,
      path: createPolygonPath(step + 3),
    })),
  ],
  "query-buttons": [
    { name: "Any atom", queryTool: toggleAnyAtom },
    { name: "Any bond", queryTool: toggleAnyBond },
    { name: "Block position", label: "Block", queryTool: toggleBlockedPosition },
    { name: "Atom list", label: "List", queryTool: toggleAtomList },
  ],
};

/**
 * @param {HTMLElement} host The element that contains the editor.
 * @param {object} callbacks
 * @param {Record<NonNullable<Tool["action"]>, () => unknown>} callbacks.actions
 * @param {(tool: QueryTool | undefined) => void} callbacks.onQueryToolChange
 */
export function replaceToolbar(host, { actions, onQueryToolChange }) {
  const toolbar = /** @type {HTMLCanvasElement} */ (
    host.firstElementChild?.shadowRoot?.querySelector("canvas")
  );
  Object.assign(toolbar.style, { position: "absolute", visibility: "hidden" });
  /** @type {Map<Tool, HTMLElement>} */
  const buttons = new Map();
  let activeTool = BOND_TOOL;

  /** @param {Tool} tool */
  function activateTool(tool) {
    if (tool.action) return void actions[tool.action]();
    activeTool = tool;
    clickCanvasTool(toolbar, tool.index ?? SELECT_TOOL_INDEX);
    onQueryToolChange(tool.queryTool);
    for (const [other, button] of buttons) {
      if (!other.action) button.ariaPressed = String(other === activeTool);
    }
  }

  for (const [group, tools] of Object.entries(TOOL_GROUPS)) {
    for (const tool of tools) {
      const { name, path, label = name } = tool;
      const icon = path
        ? createSvgElement("svg", { viewBox: "0 0 20 20" }, createSvgElement("path", { d: path }))
        : label;
      const button = createElement(
        "button",
        { class: "ghost", title: name, "aria-label": name, click: () => activateTool(tool) },
        icon,
      );
      buttons.set(tool, button);
      getElement(group).append(button);
    }
  }
  searchStore.subscribe(["mode"], () =>
    activateTool(activeTool.queryTool ? BOND_TOOL : activeTool),
  );
  // An editor shortcut may have selected another tool on the hidden canvas.
  host.addEventListener("keydown", () => activateTool(activeTool));
}

/**
 * @param {HTMLCanvasElement} toolbar
 * @param {number} index
 */
function clickCanvasTool(toolbar, index) {
  const { left, top, width, height } = toolbar.getBoundingClientRect();
  const clientX =
    left + ((Math.floor(index / TOOLBAR_ROW_COUNT) + 0.5) * width) / TOOLBAR_COLUMN_COUNT;
  const clientY = top + (((index % TOOLBAR_ROW_COUNT) + 0.5) * height) / TOOLBAR_ROW_COUNT;
  for (const type of ["pointerdown", "pointerup"]) {
    toolbar.dispatchEvent(
      new PointerEvent(type, { clientX, clientY, bubbles: true, composed: true }),
    );
  }
}

/** @param {number} sideCount */
function createPolygonPath(sideCount) {
  const vertices = Array.from({ length: sideCount }, (_, vertexIndex) => {
    const angle = (2 * Math.PI * (vertexIndex + (sideCount === 4 ? 0.5 : 0))) / sideCount;
    return [10 + 7.5 * Math.sin(angle), 10 - 7.5 * Math.cos(angle)];
  });
  return `M${vertices.join(" ")}z`;
}
