// One line over the picture, which screen readers read out too.
import { byId } from './dom.js';

const SHOWN_MS = 4000;

/** What stays for as long as it is true. An answer's matters most. */
const lasting = { answer: '', network: '' };
let passing = '';
let timer = 0;

function show() {
  const text = passing || lasting.answer || lasting.network;
  if (byId('notice').textContent !== text) byId('notice').textContent = text;
}

/**
 * Shows a message that goes away by itself.
 * @param {string} text
 */
export function notice(text) {
  passing = text;
  show();
  clearTimeout(timer);
  if (text) timer = window.setTimeout(() => notice(''), SHOWN_MS);
}

/** @type {(about: keyof typeof lasting, text: string) => void} */
export function lastingNotice(about, text) {
  lasting[about] = text;
  show();
}
