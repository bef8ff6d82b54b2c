// Zooms for a person on a phone, where a whole desktop page is too small to read: to the
// focused field, or else to the likeliest control, with the text and pictures that belong to it. It
// stops as soon as they move the view themselves. With a mouse, nothing zooms by itself.
import { canvas, clamp, frame, reset, stage, zoomToFill } from './zoom.js';
import { on } from './connection.js';
import { isTouch } from './device.js';
import { byId } from './dom.js';
import { targetAt, targets } from './targets.js';

/** @import { Field, Rect } from './messages.js' */

const READABLE_ZOOM = 0.75;
/** Until the person taps it, a focused field may be this small for the sake of its text. */
const OVERVIEW_ZOOM = 0.5;
const FIELD_ZOOM = 1.2;
const FIELD_MARGIN = 48;
/** How much of the stage a block fills. */
const BLOCK_SHARE = 0.92;

/** @type {Field | undefined} */
let focused;
/** Keep the focused field in view. */
let following = true;
/** The person has not touched this document, and its targets have not been seen yet. */
let isNewPage = true;
let touched = false;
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

/** The field, else the slider, else the control, else the text that is nearest the middle of the page. */
function likeliestTarget() {
  const middle = { x: canvas.width / 2, y: canvas.height / 2, width: 0, height: 0 };
  /** @param {Rect} rect */
  const distance = ({ x, y, width, height }) =>
    Math.hypot(x + width / 2 - middle.x, y + height / 2 - middle.y);
  const kinds = [targets.fields.map((field) => rowOf(field.rect)), targets.grabs, targets.controls];
  const rects = [...kinds, targets.blocks].find((kind) => kind.length) ?? [middle];
  return rects.reduce((best, rect) => (distance(rect) < distance(best) ? rect : best));
}

/** @param {Rect} rect */
const blockAround = (rect) =>
  targetAt('blocks', { x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 }) ?? rect;

/** @type {(side: 'width' | 'height', block: Rect) => number} */
const zoomToShow = (side, block) => BLOCK_SHARE * zoomToFill(side, block[side]);

/**
 * Shows the whole of a block, or if it is too tall, its full width at the height of `target`.
 * @type {(block: Rect, target: Rect, zoom: number, animate: boolean) => void}
 */
function frameBlock(block, target, zoom, animate) {
  const fits = zoom <= zoomToShow('height', block);
  frame(fits ? block : { ...block, y: target.y, height: target.height }, zoom, animate);
}

/** @param {boolean} animate */
function reframe(animate) {
  if (!isTouch() || !pictured) return;
  if (focused && following) {
    const row = rowOf(focused.rect);
    const zoom = clamp(zoomToFill('width', row.width + FIELD_MARGIN), READABLE_ZOOM, FIELD_ZOOM);
    const block = blockAround(row);
    const blockZoom = Math.min(zoom, zoomToShow('width', block));
    if (blockZoom < (touched ? READABLE_ZOOM : OVERVIEW_ZOOM)) frame(row, zoom, animate);
    else frameBlock(block, row, blockZoom, animate);
  } else if (isNewPage) {
    // A page that is nearly as narrow as the phone is best seen whole.
    if (zoomToFill('width', canvas.width) >= READABLE_ZOOM) return;
    const target = likeliestTarget();
    let block = blockAround(target);
    // Text that spans the page is no reason to show a field too small to use.
    if (targets.fields.length && zoomToShow('width', block) < OVERVIEW_ZOOM) block = target;
    const readable = clamp(zoomToFill('height', canvas.height), READABLE_ZOOM, 1);
    const across = Math.min(readable, zoomToShow('width', block));
    const whole = Math.min(across, zoomToShow('height', block));
    frameBlock(block, target, whole > across / 2 ? whole : across, animate);
  }
}

/**
 * A new tab, document or size is on the canvas.
 * @param {number} cssPixelsPerPixel
 */
export function showNewPicture(cssPixelsPerPixel) {
  reset(cssPixelsPerPixel);
  pictured = isNewPage = following = true;
  touched = false;
  reframe(false);
}

/** The person has put a finger on the picture or moved it, so it must stay where it is. */
export function stopFraming() {
  isNewPage = following = false;
  touched = true;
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
