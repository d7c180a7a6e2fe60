// JSON-RPC over the service's WebSocket.

export class Closed extends Error {}

export class Connection {
  #socket = new WebSocket(new URL('ws', location.href).href.replace(/^http/, 'ws'));
  #waiting = new Map();
  #lastId = 0;
  #opened = new Promise((resolve) => { this.#socket.onopen = this.#socket.onerror = resolve; });

  constructor(onClose) {
    this.#socket.onmessage = ({ data }) => {
      const { id, result, error } = JSON.parse(data);
      const call = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (error) call?.reject(new Error(error.data?.details ?? error.message));
      else call?.resolve(result);
    };
    this.#socket.onclose = () => {
      for (const call of this.#waiting.values()) call.reject(new Closed());
      onClose();
    };
  }

  async call(method, params) {
    await this.#opened;
    if (this.#socket.readyState !== WebSocket.OPEN) throw new Closed();
    const id = ++this.#lastId;
    this.#socket.send(JSON.stringify({ jsonrpc: '2.0', id, method, params }));
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }
}

// Runs `work` now, and again as often as it returns true. The VM's thread does the work, so the
// pause grows with the time that it took. The returned function asks for a run soon.
export function repeat(interval, work, onError) {
  let timer;
  let running = false;
  let wanted = false;
  async function run() {
    clearTimeout(timer);
    wanted = true;
    if (running || document.hidden) return;
    running = true;
    wanted = false;
    const started = performance.now();
    const again = await work().catch((error) => { onError(error); return !(error instanceof Closed); });
    running = false;
    if (wanted) run();
    else if (again) timer = setTimeout(run, Math.max(interval, 8 * (performance.now() - started)));
  }
  document.addEventListener('visibilitychange', run);
  return run;
}
