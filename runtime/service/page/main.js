// Keeps the page's parts up to date from the service.

import { recalled, recalledInteger, remember } from './address.js';
import { callByGet, Closed, Connection, repeat } from './connection.js';
import { CostTable } from './costs.js';
import { byId, setText, showProblem } from './dom.js';
import { FlameGraph } from './flame.js';
import { IsolateList, showCounts } from './isolates.js';
import { laneKey } from './layout.js';
import { openInPerfetto } from './perfetto.js';
import { Picture } from './picture.js';
import { Progress, SideQuery } from './query.js';
import { RowPages } from './rows.js';
import { Search } from './search.js';
import { SlowestList } from './slowest.js';
import { StreamSwitches } from './streams.js';

const STATUS_INTERVAL = 1000;
const PICTURE_INTERVAL = 500;
const FEW_ISOLATES = 16; // with more, the page starts on one: showing all copies every ring

const state = {
  started: false,
  live: true,
  isolateId: undefined, // all
  isolateCount: 0,
  paused: false,
  wantsNewData: true, // else the service shows again what it last read for us
  keepsView: false, // the next new data is shown in the view that the address gave
  copy: undefined, // the number of what the service holds for us
  copyInOverview: undefined,
  isStopped: false, // the picture that was on its way was stopped, or failed
  isEnding: false, // the process has said so
  hasLastEvents: false, // a copy that was taken after that is shown
  edition: 0, // counts the changes that make a reply on its way out of date
};

const connection = new Connection({
  onSilence: (isSilent) => { byId('silence').hidden = !isSilent; },
  onEvent({ kind }) {
    if (kind === 'Exiting') takeLastEvents().catch(report);
  },
  onClose() {
    const hasFile = byId('download').protocol === 'blob:';
    const picture = state.hasLastEvents ? 'its process ended, and this picture has the last events'
      : 'its process may have ended, and later events than this picture’s are lost';
    showProblem(`The service has gone, at ${new Date().toLocaleTimeString('en-GB')}: ${picture}. ` +
      (hasFile ? 'To look further, download the trace and open it with timeline view.' : 'Downloads, search and the table are out of reach.'));
    setText(byId('vm-detail'), 'ended');
    for (const id of ['pause', 'last', 'format', 'perfetto', 'streams', 'search', 'next', 'previous', 'filter', 'order']) byId(id).disabled = true;
    // The lists themselves must still scroll, and a flame graph zooms with no help.
    for (const node of document.querySelectorAll('#costs-section > .row, #table > *, #slowest > *, #isolates > *, #pages')) node.inert = true;
    if (!hasFile) byId('download').removeAttribute('href');
  },
});
const call = (method, params) => connection.call(method, { isolateId: state.isolateId, ...params });
const askHeld = (method, params) => call(method, { held: true, ...params });

function report(error) {
  if (!(error instanceof Closed)) showProblem(error.message);
}

// ---- Reading ----

function start(status) {
  Object.assign(state, { started: true, live: status.live, paused: !status.live });
  document.title = `${status.name} · Timeline`;
  setText(byId('vm-name'), status.name);
  setText(byId('vm-detail'), status.live ? `process ${status.pid}` : 'saved trace');
  for (const id of ['pause', 'pause-key', 'last']) byId(id).hidden = !status.live;
  byId('streams').hidden = !status.live;
  if (status.live) connection.call('streamListen', { streamId: 'Exit' }).catch(report);
  const [from, to, start] = ['from', 'to', 'start'].map(recalledInteger);
  if (from < to) {
    const selected = { start, name: recalled('name'), stream: recalled('stream'), laneKey: recalled('lane'), duration: recalledInteger('length') ?? 0 };
    picture.restore({ from, to }, start === undefined ? undefined : selected);
    Object.assign(state, { keepsView: true, paused: true });
    setText(byId('pause'), 'Resume');
  }
  for (const id of ['last', 'panel'])
    if ([...byId(id).options].some(({ value }) => value === recalled(id))) byId(id).value = recalled(id);
  byId('inverted').checked = recalled('inverted') === '1';
  showPanel();
  const usual = status.live && status.isolateCount > FEW_ISOLATES ? status.isolates[0]?.id : undefined;
  const wanted = recalled('isolate') ?? '';
  show(wanted === 'all' ? undefined : /^\d+$/.test(wanted) ? `isolates/${wanted}` : usual);
}

const refreshStatus = repeat(STATUS_INTERVAL, async () => {
  const status = await connection.call('getTimelineStatus', isolates.query);
  state.isolateCount = status.isolateCount;
  if (!state.started) start(status);
  isolates.show(status, state.isolateId);
  const { edition, isolateId } = state;
  const flags = await call('getVMTimelineFlags');
  const own = isolateId || status.isolateCount === 1 ? await call('getTimelineStatus') : undefined;
  if (edition !== state.edition) return true;
  switches.show(flags);
  const gone = { name: 'This isolate has ended', kept: 0, overwritten: 0, dropped: 0 };
  showCounts(own ? own.isolates?.[0] ?? gone : { ...status.total, name: 'All isolates' }, status.live);
  return status.live;
}, report);

