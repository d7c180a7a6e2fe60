// JSON-RPC over the service's WebSocket.

export class Closed extends Error {}
export class Cancelled extends Error {}

const PATIENCE = 2000;
const CANCELLED = -32800;

// A call that does not wait behind a connection's others. Resolves to undefined if the service has gone.
export const callByGet = (method, params) =>
  fetch(`${method}?${new URLSearchParams(params)}`).then((response) => response.json()).then(({ result }) => result, () => undefined);

export class Connection {
  #socket = new WebSocket(new URL('ws', location.href).href.replace(/^http/, 'ws'));
  #waiting = new Map();
  #lastId = 0;
  #opened = new Promise((resolve) => { this.#socket.onopen = this.#socket.onerror = resolve; });

  #silence;
  #onSilence;

  // `onSilence` hears when the service has left a call unanswered for a while, and when it answers again.
  constructor({ onClose = () => {}, onSilence = () => {}, onEvent = () => {} } = {}) {
    this.#onSilence = onSilence;
    this.#socket.onmessage = ({ data }) => {
      const { id, result, error, params } = JSON.parse(data);
      if (params) onEvent(params.event);
      const call = this.#waiting.get(id);
      this.#waiting.delete(id);
      this.heard();
      if (error) call?.reject(new (error.code === CANCELLED ? Cancelled : Error)(error.data?.details ?? error.message));
      else call?.resolve(result);
    };
    this.#socket.onclose = () => {
      for (const call of this.#waiting.values()) call.reject(new Closed());
      this.#waiting.clear();
      this.heard();
      onClose();
    };
  }

  close() {
    this.#opened.then(() => this.#socket.close());
  }

  // The service has given a sign of life.
  heard() {
    clearTimeout(this.#silence);
    this.#silence = undefined;
    this.#onSilence(false);
    if (this.#waiting.size) this.#awaitAnswer();
  }

  #awaitAnswer() {
    this.#silence ??= setTimeout(this.#onSilence, PATIENCE, true);
  }

  async call(method, params) {
    await this.#opened;
    if (this.#socket.readyState !== WebSocket.OPEN) throw new Closed();
    const id = ++this.#lastId;
    this.#socket.send(JSON.stringify({ jsonrpc: '2.0', id, method, params }));
    this.#awaitAnswer();
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }
}

// Runs `work` now, and again as often as it returns true. The host's CPU does the work, so the
// pause grows with the time that it takes; but one slow run may only mean that the process was
// stopped. The returned function asks for a run soon. Its `once` awaits a new run, even in a hidden tab.
export function repeat(interval, work, onError) {
  let timer;
  let running;
  let wanted = false;
  let tookBefore = 0;
  async function runNow() {
    clearTimeout(timer);
    wanted = false;
    const started = performance.now();
    const again = await work().catch((error) => { onError(error); return !(error instanceof Closed); });
    running = undefined;
    const took = performance.now() - started;
    const pause = Math.max(interval, 8 * Math.min(took, tookBefore));
    tookBefore = took;
    if (wanted) run();
    else if (again) timer = setTimeout(run, pause);
  }
  function run() {
    wanted = true;
    return document.hidden ? undefined : running ??= runNow();
  }
  async function once() {
    await running;
    await (running ??= runNow());
  }
  document.addEventListener('visibilitychange', run);
  return Object.assign(run, { once });
}
