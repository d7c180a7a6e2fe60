// Text from a trace reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const quiet = (text) => element('span', { className: 'quiet' }, text);

// Leaves unchanged text alone, so that a refresh does not undo a selection.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const CLICK_DELAY = 100; // a tap's click comes a little after its release

// Replacing a row between press and release would swallow the click. The returned function runs an
// update of `node` at once, or else once the pointer has let go, if no newer one has come by then.
export function betweenClicks(node) {
  let isPressed = false;
  let waiting;
  let timer;
  const update = (redraw) => {
    waiting = isPressed ? redraw : undefined;
    if (!isPressed) redraw?.();
  };
  node.addEventListener('pointerdown', ({ button }) => {
    clearTimeout(timer);
    isPressed = button === 0; // a context menu may swallow the release
  });
  // A finger that goes on to scroll is never released, but cancelled.
  for (const type of ['pointerup', 'pointercancel']) {
    addEventListener(type, () => {
      timer = setTimeout(() => {
        isPressed = false;
        update(waiting);
      }, CLICK_DELAY);
    });
  }
  return update;
}

export function showProblem(text) {
  setText(byId('problem'), text);
  byId('problem').hidden = !text;
}

function hashOf(text) {
  let hash = 7;
  for (const character of text) hash = (Math.imul(hash, 31) + character.codePointAt(0)) >>> 0;
  return hash;
}

const HUES = new Map([['API', 195], ['Compiler', 305], ['Embedder', 150], ['GC', 50],
  ['Isolate', 100], ['Script', 340], ['Calls', 255]]);

// The stream sets the hue and the name shifts it a little, so that neighbours stand apart.
export function colourOf(stream, name = '', lightness = 'calc(var(--span-lightness) * 1%)') {
  const shift = name ? hashOf(name) % 37 - 18 : 0;
  return `oklch(${lightness} 0.1 ${(HUES.get(stream) ?? hashOf(stream) % 360) + shift})`;
}

export function bar(share, label) {
  const made = element('span', { className: 'bar', role: 'meter', ariaLabel: label, ariaValueNow: Math.round(100 * share) });
  made.style.setProperty('--share', `${100 * share}%`);
  return made;
}

export function swatch(stream) {
  const made = element('span', { className: 'swatch' });
  made.style.background = colourOf(stream, '', '68%');
  return made;
}
