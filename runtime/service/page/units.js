// @ts-check
// A trace does not state a counter's unit. A pool counts bytes, and so does a VM's Heap; any other
// counter has the unit that ends its name, as in "sent_bytes", "lagMs" or "Load (%)".

import { bytes, duration, exact, short } from './format.js';

/** @typedef {{name: string, isPool: boolean}} Counter */

const NANOS = new Map([['ns', 1], ['us', 1e3], ['µs', 1e3], ['ms', 1e6], ['seconds', 1e9]]);

/** Returns undefined if the counter has no known unit.
 * @param {Counter} counter
 * @param {number} value */
function withUnit({ name, isPool }, value) {
  /** @type {string[]} */
  const words = name.replace(/(?<=[a-z])(?=[A-Z])/g, ' ').toLowerCase().match(/\p{L}+|%/gu) ?? [];
  const unit = words.includes('per') || name.includes('/') ? '' : words.at(-1) ?? '';
  const sign = value < 0 ? '−' : '';
  const nanos = NANOS.get(unit);
  if (isPool || name === 'Heap' || unit === 'bytes') return sign + bytes(Math.abs(value));
  if (nanos) return sign + duration(Math.abs(value) * nanos);
  return unit === '%' || unit === 'percent' ? `${short(value)}%` : undefined;
}

/** @param {Counter} counter
 * @param {number} value */
export const roughValue = (counter, value) => withUnit(counter, value) ?? short(value);

/** @param {Counter} counter
 * @param {number} value */
export function exactValue(counter, value) {
  const rounded = withUnit(counter, value);
  return rounded ? `${rounded} (${exact(value)})` : exact(value);
}
