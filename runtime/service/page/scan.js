// @ts-check
// A search is asked a slice of time at once. So the page can count as it goes, and later find any
// match by reading one slice again.

/** @typedef {{fromNanos: number, toNanos: number}} Range */
/** @typedef {(method: string, params: object) => Promise<any>} Ask */

export class Scanner {
  #turn = 0;
  #ask;
  #progress;

  /** @param {Ask} ask
   * @param {HTMLProgressElement} progress */
  constructor(ask, progress) {
    this.#ask = ask;
    this.#progress = progress;
  }

  cancel() {
    this.#turn++;
    this.#progress.hidden = true;
  }

  /** Cancels the scan before it. Resolves to whether it reached the end.
   * @param {string} method
   * @param {Range & Record<string, unknown>} params
   * @param {(reply: any, slice: Range) => void} onSlice */
  async run(method, params, onSlice) {
    this.cancel();
    const turn = this.#turn;
    /** @type {number | null} */
    let fromNanos = params.fromNanos;
    while (fromNanos !== null) {
      const reply = await this.#ask(method, { ...params, fromNanos });
      if (turn !== this.#turn) return false;
      onSlice(reply, { fromNanos, toNanos: params.toNanos });
      fromNanos = /** @type {number | null} */ (reply.nextNanos ?? null);
      this.#progress.hidden = fromNanos === null;
      this.#progress.value = ((fromNanos ?? 0) - params.fromNanos) / (params.toNanos - params.fromNanos || 1);
    }
    return true;
  }
}
