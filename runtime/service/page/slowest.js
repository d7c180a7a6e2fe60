// @ts-check
// The slowest operations in view and those that are open, each with where its time went.

import { whySlow } from './details.js';
import { betweenClicks, byId, element, quiet } from './dom.js';
import { count, duration } from './format.js';

/** @typedef {import('./details.js').Operation} Operation */
/** @typedef {{count: number, longest: Operation[]}} List */

export class SlowestList {
  #node = /** @type {HTMLElement} */ (byId('slowest'));
  #shown = '';
  #update = betweenClicks(this.#node);
  #onChoose;

  /** @param {(span: import('./details.js').Span) => void} onChoose */
  constructor(onChoose) {
    this.#onChoose = onChoose;
  }

  /** @param {{finished?: List, open?: List}} reply */
  show(reply) {
    this.#update(() => this.#draw(reply));
  }

  /** @param {{finished?: List, open?: List}} reply */
  #draw(reply) {
    const text = JSON.stringify(reply);
    if (text === this.#shown) return;
    this.#shown = text;
    const focused = this.#node.contains(document.activeElement) ? document.activeElement?.textContent : undefined;
    this.#node.replaceChildren(...this.#section('Slowest', reply.finished), ...this.#section('Still open, or abandoned', reply.open));
    const rows = [...this.#node.querySelectorAll('button')];
    if (focused) (rows.find((row) => row.textContent === focused) ?? rows[0])?.focus({ preventScroll: true });
  }

  /** @param {string} heading
   * @param {List} [list] */
  #section(heading, list = { count: 0, longest: [] }) {
    const note = list.count > list.longest.length ? `${list.longest.length} of ${count(list.count)}` : list.count ? '' : 'none in view';
    return [element('h2', {}, heading, ' ', quiet(note)), ...list.longest.map((operation) => this.#row(operation))];
  }

  /** @param {Operation} operation */
  #row(operation) {
    const args = (operation.args ?? []).map(([key, value]) => `${key} ${value}`).join(', ');
    const onclick = () => this.#onChoose(operation);
    return element('button', { onclick }, element('span', {}, duration(operation.duration)), ' ',
      element('span', {}, element('b', {}, operation.name), ' ', quiet(args)), ' ', element('span', {}, whySlow(operation)));
  }
}
