// An approval: one screenshot, Deny, and Hold to approve. Approve works only while a picture is on
// screen and the whole request has been, and a new picture abandons a hold that began on the old.
// A rule's ask is about its request instead, which needs no picture.
import { answer } from './answer.js';
import { canvas, reset, stage } from './zoom.js';
import { isLive, on } from './connection.js';
import { byId } from './dom.js';
import { heldTitle, offerGrants, showHeld } from './held.js';
import { holdToConfirm } from './hold-button.js';
import { notice } from './notice.js';
import { readToEnd } from './read-to-end.js';
import { showRemarks } from './remarks.js';

/** @import { Incoming } from './messages.js' */

const approve = /** @type {HTMLButtonElement} */ (byId('approve'));

/** @type {Incoming['shot'] | undefined} */
let announced;
/** @type {number | undefined} The picture on screen, if it can be approved. */
let shown;
/** @type {number | undefined} The last one that could. */
let seen;
let isByRule = false;
let grant = offerGrants(byId('grant'));

const request = readToEnd(byId('request'), byId('request-end'), byId('read-on'), refresh);
const abandonHold = holdToConfirm(approve, confirm, notice);
byId('deny').addEventListener('click', () => answer('denied'));

function refresh() {
  approve.disabled = (shown === undefined && !isByRule) || !request.isRead;
  if (approve.disabled) abandonHold();
}

function confirm() {
  answer('approved', { shot: shown, grantMs: grant() });
  if (isLive() && !isByRule) notice('Checking that the page is still the same…');
}

on('hello', ({ ask, ...hello }) => {
  const action = ask ? heldTitle(ask) : (hello.action ?? '');
  const heading = byId('action');
  if (heading.textContent === action) return;
  heading.textContent = action;
  heading.classList.toggle('long', action.length > 90);
  isByRule = document.body.classList.toggle('by-rule', !!ask);
  showHeld(byId('held'), ask);
  grant = offerGrants(byId('grant'), ask);
  request.restart(heading);
});

on('shot', (shot) => {
  announced = shot;
  if (shot.id === shown) return;
  shown = undefined;
  refresh();
  if (seen === undefined || seen === shot.id) return;
  // It would cover the new picture.
  notice('');
  byId('changed').hidden = false;
  // It may be showing from the change before.
  byId('changed').animate({ opacity: [0.2, 1] }, 500);
});

on('binary', async ({ bytes }) => {
  const shot = announced;
  if (!shot) return;
  const image = shot.width ? await createImageBitmap(new Blob([bytes])) : undefined;
  if (shot !== announced) return;
  const hasDialog = shot.dialog !== undefined;
  byId('no-picture').hidden = !!image;
  byId('no-picture').textContent = hasDialog
    ? 'The browser could not take a picture of the page behind its dialog.'
    : 'The page does not answer. You can approve once its picture is here.';
  if (isByRule) byId('no-picture').textContent = 'There is no picture of the page.';
  canvas.hidden = !image;
  stage.classList.add('pictured');
  if (image) {
    const keepsZoom = shot.id === seen && canvas.width === image.width;
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext('2d')?.drawImage(image, 0, 0);
    canvas.ariaLabel = 'Screenshot of the page';
    if (!keepsZoom) reset(shot.width / image.width);
  }
  if (showRemarks(byId('remarks'), shot)) request.restart(byId('remarks'));
  if (image || hasDialog) shown = seen = shot.id;
  refresh();
});

on('unseated', () => (announced = undefined));
