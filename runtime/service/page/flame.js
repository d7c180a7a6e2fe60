// @ts-check
// The flame graph of the range in view. Its roots are at the top, so a deep one opens on them.

import { byId, colourOf, element, setText } from './dom.js';
import { bytes, duration, place } from './format.js';

const LEVEL = 18; // pixels
const THINNEST = 1 / 1000;
const MOST_BOXES = 5000;

const QUANTITIES = {
  time: { format: duration, whole: 'in spans', none: 'No span is in view, in time that the trace covers.' },
  samples: { format: duration, whole: 'of CPU time', none: 'No sample is in view. The stream Samples takes them.' },
  allocated: { format: bytes, whole: 'allocated', none: 'No sample is in view. The stream HeapSamples takes them.' },
  live: { format: bytes, whole: 'live', none: 'No sampled block is live. The stream HeapSamples follows them.' },
};

/** @typedef {{name: string, stream: string, file: string, line: number, weight: number}} Figures */
/** @typedef {Figures & {children: Box[]}} Box */

/** @param {(Figures & {parent: number})[]} nodes each after its parent
 * @param {number} weight */
function treeOf(nodes, weight) {
  /** @type {Box} */
  const root = { name: 'All in view', stream: '', file: '', line: 0, weight, children: [] };
  /** @type {Box[]} */
  const boxes = nodes.map((node) => ({ ...node, children: [] }));
  nodes.forEach(({ parent }, index) => (boxes[parent] ?? root).children.push(boxes[index]));
  return root;
}

export class FlameGraph {
  #quantity = QUANTITIES.time;

  /** @param {{nodes?: (Figures & {parent: number})[], weight?: number, truncated: boolean}} reply
   * @param {keyof QUANTITIES} of */
  show({ nodes = [], weight = 0, truncated }, of) {
    const root = treeOf(nodes, weight);
    this.#quantity = QUANTITIES[of];
    this.#draw(root, root, truncated);
  }

  /** @param {Box} root
   * @param {Box} top the box that fills the width. Choosing it again goes back to the root.
   * @param {boolean} isCut */
  #draw(root, top, isCut) {
    const { format, whole, none } = this.#quantity;
    const queue = root.weight ? [{ box: top, level: 0, offset: 0 }] : [];
    const buttons = [];
    for (const { box, level, offset } of queue) {
      if (buttons.length === MOST_BOXES) break;
      const share = `${(100 * box.weight / root.weight).toFixed(1)}%`;
      const title = [box.name, place(box.file, box.line), format(box.weight), share].filter(Boolean).join(' ');
      const button = element('button', { title }, box.name);
      button.onclick = () => {
        this.#draw(root, box === top ? root : box, isCut);
        byId('flame')?.querySelector('button')?.focus();
      };
      Object.assign(button.style, { top: `${level * LEVEL}px`, left: `${100 * offset / top.weight}%`,
        width: `${100 * box.weight / top.weight}%`, background: box === root ? 'var(--grid)' : colourOf(box.stream, box.name) });
      buttons.push(button);
      let next = offset;
      for (const child of box.children.sort((one, other) => other.weight - one.weight)) {
        if (child.weight > top.weight * THINNEST) queue.push({ box: child, level: level + 1, offset: next });
        next += child.weight;
      }
    }
    byId('flame')?.replaceChildren(...buttons);
    const cut = isCut || queue.length > buttons.length ? '; some boxes are left out' : '';
    setText(byId('flame-note'), root.weight ? `${format(root.weight)} ${whole}${cut}` : none);
  }
}
