// What this browser remembers. Storage can be blocked, and then nothing outlasts the page.

/** @typedef {'sessionStorage' | 'localStorage'} Place */

/** Several handbacks can share an origin under different paths. */
const key = (/** @type {string} */ name) => `handback ${location.pathname} ${name}`;

/**
 * @param {Place} place
 * @param {string} name
 */
export function load(place, name) {
  try {
    return window[place].getItem(key(name)) ?? undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {Place} place
 * @param {string} name
 * @param {string} [value] Left out, it is forgotten.
 */
export function save(place, name, value) {
  try {
    if (value === undefined) window[place].removeItem(key(name));
    else window[place].setItem(key(name), value);
  } catch {
    // See above.
  }
}
