// Gives each span, lane and counter of a getSpans reply its place down the picture.

export const ROW = 18;
export const TITLE = 20;
export const STRIP = 8;
export const PLOT = 26;
const GAP = 6;
const ROWS_BEFORE_FOLDING = 10;

const byPlace = (one, other) =>
  one.isolateId.localeCompare(other.isolateId, 'en', { numeric: true }) ||
  (one.thread || Infinity) - (other.thread || Infinity) || one.name.localeCompare(other.name);

// A span goes under the spans that are still open at its start. Returns how many rows it took.
function stack(spans) {
  spans.sort((one, other) => one.start - other.start || other.duration - one.duration);
  const ends = [];
  let rows = 0;
  for (const span of spans) {
    while (ends.length && ends.at(-1) <= span.start) ends.pop();
    span.depth = ends.length;
    ends.push(span.start + span.duration);
    rows = Math.max(rows, span.depth + 1);
  }
  return rows;
}

// In a deep lane, the outer spans that fill the whole range move into its title, to leave the rows
// to what changes. Returns how many rows are left.
function fold(lane, rows, { fromNanos, toNanos }) {
  const fills = (span) => span.start <= fromNanos && span.start + span.duration >= toNanos;
  let count = 0;
  while (count < rows - ROWS_BEFORE_FOLDING && lane.spans[count].depth === count && fills(lane.spans[count])) count++;
  lane.folded = lane.spans.splice(0, count).map((span) => span.name);
  for (const span of lane.spans) span.depth = Math.max(0, span.depth - count);
  return rows - count;
}

export function layOut(reply) {
  const lanes = reply.lanes.map((lane) => ({ ...lane, spans: [] }));
  for (const span of reply.spans) lanes[span.lane].spans.push(span);
  const counters = [...reply.counters].sort(byPlace);
  const severalIsolates = new Set([...lanes, ...counters].map((row) => row.isolateId)).size > 1;
  const title = (row) => (severalIsolates ? `${row.isolate} › ` : '') + (row.name || `thread ${row.thread}`);
  let y = 0;
  for (const counter of counters) {
    Object.assign(counter, { title: title(counter), y });
    y += PLOT + GAP;
  }
  for (const lane of lanes.sort(byPlace)) {
    Object.assign(lane, { title: title(lane), y, hasStrip: lane.unlisted.some(Boolean) });
    const top = y + TITLE + (lane.hasStrip ? STRIP + 2 : 0);
    y = top + fold(lane, stack(lane.spans), reply) * ROW + GAP;
    for (const span of lane.spans) span.y = top + span.depth * ROW;
  }
  return { ...reply, lanes, counters, spans: lanes.flatMap((lane) => lane.spans), height: y };
}
