// Switches streams on over a WebSocket, and fetches the timeline until it has every named event.
// Prints the isolates' names and the streams seen. Usage: node lua_client.js URI STREAMS NAME...
'use strict';
const { once } = require('events');
const { setTimeout: sleep } = require('timers/promises');
const WebSocket = require('ws');

async function main(uri, streams, ...wanted) {
  const socket = new WebSocket(uri.replace('http', 'ws') + 'ws');
  await once(socket, 'open');
  async function call(method, params = {}) {
    socket.send(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }));
    const reply = JSON.parse((await once(socket, 'message'))[0]);
    if (reply.error) throw new Error(JSON.stringify(reply.error));
    return reply.result;
  }

  const { isolates } = await call('getVM');
  const isolateId = isolates[isolates.length - 1].id;
  await call('setVMTimelineFlags', { recordedStreams: streams.split(',') });
  let events = [];
  while (!wanted.every((name) => events.some((event) => event.name === name))) {
    await sleep(20);
    events = (await call('getVMTimeline', { isolateId })).traceEvents;
  }
  await call('setVMTimelineFlags', { recordedStreams: [] });
  socket.close();
  console.log(JSON.stringify({
    isolates: isolates.map((isolate) => isolate.name),
    streams: [...new Set(events.filter((event) => event.cat).map((event) => event.cat))].sort(),
  }));
}

main(...process.argv.slice(2));
