// A short message that goes away by itself, which screen readers read out too.
import { byId } from './dom.js';

const SHOWN_MS = 4000;

let timer = 0;

/** @param {string} text */
export function notice(text) {
  const line = byId('notice');
  line.textContent = text;
  clearTimeout(timer);
  timer = window.setTimeout(() => (line.textContent = ''), SHOWN_MS);
}
