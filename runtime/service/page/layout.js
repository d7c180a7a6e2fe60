// Gives each span, lane and counter of a getSpans reply its place down the picture.

export const ROW = 18;
export const TITLE = 20;
export const STRIP = 8;
export const PLOT = 26;
const GAP = 6;
const ROWS_BEFORE_FOLDING = 10;

const KIND_TITLES = { async: 'Async operations', frames: 'Frames' };

// Names a lane in every picture, though its index changes from one to the next.
export const laneKey = ({ isolateId, kind, thread, name, row }) => [isolateId, kind, thread || name, row].join();

const byPlace = (one, other) =>
  one.isolateId.localeCompare(other.isolateId, 'en', { numeric: true }) ||
  (one.thread || Infinity) - (other.thread || Infinity) || one.name.localeCompare(other.name) ||
  one.row - other.row || (one.kind ?? '').localeCompare(other.kind ?? '');

// In a deep lane, the outer spans that fill the whole range move into its title, to leave the rows
// to what changes. Returns how many rows are left.
function fold(lane, { fromNanos, toNanos }) {
  const rows = lane.spans.reduce((most, span) => Math.max(most, span.depth + 1), 0);
  const fills = (span) => span.start <= fromNanos && span.start + span.duration >= toNanos;
  let count = 0;
  while (lane.kind === 'spans' && count < rows - ROWS_BEFORE_FOLDING && lane.spans[count]?.depth === count && fills(lane.spans[count])) count++;
  lane.folded = lane.spans.splice(0, count).map((span) => span.name);
  for (const span of lane.spans) span.depth = Math.max(0, span.depth - count);
  return rows - count;
}

// The names of the spans around this one, the outermost first.
export function callersOf({ row, depth, start, duration }) {
  if (row?.kind !== 'spans' || depth === null) return [];
  const isAround = (other) => other.depth < depth && other.start <= start && other.start + other.duration >= start + duration;
  return [...row.folded, ...row.spans.filter(isAround).map((other) => other.name)];
}

export function layOut(reply) {
  const lanes = reply.lanes.map((lane) => ({ ...lane, spans: [], instants: [] }));
  for (const span of reply.spans) {
    span.row = lanes[span.lane];
    span.laneKey = laneKey(span.row);
    span.row[span.depth === null ? 'instants' : 'spans'].push(span);
  }
  const counters = [...reply.counters].sort(byPlace);
  const severalIsolates = new Set([...lanes, ...counters].map((row) => row.isolateId)).size > 1;
  const title = (row) => (severalIsolates ? `${row.isolate} › ` : '') +
    (KIND_TITLES[row.kind] ?? (row.name || `thread ${row.thread}`)) + (row.row ? ` (${row.row + 1})` : '');
  let y = 0;
  for (const counter of counters) {
    Object.assign(counter, { title: title(counter), y, height: PLOT + GAP });
    y += PLOT + GAP;
  }
  for (const lane of lanes.sort(byPlace)) {
    Object.assign(lane, { title: title(lane), y, hasStrip: lane.unlisted.some(Boolean) });
    y += TITLE + (lane.hasStrip ? STRIP + 2 : 0);
    for (const instant of lane.instants) instant.y = y;
    const top = y + (lane.instants.length ? ROW : 0);
    y = top + fold(lane, reply) * ROW + GAP;
    lane.height = y - lane.y;
    for (const span of lane.spans) span.y = top + span.depth * ROW;
  }
  return { ...reply, lanes, counters, spans: lanes.flatMap((lane) => [...lane.spans, ...lane.instants]), height: y };
}
