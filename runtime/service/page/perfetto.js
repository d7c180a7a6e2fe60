// Hands a trace to Perfetto's viewer by a message between windows. The viewer learns this page's
// origin, but not its path, which holds the token.

const VIEWER = 'https://ui.perfetto.dev';
const PING_INTERVAL = 100;
const PATIENCE = 30000;

function whenReady(viewer) {
  const deadline = Date.now() + PATIENCE;
  const listening = new AbortController();
  let pinger;
  return new Promise((resolve, reject) => {
    addEventListener('message', ({ source, origin, data }) => {
      if (source === viewer && origin === VIEWER && data === 'PONG') resolve();
    }, { signal: listening.signal });
    pinger = setInterval(() => {
      if (viewer.closed || Date.now() > deadline)
        reject(new Error('Perfetto did not answer. Download the trace, and open the file there.'));
      viewer.postMessage('PING', '*');
    }, PING_INTERVAL);
  }).finally(() => {
    clearInterval(pinger);
    listening.abort();
  });
}

async function fetchTrace(address) {
  const response = await fetch(address);
  if (!response.headers.has('content-disposition')) throw new Error('The service no longer has this trace.');
  return response.arrayBuffer();
}

export async function openInPerfetto(address, title) {
  const viewer = window.open(VIEWER);
  if (!viewer) throw new Error('The browser blocked Perfetto’s window. Allow pop-ups for this page.');
  const [buffer] = await Promise.all([fetchTrace(address), whenReady(viewer)]);
  viewer.postMessage({ perfetto: { buffer, title, fileName: 'trace.pftrace' } }, VIEWER, [buffer]);
}
