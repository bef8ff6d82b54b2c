// What this browser remembers. Storage can be blocked, and then nothing outlasts the page.

/** @typedef {'sessionStorage' | 'localStorage'} Place */

/** Several handbacks can share an origin under different paths. */
export const key = (/** @type {string} */ name) => `handback ${location.pathname} ${name}`;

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

/** Cookies do not tell ports apart. */
const SIGN_OUT = `handback-sign-out-${location.port}=`;

/** Names the last sign-out in this browser, for a tab that was not running to hear of it. */
export function lastSignOut() {
  try {
    return document.cookie.split('; ').find((cookie) => cookie.startsWith(SIGN_OUT)) ?? '';
  } catch {
    return '';
  }
}

export function noteSignOut() {
  const year = 365 * 86_400;
  try {
    document.cookie = `${SIGN_OUT}${Date.now()}; path=${location.pathname}; max-age=${year}; samesite=lax`;
  } catch {
    // See above.
  }
}
