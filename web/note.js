// The note that goes to the agent with the answer. A saved one outlives a reload.
import { on } from './connection.js';
import { byId, make } from './dom.js';
import { labelled, openSheet } from './sheet.js';
import { recall, remember } from './storage.js';

const MAX_NOTE_CHARS = 4096;

let note = '';
/** @type {HTMLTextAreaElement | undefined} */
let draft;

/** @param {string} text */
function save(text) {
  note = text;
  remember('note', note);
  byId('note').classList.toggle('marked', !!note);
}

/** A note that is still open is plainly meant to go too. */
export const noteToSend = () => (draft?.isConnected ? draft.value : note).trim() || undefined;

save(recall('note'));
on('ended', () => save(''));
on('dead', () => save(''));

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
      if (accepted) save(box.value.trim());
    },
  });
});
