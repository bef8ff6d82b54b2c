// Fingers on the stage. The remote page is made for a mouse, so each gesture is understood here:
//
//   tap                          click; a second on the same control makes a double click
//   double tap, off any control  zoom in or out
//   hold                         press the mouse button, and drag from there
//   swipe from a slider          drag
//   swipe up or down on a pane   scroll the pane
//   any other swipe              pan the picture, and scroll the page once the picture is at its edge
//   two fingers                  zoom and pan
import { canPanSideways, pan, pixelScale, place, stage, toCanvas, toggleZoom } from './zoom.js';
import { byId, prevent } from './dom.js';
import { letGo } from './auto-zoom.js';
import { canPoint, isOnPage, mouse, remote, wheel } from './pointer.js';
import { fieldAt, targetAt } from './targets.js';
import { pointedAt } from './typing.js';

/** @import { Point } from './messages.js' */

const SLOP_PX = 8;
const HOLD_MS = 350;
const DOUBLE_TAP_MS = 250;
const DOUBLE_TAP_PX = 24;
/** A control this narrow, swiped sideways, is taken for the handle of a slider. */
const HANDLE_PX = 80;
const FLING_DECAY_MS = 250;
const FLING_MIN_PX_PER_MS = 0.1;

/** @type {Map<number, Point>} */
const fingers = new Map();
/** @type {'tap' | 'drag' | 'swipe' | 'pinch'} */
let gesture = 'tap';
/** Where the first finger came down, in the window and on the canvas. */
let start = { x: 0, y: 0 };
let origin = { x: 0, y: 0 };
/** The picture that the gesture was aimed at. */
let view = 0;
/** A pinch is measured from its start: summed steps would drift, as fingers report in turn. */
let pinch = { point: origin, scalePerGap: 1 };
let sideways = false;
let onPane = false;
let speed = { x: 0, y: 0 };
let movedAt = 0;
let lastTap = { x: 0, y: 0, at: -Infinity };
let isSecond = false;
let holdTimer = 0;
let tapTimer = 0;
let flingFrame = 0;

/**
 * @param {Point} a
 * @param {Point} b
 */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** The point between the first two fingers, and how far apart they are. */
function spread() {
  const [a, b] = fingers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, gap: distance(a, b) || 1 };
}

function startPinch() {
  if (fingers.size < 2) return;
  pinch = { point: toCanvas(spread()), scalePerGap: pixelScale() / spread().gap };
}

const canPress = () => canPoint() && remote.view() === view && isOnPage(origin);

/**
 * Presses the remote mouse button where the finger came down, and shows at once that it has.
 * @param {number} [clicks]
 */
function press(clicks) {
  mouse('move', origin);
  mouse('down', origin, { clicks });
  const ripple = byId('ripple');
  ripple.style.translate = `${origin.x}px ${origin.y}px`;
  ripple.animate({ opacity: [0.6, 0], scale: [0.4, 1] }, 400);
}

/** @param {number} [clicks] */
function click(clicks) {
  clearTimeout(tapTimer);
  tapTimer = 0;
  if (!canPress()) return;
  press(clicks);
  mouse('up', origin, { clicks });
  pointedAt(origin);
}

function startDrag() {
  if (!canPress()) return;
  gesture = 'drag';
  press();
}

/** @param {number} at */
function tap(at) {
  const onTarget = fieldAt(origin) ?? targetAt('controls', origin) ?? targetAt('grabs', origin);
  lastTap = { ...start, at: isSecond ? -Infinity : at };
  if (onTarget && remote.canDrive) click(isSecond ? 2 : 1);
  else if (isSecond) toggleZoom(start);
  else tapTimer = window.setTimeout(click, DOUBLE_TAP_MS);
}

/** @param {Point} client Where the finger is, now that it has plainly moved. */
function startMoving(client) {
  clearTimeout(holdTimer);
  gesture = 'swipe';
  sideways = Math.abs(client.x - start.x) > Math.abs(client.y - start.y);
  onPane = !sideways && !!targetAt('panes', origin);
  const onHandle = (targetAt('controls', origin)?.width ?? Infinity) <= HANDLE_PX;
  if (targetAt('grabs', origin) || (sideways && (onHandle || !canPanSideways()))) startDrag();
}

