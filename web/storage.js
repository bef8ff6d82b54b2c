// What outlives a reload of this tab. Storage can be blocked, and then nothing does.

/** @param {string} name */
const keyOf = (name) => `${location.pathname} ${name}`;

/** @param {string} name */
export function recall(name) {
  try {
    return sessionStorage.getItem(keyOf(name)) ?? '';
  } catch {
    return '';
  }
}

/** @type {(name: string, text: string) => void} */
export function remember(name, text) {
  try {
    if (text) sessionStorage.setItem(keyOf(name), text);
    else sessionStorage.removeItem(keyOf(name));
  } catch {
    // It lasts as long as the page, then.
  }
}
