// The viewer's gestures, on a fake clock and a fake picture.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { recogniseGestures } from '../../web/gestures.js';

const FRAME_MS = 16;
const BOX = { x: 0, y: 0, width: 400, height: 400 };

/**
 * Fingers on a picture that is shown at twice its size. `under` says what is under them, and `room`
 * how far the picture can still be panned. `did()` returns what has happened since its last call.
 */
function setUp(t, { under = {}, room = Infinity, ...rest } = {}) {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  let now = 0;
  globalThis.requestAnimationFrame = (draw) => setTimeout(() => draw(now), FRAME_MS);
  globalThis.cancelAnimationFrame = (frame) => clearTimeout(frame);
  const log = [];
  const at = ({ x, y }) => `${x},${y}`;
  const surface = {
    view: () => 1,
    canPress: () => true,
    missed() {},
    canPanSideways: () => true,
    pixelScale: () => 2,
    toCanvas: ({ x, y }) => ({ x: x / 2, y: y / 2 }),
    targetAt: (kind) => under[kind],
    isClickable: () => !!(under.controls ?? under.grabs),
    press: (point, clicks) => log.push(`down ${at(point)}${clicks === 2 ? ' twice' : ''}`),
    mouse: (action, point) => log.push(`${action} ${at(point)}`),
    wheel: (_, dx, dy) => (dx || dy) && log.push(`wheel ${dx},${dy}`),
    pointedAt: () => log.push('pointed'),
    toggleZoom: () => log.push('zoom'),
    place: (point, client, scale) => log.push(`put ${at(point)} at ${at(client)} x${scale}`),
    pan(dx, dy) {
      const share = Math.min(1, room / Math.hypot(dx, dy));
      room -= share * Math.hypot(dx, dy);
      if (share) log.push(`pan ${dx * share},${dy * share}`);
      return { x: dx * (1 - share), y: dy * (1 - share) };
    },
    panAlong: (_, dy) => (log.push('along'), { x: 0, y: dy / 2 }),
    ...rest,
  };
  const gestures = recogniseGestures(surface);
  const hand = {
    surface,
    gestures,
    did: () => log.splice(0),
    down: (x, y, finger = 0) => gestures.down(finger, { x, y }, now),
    move: (x, y, finger = 0) => gestures.move(finger, { x, y }, now),
    up: (finger = 0) => gestures.up(finger, now),
    cancel: () => gestures.up(0, now, true),
    tap: (x, y) => (hand.down(x, y), hand.up()),
    wait(ms) {
      for (const end = now + ms; now < end;) (now++, t.mock.timers.tick(1));
    },
  };
  return hand;
}

const click = (place) => [`down ${place}`, `up ${place}`, 'pointed'];

test('a tap on a control clicks at once, where the finger came down', (t) => {
  const { down, move, up, did } = setUp(t, { under: { controls: BOX } });
  down(100, 100);
  move(107, 100);
  up();
  assert.deepEqual(did(), click('50,50'));
});

test('a second tap on a control is a double click, and a third begins again', (t) => {
  const { tap, wait, did } = setUp(t, { under: { controls: BOX } });
  for (let count = 0; count < 3; count++) (tap(100, 100), wait(249));
  const presses = did().filter((line) => line.startsWith('down'));
  assert.deepEqual(presses, ['down 50,50', 'down 50,50 twice', 'down 50,50']);
});

test('a tap off any control waits to see whether a second follows', (t) => {
  const { tap, wait, did } = setUp(t);
  tap(100, 100);
  wait(249);
  assert.deepEqual(did(), []);
  wait(1);
  assert.deepEqual(did(), click('50,50'));
});

test('a double tap off any control zooms, and never clicks', (t) => {
  const { tap, wait, did } = setUp(t);
  tap(100, 100);
  wait(200);
  tap(120, 100);
  wait(1000);
  assert.deepEqual(did(), ['zoom']);
});

test('quick taps in two places click both, in order', (t) => {
  const { tap, wait, did } = setUp(t);
  tap(100, 100);
  wait(50);
  tap(124, 100);
  wait(1000);
  assert.deepEqual(did(), [...click('50,50'), ...click('62,50')]);
});

test('a waiting tap that is sent early is sent once', (t) => {
  const { gestures, tap, wait, did } = setUp(t);
  tap(100, 100);
  gestures.sendWaitingTap();
  assert.deepEqual(did(), click('50,50'));
  gestures.sendWaitingTap();
  wait(1000);
  assert.deepEqual(did(), []);
});

