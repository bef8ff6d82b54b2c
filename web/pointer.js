// Pointer input for the remote page. It is sent only while the picture on screen is known to be
// current, and never kept for later.
import { canvas, clamp } from './zoom.js';
import { backlog, isLive, send } from './connection.js';

/** @import { Button, Point } from './messages.js' */

/** Moves are dropped past this many unsent bytes, so that a click never waits behind them. */
const MAX_BACKLOG = 1024;

/** `view` names the picture on screen. It is 0 while there is none that can be aimed at. */
export const remote = { canDrive: false, view: () => 0 };

export const canPoint = () => remote.canDrive && isLive() && remote.view() > 0;

/** @param {MouseEvent | KeyboardEvent} event */
export const modifiersOf = ({ altKey, ctrlKey, metaKey, shiftKey }) =>
  +altKey + 2 * +ctrlKey + 4 * +metaKey + 8 * +shiftKey;

/** @param {number} value */
const tenths = (value) => Math.round(value * 10) / 10;

/** @param {Point} point */
const aimedAt = ({ x, y }) => ({
  view: remote.view(),
  x: tenths(clamp(x, 0, canvas.width - 1)),
  y: tenths(clamp(y, 0, canvas.height - 1)),
});

/** @param {Point} point */
export const isOnPage = ({ x, y }) => x >= 0 && y >= 0 && x < canvas.width && y < canvas.height;

/**
 * @param {'move' | 'down' | 'up'} action
 * @param {Point} point
 * @param {{ button?: Button, clicks?: number, modifiers?: number }} [details]
 */
export function mouse(action, point, details) {
  if (action === 'move' && backlog() >= MAX_BACKLOG) return;
  if (canPoint()) send({ type: 'mouse', action, ...aimedAt(point), ...details });
}

/**
 * @param {Point} point
 * @param {number} dx
 * @param {number} dy
 * @param {number} [modifiers]
 */
export function wheel(point, dx, dy, modifiers) {
  if (!canPoint() || !(tenths(dx) || tenths(dy))) return;
  send({ type: 'wheel', ...aimedAt(point), dx: tenths(dx), dy: tenths(dy), modifiers });
}
