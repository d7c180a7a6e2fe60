// @ts-check
// The strip above the picture: where the view lies in all that there is, and where the events are.

import { byId, element } from './dom.js';

/** @typedef {{from: number, to: number}} Range */

export class Overview {
  #strip = /** @type {HTMLElement} */ (byId('overview'));
  #window = /** @type {HTMLElement} */ (byId('window'));
  #bounds = { from: 0, to: 1 };

  /** @param {(time: number) => void} onCentre */
  constructor(onCentre) {
    this.#strip.onpointerdown = this.#strip.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      this.#strip.setPointerCapture(event.pointerId);
      const { left, width } = this.#strip.getBoundingClientRect();
      onCentre(this.#bounds.from + (this.#bounds.to - this.#bounds.from) * (event.clientX - left) / width);
    };
  }

  /** @param {Range} bounds
   * @param {Range} view */
  place(bounds, view) {
    this.#bounds = bounds;
    const percent = (/** @type {number} */ nanos) => `${100 * nanos / (bounds.to - bounds.from || 1)}%`;
    Object.assign(this.#window.style, { left: percent(view.from - bounds.from), width: percent(view.to - view.from) });
  }

  /** @param {{unlisted: number[]}[]} lanes of a picture of the bounds that lists next to nothing */
  showEvents(lanes) {
    const counts = (lanes[0]?.unlisted ?? []).map((_, column) => lanes.reduce((sum, lane) => sum + lane.unlisted[column], 0));
    const most = Math.max(1, ...counts);
    byId('density')?.replaceChildren(...counts.map((count) => {
      const column = element('i');
      column.style.height = `${count && 25 + 75 * Math.sqrt(count / most)}%`;
      return column;
    }));
  }
}
