// The stream switches.

import { byId, element, swatch } from './dom.js';

export class StreamSwitches {
  #boxes = new Map();

  constructor(onSwitch) {
    byId('streams').onchange = () =>
      onSwitch([...this.#boxes].filter(([, box]) => box.checked).map(([name]) => name));
  }

  get anyOn() {
    return [...this.#boxes.values()].some((box) => box.checked);
  }

  // With no flags, as for an isolate that has ended, nothing can be switched.
  show({ availableStreams = [], recordedStreams }) {
    byId('streams').disabled = !recordedStreams;
    for (const name of availableStreams.filter((each) => !this.#boxes.has(each))) {
      this.#boxes.set(name, element('input', { type: 'checkbox' }));
      byId('streams').append(element('label', {}, this.#boxes.get(name), name, swatch(name)));
    }
    byId('streams').hidden = this.#boxes.size === 0;
    for (const [name, box] of this.#boxes) box.checked = recordedStreams?.includes(name) ?? false;
  }
}
