// An approval: one screenshot, Deny, and Hold to approve. Only a picture that is on screen can be
// approved, and a new one abandons a hold that was begun on the old.
import { answer } from './answer.js';
import { canvas, reset, stage } from './zoom.js';
import { on } from './connection.js';
import { byId } from './dom.js';
import { holdToConfirm } from './hold-button.js';
import { notice } from './notice.js';

/** @import { Incoming } from './messages.js' */

const approve = /** @type {HTMLButtonElement} */ (byId('approve'));

/** @type {Incoming['shot'] | undefined} */
let announced;
/** @type {number | undefined} */
let shown;

const abandonHold = holdToConfirm(approve, () => answer('approved', shown), notice);
byId('deny').addEventListener('click', () => answer('denied'));

on('hello', ({ action }) => {
  const heading = byId('action');
  heading.textContent = action ?? '';
  heading.classList.toggle('long', heading.textContent.length > 90);
});

on('shot', (shot) => {
  announced = shot;
  // The same id is only a fresher picture of the same page.
  if (shot.id === shown) return;
  approve.disabled = true;
  abandonHold();
  byId('changed').hidden = shown === undefined;
});

on('binary', async (bytes) => {
  const shot = announced;
  if (!shot) return;
  // A page with a dialog open cannot be captured, but the person may still answer.
  const image = shot.width ? await createImageBitmap(new Blob([bytes])) : undefined;
  if (shot !== announced) return;
  byId('no-picture').hidden = !!image;
  canvas.hidden = !image;
  stage.classList.add('pictured');
  if (image) {
    const keepsZoom = shot.id === shown && canvas.width === image.width;
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext('2d')?.drawImage(image, 0, 0);
    canvas.ariaLabel = 'Screenshot of the page';
    if (!keepsZoom) reset(shot.width / image.width);
  }
  shown = shot.id;
  approve.disabled = false;
});

on('unseated', () => (announced = undefined));