/**
 * @param {number} dx
 * @param {number} dy
 */
function swipe(dx, dy) {
  const rest = onPane ? { x: 0, y: dy } : pan(dx, dy);
  const scale = -pixelScale();
  if (remote.view() !== view) return;
  wheel(origin, sideways ? rest.x / scale : 0, sideways ? 0 : rest.y / scale);
}

/** @param {number} since */
function fling(since) {
  if (Math.hypot(speed.x, speed.y) < FLING_MIN_PX_PER_MS) return;
  flingFrame = requestAnimationFrame((now) => {
    const decay = Math.exp(Math.min(0, since - now) / FLING_DECAY_MS);
    swipe(speed.x * FLING_DECAY_MS * (1 - decay), speed.y * FLING_DECAY_MS * (1 - decay));
    speed = { x: speed.x * decay, y: speed.y * decay };
    fling(now);
  });
}

stage.addEventListener('pointerdown', (event) => {
  if (event.pointerType === 'mouse') return;
  // Stops the mouse events that the browser would make of this touch.
  event.preventDefault();
  const client = { x: event.clientX, y: event.clientY };
  cancelAnimationFrame(flingFrame);
  clearTimeout(holdTimer);
  if (fingers.size) {
    if (gesture === 'drag') mouse('up', toCanvas([...fingers.values()][0]));
    gesture = 'pinch';
  } else {
    isSecond =
      event.timeStamp - lastTap.at < DOUBLE_TAP_MS && distance(client, lastTap) < DOUBLE_TAP_PX;
    clearTimeout(tapTimer);
    // A tap that was waiting for its second did not get one.
    if (tapTimer && !isSecond) click();
    tapTimer = 0;
    gesture = 'tap';
    start = client;
    origin = toCanvas(client);
    view = remote.view();
    movedAt = event.timeStamp;
    holdTimer = window.setTimeout(startDrag, HOLD_MS);
  }
  letGo();
  fingers.set(event.pointerId, client);
  startPinch();
});

stage.addEventListener('pointermove', (event) => {
  const before = fingers.get(event.pointerId);
  if (!before) return;
  const client = { x: event.clientX, y: event.clientY };
  if (gesture === 'tap') {
    if (distance(client, start) < SLOP_PX) return;
    startMoving(client);
  }
  const dx = client.x - before.x;
  const dy = client.y - before.y;
  fingers.set(event.pointerId, client);
  if (gesture === 'drag') {
    if (remote.view() === view) mouse('move', toCanvas(client));
  } else if (gesture === 'swipe') {
    const elapsed = Math.max(event.timeStamp - movedAt, 8);
    speed = { x: dx / elapsed, y: dy / elapsed };
    movedAt = event.timeStamp;
    swipe(dx, dy);
  } else if (fingers.size > 1) {
    place(pinch.point, spread(), pinch.scalePerGap * spread().gap);
  } else {
    pan(dx, dy);
  }
});

/** @param {PointerEvent} event */
function lift(event) {
  const client = fingers.get(event.pointerId);
  if (!client) return;
  fingers.delete(event.pointerId);
  startPinch();
  clearTimeout(holdTimer);
  if (gesture === 'drag') mouse('up', toCanvas(client));
  if (event.type === 'pointercancel') return;
  if (gesture === 'tap') tap(event.timeStamp);
  else if (gesture === 'swipe' && event.timeStamp - movedAt < 50) fling(performance.now());
  else if (gesture === 'drag' && distance(client, start) < SLOP_PX) pointedAt(origin);
}

// A tap that is waiting for a second must not be overtaken by whatever the person does next.
for (const type of ['pointerdown', 'keydown']) {
  addEventListener(type, (event) => tapTimer && event.target !== stage && click(), true);
}
stage.addEventListener('pointerup', lift);
stage.addEventListener('pointercancel', lift);
// Or iOS shows its magnifier on a hold, and takes the focus from the keyboard after a tap.
stage.addEventListener('touchstart', prevent, { passive: false });
