// @ts-check
// A picture has room for only so many lanes and counters. The rest are on further pages.

import { byId, setText } from './dom.js';

const SPANS_PER_PAGE = 1500;
const MOST_SPANS = 20000;

export class RowPages {
  #page = 0;
  #hasSought = false;
  #onTurn;
  #earlier = /** @type {HTMLButtonElement} */ (byId('earlier-rows'));
  #later = /** @type {HTMLButtonElement} */ (byId('later-rows'));

  /** @param {() => void} onTurn */
  constructor(onTurn) {
    this.#onTurn = onTurn;
    this.#earlier.onclick = () => this.#turnTo(this.#page - 1);
    this.#later.onclick = () => this.#turnTo(this.#page + 1);
  }

  // The limit counts the longer spans of the earlier pages too.
  get query() {
    return { page: this.#page, limit: Math.min(SPANS_PER_PAGE * (this.#page + 1), MOST_SPANS) };
  }

  reset() {
    this.#page = 0;
    this.#hasSought = false;
  }

  /** @param {{page: number, pageCount: number}} reply
   * @param {boolean} lacksSelection the pages are then turned, once, until one has it */
  show({ page, pageCount }, lacksSelection) {
    if (page !== this.#page) return;
    /** @type {HTMLElement} */ (byId('pages')).hidden = pageCount < 2;
    setText(byId('page'), `rows ${page + 1} of ${pageCount}`);
    this.#earlier.disabled = page === 0;
    this.#later.disabled = page + 1 >= pageCount;
    if (lacksSelection && !this.#hasSought && pageCount > 1) {
      this.#hasSought = this.#later.disabled;
      this.#turnTo(this.#hasSought ? 0 : page + 1);
    } else if (page >= pageCount) {
      this.#turnTo(pageCount - 1);
    }
  }

  /** @param {number} page */
  #turnTo(page) {
    this.#page = Math.max(0, page);
    this.#onTurn();
  }
}
