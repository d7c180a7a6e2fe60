// @ts-check
// A question that may take long. After a moment it shows its progress, and a button that stops it.

import { callByGet, Cancelled, Closed, Connection } from './connection.js';
import { element, quiet, setText } from './dom.js';

const POLL_INTERVAL = 250;

/** @type {Record<string, string>} */
const STAGES = { waiting: 'Waiting', reading: 'Reading', indexing: 'Indexing', linking: 'Following links', scanning: 'Scanning' };

export class Progress {
  #host;
  #label = quiet('');
  #bar = element('progress');
  #button = element('button');
  #onAlive;
  #name = '';

  /** @param {HTMLElement} host
   * @param {() => void} [onAlive] hears whenever the service tells of progress */
  constructor(host, onAlive) {
    this.#host = host;
    this.#onAlive = onAlive;
    this.#bar.ariaLabel = 'Progress';
    host.append(this.#label, this.#bar, this.#button);
  }

  hide() {
    this.#name = '';
    this.#host.hidden = true;
  }

  /** Resolves to the answer, or to undefined if it failed, or was stopped or hidden meanwhile.
   * @param {(query: string) => Promise<any>} ask gets the name to give the question
   * @param {() => void} retry */
  async follow(ask, retry) {
    this.hide();
    const name = this.#name = Math.random().toString(36).slice(2);
    this.#button.onclick = () => callByGet('cancelQuery', { query: name });
    setTimeout(() => this.#poll(name), POLL_INTERVAL);
    try {
      const answer = await ask(name);
      if (name !== this.#name) return undefined;
      this.hide();
      return answer;
    } catch (error) {
      if (name !== this.#name) return undefined;
      this.hide();
      if (error instanceof Closed) throw error;
      this.#show(error instanceof Cancelled ? 'Stopped.' : `Failed: ${/** @type {Error} */ (error).message}.`, undefined);
      this.#button.onclick = retry;
      return undefined;
    }
  }

  /** @param {string} text
   * @param {number | undefined} share */
  #show(text, share) {
    setText(this.#label, text);
    setText(this.#button, share === undefined ? 'Try again' : 'Stop');
    Object.assign(this.#bar, { hidden: share === undefined, value: share ?? 0 });
    this.#host.hidden = false;
  }

  /** @param {string} name */
  async #poll(name) {
    const progress = name === this.#name ? await callByGet('getQueryProgress', { query: name }) : undefined;
    if (!progress || name !== this.#name) return;
    this.#onAlive?.();
    if (progress.stage) this.#show(STAGES[progress.stage], progress.share);
    setTimeout(() => this.#poll(name), POLL_INTERVAL);
  }
}

// One connection's questions are answered in order, so each of these gets a connection of its own.
// The picture then pans meanwhile, and closing that connection cancels the question.
export class SideQuery {
  #progress;
  #onError;
  #question = '';
  /** @type {Connection | undefined} */
  #connection;

  /** @param {HTMLElement} host
   * @param {(error: Error) => void} onError */
  constructor(host, onError) {
    this.#progress = new Progress(host);
    this.#onError = onError;
  }

  cancel() {
    this.#progress.hide();
    this.#connection?.close();
    this.#question = '';
  }

  /** Cancels the question before it, unless that is the same one.
   * @param {string} method
   * @param {object} params
   * @param {(answer: any) => void} onAnswer */
  async ask(method, params, onAnswer) {
    const question = JSON.stringify([method, params]);
    if (question === this.#question) return;
    this.cancel();
    this.#question = question;
    const connection = this.#connection = new Connection();
    const retry = () => {
      this.cancel();
      this.ask(method, params, onAnswer);
    };
    const answer = await this.#progress.follow((query) => connection.call(method, { ...params, query }), retry).catch(this.#onError);
    connection.close();
    if (answer) onAnswer(answer);
  }
}
