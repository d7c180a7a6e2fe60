// The table of the costliest spans.

import { bar, betweenClicks, byId, element, quiet, setText, swatch } from './dom.js';
import { count, duration, place } from './format.js';

const SHOWN = 50;
const MOST = 10000;

const isSame = (one, other) => ['name', 'stream', 'file', 'line', 'kind'].every((key) => one[key] === other[key]);

export class CostTable {
  #body = byId('costs');
  #spans = [];
  #update = betweenClicks(this.#body);
  #sortBy = 'self';
  #limit = SHOWN;

  constructor({ onChoose, onQuery }) {
    const headings = [...byId('table').querySelectorAll('th[data-sort]')];
    for (const heading of headings) {
      heading.onclick = () => {
        this.#sortBy = heading.dataset.sort;
        for (const each of headings) each.ariaSort = null;
        heading.ariaSort = this.#sortBy === 'name' ? 'ascending' : 'descending';
        onQuery();
      };
    }
    byId('costs-filter').oninput = onQuery;
    byId('more-costs').onclick = () => {
      this.#limit = Math.min(4 * this.#limit, MOST);
      onQuery();
    };
    this.#body.onclick = ({ target }) => onChoose(this.#spans[target.closest('tr').sectionRowIndex]);
  }

  get query() {
    return { sortBy: this.#sortBy, filter: byId('costs-filter').value.trim(), limit: this.#limit };
  }

  show(reply) {
    this.#update(() => this.#draw(reply));
  }

  // Async operations and frames overlap the spans, so they come after them and have no self time.
  #draw(reply) {
    const focused = this.#body.contains(document.activeElement) &&
      this.#spans[document.activeElement.closest('tr').sectionRowIndex];
    const marked = (rows, kind) => (rows ?? []).map((each) => ({ ...each, kind }));
    const spans = this.#spans = [...marked(reply.spans), ...marked(reply.async, 'async'), ...marked(reply.frames, 'frame')];
    byId('no-costs').hidden = spans.length !== 0;
    setText(byId('no-costs'), this.query.filter ? 'No span in view matches.' : 'No span is in view.');
    const leftOut = reply.leftOut ?? 0;
    setText(byId('costs-note'), leftOut ? `Showing ${count(spans.length)} of ${count(spans.length + leftOut)}` : '');
    byId('more-costs').hidden = !leftOut || this.#limit === MOST;
    const most = spans.reduce((greatest, span) => Math.max(greatest, span.kind ? 0 : span.selfNanos), 0);
    this.#body.replaceChildren(...spans.map((span) => row(span, most)));
    if (!focused) return;
    const index = spans.findIndex((span) => isSame(span, focused));
    this.#body.rows[Math.max(index, 0)]?.querySelector('button').focus({ preventScroll: true });
  }
}

function row(span, most) {
  const cell = (...children) => element('td', {}, ...children);
  const name = span.name || '(no name)';
  const note = (file) => [place(file, span.line), span.kind].filter(Boolean).join(' ');
  return element('tr', {},
    cell(element('button', { title: `${name} ${note(span.file)}`.trim() }, name, ' ', quiet(note(span.file.split('/').at(-1))))),
    cell(swatch(span.stream), span.stream),
    cell(span.kind ? '' : bar(most ? span.selfNanos / most : 0, 'Self time, against the costliest')),
    cell(span.kind ? '' : duration(span.selfNanos)), cell(duration(span.totalNanos)), cell(count(span.count)),
    cell(span.count ? duration(span.maxNanos) : quiet(span.openNanos ? 'open' : '')));
}
