// relay.js URL HEADERS: sends each line of its input as a message, and prints each message as a line.
const readline = require('node:readline');
const WebSocket = require('ws');

const socket = new WebSocket(process.argv[2], { headers: JSON.parse(process.argv[3]) });
const say = (value) => console.log(JSON.stringify(value));

socket.on('open', () => {
  say({ open: true });
  readline.createInterface(process.stdin).on('line', (line) => socket.send(line));
});
socket.on('unexpected-response', (request, response) => say({ refused: response.statusCode }));
socket.on('message', (data, isBinary) => say(isBinary ? { binary: true } : JSON.parse(data)));
socket.on('error', (error) => say({ error: error.message }));
socket.on('close', (code) => say({ closed: code }));
