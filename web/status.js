// The top of the viewer: the connection light, the page's origin, the agent's reason and the clock.
import { on, send } from './connection.js';
import { byId } from './dom.js';
import { notice } from './notice.js';
import { showOrigin } from './origin.js';

const HURRY_MS = 60_000;

const clock = /** @type {HTMLButtonElement} */ (byId('clock'));
const reason = byId('reason');

/** By the wall clock, as `performance.now()` stands still while a phone sleeps. */
let endsAt = 0;
let ticker = 0;

function tick() {
  const left = Math.max(0, endsAt - Date.now());
  const seconds = Math.ceil(left / 1000);
  byId('left').textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
  const hurry = left < HURRY_MS;
  if (hurry && !clock.classList.contains('hurry') && !clock.disabled) {
    notice('Under a minute left. Press the clock for more time.');
  }
  clock.classList.toggle('hurry', hurry);
  clearTimeout(ticker);
  if (left) ticker = window.setTimeout(tick, left % 1000 || 1000);
}

on('time', ({ remainingMs, canExtend }) => {
  endsAt = Date.now() + remainingMs;
  clock.hidden = false;
  clock.disabled = !canExtend;
  byId('more').hidden = !canExtend;
  tick();
});
clock.addEventListener('click', () => send({ type: 'extend' }));

on('live', (live) => {
  document.body.classList.toggle('live', live);
  byId('state').textContent = live ? 'Connected' : 'Reconnecting…';
});

on('hello', (hello) => {
  reason.hidden = !hello.reason;
  byId('words').textContent = hello.reason ?? '';
});

for (const type of /** @type {const} */ (['page', 'shot'])) {
  on(type, ({ origin }) => showOrigin(byId('site'), origin));
}
