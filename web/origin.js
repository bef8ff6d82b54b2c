// Shows an origin so that it cannot pass for another: one that is too long loses its start, never
// its end, and only `https://` is left out.
import { make } from './dom.js';

/**
 * @param {HTMLElement} element
 * @param {string} origin
 */
export function showOrigin(element, origin) {
  const text = !origin || origin === 'null' ? 'no site' : origin.replace(/^https:\/\//, '');
  element.classList.add('origin');
  element.title = origin;
  element.replaceChildren(make('bdi', { dir: 'ltr' }, text));
  return element;
}
