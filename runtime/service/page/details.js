// @ts-check
// The details of the span or the counter that is selected, or under the pointer.

import { momentText } from './clock.js';
import { byId, element, quiet } from './dom.js';
import { duration, exact, place } from './format.js';

/**
 * @typedef {object} Span
 * @property {string} name
 * @property {string} stream
 * @property {number} start
 * @property {number} duration
 * @property {number} [elapsed] of the whole operation, if this is its first piece
 * @property {boolean} [unfinished]
 * @property {string} [why] where its time went, if it was chosen among the slowest
 * @property {string} [file]
 * @property {number} [line]
 * @property {[string, unknown][]} [args]
 * @property {{title: string, epochMicros: number | null}} [row] its lane, once it is in a picture
 * @property {string[]} [callers] the outermost first
 */

/** @param {string} label
 * @param {string} text */
const fact = (label, text) => element('span', {}, quiet(`${label} `), text);

/** @param {(Node | string)[]} heading
 * @param {Node[]} facts */
function show(heading, facts) {
  byId('headline')?.replaceChildren(...heading);
  byId('facts')?.replaceChildren(...facts.flatMap((each) => [each, ' ']));
}

/** @param {Span | undefined} span */
export function describeSpan(span) {
  if (!span) return show([quiet('Point at a span or a counter for its details.')], []);
  const piece = span.duration ? duration(span.duration) : 'instant';
  const length = (span.elapsed ?? 0) > span.duration ? `${duration(span.elapsed)}, of which this first piece is ${piece}` : piece;
  const facts = (span.args ?? []).map(([key, value]) => fact(key, String(value)));
  if (span.row) facts.unshift(fact('at', momentText(span.start, span.row.epochMicros)), fact('on', span.row.title));
  if (span.file) facts.unshift(fact('from', place(span.file, span.line)));
  if (span.why) facts.unshift(fact('why', span.why));
  if (span.callers?.length) facts.push(fact('inside', span.callers.join(' › ')));
  return show([element('b', {}, span.name), ' ', element('span', {}, span.unfinished ? `open for ${length}` : length),
    ' ', quiet(span.stream)], facts);
}

/** @param {{title: string, epochMicros: number | null}} counter
 * @param {number | null} value the highest in the column under the pointer
 * @param {number} time */
export function describeCounter(counter, value, time) {
  show([element('b', {}, counter.title), ' ', element('span', {}, value === null ? 'no value yet' : exact(value))],
    [fact('at', momentText(time, counter.epochMicros))]);
}