test('a tap, a hold or a scroll that was aimed at an earlier picture does nothing', (t) => {
  const { surface, tap, down, move, wait, did } = setUp(t, { room: 0 });
  tap(100, 100);
  surface.view = () => 2;
  wait(1000);
  down(100, 100);
  surface.view = () => 3;
  wait(1000);
  move(100, 200);
  assert.deepEqual(did(), []);
});

test('a hold presses the button, and drags from there', (t) => {
  const { down, move, up, wait, did } = setUp(t);
  down(100, 100);
  wait(349);
  assert.deepEqual(did(), []);
  wait(1);
  move(100, 200);
  up();
  assert.deepEqual(did(), ['down 50,50', 'move 50,100', 'up 50,100']);
});

test('a cancelled touch clicks nothing, and releases what it held', (t) => {
  const { down, cancel, wait, did } = setUp(t, { under: { controls: BOX } });
  down(100, 100);
  cancel();
  wait(1000);
  assert.deepEqual(did(), []);
  down(100, 100);
  wait(350);
  cancel();
  assert.deepEqual(did(), ['down 50,50', 'up 50,50']);
});

const SIDEWAYS_DRAG = ['down 50,50', 'move 70,50', 'up 70,50'];
for (const [what, setting, expected] of [
  ['on a slider drags', { under: { grabs: BOX } }, SIDEWAYS_DRAG],
  ['on a narrow control drags', { under: { controls: { ...BOX, width: 80 } } }, SIDEWAYS_DRAG],
  ['on a wide control pans', { under: { controls: BOX } }, ['pan 40,0']],
  ['drags when there is nowhere to pan', { canPanSideways: () => false }, SIDEWAYS_DRAG],
  ['only pans for a watcher', { under: { grabs: BOX }, canPress: () => false }, ['pan 40,0']],
]) {
  test(`a sideways swipe ${what}`, (t) => {
    const { down, move, up, wait, did } = setUp(t, setting);
    down(100, 100);
    move(140, 100);
    wait(1000);
    up();
    assert.deepEqual(did(), expected);
  });
}

test('a swipe pans the picture to its edge, and then scrolls the page', (t) => {
  const { down, move, did } = setUp(t, { room: 25 });
  down(100, 300);
  move(100, 200);
  assert.deepEqual(did(), ['pan 0,-25', 'wheel 0,37.5']);
});

test('a swipe on a pane scrolls it by what is left after showing its end', (t) => {
  const { down, move, did } = setUp(t, { under: { panes: BOX } });
  down(100, 300);
  move(100, 200);
  assert.deepEqual(did(), ['along', 'wheel 0,25']);
});

test('a flick goes on, slows down and stops', (t) => {
  const { down, move, up, wait, did } = setUp(t, { room: 0 });
  down(100, 300);
  wait(20);
  move(100, 260);
  did();
  up();
  wait(2000);
  const steps = did().map((line) => Number(line.split(',')[1]));
  assert.ok(steps.every((step, index) => step > 0 && !(step >= steps[index - 1])));
  // 2 px a millisecond, dying away over 250 ms, on a picture at twice its size.
  const total = steps.reduce((sum, step) => sum + step);
  assert.ok(total > 230 && total < 250, `${total}`);
  wait(1000);
  assert.deepEqual(did(), []);
});

test('a touch stops a flick', (t) => {
  const { down, move, up, cancel, wait, did } = setUp(t);
  down(100, 300);
  move(100, 260);
  up();
  wait(3 * FRAME_MS);
  assert.equal(did().length, 4);
  down(100, 100);
  cancel();
  wait(1000);
  assert.deepEqual(did(), []);
});

test('two fingers zoom about the point between them, and one that stays pans', (t) => {
  const { down, move, up, wait, did } = setUp(t, { under: { controls: BOX } });
  down(100, 100);
  down(200, 100, 1);
  wait(1000);
  move(50, 100);
  move(250, 100, 1);
  up(1);
  move(60, 100);
  up();
  wait(1000);
  assert.deepEqual(did(), ['put 75,50 at 125,100 x3', 'put 75,50 at 150,100 x4', 'pan 10,0']);
});

test('a second finger ends a drag', (t) => {
  const { down, up, wait, did } = setUp(t);
  down(100, 100);
  wait(350);
  down(200, 100, 1);
  up();
  up(1);
  assert.deepEqual(did(), ['down 50,50', 'up 50,50']);
});
