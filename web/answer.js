// The person's answer. One that is given while there is no socket is sent on the next. A denial
// outlives a reload too, and is sent even if someone else has the seat by then.
import { isLive, on, send, write } from './connection.js';
import { noteToSend } from './note.js';
import { lastingNotice, notice } from './notice.js';
import { recall, remember } from './storage.js';
import { uploadInProgress } from './upload.js';

/** @import { Outcome, Outgoing } from './messages.js' */

/** @typedef {Outgoing & { type: 'answer' }} Answer */

/** @type {Answer | undefined} */
let pending;
/** @type {Promise<boolean> | undefined} The upload that a Hand back waits for. */
let uploading;
/** @type {Outcome | undefined} */
let given;

/** What the person answered, unless they have been told that it was refused. */
export const givenAnswer = () => given;

function showProgress() {
  let text = '';
  if (pending && !isLive()) {
    text = 'Your answer will be sent as soon as the connection is back. Keep this page open.';
  } else if (pending) {
    text =
      uploading && uploadInProgress()
        ? 'Handing back once the file is sent…'
        : 'Sending your answer…';
  }
  lastingNotice('answer', text);
}

/** @param {Answer | undefined} message */
function setPending(message) {
  pending = message;
  remember('denial', message?.outcome === 'denied' ? JSON.stringify(message) : '');
  showProgress();
}

function withdraw() {
  given = undefined;
  setPending(undefined);
}

async function deliver() {
  const message = pending;
  const isComplete = !uploading || (await uploading);
  if (!message || message !== pending) return;
  showProgress();
  if (isComplete) return send(message);
  withdraw();
  notice('The file was not sent, so you have not handed back yet.');
}

/**
 * @param {Outcome} outcome
 * @param {{ shot?: number, grantMs?: number }} [approval]
 */
export function answer(outcome, approval) {
  given = outcome;
  uploading = outcome === 'resolved' ? uploadInProgress() : undefined;
  setPending({ type: 'answer', outcome, ...approval, note: noteToSend() });
  deliver();
}

const isDenial = () => pending?.outcome === 'denied';

if (recall('denial')) {
  given = 'denied';
  setPending(JSON.parse(recall('denial')));
}

on('live', showProgress);
// A reply to a prompt, or a file, that the last socket lost must go first.
on('caughtUp', deliver);
on('hello', () => {
  given = pending?.outcome;
  if (isDenial()) deliver();
});
on('busy', () => (pending && isDenial() ? write(pending) : setPending(undefined)));
on('replaced', () => isDenial() || setPending(undefined));
on('ended', () => setPending(undefined));
on('dead', () => setPending(undefined));
// Other codes are about other messages.
on('refused', ({ code }) => pending && /stale|invalid/.test(code) && withdraw());
