// Approves or denies in place. It is a dialog, so that a moving queue cannot slide another request
// under the pointer, and an approval names the screenshot that was on screen.
import { byId } from '../dom.js';
import { holdToConfirm } from '../hold-button.js';
import { notice } from '../notice.js';
import { apiPath, linkToken, request, viewerAddress, viewerPath } from './api.js';
import { clock, pod, site } from './widgets.js';
import { on } from './state.js';

/** @import { Entry } from './feed.js' */

const dialog = /** @type {HTMLDialogElement} */ (byId('review'));
const image = /** @type {HTMLImageElement} */ (byId('shot'));
const note = /** @type {HTMLInputElement} */ (byId('note'));
const approve = /** @type {HTMLButtonElement} */ (byId('approve'));

/** @type {{ entry: Entry, shot?: number, answering?: boolean } | undefined} */
let current;

const say = (/** @type {string} */ text) => void (byId('review-fault').textContent = text);
const abandonHold = holdToConfirm(approve, () => answer('approved'), say);

/** @param {Entry} entry */
export function review(entry) {
  byId('review-action').textContent = entry.action ?? '';
  byId('review-reason').textContent = entry.reason;
  byId('elsewhere').setAttribute('href', viewerAddress(entry));
  note.value = '';
  say('');
  look(entry);
  dialog.showModal();
  dialog.querySelector('.body')?.scrollTo(0, 0);
}

/** @param {Entry} entry */
function showFacts(entry) {
  const facts = [site(entry), pod(entry.pod) || '', clock('left', entry.expiresAt)];
  byId('review-facts').replaceChildren(...facts);
}

/** @param {string} instead What stands in for the picture. */
function blank(instead) {
  abandonHold();
  approve.disabled = image.hidden = byId('elsewhere').hidden = true;
  URL.revokeObjectURL(image.src);
  image.removeAttribute('src');
  byId('no-shot').textContent = instead;
}

/** @param {Entry} entry */
async function look(entry) {
  const looking = (current = /** @type {NonNullable<typeof current>} */ ({ entry }));
  showFacts(entry);
  blank('Fetching the screenshot…');
  const reply = await request('GET', `${viewerPath(entry)}/screenshot`, {
    token: linkToken(entry),
  });
  if (current !== looking) return;
  if (reply.refusal) return fail(reply.refusal.message);
  image.src = URL.createObjectURL(reply.body);
  const fault = await image.decode().catch(() => 'The screenshot cannot be shown.');
  if (current !== looking) return;
  if (fault) return fail(fault);
  showFacts({ ...entry, origin: reply.headers.get('x-handoff-origin') ?? entry.origin });
  looking.shot = Number(reply.headers.get('x-handoff-shot'));
  byId('no-shot').textContent = '';
  approve.disabled = image.hidden = false;
}

/** @param {string} message */
function fail(message) {
  blank(message);
  byId('elsewhere').hidden = false;
}

/** @param {'approved' | 'denied'} outcome */
async function answer(outcome) {
  const asked = current;
  if (!asked || asked.answering) return;
  asked.answering = true;
  const body = { outcome, shot: asked.shot, note: note.value };
  const { refusal } = await request('POST', `${apiPath(asked.entry)}/answer`, { body });
  asked.answering = false;
  if (!refusal) notice(outcome === 'approved' ? 'Approved' : 'Denied');
  if (current !== asked) return refusal && notice(refusal.message);
  if (!refusal) return moveOn();
  say(refusal.message);
  if (refusal.code === 'page_changed') look(asked.entry);
}

function moveOn() {
  close();
  byId('next').focus();
}

function close() {
  current = undefined;
  blank('');
  dialog.close();
}

byId('deny').addEventListener('click', () => answer('denied'));
byId('review-close').addEventListener('click', close);
dialog.addEventListener('cancel', close);
image.addEventListener('click', () => byId('frame').classList.toggle('zoomed'));

on('left', ({ handoffId }) => {
  if (current?.entry.handoffId !== handoffId) return;
  if (!current.answering) notice('That request is no longer waiting');
  moveOn();
});
