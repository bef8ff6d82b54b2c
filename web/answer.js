// The person's answer, and the note that goes with it. An answer that is given while there is no
// socket is sent on the next one.
import { isLive, on, send } from './connection.js';
import { byId, make } from './dom.js';
import { notice } from './notice.js';
import { labelled, openSheet } from './sheet.js';

/** @import { Outcome, Outgoing } from './messages.js' */

const MAX_NOTE_CHARS = 4096;

let note = '';
/** @type {HTMLTextAreaElement | undefined} */
let draft;
/** @type {Outgoing | undefined} */
let pending;

/**
 * @param {Outcome} outcome
 * @param {number} [shot]
 */
export function answer(outcome, shot) {
  // A note that is still open was plainly meant to go too.
  const text = (draft?.isConnected ? draft.value : note).trim();
  pending = { type: 'answer', outcome, shot, note: text || undefined };
  send(pending);
  if (!isLive()) notice('Your answer will be sent as soon as the connection is back');
}

on('hello', () => pending && send(pending));
for (const type of /** @type {const} */ (['refused', 'unseated'])) {
  on(type, () => (pending = undefined));
}

byId('note').addEventListener('click', () => {
  if (draft?.isConnected) return draft.focus();
  const box = make('textarea', {
    value: note,
    rows: 3,
    maxLength: MAX_NOTE_CHARS,
    autofocus: true,
  });
  draft = box;
  openSheet({
    title: 'Note for the agent',
    body: [labelled('Sent with your answer. The agent reads it, so leave out secrets.', box)],
    ok: 'Save',
    cancel: 'Cancel',
    onClose(accepted) {
      if (accepted) note = box.value.trim();
      byId('note').classList.toggle('marked', !!note);
    },
  });
});