const source = () => state.copy ? { copy: state.copy } : { isolateId: state.isolateId };
const chosenIsolate = () => state.isolateId && { isolateId: state.isolateId };
const showsAll = () => byId('last').selectedIndex === byId('last').length - 1;

function whyEmpty() {
  if (!state.live || state.paused) return 'There are no events here.';
  return switches.anyOn ? `No events ${showsAll() ? 'yet' : 'in this time'}.` : 'Nothing is being recorded. Switch on a stream above.';
}

function showCaveat({ wasCut, copy, isPartial }) {
  const caveat = wasCut ? 'This file was cut short. Its last events are missing.'
    : isPartial ? 'The rings hold more than the service may keep for this page, so it has only the latest events. Choose one isolate, or use timeline dump.'
      : state.live && !copy ? 'The service has no room to keep a copy for this page, so pausing does not keep events. Choose one isolate, or close other pages.' : '';
  setText(byId('caveat'), caveat);
  byId('caveat').hidden = !caveat;
}

function rememberView() {
  const view = state.paused ? picture.view : {};
  const span = state.paused ? picture.selected : undefined;
  remember({ from: view.from, to: view.to, start: span?.start, length: span?.duration, name: span?.name, stream: span?.stream, lane: span?.laneKey });
}

async function showCosts(range) {
  if (byId('panel').value === 'table') {
    const reply = await askHeld('getCostliestSpans', { ...range, ...costs.query });
    costs.show(reply);
    return reply;
  }
  const of = byId('panel').value;
  // While paused, a pan need not wait for these, and cancels them.
  const drawn = of === 'slowest' ? panelQuery.ask('getSlowest', { ...source(), ...range }, (reply) => slowest.show(reply))
    : panelQuery.ask('getFlameGraph', { ...source(), ...range, of, inverted: byId('inverted').checked }, (reply) => flame.show(reply, of));
  return state.paused ? undefined : drawn;
}

async function showOverview() {
  const copy = state.paused ? JSON.stringify(source()) : undefined;
  if (copy === state.copyInOverview) return;
  state.copyInOverview = copy;
  const { from, to } = picture.bounds;
  picture.overview.showEvents(copy && (await askHeld('getSpans', { fromNanos: from, toNanos: to, limit: 1 })).lanes || []);
}

function explainSelection() {
  const span = picture.selected;
  // With no copy, the spans of a running process may be gone by the next question.
  if (!span || !state.paused || (state.live && !state.copy)) return detailsQuery.cancel();
  if (!picture.showsSelected) return undefined;
  const params = { ...source(), track: span.row.track, name: span.name, fromNanos: span.start, toNanos: span.start + span.duration };
  return detailsQuery.ask('getSpanDetails', params, (links) => picture.explain(span, links));
}

function askAgain() {
  state.isStopped = false;
  refreshPicture();
}

async function showPicture() {
  if (!state.started || state.isStopped) return false;
  const isNewCopy = state.wantsNewData || !state.paused;
  if (isNewCopy) for (const query of [panelQuery, detailsQuery]) query.cancel();
  const takeRange = isNewCopy && !state.keepsView;
  const range = takeRange ? { lastNanos: state.live ? Number(byId('last').value) : undefined }
    : { held: !isNewCopy, fromNanos: picture.view.from, toNanos: picture.view.to };
  const { isolateId, isEnding } = state;
  const ask = (query) => call('getSpans', { ...range, ...pages.query, query });
  const reply = await (state.wantsNewData ? pictureProgress.follow(ask, askAgain) : ask());
  state.isStopped = !reply;
  if (!reply) return false;
  if (isolateId !== state.isolateId || reply.type !== 'Spans') return !state.paused;
  if (isNewCopy) search.forget();
  // If the user took hold of the view meanwhile, it stays where they put it.
  picture.show(reply, { isNewCopy, takeRange: takeRange && (state.wantsNewData || !state.paused), whenEmpty: whyEmpty() });
  const isFirstLook = state.wantsNewData && takeRange;
  Object.assign(state, { wantsNewData: false, keepsView: false, copy: reply.copy });
  state.hasLastEvents ||= isEnding && isNewCopy;
  const isCurrent = reply.fromNanos === picture.view.from && reply.toNanos === picture.view.to;
  pages.show(reply, isCurrent && picture.selected && !picture.selected.row);
  showCaveat(reply);
  updateDownload();
  rememberView();
  explainSelection();
  const costliest = await showCosts({ fromNanos: reply.fromNanos, toNanos: reply.toNanos });
  await showOverview();
  // An isolate that has lately been quiet is better met with its past than with nothing.
  const isQuiet = costliest?.spans?.every((row) => !row.count) && reply.firstNanos < reply.fromNanos;
  if (state.live && isFirstLook && isQuiet && !showsAll() && !recalled('last')) {
    byId('last').selectedIndex = byId('last').length - 1;
    show(isolateId);
  }
  return !state.paused;
}

