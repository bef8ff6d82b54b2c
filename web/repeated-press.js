// The second press of a double click, or of Enter, comes when its dialog has gone. It must not answer
// the next question unseen, nor click the page underneath.

/** The longest gap in a double click. */
const REPEAT_MS = 500;
const NEAR_PX = 24;

/** @type {{ x: number, y: number, at: number } | undefined} */
let answered;

/**
 * Keeps a new dialog's buttons off until it can have been seen, or the person has entered something.
 * @param {HTMLElement} dialog
 */
export function guardAgainstRepeats(dialog) {
  const buttons = dialog.querySelectorAll('.buttons button, button.account');
  /** @param {boolean} off */
  const turn = (off) => buttons.forEach((button) => button.toggleAttribute('disabled', off));
  turn(true);
  setTimeout(turn, REPEAT_MS, false);
  dialog.addEventListener('input', () => turn(false));
  dialog.addEventListener('keydown', (event) => {
    if (event.repeat && event.key === 'Enter') event.preventDefault();
  });
  dialog.addEventListener('click', ({ clientX: x, clientY: y, timeStamp: at }) => {
    answered = { x, y, at };
  });
}

/** @param {MouseEvent} event */
function swallowRepeat(event) {
  if (!answered || /** @type {Element} */ (event.target).closest('dialog')) return;
  const isNear = Math.hypot(event.clientX - answered.x, event.clientY - answered.y) < NEAR_PX;
  if (!isNear || event.timeStamp - answered.at > REPEAT_MS) return;
  event.preventDefault();
  event.stopPropagation();
}

for (const type of /** @type {const} */ (['pointerdown', 'mousedown', 'click'])) {
  addEventListener(type, swallowRepeat, true);
}
