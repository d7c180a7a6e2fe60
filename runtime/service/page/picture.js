// The picture of spans: what is in view and selected, by pointer and by keyboard.

import { Details } from './details.js';
import { byId, setText } from './dom.js';
import { draw } from './drawing.js';
import { duration, plural } from './format.js';
import { callersOf, layOut, ROW } from './layout.js';
import { Overview } from './overview.js';

const NARROWEST = 20;
const ZOOM_STEP = 1.6;
const PAN_STEP = 0.2;
const REACH = 4; // pixels: how near a click must be, and how far a drag must go

// A span from a list has no lane yet, and its first piece may be shorter than it is.
function findSpan(spans, { start, name, stream, laneKey, depth, duration: length }) {
  const fitting = spans.filter((span) => span.start === start && span.name === name && span.stream === stream &&
    (laneKey === undefined || span.laneKey === laneKey));
  const exact = fitting.filter((span) => span.duration === length);
  return exact.find((span) => span.depth === depth) ?? exact[0] ?? fitting.sort((one, other) => other.duration - one.duration)[0];
}

const wouldHave = ({ fromNanos, toNanos, unlisted, pageCount }, span) =>
  !unlisted && pageCount <= 1 && span?.start >= fromNanos && span.start < toNanos;

const isSame = (one, other) => ['start', 'duration', 'name', 'laneKey'].every((key) => one[key] === other[key]);

export class Picture {
  view = { from: 0, to: 1 };
  bounds = { from: 0, to: 1 }; // all that the view can show
  overview = new Overview((time) => this.#pan((time - this.view.from) / (this.view.to - this.view.from) - 0.5));
  #picture;
  #selected;
  #explained; // a span that the service was asked about, with its links
  #details;
  #pointer; // where it rests on the canvas, until it leaves or something is selected
  #rows = byId('rows');
  #canvas = byId('canvas');
  #onMove;

  // `onMove` hears whenever the user takes hold of the view, and `onChoose` of a link in the details.
  constructor({ onMove, onChoose }) {
    this.#onMove = onMove;
    this.#details = new Details(onChoose);
    byId('zoom-in').onclick = () => this.#zoom(1 / ZOOM_STEP);
    byId('zoom-out').onclick = () => this.#zoom(ZOOM_STEP);
    byId('fit').onclick = () => this.#fit();
    byId('stage').onkeydown = (event) => this.#run(event, {
      ArrowLeft: () => this.#step(-1), ArrowRight: () => this.#step(1),
      ArrowUp: () => this.#climb(-1), ArrowDown: () => this.#climb(1),
      Enter: () => this.zoomTo(this.#selected), Escape: () => this.#select(undefined),
    }[event.key]);
    this.#rows.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(this.#rows);
    matchMedia('(prefers-color-scheme: dark)').onchange = () => this.#draw();
    this.#followPointer();
  }

