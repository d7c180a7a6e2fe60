// JSON-RPC over the service's WebSocket.

export class Closed extends Error {}

const PATIENCE = 2000;

export class Connection {
  #socket = new WebSocket(new URL('ws', location.href).href.replace(/^http/, 'ws'));
  #waiting = new Map();
  #lastId = 0;
  #opened = new Promise((resolve) => { this.#socket.onopen = this.#socket.onerror = resolve; });

  #silence;
  #onSilence;

  // `onSilence` hears when the service has left a call unanswered for a while, and when it answers again.
  constructor({ onClose, onSilence }) {
    this.#onSilence = onSilence;
    this.#socket.onmessage = ({ data }) => {
      const { id, result, error } = JSON.parse(data);
      const call = this.#waiting.get(id);
      this.#waiting.delete(id);
      this.#heard();
      if (error) call?.reject(new Error(error.data?.details ?? error.message));
      else call?.resolve(result);
    };
    this.#socket.onclose = () => {
      for (const call of this.#waiting.values()) call.reject(new Closed());
      this.#waiting.clear();
      this.#heard();
      onClose();
    };
  }

  #heard() {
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

// Runs `work` now, and again as often as it returns true. The VM's thread does the work, so the
// pause grows with the time that it takes; but one slow run may only mean that the process was
// stopped. The returned function asks for a run soon.
export function repeat(interval, work, onError) {
  let timer;
  let running = false;
  let wanted = false;
  let tookBefore = 0;
  async function run() {
    clearTimeout(timer);
    wanted = true;
    if (running || document.hidden) return;
    running = true;
    wanted = false;
    const started = performance.now();
    const again = await work().catch((error) => { onError(error); return !(error instanceof Closed); });
    running = false;
    const took = performance.now() - started;
    const pause = Math.max(interval, 8 * Math.min(took, tookBefore));
    tookBefore = took;
    if (wanted) run();
    else if (again) timer = setTimeout(run, pause);
  }
  document.addEventListener('visibilitychange', run);
  return run;
}
