// What fingers on the picture mean. The remote page is made for a mouse, so each gesture is
// understood here, with no DOM:
//
//   tap                          click; a second on the same control makes a double click
//   double tap, off any control  zoom in or out
//   hold                         press the mouse button, and drag from there
//   swipe from a slider          drag
//   swipe up or down on a pane   bring the pane's end into view, and then scroll it
//   any other swipe              pan the picture, and scroll the page once the picture is at its edge
//   two fingers                  zoom and pan

/** @import { Point, Rect } from './messages.js' */

const SLOP_PX = 8;
const HOLD_MS = 350;
const DOUBLE_TAP_MS = 250;
const DOUBLE_TAP_PX = 24;
/** A control this narrow, swiped sideways, is taken for the handle of a slider. */
const HANDLE_PX = 80;
const FLING_DECAY_MS = 250;
const FLING_MIN_PX_PER_MS = 0.1;

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @param {typeof import('./touch.js').surface} surface What the fingers are on. */
export function recogniseGestures(surface) {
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
  /** @type {Rect | undefined} */
  let pane;
  let speed = { x: 0, y: 0 };
  let movedAt = 0;
  let lastTap = { x: 0, y: 0, at: -Infinity };
  let isSecond = false;
  let holdTimer = 0;
  let tapTimer = 0;
  let flingFrame = 0;

  /** The point between the first two fingers, and how far apart they are. */
  function spread() {
    const [a, b] = fingers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, gap: distance(a, b) || 1 };
  }

  function startPinch() {
    if (fingers.size < 2) return;
    pinch = { point: surface.toCanvas(spread()), scalePerGap: surface.pixelScale() / spread().gap };
  }

  const canPress = () => surface.view() === view && surface.canPress(origin);

  /** @param {number} [clicks] */
  function click(clicks) {
    clearTimeout(tapTimer);
    tapTimer = 0;
    if (!canPress()) return surface.missed(origin);
    surface.press(origin, clicks);
    surface.mouse('up', origin, { clicks });
    surface.pointedAt(origin);
  }

  function startDrag() {
    if (!canPress()) return;
    gesture = 'drag';
    surface.press(origin);
  }

  /** @param {number} at */
  function tap(at) {
    lastTap = { ...start, at: isSecond ? -Infinity : at };
    if (surface.isClickable(origin)) click(isSecond ? 2 : 1);
    else if (isSecond) surface.toggleZoom(start);
    else tapTimer = setTimeout(click, DOUBLE_TAP_MS);
  }

  /** @param {Point} client Where the finger is, now that it has plainly moved. */
  function startMoving(client) {
    clearTimeout(holdTimer);
    gesture = 'swipe';
    sideways = Math.abs(client.x - start.x) > Math.abs(client.y - start.y);
    pane = sideways ? undefined : surface.targetAt('panes', origin);
    const onHandle = (surface.targetAt('controls', origin)?.width ?? Infinity) <= HANDLE_PX;
    const slides = sideways && (onHandle || !surface.canPanSideways());
    if (slides || surface.targetAt('grabs', origin)) startDrag();
  }

  /** @type {(dx: number, dy: number) => void} */
  function swipe(dx, dy) {
    const rest = pane ? surface.panAlong(pane, dy) : surface.pan(dx, dy);
    const scale = -surface.pixelScale();
    if (surface.view() !== view) return;
    surface.wheel(origin, sideways ? rest.x / scale : 0, sideways ? 0 : rest.y / scale);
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

  /** @type {(finger: number, client: Point, at: number) => void} */
  function down(finger, client, at) {
    cancelAnimationFrame(flingFrame);
    clearTimeout(holdTimer);
    if (fingers.size) {
      if (gesture === 'drag') surface.mouse('up', surface.toCanvas([...fingers.values()][0]));
      gesture = 'pinch';
    } else {
      isSecond = at - lastTap.at < DOUBLE_TAP_MS && distance(client, lastTap) < DOUBLE_TAP_PX;
      if (!isSecond) sendWaitingTap();
      clearTimeout(tapTimer);
      tapTimer = 0;
      gesture = 'tap';
      start = client;
      origin = surface.toCanvas(client);
      view = surface.view();
      movedAt = at;
      holdTimer = setTimeout(startDrag, HOLD_MS);
    }
    fingers.set(finger, client);
    startPinch();
  }

  /** @type {(finger: number, client: Point, at: number) => void} */
  function move(finger, client, at) {
    const before = fingers.get(finger);
    if (!before || (gesture === 'tap' && distance(client, start) < SLOP_PX)) return;
    if (gesture === 'tap') startMoving(client);
    const dx = client.x - before.x;
    const dy = client.y - before.y;
    fingers.set(finger, client);
    if (gesture === 'drag') {
      if (surface.view() === view) surface.mouse('move', surface.toCanvas(client));
    } else if (gesture === 'swipe') {
      const elapsed = Math.max(at - movedAt, 8);
      speed = { x: dx / elapsed, y: dy / elapsed };
      movedAt = at;
      swipe(dx, dy);
    } else if (fingers.size > 1) {
      surface.place(pinch.point, spread(), pinch.scalePerGap * spread().gap);
    } else {
      surface.pan(dx, dy);
    }
  }

  /** @type {(finger: number, at: number, cancelled?: boolean) => void} */
  function up(finger, at, cancelled) {
    const client = fingers.get(finger);
    if (!client) return;
    fingers.delete(finger);
    startPinch();
    clearTimeout(holdTimer);
    if (gesture === 'drag') surface.mouse('up', surface.toCanvas(client));
    if (cancelled) return;
    if (gesture === 'tap') tap(at);
    else if (gesture === 'swipe' && at - movedAt < 50) fling(at);
    else if (gesture === 'drag' && distance(client, start) < SLOP_PX) surface.pointedAt(origin);
  }

  /** Clicks now for a tap that is waiting to see whether a second follows. */
  function sendWaitingTap() {
    if (tapTimer) click();
  }

  return { down, move, up, sendWaitingTap };
}
