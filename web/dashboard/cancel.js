// Cancels a handoff, after asking.
import { byId } from '../dom.js';
import { notice } from '../notice.js';
import { apiPath, request } from './api.js';
import { subject } from './widgets.js';
import { on } from './state.js';

/** @import { Entry } from './feed.js' */

const dialog = /** @type {HTMLDialogElement} */ (byId('cancel'));

/** @type {Entry | undefined} */
let asked;

/** @param {Entry} entry */
export function askToCancel(entry) {
  asked = entry;
  byId('cancel-what').textContent = subject(entry);
  byId('cancel-effect').textContent =
    entry.via === 'operator' && entry.mode === 'takeover'
      ? 'Its link stops working, and the agent carries on.'
      : 'Its link stops working, and the agent is told that the step was not done.';
  dialog.showModal();
}

byId('cancel-no').addEventListener('click', () => dialog.close());
byId('cancel-yes').addEventListener('click', async () => {
  dialog.close();
  if (!asked) return;
  const reply = await request('DELETE', apiPath(asked));
  if (reply.refusal) return notice(reply.refusal.message);
  const { outcome } = JSON.parse(await reply.body.text());
  notice(outcome === 'cancelled' ? 'Cancelled' : `It had already ended as ${outcome}`);
});

on('left', ({ handoffId }) => handoffId === asked?.handoffId && dialog.close());
