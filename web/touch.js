// Joins the stage's touch events to gestures.js, and gestures.js to the picture and the remote page.
import { canPanSideways, pan, panAlong, pixelScale, place } from './zoom.js';
import { stage, toCanvas, toggleZoom } from './zoom.js';
import { byId, prevent } from './dom.js';
import { stopFraming } from './auto-zoom.js';
import { recogniseGestures } from './gestures.js';
import { canPoint, isOnPage, mouse, remote, wheel } from './pointer.js';
import { fieldAt, targetAt } from './targets.js';
import { aboutToPress, pointedAt } from './typing.js';

/** @import { Point } from './messages.js' */

export const surface = {
  ...{ canPanSideways, pan, panAlong, pixelScale, place, toCanvas, toggleZoom },
  ...{ mouse, wheel, pointedAt, targetAt },
  view: () => remote.view(),
  canPress: (/** @type {Point} */ point) => canPoint() && isOnPage(point),
  /** A tap that cannot be sent still says which field the typing that follows is meant for. */
  missed(/** @type {Point} */ point) {
    if (!remote.canDrive || canPoint() || !isOnPage(point)) return;
    aboutToPress(point, 'finger');
    pointedAt(point);
  },
  isClickable: (/** @type {Point} */ point) =>
    remote.canDrive &&
    !!(fieldAt(point) ?? targetAt('controls', point) ?? targetAt('grabs', point)),
  /**
   * Presses the remote mouse button, and shows at once that it has.
   * @type {(point: Point, clicks?: number) => void}
   */
  press(point, clicks) {
    aboutToPress(point, 'finger');
    mouse('move', point);
    mouse('down', point, { clicks });
    const ripple = byId('ripple');
    ripple.style.translate = `${point.x}px ${point.y}px`;
    ripple.animate({ opacity: [0.6, 0], scale: [0.4, 1] }, 400);
  },
};
const gestures = recogniseGestures(surface);

stage.addEventListener('pointerdown', (event) => {
  if (event.pointerType === 'mouse') return;
  // Stops the mouse events that the browser would make of this touch.
  event.preventDefault();
  gestures.down(event.pointerId, { x: event.clientX, y: event.clientY }, event.timeStamp);
  stopFraming();
});
stage.addEventListener('pointermove', ({ pointerId, clientX, clientY, timeStamp }) =>
  gestures.move(pointerId, { x: clientX, y: clientY }, timeStamp),
);
stage.addEventListener('pointerup', (e) => gestures.up(e.pointerId, e.timeStamp));
stage.addEventListener('pointercancel', (e) => gestures.up(e.pointerId, e.timeStamp, true));
// A tap that is waiting for a second must not be overtaken by whatever the person does next.
for (const type of ['pointerdown', 'keydown']) {
  addEventListener(type, (event) => event.target === stage || gestures.sendWaitingTap(), true);
}
// Or iOS shows its magnifier on a hold, and takes the focus from the keyboard after a tap.
stage.addEventListener('touchstart', prevent, { passive: false });
