// Zooms for a person on a phone, where a whole desktop page is too small to read: to the
// focused field, or else to the likeliest control. It stops as soon as they move the view
// themselves. With a mouse, nothing zooms by itself.
import { canvas, clamp, frame, reset, stage, zoomToFill } from './zoom.js';
import { on } from './connection.js';
import { isTouch } from './device.js';
import { byId } from './dom.js';
import { targets } from './targets.js';

/** @import { Field, Rect } from './messages.js' */

const READABLE_ZOOM = 0.75;
const FIELD_ZOOM = 1.2;
const FIELD_MARGIN = 48;

/** @type {Field | undefined} */
let focused;
/** Keep the focused field in view. */
let following = true;
/** The person has not touched this document, and its targets have not been seen yet. */
let isNewPage = true;
let pictured = false;

/**
 * A small field and its neighbours, so that all the boxes of a split code are seen at once.
 * @param {Rect} rect
 */
function rowOf(rect) {
  const boxes = targets.fields
    .map((field) => field.rect)
    .filter((box) => box.width < 100 && Math.abs(box.y - rect.y) < 4);
  if (rect.width >= 100 || !boxes.length) return rect;
  const x = Math.min(rect.x, ...boxes.map((box) => box.x));
  const width = Math.max(...[rect, ...boxes].map((box) => box.x + box.width)) - x;
  return zoomToFill('width', width) < READABLE_ZOOM ? rect : { ...rect, x, width };
}

/** The field, else the slider, else the control that is nearest the middle of the page. */
function likeliestTarget() {
  const middle = { x: canvas.width / 2, y: canvas.height / 2, width: 0, height: 0 };
  /** @param {Rect} rect */
  const distance = ({ x, y, width, height }) =>
    Math.hypot(x + width / 2 - middle.x, y + height / 2 - middle.y);
  const kinds = [targets.fields.map((field) => rowOf(field.rect)), targets.grabs, targets.controls];
  const rects = kinds.find((kind) => kind.length) ?? [middle];
  return rects.reduce((best, rect) => (distance(rect) < distance(best) ? rect : best));
}

/** @param {boolean} animate */
function reframe(animate) {
  if (!isTouch() || !pictured) return;
  if (focused && following) {
    const row = rowOf(focused.rect);
    const zoom = zoomToFill('width', row.width + FIELD_MARGIN);
    frame(row, clamp(zoom, READABLE_ZOOM, FIELD_ZOOM), animate);
  } else if (isNewPage) {
    // A page that is nearly as narrow as the phone is best seen whole.
    if (zoomToFill('width', canvas.width) >= READABLE_ZOOM) return;
    frame(likeliestTarget(), clamp(zoomToFill('height', canvas.height), READABLE_ZOOM, 1), animate);
  }
}

/**
 * A new tab, document or size is on the canvas.
 * @param {number} cssPixelsPerPixel
 */
export function showNewPicture(cssPixelsPerPixel) {
  reset(cssPixelsPerPixel);
  pictured = isNewPage = following = true;
  reframe(false);
}

/** The person has put a finger on the picture or moved it, so it must stay where it is. */
export function stopFraming() {
  isNewPage = following = false;
}

/**
 * The person is typing, or about to.
 * @param {Field} [field] The field that they tapped, before the page has confirmed it.
 */
export function follow(field) {
  if (following && !field) return;
  focused = field ?? focused;
  following = true;
  reframe(true);
}

/** The person has clicked, which may move the focus: follow it if it does. */
export function followNext() {
  focused = undefined;
  following = true;
}

on('focus', ({ field }) => {
  focused = field;
  const ring = byId('ring');
  ring.hidden = !field;
  if (!field) return;
  const { x, y, width, height } = field.rect;
  ring.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
  reframe(true);
});

on('targets', () => {
  if (!isNewPage) return;
  reframe(true);
  const { fields, grabs, controls } = targets;
  isNewPage = !pictured || fields.length + grabs.length + controls.length === 0;
});

new ResizeObserver(() => reframe(false)).observe(stage);
