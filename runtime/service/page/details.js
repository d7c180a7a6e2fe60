// @ts-check
// The details of the span or the counter that is selected, or under the pointer.

import { momentText } from './clock.js';
import { byId, element, quiet } from './dom.js';
import { count, duration, place, plural } from './format.js';
import { exactValue } from './units.js';

const SHORTEST_MEASURED = 2e6; // nanoseconds: the stream Threads leaves shorter spans alone

/**
 * @typedef {object} Span
 * @property {string} name
 * @property {string} stream
 * @property {number} start
 * @property {number} duration
 * @property {boolean} [unfinished]
 * @property {string} [file]
 * @property {number} [line]
 * @property {[string, unknown][]} [args]
 * @property {Record<string, number>} [waits]
 * @property {{title: string, kind: string, epochMicros: number | null}} [row] its lane, once it is in a picture
 * @property {string[]} [callers] the outermost first
 */

/** @typedef {Span & {parts: Record<string, number>, runningHasCollections: boolean, faults: number | null, abandoned: boolean, longestInside: Span | null}} Operation */
/** @typedef {{count: number, longest: Span[]}} Linked */
/** @typedef {{operation: Operation | null, pieces: Linked, sources: Linked, targets: Linked}} Links */

/** The greatest first, and none that is under a hundredth of the whole.
 * @param {Record<string, number>} parts
 * @param {number} whole */
const partTexts = (parts, whole) => Object.entries(parts).filter(([, nanos]) => nanos > whole / 100)
  .sort((one, other) => other[1] - one[1]).map(([part, nanos]) => `${part} ${duration(nanos)}`);

/** @param {Operation} operation */
export const whySlow = ({ parts, duration: elapsed, faults, abandoned }) =>
  [...partTexts(parts, elapsed), faults && plural(faults, 'page fault'), abandoned && 'abandoned'].filter(Boolean).join(', ');

/** @param {string} label
 * @param {(Node | string)[]} content */
const fact = (label, ...content) => element('span', {}, quiet(`${label} `), ...content);

/** @param {Span} span */
const lengthOf = (span) => span.duration ? duration(span.duration) : 'instant';

/** @param {Span} span */
function waitsOf(span) {
  const waits = partTexts(span.waits ?? {}, span.duration).join(', ');
  return waits ? [fact('waits', waits)] : [];
}

export class Details {
  #onChoose;
  #shown = '';

  /** @param {(span: Span) => void} onChoose */
  constructor(onChoose) {
    this.#onChoose = onChoose;
  }

  /** @param {Span | undefined} span
   * @param {Links} [links] */
  showSpan(span, links) {
    if (!span) return this.#show([quiet('Point at a span or a counter for its details.')], [], []);
    const whole = links?.operation ?? span;
    const piece = `, of which this ${whole.start === span.start ? 'first ' : ''}piece is ${lengthOf(span)}`;
    const length = `${whole.unfinished ? 'open for ' : ''}${lengthOf(whole)}${whole.duration > span.duration ? piece : ''}`;
    // A span's last piece has the arguments that it was given after the earlier ones.
    const facts = (whole.args ?? []).map(([key, value]) => fact(key, String(value)));
    if (span.row) facts.unshift(fact('at', momentText(span.start, span.row.epochMicros)), fact('on', span.row.title));
    if (span.file) facts.unshift(fact('from', place(span.file, span.line)));
    if (span.callers?.length) facts.push(fact('inside', span.callers.join(' › ')));
    return this.#show([element('b', {}, span.name), ' ', element('span', {}, length), ' ', quiet(span.stream)],
      links ? this.#explain(span, links) : waitsOf(span), facts);
  }

  /** @param {import('./units.js').Counter & {title: string, epochMicros: number | null}} counter
   * @param {number | null} value the highest in the column under the pointer
   * @param {number} time */
  showCounter(counter, value, time) {
    this.#show([element('b', {}, counter.title), ' ', element('span', {}, value === null ? 'no value yet' : exactValue(counter, value))],
      [], [fact('at', momentText(time, counter.epochMicros))]);
  }

  /** @param {Span} span
   * @param {Links} links */
  #explain(span, { operation, pieces, sources, targets }) {
    const named = (/** @type {Span} */ each) => `${each.name} ${lengthOf(each)}`;
    const facts = [];
    if (operation && (operation.parts.unknown < operation.duration || operation.abandoned)) facts.push(fact('why', whySlow(operation)));
    else if (span.row?.kind === 'spans' && span.duration >= SHORTEST_MEASURED) facts.push(fact('why', 'not measured (see the stream Threads)'));
    if (operation?.runningHasCollections) facts.push(fact('running', 'includes any collections: the trace does not time them'));
    // The collector's part includes the time that it waited.
    if (operation && operation.parts.collector > operation.duration / 100) facts.push(...waitsOf(span));
    if (operation?.longestInside) facts.push(this.#list('longest inside', { count: 1, longest: [operation.longestInside] }, named));
    if (sources.count) facts.push(this.#list('arrows from', sources, named));
    if (targets.count) facts.push(this.#list('arrows to', targets, named));
    if (pieces.count) facts.push(this.#list(plural(pieces.count, 'piece'), pieces, lengthOf));
    return facts;
  }

  /** @param {string} label
   * @param {Linked} linked
   * @param {(span: Span) => string} text */
  #list(label, { count: all, longest }, text) {
    const buttons = longest.map((span) => element('button', { onclick: () => this.#choose(span) }, text(span)));
    return fact(label, ...buttons.flatMap((button, index) => index ? [', ', button] : [button]),
      all > longest.length ? quiet(` and ${count(all - longest.length)} shorter`) : '');
  }

  /** @param {Span} span */
  #choose(span) {
    byId('details')?.focus(); // the button is about to go
    this.#onChoose(span);
  }

  /** Replacing what has not changed would take the focus, or a click, from its buttons.
   * @param {(Node | string)[]} heading
   * @param {Node[]} links
   * @param {Node[]} facts */
  #show(heading, links, facts) {
    const text = [...heading, ...links, ...facts].map((each) => typeof each === 'string' ? each : each.textContent).join();
    if (text === this.#shown) return;
    this.#shown = text;
    byId('headline')?.replaceChildren(...heading);
    byId('links')?.replaceChildren(...links.flatMap((each) => [each, ' ']));
    byId('facts')?.replaceChildren(...facts.flatMap((each) => [each, ' ']));
  }
}
