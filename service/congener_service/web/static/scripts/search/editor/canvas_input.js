/** Intercepts the pointer and keyboard events of the editor's canvas before openchemlib. */

/** @import { CanvasEditor } from "openchemlib" */
/** @import { QueryTool } from "./query_tools.js" */

/** @typedef {{ atom: number, bond: number }} Target The indices under the pointer, or -1. */

/** A typed symbol is applied after this pause, which leaves time for a second letter. */
const SYMBOL_DELAY_MILLISECONDS = 600;
const EVENT_TYPES = /** @type {const} */ (["pointerdown", "pointermove", "pointerup", "keydown"]);

export class CanvasInput {
  #canvas;
  #editor;
  #callbacks;
  /** @type {(PointerEvent | KeyboardEvent)[]} */
  #deferredEvents = [];
  /** @type {PointerEvent | undefined} The last one on the canvas since the user last typed. */
  #lastPointerEvent;
  /** @type {QueryTool | undefined} */
  #queryTool;
  #symbolTimer = 0;

  /**
   * @param {HTMLElement} host
   * @param {CanvasEditor} editor
   * @param {object} callbacks
   * @param {() => Promise<void> | undefined} callbacks.drawPendingQuery Undefined if it is drawn.
   * @param {(step: -1 | 1) => unknown} callbacks.moveInHistory
   */
  constructor(host, editor, callbacks) {
    const shadowRoot = /** @type {ShadowRoot} */ (host.firstElementChild?.shadowRoot);
    this.#canvas = /** @type {HTMLCanvasElement} */ (shadowRoot.querySelector("canvas[tabindex]"));
    this.#editor = editor;
    this.#callbacks = callbacks;
    const capture = { capture: true };
    for (const type of EVENT_TYPES)
      addEventListener(type, (event) => this.#handleEvent(event), capture);
    this.#canvas.addEventListener("pointerleave", () => (this.#lastPointerEvent = undefined));
    // The editor takes the focus when the pointer enters it, which must not interrupt typing.
    shadowRoot.addEventListener(
      "pointerenter",
      (event) => document.activeElement?.matches("textarea, input") && event.stopPropagation(),
      capture,
    );
    // A double click opens a dialog of query features, most of which a molfile cannot express.
    shadowRoot.addEventListener(
      "click",
      (event) => editor.getMolecule().isFragment() && event.stopPropagation(),
      capture,
    );
  }

  /**
   * @param {QueryTool | undefined} tool Applied when the pointer is pressed. The editor's Select
   *   tool must be active: on release, it redraws the molecule and reports the change.
   */
  setQueryTool(tool) {
    this.#queryTool = tool;
  }

  /** The editor keeps the index of the atom under the pointer, which a new molecule may lack. */
  clearHighlight() {
    this.#canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: -1e4, clientY: -1e4 }));
  }

  /** @param {PointerEvent | KeyboardEvent} event */
  #handleEvent(event) {
    const isOnCanvas = event.composedPath().includes(this.#canvas);
    const endsDeferredDrag =
      event.type === "pointerup" &&
      event.isTrusted &&
      this.#deferredEvents.some(({ type }) => type === "pointerdown");
    if (!isOnCanvas && event instanceof KeyboardEvent) return this.#redirectKey(event);
    if (isOnCanvas && event instanceof PointerEvent) this.#lastPointerEvent = event;
    if (!(isOnCanvas || endsDeferredDrag) || this.#deferEvent(event)) return;
    if (event instanceof KeyboardEvent) return this.#handleKey(event);
    if (event.type === "pointerdown" && !event.button)
      this.#queryTool?.(this.#editor.getMolecule(), this.#findTarget(event));
  }

  /**
   * While the canvas shows an earlier query, queue `event` for the new one and return true.
   * @param {PointerEvent | KeyboardEvent} event
   */
  #deferEvent(event) {
    const drawingPromise = this.#callbacks.drawPendingQuery();
    if (!drawingPromise) return false;
    event.stopPropagation();
    if (this.#deferredEvents.push(event) === 1)
      drawingPromise.then(() => this.#deferredEvents.splice(0).forEach(this.#dispatchCopy, this));
    return true;
  }

  /**
   * Send a key to the editor if the user has pointed at an atom or a bond since last typing.
   * @param {KeyboardEvent} event
   */
  #redirectKey(event) {
    if (event.key === "Shift") return;
    const { atom, bond } = this.#lastPointerEvent
      ? this.#findTarget(this.#lastPointerEvent)
      : { atom: -1, bond: -1 };
    const isCharacter = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
    if (!isCharacter || Math.max(atom, bond) < 0) return void (this.#lastPointerEvent = undefined);
    event.preventDefault();
    this.#canvas.focus({ preventScroll: true });
    this.#dispatchCopy(event);
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const key = event.key.toLowerCase();
    if ((event.ctrlKey || event.metaKey) && (key === "z" || key === "y")) {
      event.preventDefault();
      event.stopPropagation();
      this.#callbacks.moveInHistory(key === "y" || event.shiftKey ? 1 : -1);
    } else if (event.key === "q" && this.#editor.getMolecule().isFragment()) {
      event.stopPropagation(); // it opens the same dialog as a double click
    } else if (/^[a-z]$/.test(key)) {
      clearTimeout(this.#symbolTimer);
      this.#symbolTimer = setTimeout(
        () => this.#canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" })),
        SYMBOL_DELAY_MILLISECONDS,
      );
    }
  }

  /** @param {PointerEvent | KeyboardEvent} event */
  #dispatchCopy(event) {
    this.#canvas.dispatchEvent(
      event instanceof KeyboardEvent
        ? new KeyboardEvent(event.type, event)
        : new PointerEvent(event.type, event),
    );
  }

  /**
   * @param {PointerEvent} event
   * @returns {Target}
   */
  #findTarget({ clientX, clientY }) {
    const { left, top, width } = this.#canvas.getBoundingClientRect();
    const scale = this.#canvas.width / width;
    const [x, y] = [(clientX - left) * scale, (clientY - top) * scale];
    const molecule = this.#editor.getMolecule();
    return { atom: molecule.findAtom(x, y), bond: molecule.findBond(x, y) };
  }
}
