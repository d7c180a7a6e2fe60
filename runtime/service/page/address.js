// @ts-check
// The part of the address after "#" holds the view, so a reload or a pasted link comes back to it.

const WRITE_DELAY = 150; // browsers refuse more than about 100 changes of address in 10 s

const fields = new URLSearchParams(location.hash.slice(1));
/** @type {number | undefined} */
let timer;

/** @param {string} name */
export const recalled = (name) => fields.get(name) ?? undefined;

/** Returns undefined unless the field is a whole number.
 * @param {string} name */
export function recalledInteger(name) {
  const text = recalled(name);
  return text && Number.isSafeInteger(Number(text)) ? Number(text) : undefined;
}

/** @param {Record<string, string | number | undefined>} changes an undefined value removes its field */
export function remember(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) fields.delete(name);
    else fields.set(name, String(value));
  }
  timer ??= setTimeout(() => {
    timer = undefined;
    history.replaceState(null, '', `#${fields}`);
  }, WRITE_DELAY);
}

// A link that is pasted into this tab changes only the "#" part, which loads nothing by itself.
addEventListener('hashchange', () => {
  clearTimeout(timer);
  location.reload();
});
