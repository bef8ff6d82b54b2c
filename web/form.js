// Keeps the form up to date, sends it, and shows what came of that. It also switches between the
// form and the picture's own controls.
import { isLive, on, send } from './connection.js';
import { isTouch } from './device.js';
import { byId } from './dom.js';
import { dropForm, focusForm, forgetValues, hasDraft, isFormOpen } from './form-view.js';
import { openForm, setPending, showForm, state, write } from './form-view.js';
import { notice } from './notice.js';
import { remember } from './storage.js';
import { box, mask } from './typing.js';
import { stage } from './zoom.js';

/** @import { Form, Incoming } from './messages.js' */

const { classList } = document.body;

/** What handback last said that the page has. @type {Form | undefined} */
let offered = state.form;
/** Whether this socket has said. One that has never had a form to tell of does not. */
let hasHeard = false;
let hasPassed = false;
let isPointing = false;
let hasWarned = false;
/** A Hand back that waits for the result. @type {(() => void) | undefined} */
let afterResult;

/** Shows what is on offer. While an answer is on its way, its form stays. */
function refresh() {
  if (state.pending || isPointing) return;
  hasPassed &&= !offered;
  const wasOpen = isFormOpen();
  if (offered) showForm(offered);
  else dropForm();
  byId('form').classList.toggle('passed', hasPassed);
  if (!offered && !hasPassed) openForm(false);
  if (wasOpen && !isFormOpen() && !isTouch()) box.focus({ preventScroll: true });
  byId('use-form').hidden = !offered || isFormOpen();
}

/** @param {boolean} prefersPicture */
function prefer(prefersPicture) {
  state.prefersPicture = prefersPicture;
  remember('controls', prefersPicture ? 'picture' : '');
}

function leaveForm() {
  if (!isFormOpen()) return;
  // After a pass there is no form to turn down, and the next is welcome.
  prefer(!hasPassed);
  hasPassed = false;
  openForm(false);
  byId('use-form').hidden = !offered;
}

/** @param {Incoming['formResult']} reply */
function showResult({ formId, result, message }) {
  if (formId !== state.pending?.formId) return;
  const wasChoice = !!state.pending.choice;
  const handBack = afterResult;
  afterResult = undefined;
  hasWarned = false;
  hasPassed = result === 'passed' && isFormOpen();
  setPending();
  if (result === 'refused') forgetValues((id) => id.startsWith('code'));
  else if (result && !wasChoice) forgetValues();
  refresh();
  if (result === 'passed') {
    write(byId('form-status'), 'The page has let you through. You can hand back.');
    if (hasPassed) byId('hand-back').focus();
    return handBack?.();
  }
  const fallback = {
    refused: 'The page did not accept that.',
    unknown: wasChoice
      ? 'The page has moved on.'
      : 'That was sent. See the picture for what came of it.',
    next: '',
  }[result ?? 'next'];
  if (!isFormOpen()) return notice(message ?? fallback);
  write(byId('form-message'), message ?? fallback);
  if (result !== 'unknown') focusForm();
}

/**
 * Hands back, but not past a form that is on its way, nor by accident past one that was never sent.
 * @param {() => void} handBack
 */
export function afterForm(handBack) {
  if (state.pending) {
    afterResult = handBack;
    notice('Handing back once the page has accepted the form…');
  } else if (isFormOpen() && state.form && hasDraft() && !hasWarned) {
    hasWarned = true;
    write(
      byId('form-message'),
      'You have not sent this. Press Send, or Hand back again to leave it.',
    );
  } else {
    handBack();
  }
}

state.deliver = () => {
  if (!state.pending) return;
  write(byId('form-status'), isLive() ? 'Sending…' : 'This will be sent once you are connected.');
  send({ type: 'submitForm', ...state.pending });
};

on('hello', () => (hasHeard = false));
on('form', ({ form }) => {
  [offered, hasHeard] = [form, true];
  refresh();
});
on('caughtUp', () => {
  if (!hasHeard) offered = undefined;
  refresh();
  state.deliver();
});
on('formResult', showResult);
on('unseated', () => {
  [offered, afterResult, hasPassed] = [undefined, undefined, false];
  setPending();
  forgetValues();
  refresh();
});

// A press on the picture goes to the page as ever. The layout changes only once it is over, or the
// picture would move from under it. Meanwhile the typing box must be able to take the focus.
stage.addEventListener('pointerdown', () => {
  isPointing = true;
  classList.toggle('leaving', isFormOpen());
});
for (const type of ['pointerup', 'pointercancel']) {
  addEventListener(type, () => {
    if (!isPointing) return;
    // The mouse's own `mouseup` follows at once.
    requestAnimationFrame(() => {
      if (classList.contains('leaving')) leaveForm();
      classList.remove('leaving');
      isPointing = false;
      refresh();
    });
  });
}
// Nor does a form take the keyboard from someone who is typing into the page.
for (const type of ['keydown', 'input']) {
  box.addEventListener(type, () => state.prefersPicture || prefer(true));
}
byId('keyboard').addEventListener('click', leaveForm, true);
byId('use-form').addEventListener('click', () => {
  mask();
  prefer(false);
  openForm(true);
  refresh();
  focusForm();
});
