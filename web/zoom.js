// Which part of the picture is on the stage. Zoom and pan are one CSS transform, so the remote page
// never knows of them. Points named `client` are in the viewer's window; all others are in pixels
// of the canvas.
import { byId } from './dom.js';

/** @import { Point, Rect } from './messages.js' */

/** Zooms are given as screen pixels for each CSS pixel of the remote page. */
const MAX_ZOOM = 4;

export const stage = byId('stage');
export const canvas = /** @type {HTMLCanvasElement} */ (byId('picture'));
const scene = byId('scene');
const map = byId('map');

let scale = 1;
let left = 0;
let top = 0;
/** The whole picture is in view, and stays so when the stage changes size. */
let whole = true;
/** Remote CSS pixels for each canvas pixel. */
let unit = 1;
let moved = () => {};

/**
 * @param {number} value
 * @param {number} min
 * @param {number} max
 */
export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

const wholeScale = () =>
  Math.min(stage.clientWidth / canvas.width, stage.clientHeight / canvas.height, unit);

/**
 * Centres a picture that is smaller than the stage, and lets a larger one show no gap.
 * @param {number} offset
 * @param {number} slack
 */
const limitOffset = (offset, slack) =>
  slack >= 0 ? Math.round(slack / 2) : clamp(offset, slack, 0);

/** @param {boolean} [animate] */
function apply(animate = false) {
  if (whole) scale = wholeScale();
  const width = canvas.width * scale;
  const height = canvas.height * scale;
  left = limitOffset(left, stage.clientWidth - width);
  top = limitOffset(top, stage.clientHeight - height);
  scene.classList.toggle('animate', animate);
  scene.style.transform = `translate(${left}px,${top}px) scale(${scale})`;
  scene.style.setProperty('--px', `${1 / scale}px`);
  byId('zoom').ariaPressed = String(!whole);
  map.hidden = whole;
  map.style.aspectRatio = `${width}/${height}`;
  byId('seen').style.inset = [
    -top / height,
    1 - (stage.clientWidth - left) / width,
    1 - (stage.clientHeight - top) / height,
    -left / width,
  ]
    .map((share) => `${Math.max(0, share) * 100}%`)
    .join(' ');
  moved();
}

/** @param {() => void} listener */
export const onMove = (listener) => (moved = listener);

/** @returns {Rect} It may reach beyond the canvas. */
export const visiblePart = () => ({
  x: -left / scale,
  y: -top / scale,
  width: stage.clientWidth / scale,
  height: stage.clientHeight / scale,
});

/** @param {number} wanted */
function setScale(wanted) {
  scale = clamp(wanted, wholeScale(), MAX_ZOOM * unit);
  whole = scale < wholeScale() * 1.01;
}

export const isWhole = () => whole;
export const zoom = () => scale / unit;
export const canPanSideways = () => canvas.width * scale > stage.clientWidth + 1;

/** Screen pixels for each canvas pixel. */
export const pixelScale = () => scale;

/**
 * The zoom at which so many canvas pixels fill the stage.
 * @param {'width' | 'height'} side
 * @param {number} length
 */
export const zoomToFill = (side, length) => stage.getBoundingClientRect()[side] / length / unit;

/**
 * Shows the whole of a new picture.
 * @param {number} cssPixelsPerPixel
 */
export function reset(cssPixelsPerPixel) {
  unit = cssPixelsPerPixel;
  whole = true;
  stage.classList.add('pictured');
  apply();
}

/**
 * Reads the place from the screen, so that it is right in the middle of an animation too.
 * @param {Point} client
 * @returns {Point}
 */
export function toCanvas(client) {
  const box = canvas.getBoundingClientRect();
  return {
    x: ((client.x - box.x) * canvas.width) / box.width,
    y: ((client.y - box.y) * canvas.height) / box.height,
  };
}

/**
 * Moves the picture by screen pixels, and returns the part of the move that there was no room for.
 * @param {number} dx
 * @param {number} dy
 * @returns {Point}
 */
export function pan(dx, dy) {
  const x = (left += dx);
  const y = (top += dy);
  apply();
  return { x: x - left, y: y - top };
}

/**
 * Pans up or down, but no further than brings the far end of `pane` into view with some room beyond
 * it to swipe on. Returns the part of the move that is left for scrolling the pane.
 * @param {Rect} pane
 * @param {number} dy
 * @returns {Point}
 */
export function panAlong(pane, dy) {
  const room = stage.clientHeight / 5;
  const above = room - (top + pane.y * scale);
  const below = stage.clientHeight - room - (top + (pane.y + pane.height) * scale);
  const step = clamp(dy, Math.min(0, below), Math.max(0, above));
  return { x: 0, y: dy - step + pan(0, step).y };
}

/**
 * Puts `point` under `client`, at so many screen pixels for each canvas pixel.
 * @param {Point} point
 * @param {Point} client
 * @param {number} toScale
 * @param {boolean} [animate]
 */
export function place(point, client, toScale, animate) {
  const box = stage.getBoundingClientRect();
  setScale(toScale);
  left = client.x - box.x - point.x * scale;
  top = client.y - box.y - point.y * scale;
  apply(animate);
}

/**
 * Zooms while the picture stays still under `client`.
 * @param {number} factor
 * @param {Point} client
 * @param {boolean} [animate]
 */
export const zoomBy = (factor, client, animate) =>
  place(toCanvas(client), client, scale * factor, animate);

/**
 * Goes from the whole picture to a readable part of it, or back.
 * @param {Point} client
 */
export const toggleZoom = (client) => zoomBy(whole ? Math.max(2, 1 / zoom()) : 0, client, true);

/**
 * Centres `rect`, or shows its start if it is too large.
 * @param {Rect} rect
 * @param {number} toZoom
 * @param {boolean} animate
 */
export function frame(rect, toZoom, animate) {
  setScale(toZoom * unit);
  left = Math.max(12, (stage.clientWidth - rect.width * scale) / 2) - rect.x * scale;
  top = Math.max(12, (stage.clientHeight - rect.height * scale) / 2) - rect.y * scale;
  apply(animate);
}

new ResizeObserver(() => apply()).observe(stage);
