// Paints a laid-out picture. `view` is { from, to } in nanoseconds.

import { clockText, onClock } from './clock.js';
import { colourOf } from './dom.js';
import { PLOT, ROW, STRIP, TITLE } from './layout.js';
import { roughValue } from './units.js';

const FONT = '12px system-ui, sans-serif';
const TICK_SPACING = 130;
const HATCH = 8;
const MOST_NAMES = 30;
const WAIT = 4; // pixels: the height of the line that shows a span's waiting

function theme() {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(['text', 'quiet', 'line', 'grid', 'accent', 'panel', 'blocked', 'preempted', 'span-lightness']
    .map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

function prepare(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: FONT, textBaseline: 'middle' });
}

function fill(pen, colour, ...box) {
  pen.fillStyle = colour;
  pen.fillRect(...box);
}

function write(pen, colour, text, x, y) {
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

// Ticks fall on round times of the clock.
function ticks(view, width, epochMicros) {
  const rough = Math.max(1, (view.to - view.from) * TICK_SPACING / width);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  const first = view.from + (step - onClock(view.from, epochMicros) % step) % step;
  return Array.from({ length: Math.ceil((view.to - first) / step) }, (_, index) => first + index * step)
    .map((time) => ({ time, label: clockText(time, epochMicros, step) }));
}

// The left and right edges of one of a row's columns.
function columnEdges({ picture, x }, row, index) {
  const at = (column) => x(picture.fromNanos + (picture.toNanos - picture.fromNanos) * column / row.length);
  return [at(index), at(index + 1)];
}

function drawCounter(scene, counter) {
  const { pen, colours, width } = scene;
  const known = counter.values.filter((value) => value !== null);
  const low = Math.min(0, ...known);
  const high = Math.max(...known);
  const base = counter.y + PLOT + 5;
  pen.beginPath();
  counter.values.forEach((value, index) => {
    const [left, right] = columnEdges(scene, counter.values, index);
    if (value !== null) pen.rect(left, base, right - left, -Math.max(1, PLOT * (value - low) / (high - low || 1)));
  });
  Object.assign(pen, { fillStyle: colours.accent, globalAlpha: 0.25 }).fill();
  pen.globalAlpha = 1;
  fill(pen, colours.line, 0, base, width, 1);
  write(pen, colours.text, `${counter.title}${known.length ? `, peak ${roughValue(counter, high)}` : ''}`, 6, counter.y + 11);
}

// Hatches the times that the row's isolate does not cover.
function drawGaps({ pen, colours, x, width }, { gaps, y, height }) {
  for (const [from, to] of gaps) {
    const left = Math.max(0, x(from));
    const right = Math.min(width, x(to));
    if (right <= left) continue;
    pen.save();
    pen.beginPath();
    pen.rect(left, y, right - left, height);
    pen.clip();
    pen.globalAlpha = 0.12;
    fill(pen, colours.quiet, left, y, right - left, height);
    pen.beginPath();
    for (let at = left - height; at < right; at += HATCH) {
      pen.moveTo(at, y + height);
      pen.lineTo(at + height, y);
    }
    Object.assign(pen, { strokeStyle: colours.quiet, globalAlpha: 0.3 }).stroke();
    pen.restore();
  }
}

function drawStrip(scene, lane) {
  const { pen, colours } = scene;
  const most = Math.max(...lane.unlisted);
  lane.unlisted.forEach((events, index) => {
    const [left, right] = columnEdges(scene, lane.unlisted, index).map(Math.round);
    pen.globalAlpha = 0.15 + 0.55 * Math.sqrt(events / most);
    if (events) fill(pen, colours.quiet, left, lane.y + TITLE, Math.max(1, right - left), STRIP);
  });
  pen.globalAlpha = 1;
}

function fitted(pen, text, room) {
  const needed = pen.measureText(text).width;
  if (needed <= room) return text;
  const characters = [...text];
  let kept = Math.floor(characters.length * room / needed);
  const cut = () => `${characters.slice(0, kept).join('')}…`;
  while (kept > 0 && pen.measureText(cut()).width > room) kept--;
  return kept > 1 ? cut() : '';
}

// Names as many of the folded spans as fit, keeping the innermost.
function laneTitle({ pen, width }, { title, folded }) {
  const showing = (count) => `${title}, inside ${count < folded.length ? '… › ' : ''}${folded.slice(-count).join(' › ')}`;
  let count = Math.min(folded.length, MOST_NAMES);
  while (count > 1 && pen.measureText(showing(count)).width > width - 12) count--;
  return count ? showing(count) : title;
}

function spanBox({ x, width }, span) {
  const left = Math.max(-2, x(span.start));
  const right = Math.min(width + 2, x(span.start + span.duration));
  return [left, span.y, Math.max(1, right - left - (right - left > 3 ? 1 : 0)), ROW - 1];
}

// A span says how long it waited, but not when. So the line's length is that share of its visible width.
function drawWaits({ pen, colours }, span, [left, top, width, height]) {
  let from = left;
  for (const kind of ['blocked', 'preempted']) {
    const length = width * Math.min(1, span.waits[kind] / span.duration);
    fill(pen, colours[kind], from, top + height - WAIT, Math.min(length, left + width - from), WAIT);
    from += length;
  }
}

// A far end that is not in the picture has no row, so its arrow runs level.
function drawArrow({ pen, colours, x, width }, source, target) {
  const edge = (time) => Math.max(-width, Math.min(2 * width, x(time)));
  const landing = Math.max(source.start, target.start);
  const [fromX, toX] = [edge(Math.min(source.start + source.duration, landing)), edge(landing)];
  const [fromY, toY] = [(source.y ?? target.y) + ROW / 2, (target.y ?? source.y) + ROW / 2];
  const bend = Math.max(16, (toX - fromX) / 2);
  Object.assign(pen, { strokeStyle: colours.text, fillStyle: colours.text, lineWidth: 1.25 });
  pen.stroke(new Path2D(`M${fromX} ${fromY}C${fromX + bend} ${fromY} ${toX - bend} ${toY} ${toX} ${toY}`));
  pen.fill(new Path2D(`M${toX} ${toY}l-7 -4v8z`));
}

function drawSelection(scene, { span, pieces, sources, targets }, inView) {
  const { pen, colours } = scene;
  Object.assign(pen, { strokeStyle: colours.text, lineWidth: 1 });
  for (const piece of pieces.filter(inView)) pen.strokeRect(...spanBox(scene, piece));
  if (inView(span)) Object.assign(pen, { lineWidth: 2 }).strokeRect(...spanBox(scene, span));
  if (span.y === undefined) return;
  for (const source of sources) drawArrow(scene, source, span);
  for (const target of targets) drawArrow(scene, span, target);
}

function drawSpan(scene, span) {
  const { pen, colours } = scene;
  const [left, top, width, height] = spanBox(scene, span);
  // Slivers have no text to keep legible, and need more contrast to be seen.
  const colour = colourOf(span.stream, span.name, `${width < 3 ? 64 : colours['span-lightness']}%`);
  if (span.duration === 0) {
    pen.fillStyle = colour;
    pen.fill(new Path2D(`M${left} ${top + 3}l4 ${height - 6}h-8z`));
    return;
  }
  fill(pen, colour, left, top, width, height);
  if (span.waits) drawWaits(scene, span, [left, top, width, height]);
  const text = span.unfinished ? `${span.name} (still open)` : span.name;
  if (width > 24) write(pen, colours.text, fitted(pen, text, width - 8), Math.max(left, 0) + 4, top + (ROW - (span.waits ? WAIT : 0)) / 2);
}

export function draw({ axis, canvas, width, height, scroll }, picture, view, selection) {
  const colours = theme();
  const x = (time) => (time - view.from) * width / (view.to - view.from);
  const ruler = prepare(axis, width, axis.clientHeight);
  const pen = prepare(canvas, width, height);
  if (!picture) return;
  fill(ruler, colours.line, 0, axis.clientHeight - 1, width, 1);
  for (const { time, label } of ticks(view, width, picture.epochMicros)) {
    fill(pen, colours.grid, Math.round(x(time)), 0, 1, height);
    fill(ruler, colours.line, Math.round(x(time)), 6, 1, axis.clientHeight);
    if (x(time) + ruler.measureText(label).width + 8 < width) write(ruler, colours.quiet, label, x(time) + 6, axis.clientHeight / 2);
  }
  pen.translate(0, -scroll);
  const scene = { pen, colours, picture, x, width };
  for (const row of [...picture.counters, ...picture.lanes]) drawGaps(scene, row);
  for (const counter of picture.counters) drawCounter(scene, counter);
  for (const lane of picture.lanes) {
    write(pen, colours.quiet, laneTitle(scene, lane), 6, lane.y + TITLE / 2 + 1);
    if (lane.hasStrip) drawStrip(scene, lane);
  }
  const inView = (span) => span.y > scroll - ROW && span.y < scroll + height &&
    span.start <= view.to && span.start + span.duration >= view.from;
  for (const span of picture.spans.filter(inView)) drawSpan(scene, span);
  if (selection) drawSelection(scene, selection, inView);
}
