// The stream switches.

import { byId, element, swatch } from './dom.js';

// The service lists these only once something has asked for them.
const ON_REQUEST = ['Threads', 'Samples'];

export class StreamSwitches {
  #boxes = new Map();
  #wasClicked = false;

  constructor(onSwitch) {
    byId('streams').onchange = ({ target }) => onSwitch(target.value, target.checked);
    // A box that was clicked gives up the focus, or Space would switch it back in place of pausing.
    byId('streams').addEventListener('pointerup', () => { this.#wasClicked = true; });
    byId('streams').addEventListener('keydown', () => { this.#wasClicked = false; });
    byId('streams').addEventListener('change', ({ target }) => this.#wasClicked && target.blur());
  }

  get anyOn() {
    return [...this.#boxes.values()].some((box) => box.checked);
  }

  // With no flags, as for an isolate that has ended, nothing can be switched.
  show({ availableStreams = [], recordedStreams, mixedStreams = [] }) {
    byId('streams').disabled = !recordedStreams;
    const names = new Set(availableStreams.length ? [...availableStreams, ...ON_REQUEST] : []);
    for (const name of [...names].filter((each) => !this.#boxes.has(each))) {
      this.#boxes.set(name, element('input', { type: 'checkbox', value: name }));
      byId('streams').append(element('label', {}, this.#boxes.get(name), name, swatch(name)));
    }
    byId('streams').hidden = this.#boxes.size === 0;
    // A mixed box counts as ticked, so that one click on it never switches a stream on everywhere.
    for (const [name, box] of this.#boxes) {
      box.checked = recordedStreams?.includes(name) ?? false;
      box.indeterminate = mixedStreams.includes(name);
      box.parentNode.title = box.indeterminate ? 'On in some isolates' : '';
    }
  }
}
