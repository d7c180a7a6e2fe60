// The list of isolates, and the chosen one's fill and losses. The service filters and cuts the
// list, so the page does the same work for 5,000 isolates as for 100.

import { bar, byId, element, quiet, setText } from './dom.js';
import { count, plural, short } from './format.js';

const SHOWN = 100;

export class IsolateList {
  #list = byId('isolates');
  #rows = [];
  #chosenId;

  constructor({ onChoose, onQuery, onFind }) {
    const choose = (row) => {
      if (!row) return;
      this.#mark(row.id);
      this.#list.children[this.#rows.indexOf(row)]?.scrollIntoView({ block: 'nearest' });
      onChoose(row.id);
    };
    byId('filter').oninput = byId('order').onchange = onQuery;
    byId('filter').onkeydown = ({ key }) => {
      // The list may not have caught up with the filter yet.
      if (key === 'Enter') onFind(this.query).then(choose);
      if (key === 'Enter' || key === 'ArrowDown') this.#list.focus();
    };
    this.#list.onpointerdown = ({ target }) =>
      choose(this.#rows[[...this.#list.children].indexOf(target.closest('li'))]);
    this.#list.onkeydown = (event) => {
      const at = this.#rows.findIndex((row) => row.id === this.#chosenId);
      const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: this.#rows.length - 1 }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      choose(this.#rows[to]);
    };
  }

  get query() {
    return { filter: byId('filter').value.trim(), limit: SHOWN, busiestFirst: byId('order').value === 'busiest' };
  }

  show(status, chosenId) {
    const all = { ...status.total, name: 'All isolates', number: count(status.isolateCount) };
    this.#rows = status.isolateCount === 1 ? status.isolates : [all, ...status.isolates];
    this.#list.replaceChildren(...this.#rows.map((row) => item(row, status.live)));
    this.#mark(chosenId ?? this.#rows[0]?.id);
    const notes = [];
    if (status.matchCount > status.isolates.length)
      notes.push(`Showing ${count(status.isolates.length)} of ${count(status.matchCount)}. Filter to find others.`);
    if (status.matchCount === 0) notes.push(status.isolateCount ? 'No isolate matches.' : 'No isolate is running.');
    if (status.ended?.forgotten) notes.push(`${plural(status.ended.forgotten, 'ended isolate')} no longer kept.`);
    setText(byId('isolates-note'), notes.join(' '));
  }

  #mark(id) {
    this.#chosenId = id;
    this.#list.removeAttribute('aria-activedescendant');
    this.#rows.forEach((row, index) => {
      const node = this.#list.children[index];
      node.ariaSelected = row.id === id;
      if (row.id === id) this.#list.setAttribute('aria-activedescendant', node.id);
    });
  }
}

// An isolate may have several rings, and one can overwrite while the others are empty.
const fillOf = ({ used, capacity, overwritten }) => overwritten ? 1 : used / (capacity || 1);

function item(row, live) {
  const lost = row.overwritten + row.dropped;
  const events = quiet(plural(row.kept, 'event', short) + (lost ? `, ${short(lost)} lost` : ''));
  const fill = row.ended ? quiet('ended') : live ? bar(fillOf(row), 'Ring fill') : '';
  return element('li', { role: 'option', id: row.id ?? 'all-isolates', title: row.name },
    element('span', { className: 'name' }, row.name || '(no name)'),
    element('span', { className: 'quiet number' }, row.number ?? `#${row.id.split('/')[1]}`), events, fill);
}

export function showCounts(row, live) {
  const hasRing = live && !row.ended && row.capacity > 0;
  setText(byId('subject'), row.name || '(no name)');
  byId('fill').replaceChildren(hasRing ? bar(fillOf(row), 'Ring fill') : '');
  const parts = [`${plural(row.kept, 'event')} kept`, `${count(row.overwritten)} overwritten`];
  if (hasRing && row.overwritten) parts.unshift('a ring is full');
  else if (hasRing) parts.unshift(`ring ${Math.floor(100 * fillOf(row)) || (row.used ? 'under 1' : 0)}% full`);
  if (row.ended) parts.unshift('ended');
  byId('counts').replaceChildren(`${parts.join(' · ')} · `,
    element('span', { className: row.dropped ? 'warning' : '' }, `${count(row.dropped)} dropped`));
}
