// The table of the costliest spans.

import { bar, byId, element, swatch } from './dom.js';
import { count, duration } from './format.js';

export class CostTable {
  #body = byId('costs');
  #spans = [];
  #pressed = false;

  constructor(onChoose) {
    this.#body.onclick = ({ target }) => onChoose(this.#spans[target.closest('tr').sectionRowIndex]);
    this.#body.onpointerdown = () => { this.#pressed = true; };
    addEventListener('pointerup', () => { this.#pressed = false; });
  }

  show(spans) {
    // Replacing a row between press and release would swallow the click.
    if (this.#pressed) return;
    const focused = this.#body.contains(document.activeElement) &&
      this.#spans[document.activeElement.closest('tr').sectionRowIndex];
    this.#spans = spans;
    byId('no-costs').hidden = spans.length !== 0;
    this.#body.replaceChildren(...spans.map((span) => row(span, spans[0].selfNanos)));
    if (!focused) return;
    const index = spans.findIndex(({ name, stream }) => name === focused.name && stream === focused.stream);
    this.#body.rows[Math.max(index, 0)]?.querySelector('button').focus({ preventScroll: true });
  }
}

function row(span, most) {
  const cell = (...children) => element('td', {}, ...children);
  return element('tr', {},
    cell(element('button', { title: span.name }, span.name || '(no name)')),
    cell(swatch(span.stream), span.stream),
    cell(bar(most ? span.selfNanos / most : 0, 'Self time, against the costliest')),
    cell(duration(span.selfNanos)), cell(duration(span.totalNanos)), cell(count(span.count)),
    cell(duration(span.maxNanos)));
}