  // Keys that work anywhere on the page.
  onKey(event) {
    const zoomIn = () => this.#zoom(1 / ZOOM_STEP);
    const zoomOut = () => this.#zoom(ZOOM_STEP);
    this.#run(event, {
      w: zoomIn, '+': zoomIn, '=': zoomIn, s: zoomOut, '-': zoomOut,
      a: () => this.#pan(-PAN_STEP), d: () => this.#pan(PAN_STEP), f: () => this.#fit(),
    }[event.key.toLowerCase()]);
  }

  get selected() {
    return this.#selected;
  }

  // Whether the selected span is in the latest picture, and so has that picture's lane.
  get showsSelected() {
    return this.#picture.spans.includes(this.#selected);
  }

  explain(span, links) {
    this.#explained = { span, links };
    this.#refresh();
  }

  // For a view and a selection that the address holds, before the first picture.
  restore(view, selected) {
    this.view = view;
    this.#selected = selected;
  }

  show(reply, { isNewCopy, takeRange, whenEmpty }) {
    const picture = this.#picture = layOut(reply);
    if (takeRange) this.view = { from: reply.fromNanos, to: Math.max(reply.toNanos, reply.fromNanos + NARROWEST) };
    if (isNewCopy) this.bounds = { from: Math.min(reply.firstNanos, this.view.from), to: Math.max(reply.lastNanos, this.view.to) };
    const selected = this.#selected && findSpan(picture.spans, this.#selected);
    if (isNewCopy) this.#explained = undefined;
    if (selected && this.#selected.y !== selected.y) this.#reveal(selected);
    // The span that an address names may have been overwritten since.
    if (selected || takeRange || (isNewCopy && wouldHave(reply, this.#selected))) this.#selected = selected;
    byId('empty').hidden = picture.height !== 0;
    setText(byId('empty'), whenEmpty);
    byId('waits').hidden = !picture.spans.some((span) => span.waits);
    this.#refresh();
  }

  #refresh() {
    if (this.#pointer) this.#hover(this.#pointer);
    else this.#describe(this.#selected);
    this.#draw();
  }

  zoomTo(span) {
    if (!span) return;
    const margin = Math.max(span.duration / 8, NARROWEST);
    this.#select(span);
    this.#move(span.start - margin, span.start + span.duration + margin);
  }

  // Takes a row of the table. The next reply brings the span's arguments. If none of the row's spans
  // has ended in view, they all reach past its edge, and the picture has them.
  zoomToLongest({ name, stream, maxStart, maxNanos }) {
    const isRunning = (span) => span.name === name && span.stream === stream && span.start + span.duration >= this.view.to;
    this.zoomTo(maxStart === null ? this.#picture.spans.find(isRunning)
      : { name, stream, start: maxStart, duration: maxNanos, args: [] });
  }

  #run(event, action) {
    if (!action || !this.#picture || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // ---- The view ----

  #move(from, to) {
    if (!this.#picture) return;
    const { from: firstNanos, to: lastNanos } = this.bounds;
    const width = Math.round(Math.max(NARROWEST, Math.min(to - from, lastNanos - firstNanos)));
    const start = Math.round(Math.max(firstNanos, Math.min(from, lastNanos - width)));
    this.view = { from: start, to: start + width };
    this.#draw();
    this.#onMove();
  }

  #fit() {
    if (this.#picture) this.#move(this.#picture.firstNanos, this.#picture.lastNanos);
  }

  #zoom(factor, around = 0.5) {
    const { from, to } = this.view;
    const fixed = from + (to - from) * around;
    this.#move(fixed - (fixed - from) * factor, fixed + (to - fixed) * factor);
  }

  #pan(share) {
    const { from, to } = this.view;
    this.#move(from + (to - from) * share, to + (to - from) * share);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#rows;
    const picture = this.#picture;
    byId('spacer').style.height = `${Math.max(0, (picture?.height ?? 0) - height)}px`;
    draw({ axis: byId('axis'), canvas: this.#canvas, width, height, scroll: this.#rows.scrollTop },
      picture, this.view, picture && this.#selected && this.#selection());
    const notes = picture?.height ? [`${duration(this.view.to - this.view.from)} in view`] : [];
    if (picture?.unlisted) notes.push(`grey bands hold ${plural(picture.unlisted, 'shorter event')}; zoom in to see them`);
    if ([...picture?.lanes ?? [], ...picture?.counters ?? []].some((row) => row.gaps.length)) notes.push('hatched time is not covered');
    this.overview.place(this.bounds, this.view);
    setText(byId('range'), notes.join(' · '));
    byId('range').title = byId('range').textContent;
  }

  // ---- The selection ----

  #linksOf(span) {
    return span && this.#explained && isSame(span, this.#explained.span) ? this.#explained.links : undefined;
  }

  // What it is linked with has a place down the picture only if the picture has it too.
  #selection() {
    const links = this.#linksOf(this.#selected);
    const placed = (list) => (links?.[list].longest ?? []).map((span) => findSpan(this.#picture.spans, span) ?? span);
    return { span: this.#selected, pieces: placed('pieces'), sources: placed('sources'), targets: placed('targets') };
  }

  #describe(span) {
    this.#details.showSpan(span && { ...span, callers: callersOf(span) }, this.#linksOf(span));
  }

  #select(span) {
    const hadOne = Boolean(this.#selected);
    this.#selected = span;
    this.#pointer = undefined;
    this.#describe(span);
    setText(byId('spoken'), span ? byId('details').textContent : '');
    if (span?.y !== undefined) this.#reveal(span);
    this.#draw();
    if (span || hadOne) this.#onMove();
  }

  #reveal({ y }) {
    const rows = this.#rows;
    byId('spacer').style.height = `${Math.max(0, this.#picture.height - rows.clientHeight)}px`;
    if (y < rows.scrollTop || y + ROW > rows.scrollTop + rows.clientHeight) rows.scrollTop = y - rows.clientHeight / 3;
  }

  #step(direction) {
    const selected = this.#selected;
    const row = this.#picture.spans.filter((span) => span.y === selected?.y);
    this.#select(row[row.indexOf(selected) + direction] ?? selected ?? this.#picture.spans[0]);
  }

  // To the next row that has spans: the longest that overlaps this one, or else the nearest.
  #climb(direction) {
    const from = this.#selected;
    if (!from) return this.#select(this.#picture.spans[0]);
    const gap = (span) => Math.max(0, span.start - from.start - from.duration, from.start - span.start - span.duration);
    const beyond = this.#picture.spans.filter((span) => (span.y - from.y) * direction > 0);
    beyond.sort((one, other) => (one.y - other.y) * direction || gap(one) - gap(other) || other.duration - one.duration);
    return this.#select(beyond[0] ?? from);
  }

  // ---- The pointer ----

  #spanAt({ offsetX, offsetY }) {
    const perPixel = (this.view.to - this.view.from) / this.#rows.clientWidth;
    const time = this.view.from + offsetX * perPixel;
    const y = offsetY + this.#rows.scrollTop;
    const distance = (span) => Math.max(0, span.start - time, time - span.start - span.duration);
    return this.#picture?.spans
      .filter((span) => y >= span.y && y < span.y + ROW && distance(span) <= REACH * perPixel)
      .sort((one, other) => distance(one) - distance(other))[0];
  }

  #hover({ offsetX, offsetY }) {
    this.#pointer = { offsetX, offsetY };
    const y = offsetY + this.#rows.scrollTop;
    const counter = this.#picture?.counters.find((each) => y >= each.y && y < each.y + each.height);
    if (!counter) return this.#describe(this.#spanAt(this.#pointer) ?? this.#selected);
    const time = this.view.from + (this.view.to - this.view.from) * offsetX / this.#rows.clientWidth;
    const { fromNanos, toNanos } = this.#picture;
    const column = Math.floor(counter.values.length * (time - fromNanos) / (toNanos - fromNanos + 1));
    return this.#details.showCounter(counter, counter.values[column] ?? null, time);
  }

  #followPointer() {
    const canvas = this.#canvas;
    let held;
    canvas.onpointerdown = (event) => {
      held = { x: event.clientX, y: event.clientY, dragged: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!held) return this.#hover(event);
      if (!held.dragged && Math.hypot(event.clientX - held.x, event.clientY - held.y) < REACH) return undefined;
      this.#rows.scrollTop += held.y - event.clientY;
      this.#pan((held.x - event.clientX) / this.#rows.clientWidth);
      held = { x: event.clientX, y: event.clientY, dragged: true };
      return undefined;
    };
    canvas.onpointerup = (event) => { if (held && !held.dragged) this.#select(this.#spanAt(event)); };
    canvas.onlostpointercapture = () => { held = undefined; };
    canvas.onpointerleave = () => {
      this.#pointer = undefined;
      this.#describe(this.#selected);
    };
    canvas.ondblclick = () => this.zoomTo(this.#selected);
    canvas.addEventListener('wheel', (event) => {
      event.preventDefault();
      if (event.shiftKey) this.#rows.scrollTop += event.deltaY + event.deltaX;
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#pan(event.deltaX / this.#rows.clientWidth);
      else this.#zoom(ZOOM_STEP ** (event.deltaY / 120), event.offsetX / this.#rows.clientWidth);
    }, { passive: false });
  }
}
