/**
 * An undo and redo stack. openchemlib's own has one level.
 * @template Entry
 */
export class UndoHistory {
  #entries;
  #index = 0;

  /** @param {Entry} initialEntry */
  constructor(initialEntry) {
    this.#entries = [initialEntry];
  }

  get current() {
    return this.#entries[this.#index];
  }

  /**
   * Make `entry` the current one, and discard those that were undone.
   * @param {Entry} entry
   * @param {boolean} replacesCurrent
   */
  pushEntry(entry, replacesCurrent = false) {
    if (!replacesCurrent) this.#index += 1;
    this.#entries.splice(this.#index, Infinity, entry);
  }

  /**
   * Move to the adjacent entry, and return whether there is one.
   * @param {-1 | 1} step -1 to undo, 1 to redo.
   */
  moveBy(step) {
    if (!(this.#index + step in this.#entries)) return false;
    this.#index += step;
    return true;
  }
}
