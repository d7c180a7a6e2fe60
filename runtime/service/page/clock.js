// @ts-check
// Tells the time of an event. Times are nanoseconds from the service's origin, and `epochMicros`
// is that origin on the wall clock, or null if the trace does not know it.

const SECOND = 1e9;
const DAY = 86400 * SECOND;

/** Nanoseconds since the local midnight, or since the origin if there is no wall clock.
 * @param {number} time
 * @param {number | null} epochMicros */
export function onClock(time, epochMicros) {
  if (epochMicros === null) return time;
  const zoneMicros = new Date(epochMicros / 1e3 + time / 1e6).getTimezoneOffset() * 60e6;
  return (((epochMicros - zoneMicros) % (DAY / 1e3) * 1e3 + time) % DAY + DAY) % DAY;
}

/** As in "14:03:27.250", or "27.250 s" with no wall clock.
 * @param {number} time
 * @param {number | null} epochMicros
 * @param {number} step the least difference to show, in nanoseconds */
export function clockText(time, epochMicros, step) {
  const nanos = Math.round(onClock(time, epochMicros));
  const seconds = Math.floor(Math.abs(nanos) / SECOND);
  const digits = Math.max(0, 10 - String(Math.round(step)).length);
  const fraction = digits ? `.${String(Math.abs(nanos) % SECOND).padStart(9, '0').slice(0, digits)}` : '';
  if (epochMicros === null) return `${nanos < 0 ? '−' : ''}${seconds}${fraction} s`;
  return new Date(seconds * 1e3).toISOString().slice(11, 19) + fraction;
}

/** With the date, to the microsecond.
 * @param {number} time
 * @param {number | null} epochMicros */
export function momentText(time, epochMicros) {
  const date = epochMicros === null ? '' : `${new Date(epochMicros / 1e3 + time / 1e6).toLocaleDateString('sv')} `;
  return date + clockText(time, epochMicros, 1e3);
}
