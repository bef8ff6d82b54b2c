// A mouse or trackpad on the stage: relayed as it is, but for Ctrl+wheel, which zooms the picture.
import { pan, panAlong, pixelScale, stage, toCanvas, toggleZoom, zoomBy } from './zoom.js';
import { prevent } from './dom.js';
import { isOnPage, modifiersOf, mouse, remote, wheel } from './pointer.js';
import { fieldAt, targetAt } from './targets.js';
import { aboutToPress, pointedAt } from './typing.js';

/** @import { Point } from './messages.js' */

const BUTTONS = /** @type {const} */ (['left', 'middle', 'right']);
/** Pixels in a wheel's unit, by `deltaMode`: pixel, line, page. */
const WHEEL_UNITS = [1, 40, 600];

/** The buttons that went down on the page. Their moves and releases count wherever they happen. */
const held = new Set();
/** @type {Point} */
let last = { x: 0, y: 0 };

/**
 * @param {'down' | 'up'} action
 * @param {MouseEvent} event
 */
function relayButton(action, event) {
  mouse(action, (last = toCanvas(event)), {
    button: BUTTONS[event.button],
    clicks: Math.min(event.detail, 3),
    modifiers: modifiersOf(event),
  });
}

/** @param {Point} point */
function cursorAt(point) {
  if (!remote.canDrive) return '';
  if (fieldAt(point)) return 'text';
  if (targetAt('grabs', point)) return 'grab';
  return targetAt('controls', point) ? 'pointer' : '';
}

stage.addEventListener('mousedown', (event) => {
  // Keeps the keyboard's focus where it is.
  event.preventDefault();
  if (!BUTTONS[event.button] || !isOnPage(toCanvas(event)) || !remote.canDrive) return;
  aboutToPress(toCanvas(event), 'mouse');
  pointedAt(toCanvas(event));
  held.add(event.button);
  relayButton('down', event);
});

addEventListener('mouseup', (event) => {
  if (held.delete(event.button)) relayButton('up', event);
});

addEventListener('mousemove', (event) => {
  const point = toCanvas(event);
  if (!held.size && event.target !== stage) return;
  stage.style.cursor = cursorAt(point);
  if (!remote.canDrive && event.buttons) pan(event.movementX, event.movementY);
  if (held.size || isOnPage(point))
    mouse('move', (last = point), { modifiers: modifiersOf(event) });
});

addEventListener('blur', () => {
  for (const button of held) mouse('up', last, { button: BUTTONS[button] });
  held.clear();
});

stage.addEventListener(
  'wheel',
  (event) => {
    event.preventDefault();
    const dx = event.deltaX * WHEEL_UNITS[event.deltaMode];
    const dy = event.deltaY * WHEEL_UNITS[event.deltaMode];
    // Browsers report a pinch on a trackpad as Ctrl+wheel.
    if (event.ctrlKey)
      return zoomBy(2 ** (-Math.sign(dy) * Math.min(Math.abs(dy) / 60, 0.3)), event);
    const point = toCanvas(event);
    const pane = targetAt('panes', point);
    const rest = pane ? { ...panAlong(pane, -dy), x: -dx } : pan(-dx, -dy);
    wheel(point, -rest.x / pixelScale(), -rest.y / pixelScale(), modifiersOf(event));
  },
  { passive: false },
);

stage.addEventListener('dblclick', (event) => remote.canDrive || toggleZoom(event));
stage.addEventListener('contextmenu', prevent);
