// Input that was meant for a dialog or a viewer's tab must not press what was behind it: a key that
// is still held, or the second half of a double click.
import { byId } from '../dom.js';

const DOUBLE_CLICK_MS = 800;
const DOUBLE_CLICK_PX = 24;

/** @type {MouseEvent | undefined} */
let lastInDialog;

addEventListener(
  'pointerup',
  (event) => {
    if (event.target instanceof Element && event.target.closest('dialog')) lastInDialog = event;
  },
  true,
);

/** @param {MouseEvent} click */
function isSecondHalf(click) {
  // The browser counts the clicks of a mouse, and not always the taps of a finger.
  if (click.detail > 1) return true;
  if (!lastInDialog || click.detail === 0 || document.querySelector('dialog[open]')) return false;
  const { timeStamp, clientX, clientY } = lastInDialog;
  const distance = Math.hypot(click.clientX - clientX, click.clientY - clientY);
  return click.timeStamp - timeStamp < DOUBLE_CLICK_MS && distance < DOUBLE_CLICK_PX;
}

addEventListener(
  'click',
  (event) => {
    if (!isSecondHalf(event)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

byId('board').addEventListener('keydown', (event) => {
  const presses = event.key === 'Enter' || event.key === ' ';
  const isControl = event.target instanceof Element && event.target.matches('a, button');
  if (event.repeat && presses && isControl) event.preventDefault();
});
