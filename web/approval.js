// An approval: one screenshot, Deny, and Hold to approve. Only a picture that is on screen can be
// approved, and a new one abandons a hold that was begun on the old.
import { answer } from './answer.js';
import { canvas, reset } from './camera.js';
import { on } from './connection.js';
import { byId } from './dom.js';
import { holdToConfirm } from './hold.js';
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
  approve.disabled = true;
  abandonHold();
  if (shown !== undefined && shown !== shot.id) byId('changed').hidden = false;
});

on('binary', async (bytes) => {
  const shot = announced;
  if (!shot) return;
  const image = await createImageBitmap(new Blob([bytes]));
  if (shot !== announced || byId('viewer').hidden) return;
  canvas.width = image.width;
  canvas.height = image.height;
  canvas.getContext('2d')?.drawImage(image, 0, 0);
  canvas.ariaLabel = 'Screenshot of the page';
  reset(shot.width / image.width);
  shown = shot.id;
  approve.disabled = false;
});
