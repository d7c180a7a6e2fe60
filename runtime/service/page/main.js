// Keeps the page's parts up to date from the service.

import { Closed, Connection, repeat } from './connection.js';
import { CostTable } from './costs.js';
import { byId, setText, showProblem } from './dom.js';
import { IsolateList, showCounts } from './isolates.js';
import { openInPerfetto } from './perfetto.js';
import { Picture } from './picture.js';
import { StreamSwitches } from './streams.js';

const STATUS_INTERVAL = 1000;
const PICTURE_INTERVAL = 500;
const FEW_ISOLATES = 16; // with more, the page starts on one: showing all copies every ring

const state = {
  started: false,
  live: true,
  isolateId: undefined, // all
  paused: false,
  wantsNewData: true, // else the service shows again what it last read for us
  edition: 0, // counts the changes that make a reply on its way out of date
};

const connection = new Connection(() => {
  showProblem('The service has gone: its process may have ended. This is the last that it sent.');
  for (const id of ['pause', 'perfetto', 'streams']) byId(id).disabled = true;
});
const call = (method, params) => connection.call(method, { isolateId: state.isolateId, ...params });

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
  choose(status.live && status.isolateCount > FEW_ISOLATES ? status.isolates[0]?.id : undefined);
}

const refreshStatus = repeat(STATUS_INTERVAL, async () => {
  const status = await connection.call('getTimelineStatus', isolates.query);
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

const showsAll = () => byId('last').selectedIndex === byId('last').length - 1;

function whyEmpty() {
  if (!state.live || state.paused) return 'There are no events here.';
  return switches.anyOn ? 'No events yet.' : 'Nothing is being recorded. Switch on a stream above.';
}

const refreshPicture = repeat(PICTURE_INTERVAL, async () => {
  if (!state.started) return false;
  const takeRange = state.wantsNewData || !state.paused;
  const range = takeRange ? { lastNanos: state.live ? Number(byId('last').value) : undefined }
    : { held: true, fromNanos: picture.view.from, toNanos: picture.view.to };
  const { isolateId } = state;
  const reply = await call('getSpans', range);
  if (isolateId !== state.isolateId || reply.type !== 'Spans') return !state.paused;
  // If the user took hold of the view meanwhile, it stays where they put it.
  picture.show(reply, { takeRange: takeRange && (state.wantsNewData || !state.paused), whenEmpty: whyEmpty() });
  const isFirstLook = state.wantsNewData;
  state.wantsNewData = false;
  const costliest = await call('getCostliestSpans', { held: true, fromNanos: reply.fromNanos, toNanos: reply.toNanos });
  costs.show(costliest);
  // An isolate that has lately been quiet is better met with its past than with nothing.
  if (isFirstLook && !costliest.spans?.some((row) => row.count) && reply.firstNanos < reply.fromNanos && !showsAll()) {
    byId('last').selectedIndex = byId('last').length - 1;
    choose(isolateId);
  }
  return !state.paused;
}, report);

// ---- Acting ----

function downloadAddress(format) {
  return `download?${new URLSearchParams({ format, ...state.isolateId && { isolateId: state.isolateId } })}`;
}

function updateDownload() {
  byId('download').href = downloadAddress(byId('format').value);
}

function choose(isolateId) {
  Object.assign(state, { isolateId, wantsNewData: true, edition: state.edition + 1 });
  updateDownload();
  refreshStatus();
  refreshPicture();
}

function setPaused(paused) {
  state.paused = paused || !state.live;
  setText(byId('pause'), state.paused ? 'Resume' : 'Pause');
  refreshPicture();
}

const isolates = new IsolateList({ onChoose: choose, onQuery: refreshStatus });
const picture = new Picture(() => setPaused(true));

const switches = new StreamSwitches((recordedStreams) => {
  state.edition++;
  call('setVMTimelineFlags', { recordedStreams }).then(refreshStatus, report);
});

const costs = new CostTable((row) => picture.zoomToLongest(row));

byId('pause').onclick = () => setPaused(!state.paused);
byId('last').onchange = () => setPaused(false);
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
