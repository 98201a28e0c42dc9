/**
 * The grid of hits, in blocks of a few rows. `content-visibility` skips off-screen blocks, so a
 * frame costs little more for 1,000 hits than for 24. Depictions load as blocks near the viewport.
 */

import { getElement, createElement } from "../../dom.js";
import { createHitCard } from "./cards.js";
import { INITIAL_HIT_COUNT, createDepictionContainer, renderDepictions } from "./depictions.js";

/** @import { Hit } from "../../api.js" */
/** @import { Result } from "../state.js" */

/** A multiple of every column count in hits.css, so that a block has only full rows. */
const CARDS_PER_BLOCK = 12;
const INITIAL_BLOCK_COUNT = INITIAL_HIT_COUNT / CARDS_PER_BLOCK;
const BLOCK_BATCH_SIZE = 4;
const IDLE_DELAY_MILLISECONDS = 300;
const PREFETCH_MARGIN = "100% 0px";

const list = getElement("hits");

export class HitGrid {
  #result;
  #listeners;
  /** @type {Hit[]} */
  #hits = [];
  /** @type {(HTMLElement | null)[]} One depiction container for each hit that has a card. */
  #containers = [];
  #abortController = new AbortController();
  /** @type {Set<Element>} Blocks near the viewport that have no depictions yet. */
  #pendingBlocks = new Set();
  #isRendering = false;
  #idleTime = 0;
  #observer = new IntersectionObserver((entries) => this.#handleIntersections(entries), {
    rootMargin: PREFETCH_MARGIN,
  });

  /**
   * @param {Result} result
   * @param {object} listeners
   * @param {(signal: AbortSignal) => Promise<void>} listeners.onEndReached The last block is near.
   * @param {(error: unknown) => void} listeners.onError
   */
  constructor(result, listeners) {
    this.#result = result;
    this.#listeners = listeners;
  }

  /**
   * Replace the cards of the previous grid.
   * @param {Hit[]} hits
   * @param {HTMLElement | null} queryContainer Rendered with the initial blocks.
   */
  async renderCards(hits, queryContainer) {
    this.#hits = hits;
    list.style.minHeight = scrollY ? `${list.offsetHeight}px` : ""; // preserves the scroll position
    list.replaceChildren();
    this.#appendBlocks(INITIAL_BLOCK_COUNT);
    this.#renderContainers([queryContainer, ...this.#containers]);
    this.resetIdleTimer();
    while (this.#containers.length < this.#hits.length) {
      await new Promise((resolve) => setTimeout(resolve, this.#idleTime - performance.now()));
      if (this.#abortController.signal.aborted) return;
      if (performance.now() >= this.#idleTime)
        this.#appendBlocks(list.childElementCount + BLOCK_BATCH_SIZE);
    }
    list.style.minHeight = "";
  }

  /** @param {Hit[]} hits The hits so far, followed by another page. */
  appendPage(hits) {
    if (hits === this.#hits) return;
    this.#hits = hits;
    this.#appendBlocks(Infinity);
  }

  /** Defer the later blocks, since the user may still be typing. */
  resetIdleTimer() {
    this.#idleTime = performance.now() + IDLE_DELAY_MILLISECONDS;
  }

  /** @param {number} index */
  scrollToHit(index) {
    this.#appendBlocks(Math.floor(index / CARDS_PER_BLOCK) + 1);
    const card = list.querySelectorAll(".hit")[index];
    card.scrollIntoView({ block: "center" });
    card.querySelector("button")?.focus({ preventScroll: true });
  }

  abortRendering() {
    this.#abortController.abort();
    this.#observer.disconnect();
    this.#pendingBlocks.clear();
  }

  /** @param {number} blockCount */
  #appendBlocks(blockCount) {
    for (let blockIndex = list.childElementCount; blockIndex < blockCount; blockIndex += 1) {
      const start = blockIndex * CARDS_PER_BLOCK;
      const cards = this.#hits.slice(start, start + CARDS_PER_BLOCK).map((hit) => {
        const container = createDepictionContainer(hit.smiles);
        this.#containers.push(container);
        return createHitCard(hit, container);
      });
      if (!cards.length) return;
      const block = list.appendChild(createElement("div", {}, ...cards));
      if (blockIndex >= INITIAL_BLOCK_COUNT) this.#observer.observe(block);
    }
  }

  /**
   * One request at a time, so that blocks skipped by a fast scroll are never requested.
   * @param {IntersectionObserverEntry[]} entries
   */
  async #handleIntersections(entries) {
    const { onEndReached, onError } = this.#listeners;
    for (const { target, isIntersecting } of entries) {
      this.#pendingBlocks[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting && !target.nextSibling)
        onEndReached(this.#abortController.signal).catch(onError);
    }
    if (this.#isRendering) return;
    this.#isRendering = true;
    for (const block of this.#pendingBlocks) {
      this.#pendingBlocks.delete(block);
      this.#observer.unobserve(block);
      const start = [...list.children].indexOf(block) * CARDS_PER_BLOCK;
      await this.#renderContainers(this.#containers.slice(start, start + CARDS_PER_BLOCK));
    }
    this.#isRendering = false;
  }

  /** @param {(HTMLElement | null)[]} containers */
  #renderContainers(containers) {
    return renderDepictions(containers, this.#result, this.#abortController.signal).catch(
      this.#listeners.onError,
    );
  }
}
