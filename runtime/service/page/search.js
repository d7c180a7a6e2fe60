// @ts-check
// Search by name or argument. The page keeps only the count of matches in each slice of time.

import { byId, setText } from './dom.js';
import { count } from './format.js';
import { Scanner } from './scan.js';

export class Search {
  #box = /** @type {HTMLInputElement} */ (byId('search'));
  #scanner;
  #parts;
  /** @type {{text: string, slices: (import('./scan.js').Range & {count: number})[], total: number, at: number} | undefined} */
  #found;

  /**
   * @param {object} parts
   * @param {import('./scan.js').Ask} parts.ask
   * @param {() => Promise<import('./scan.js').Range>} parts.hold pauses, and gives all the time that there is
   * @param {(span: import('./details.js').Span) => void} parts.onMatch
   * @param {(error: Error) => void} parts.onError
   */
  constructor(parts) {
    this.#parts = parts;
    this.#scanner = new Scanner(parts.ask, /** @type {HTMLProgressElement} */ (byId('search-progress')));
    const step = (/** @type {number} */ direction) => this.#step(direction).catch(parts.onError);
    this.#box.oninput = () => this.forget();
    this.#box.onkeydown = ({ key, shiftKey }) => {
      if (key === 'Enter') step(shiftKey ? -1 : 1);
      if (key === 'Escape') this.forget();
    };
    byId('next')?.addEventListener('click', () => step(1));
    byId('previous')?.addEventListener('click', () => step(-1));
  }

  // The matches belong to one text, and to one copy of the events.
  forget() {
    this.#scanner.cancel();
    this.#found = undefined;
    setText(byId('matches'), '');
  }

  /** @param {string} text */
  async #count(text) {
    /** @type {(import('./scan.js').Range & {count: number})[]} */
    const slices = [];
    let total = 0;
    const isWhole = await this.#scanner.run('findSpans', { ...await this.#parts.hold(), text }, (reply, slice) => {
      if (reply.count) slices.push({ ...slice, count: reply.count });
      total += reply.count ?? 0;
      setText(byId('matches'), `${count(total)} so far`);
    });
    if (isWhole && text === this.#box.value) this.#found = { text, slices, total, at: -1 };
  }

  /** @param {number} direction */
  async #step(direction) {
    if (!this.#found && this.#box.value) await this.#count(this.#box.value);
    const found = this.#found;
    if (!found) return;
    if (!found.total) return setText(byId('matches'), 'no match');
    const at = found.at = direction > 0 ? (found.at + 1) % found.total : (found.at > 0 ? found.at : found.total) - 1;
    let index = at;
    let slice = 0;
    while (index >= found.slices[slice].count) index -= found.slices[slice++].count;
    const { match } = await this.#parts.ask('findSpans', { ...found.slices[slice], text: found.text, index });
    if (found !== this.#found || at !== found.at || !match) return;
    setText(byId('matches'), `${count(at + 1)} of ${count(found.total)}`);
    this.#parts.onMatch(match);
  }
}
