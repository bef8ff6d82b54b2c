// Approves or denies in place. It is a dialog, so that a moving queue cannot slide another request
// under the pointer, and an approval names the screenshot that was on screen. Only the operator's
// own answer closes it: after any other ending they may still be typing.
import { byId } from '../dom.js';
import { heldCaption, heldTitle, offerGrants, showHeld } from '../held.js';
import { holdToConfirm } from '../hold-button.js';
import { notice } from '../notice.js';
import { apiPath, request } from './api.js';
import { picture } from './review-picture.js';
import { takeSeat } from './review-seat.js';
import { isApprover } from './roles.js';
import { clock, isUrgent, outcomeOf, pod, site } from './widgets.js';
import { now, on, state } from './state.js';

/** @import { Entry } from './feed.js' */

/** An approval that has not counted after this long never will, however late it arrives. */
const APPROVAL_MS = 15_000;
/** How far this page may be out about handback's time. */
const SKEW_MS = 2000;
const CHANGED = 'The page has changed. Look again before you answer.';
const SENDING = { approved: 'Checking the page and approving…', denied: 'Denying…' };

const dialog = /** @type {HTMLDialogElement} */ (byId('review'));
const note = /** @type {HTMLInputElement} */ (byId('note'));
const approve = /** @type {HTMLButtonElement} */ (byId('approve'));
const deny = /** @type {HTMLButtonElement} */ (byId('deny'));

/**
 * @typedef {object} Review
 * @property {Entry} entry
 * @property {ReturnType<typeof takeSeat>} seat
 * @property {{ outcome: 'approved' | 'denied', stop: AbortController }} [sending]
 * @property {boolean} [isOver]
 */

/** @type {Review | undefined} */
let current;
let factsShown = '';
let grant = offerGrants(byId('grant'));

const say = (/** @type {string} */ text) => void (byId('review-fault').textContent = text);
const abandonHold = holdToConfirm(approve, () => answer('approved'), say);

/** @param {Entry} entry */
export function review(entry) {
  const ask = entry.rule ? entry : undefined;
  byId('review-asks').textContent = ask ? heldCaption(ask) : 'The agent asks to';
  byId('review-action').textContent = ask ? heldTitle(ask) : (entry.action ?? '');
  byId('review-reason').textContent = ask ? '' : entry.reason;
  showHeld(byId('held'), ask);
  grant = offerGrants(byId('grant'), ask);
  byId('shared').hidden = byId('more-time').hidden = true;
  approve.hidden = !isApprover(entry);
  byId('review-approvers').hidden = isApprover(entry);
  byId('review-approvers').textContent =
    `Only ${entry.approvers?.join(' or ')} may approve this${state.me.person ? '' : ', after signing in'}.`;
  note.value = '';
  say('');
  const seat = takeSeat(entry, {
    onSeat: (isTaken) => (byId('shared').hidden = !isTaken),
    onTime: (canExtend) => (byId('more-time').hidden = !canExtend),
    onShot(id) {
      if (id > (picture.shot()?.id ?? Infinity)) lookAgain();
    },
  });
  current = { entry, seat };
  dialog.showModal();
  picture.reset();
  picture.load(entry);
}

function lookAgain() {
  if (!current || current.isOver) return;
  if (!current.sending) say(CHANGED);
  picture.reveal();
  picture.load(current.entry);
}

function render() {
  if (!current) return;
  const { entry, sending, isOver = false } = current;
  approve.disabled = !picture.canApprove(entry) || !!sending || isOver;
  deny.disabled = isOver;
  if (approve.disabled) abandonHold();
  const { expiresAt } = state.pending.get(entry.handoffId) ?? entry;
  const origin = picture.shot()?.origin ?? entry.origin;
  byId('hurry').hidden = isOver || !isUrgent(expiresAt);
  byId('review-time').hidden = isOver;
  if (factsShown === (factsShown = [origin, entry.pod, expiresAt].join())) return;
  byId('review-facts').replaceChildren(site({ ...entry, origin }), pod(entry.pod) || '');
  byId('review-left').replaceChildren(clock('left', expiresAt));
}

/**
 * A denial goes at once, even while an approval is on its way.
 * @param {'approved' | 'denied'} outcome
 */
async function answer(outcome) {
  const asked = current;
  if (!asked || asked.sending?.outcome === 'denied') return;
  asked.sending?.stop.abort();
  const sending = (asked.sending = { outcome, stop: new AbortController() });
  say(asked.entry.rule && outcome === 'approved' ? 'Approving…' : SENDING[outcome]);
  render();
  const [shot, notAfter] = [picture.shot()?.id, Math.round(now() + APPROVAL_MS)];
  const query = outcome === 'approved' ? `?notAfter=${notAfter}` : '';
  const { refusal } = await request('POST', `${apiPath(asked.entry)}/answer${query}`, {
    body: {
      outcome,
      shot,
      note: note.value,
      grantMs: outcome === 'approved' ? grant() : undefined,
    },
    signal: sending.stop.signal,
  });
  const isUnknown = !!refusal && (!refusal.code || refusal.code === 'browser_unusable');
  if (isUnknown && outcome === 'approved' && current === asked && asked.sending === sending) {
    say(`${refusal.message} Waiting to learn whether your approval counted…`);
    await new Promise((resolve) => setTimeout(resolve, notAfter + SKEW_MS - now()));
  }
  if (asked.sending !== sending) return;
  asked.sending = undefined;
  if (!refusal) return finish(asked, outcome);

  const doubt =
    outcome === 'approved'
      ? 'If your approval has not counted by now, it never will.'
      : 'Your denial may not have arrived. Try again.';
  const message = isUnknown ? `${refusal.message} ${doubt}` : refusal.message;
  if (current !== asked) return notice(message);
  render();
  if (refusal.code !== 'page_changed') return say(message);
  say(CHANGED);
  if (picture.shot()?.id === shot) lookAgain();
}

/**
 * @param {Review} asked
 * @param {string} outcome
 */
function finish(asked, outcome) {
  asked.isOver = true;
  notice(outcome === 'approved' ? 'Approved' : 'Denied');
  if (current === asked) close();
}

function close() {
  if (!current) return;
  const { isOver } = current;
  current.seat.leave();
  current = undefined;
  picture.blank('');
  dialog.close();
  // Not a button, which a second Enter would press.
  if (isOver) byId('waiting-title').focus({ preventScroll: true });
}

picture.listen(render);
setInterval(render, 1000);
deny.addEventListener('click', () => answer('denied'));
byId('more-time').addEventListener('click', () => current?.seat.extend());
byId('review-close').addEventListener('click', close);
dialog.addEventListener('cancel', close);

on('change', () => (state.connection === 'signedOut' ? close() : render()));
on('left', (entry) => {
  if (current?.entry.handoffId !== entry.handoffId) return;
  const { sending } = current;
  current.isOver = true;
  current.sending = undefined;
  if (sending?.outcome === entry.outcome && entry.by === 'operator') {
    return finish(current, entry.outcome);
  }
  current.seat.leave();
  byId('shared').hidden = true;
  picture.blank('This request is no longer waiting.');
  if (entry.outcome === 'pending') return say('It has left the queue, and its outcome is unknown.');
  const { name, by } = outcomeOf(entry);
  say(`${sending ? 'Too late. ' : ''}${name}${by ? ` by ${by}` : ''}.`);
});
