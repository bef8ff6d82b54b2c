// The top of the viewer: the connection light, the page's origin, the clocks and the reason.
import { lostAt, on, send } from './connection.js';
import { byId } from './dom.js';
import { heldCaption } from './held.js';
import { notice } from './notice.js';
import { showOrigin } from './origin.js';

const HURRY_MS = 60_000;

/** The headings of the reason and of an approval's action, by who wrote them. */
const CAPTIONS = {
  agent: ['The agent says', 'The agent asks to'],
  operator: ['An operator says', 'An operator asks to'],
  auto: ['Paused automatically', 'Approval is needed to'],
};

const clock = /** @type {HTMLButtonElement} */ (byId('clock'));
const reason = byId('reason');

/** By the wall clock, as `performance.now()` stands still while a phone sleeps. */
let endsAt = Infinity;
/** @type {number | undefined} */
let blockedAt;
/** How long the person may be without a socket. */
let grace = Infinity;
let ticker = 0;
let timeUpListener = () => {};

const timeLeft = () => Math.max(0, Math.min(endsAt, (lostAt() ?? Infinity) + grace) - Date.now());
export const isTimeUp = () => timeLeft() === 0;
export const onTimeUp = (/** @type {() => void} */ listener) => (timeUpListener = listener);

/** @param {number} ms */
function minutes(ms) {
  const seconds = Math.ceil(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

function tick() {
  const left = timeLeft();
  byId('left').textContent = minutes(left);
  byId('blocked').textContent = blockedAt
    ? `Agent blocked for ${minutes(Date.now() - blockedAt)}`
    : '';
  byId('grace').textContent =
    grace < endsAt - Date.now() ? `Ends if you leave for ${minutes(grace)}` : '';
  const hurry = endsAt - Date.now() < HURRY_MS;
  if (hurry && !clock.classList.contains('hurry') && !clock.disabled && !lostAt()) {
    notice('Under a minute left. Press the clock for more time.');
  }
  clock.classList.toggle('hurry', hurry || left < HURRY_MS);
  clearTimeout(ticker);
  if (left) ticker = window.setTimeout(tick, left % 1000 || 1000);
  else timeUpListener();
}

on('time', ({ remainingMs, canExtend, graceMs, blockedMs }) => {
  endsAt = Date.now() + remainingMs;
  grace = graceMs ?? Infinity;
  blockedAt = blockedMs === undefined ? undefined : Date.now() - blockedMs;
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
  [byId('says').textContent, byId('asks').textContent] = CAPTIONS[hello.askedBy];
  if (hello.ask) byId('asks').textContent = heldCaption(hello.ask);
  reason.hidden = !hello.reason || !!hello.ask;
  byId('words').textContent = hello.reason ?? '';
});
on('watching', () => {
  reason.hidden = false;
  byId('says').textContent = 'You are watching an agent';
  byId('words').textContent = 'It is not paused, and this page takes no input.';
});

for (const type of /** @type {const} */ (['page', 'shot'])) {
  on(type, ({ origin }) => showOrigin(byId('site'), origin));
}
