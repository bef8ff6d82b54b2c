// A button that acts only once it has been held, by finger, mouse, Space or Enter.
import { prevent } from './dom.js';

const HOLD_MS = 700;
const SECOND_PRESS_MS = 10_000;

/**
 * @param {HTMLElement} button
 * @param {() => void} onConfirm
 * @param {(hint: string) => void} onHint Told what to do when the button was only pressed.
 * @returns {() => void} Abandons a hold in progress, for when the question has changed.
 */
export function holdToConfirm(button, onConfirm, onHint) {
  let timer = 0;
  let armedAt = -Infinity;

  const cancel = () => {
    clearTimeout(timer);
    timer = 0;
    armedAt = -Infinity;
    button.classList.remove('holding');
  };
  const confirm = () => {
    cancel();
    navigator.vibrate?.(20);
    onConfirm();
  };
  const start = () => {
    if (timer || button.matches(':disabled')) return;
    button.classList.add('holding');
    timer = window.setTimeout(confirm, HOLD_MS);
  };
  const release = () => {
    if (!timer) return;
    cancel();
    onHint('Press and hold to confirm');
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    if (event.key !== ' ' && event.key !== 'Enter') return;
    event.preventDefault();
    if (event.type === 'keyup') release();
    else if (!event.repeat) start();
  };

  button.classList.add('hold');
  button.style.setProperty('--hold', `${HOLD_MS}ms`);
  button.addEventListener('pointerdown', (event) => {
    // A finger is captured by default, and sliding it off the button would go unnoticed.
    button.releasePointerCapture(event.pointerId);
    if (event.button === 0) start();
  });
  button.addEventListener('pointerup', release);
  button.addEventListener('keydown', onKey);
  button.addEventListener('keyup', onKey);
  button.addEventListener('contextmenu', prevent);
  for (const type of ['pointerleave', 'pointercancel', 'blur']) {
    button.addEventListener(type, cancel);
  }
  // Screen readers and voice control click without pressing, so they confirm by clicking again.
  button.addEventListener('click', (event) => {
    if (event.detail > 0) return;
    const waited = event.timeStamp - armedAt;
    if (waited >= HOLD_MS && waited < SECOND_PRESS_MS) return confirm();
    armedAt = event.timeStamp;
    onHint('Activate it again to confirm');
  });
  return cancel;
}
