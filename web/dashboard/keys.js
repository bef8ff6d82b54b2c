// Single-key shortcuts. They can be turned off, because speech input sets them off by accident.
import { byId } from '../dom.js';
import { load, save } from './preferences.js';

const toggle = byId('keys');

/** @param {number} step */
function move(step) {
  const rows = [...byId('queue').children];
  const from = rows.findIndex((row) => row.contains(document.activeElement));
  const opener = rows[from < 0 ? 0 : from + step]?.querySelector('.open');
  if (opener instanceof HTMLElement) opener.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  n: () => byId('next').click(),
  j: () => move(1),
  k: () => move(-1),
  '/': () => byId('label').focus(),
};

addEventListener('keydown', (event) => {
  const act = Object.hasOwn(KEYS, event.key) && KEYS[event.key];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  if (toggle.ariaPressed !== 'true' || (event.repeat && event.key === 'n')) return;
  if (byId('board').hidden || document.querySelector('dialog[open], input:focus')) return;
  event.preventDefault();
  act();
});

toggle.addEventListener('click', () => {
  toggle.ariaPressed = String(toggle.ariaPressed !== 'true');
  save('localStorage', 'keys', toggle.ariaPressed);
});
toggle.ariaPressed = load('localStorage', 'keys') ?? 'true';
