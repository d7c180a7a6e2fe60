// The table of the costliest spans.

import { bar, byId, element, quiet, swatch } from './dom.js';
import { count, duration } from './format.js';

const isSame = (one, other) => ['name', 'stream', 'file', 'line', 'kind'].every((key) => one[key] === other[key]);

export class CostTable {
  #body = byId('costs');
  #spans = [];
  #pressed = false;

  constructor(onChoose) {
    this.#body.onclick = ({ target }) => onChoose(this.#spans[target.closest('tr').sectionRowIndex]);
    this.#body.onpointerdown = () => { this.#pressed = true; };
    addEventListener('pointerup', () => { this.#pressed = false; });
  }

  // Async operations and frames overlap the spans, so they come after them and have no self time.
  show(reply) {
    // Replacing a row between press and release would swallow the click.
    if (this.#pressed) return;
    const focused = this.#body.contains(document.activeElement) &&
      this.#spans[document.activeElement.closest('tr').sectionRowIndex];
    const marked = (rows, kind) => (rows ?? []).map((each) => ({ ...each, kind }));
    const spans = this.#spans = [...marked(reply.spans), ...marked(reply.async, 'async'), ...marked(reply.frames, 'frame')];
    byId('no-costs').hidden = spans.length !== 0;
    this.#body.replaceChildren(...spans.map((span) => row(span, spans[0].selfNanos)));
    if (!focused) return;
    const index = spans.findIndex((span) => isSame(span, focused));
    this.#body.rows[Math.max(index, 0)]?.querySelector('button').focus({ preventScroll: true });
  }
}

function row(span, most) {
  const cell = (...children) => element('td', {}, ...children);
  const name = span.name || '(no name)';
  const note = (file) => [span.line ? `${file}:${span.line}` : file, span.kind].filter(Boolean).join(' ');
  return element('tr', {},
    cell(element('button', { title: `${name} ${note(span.file)}`.trim() }, name, ' ', quiet(note(span.file.split('/').at(-1))))),
    cell(swatch(span.stream), span.stream),
    cell(span.kind ? '' : bar(most ? span.selfNanos / most : 0, 'Self time, against the costliest')),
    cell(span.kind ? '' : duration(span.selfNanos)), cell(duration(span.totalNanos)), cell(count(span.count)),
    cell(span.count ? duration(span.maxNanos) : quiet(span.openNanos ? 'open' : '')));
}