const refreshPicture = repeat(PICTURE_INTERVAL, showPicture, report);

// The process waits for this page, but only for a second, and the native format is the quickest.
async function keepFile() {
  const response = await fetch(downloadAddress('timeline'));
  if (!response.headers.has('content-disposition')) return;
  Object.assign(byId('download'), { href: URL.createObjectURL(await response.blob()), download: 'trace.timeline' });
  Object.assign(byId('format'), { value: 'timeline', disabled: true });
}

async function takeLastEvents() {
  // An isolate that has ended may have been too large to keep. Our copy is then all that is left.
  if (!state.paused && state.copy && !(await callByGet('getTimelineStatus', { ...chosenIsolate(), limit: 0 }))?.total?.kept) state.paused = true;
  state.isEnding = !state.paused;
  const kept = keepFile().catch(() => {});
  if (!state.paused) await Promise.all([refreshStatus.once(), refreshPicture.once()]);
  await kept;
  await connection.call('streamCancel', { streamId: 'Exit' });
}

// ---- Acting ----

function downloadAddress(format) {
  const copy = state.paused && state.copy && { copy: state.copy };
  return `download?${new URLSearchParams({ format, ...chosenIsolate(), ...copy })}`;
}

function updateDownload() {
  if (!byId('format').disabled) byId('download').href = downloadAddress(byId('format').value);
}

function show(isolateId) {
  Object.assign(state, { isolateId, wantsNewData: true, isStopped: false, edition: state.edition + 1 });
  updateDownload();
  refreshStatus();
  refreshPicture();
}

function choose(isolateId) {
  remember({ isolate: isolateId?.split('/')[1] ?? 'all' });
  // To show all is to show the only one.
  if (isolateId === state.isolateId || (!state.isolateId && state.isolateCount === 1)) return;
  pages.reset();
  show(isolateId);
}

function showPanel() {
  const { value } = byId('panel');
  byId('table').hidden = byId('table-tools').hidden = value !== 'table';
  byId('slowest').hidden = value !== 'slowest';
  byId('flame').hidden = byId('flame-tools').hidden = value === 'table' || value === 'slowest';
  panelQuery.cancel();
}

function setPaused(paused) {
  state.paused = paused || !state.live;
  setText(byId('pause'), state.paused ? 'Resume' : 'Pause');
  updateDownload();
  refreshPicture();
}

async function findIsolate({ filter }) {
  const { isolates: found } = await connection.call('getTimelineStatus', { filter, limit: 1 });
  return found[0];
}

// A new copy may be on its way. Replies come in order, so it is there after any later one.
async function holdEverything() {
  setPaused(true);
  const { firstNanos, lastNanos } = await askHeld('getSpans', { limit: 1, lastNanos: 1 });
  return { fromNanos: firstNanos, toNanos: lastNanos };
}

function goTo(move) {
  pages.reset();
  move();
}

const goToSpan = (span) => goTo(() => picture.zoomTo(span));

const isolates = new IsolateList({ onChoose: choose, onQuery: refreshStatus, onFind: (query) => findIsolate(query).catch(report) });
const picture = new Picture({ onMove: () => setPaused(true), onChoose: goToSpan });
const pictureProgress = new Progress(byId('picture-progress'), () => connection.heard());
const panelQuery = new SideQuery(byId('panel-progress'), report);
const detailsQuery = new SideQuery(byId('details-progress'), report);
const pages = new RowPages(refreshPicture);
const flame = new FlameGraph();
const costs = new CostTable({ onChoose: (row) => goTo(() => picture.zoomToLongest(row)), onQuery: refreshPicture });
const slowest = new SlowestList(goToSpan);

const search = new Search({
  ask: askHeld,
  hold: holdEverything,
  onMatch: (span) => goToSpan({ ...span, laneKey: laneKey(span.lane) }),
  onError: report,
});

const switches = new StreamSwitches((stream, on) => {
  state.edition++;
  call('switchStream', { stream, on }).then(refreshStatus, report);
});

byId('pause').onclick = () => setPaused(!state.paused);
byId('last').onchange = () => {
  remember({ last: byId('last').value });
  setPaused(false);
};
byId('panel').onchange = byId('inverted').onchange = () => {
  remember({ panel: byId('panel').value, inverted: byId('inverted').checked ? 1 : undefined });
  showPanel();
  if (state.paused && !state.wantsNewData) showCosts({ fromNanos: picture.view.from, toNanos: picture.view.to }).catch(report);
  else refreshPicture();
};
byId('format').onchange = updateDownload;
byId('perfetto').onclick = () => {
  showProblem('');
  openInPerfetto(downloadAddress('pftrace'), byId('vm-name').textContent).catch(report);
};

addEventListener('keydown', (event) => {
  if (event.target.matches('input[type=search], select')) return;
  if (event.key === '/') {
    event.preventDefault();
    byId('filter').focus();
  } else if (event.key === ' ' && !event.target.matches('button, input')) {
    event.preventDefault();
    setPaused(!state.paused);
  } else {
    picture.onKey(event);
  }
});

refreshStatus();
