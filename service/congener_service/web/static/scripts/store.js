/**
 * An observable store of immutable state. Event listeners call `update`, and subscribers render.
 * No module reads state back from the DOM.
 * @template {object} State
 */
export class Store {
  #state;
  /** @type {Set<() => void>} */
  #subscribers = new Set();

  /** @param {State} initialState */
  constructor(initialState) {
    this.#state = initialState;
  }

  /** @returns {Readonly<State>} */
  get state() {
    return this.#state;
  }

  /**
   * Merge `changes` into the state, and notify the subscribers. A subscriber may call this too.
   * @param {Partial<State>} changes
   */
  update(changes) {
    this.#state = { ...this.#state, ...changes };
    for (const notifySubscriber of this.#subscribers) notifySubscriber();
  }

  /**
   * Call `listener` now, and whenever the value of one of `keys` changes by identity.
   * @param {(keyof State)[]} keys
   * @param {(state: Readonly<State>) => unknown} listener
   */
  subscribe(keys, listener) {
    let notifiedState = this.#state;
    this.#subscribers.add(() => {
      if (keys.every((key) => notifiedState[key] === this.#state[key])) return;
      listener((notifiedState = this.#state));
    });
    listener(notifiedState);
  }

  /**
   * Resolve with the first state, from the current one on, that satisfies `predicate`.
   * @param {(state: Readonly<State>) => boolean} predicate
   * @returns {Promise<Readonly<State>>}
   */
  waitForState(predicate) {
    return new Promise((resolve) => {
      const checkState = () => {
        if (!predicate(this.#state)) return;
        this.#subscribers.delete(checkState);
        resolve(this.#state);
      };
      this.#subscribers.add(checkState);
      checkState();
    });
  }
}
