// churn.js URI ROUNDS: fifty clients that connect, dump, toggle and vanish, again and again.
const assert = require('node:assert');
const { once } = require('node:events');
const http = require('node:http');
const WebSocket = require('ws');

const [uri, rounds] = process.argv.slice(2);
const CLIENTS = 50;
const LISTENERS = 20; // with those that have just left, within the service's limit
const READS = ['getVMTimeline', 'getPerfettoVMTimeline', 'getTimelineStatus', 'getSpans', 'getProfile', 'getVM',
  'getCostliestSpans', 'getSlowest', 'getFlameGraph'];

async function converse(turn, client) {
  const socket = new WebSocket(`${uri.replace('http', 'ws')}ws`);
  await once(socket, 'open');
  const call = (method, params) => new Promise((resolve, reject) => {
    socket.removeAllListeners('message').removeAllListeners('close').on('close', reject);
    socket.on('message', (data) => {
      const message = JSON.parse(data);
      assert.equal(message.error, undefined);
      if (message.result) resolve();
    });
    socket.send(JSON.stringify({ id: 1, method, params }));
  });
  await call('streamListen', { streamId: turn % 2 || client >= LISTENERS ? 'Isolate' : 'Timeline' });
  await call('setVMTimelineFlags', { recordedStreams: turn % 3 ? ['all'] : [] });
  await call(turn % 31 ? READS[turn % READS.length] : 'clearVMTimeline');
  socket.send(JSON.stringify({ id: 2, method: READS[client % READS.length] }));
  socket.terminate();
}

async function abandonDownload(turn) {
  const request = http.get(uri + (turn % 2 ? 'record?recordedStreams=GC&compress=true' : 'download'));
  const [response] = await once(request, 'response');
  assert.equal(response.statusCode, 200);
  response.on('error', () => {}).destroy();
}

for (let client = 0; client < CLIENTS; client++) {
  (async () => {
    for (let round = 0; round < rounds; round++) {
      const turn = client + 7 * round;
      await (turn % 5 ? converse : abandonDownload)(turn, client);
    }
  })();
}
