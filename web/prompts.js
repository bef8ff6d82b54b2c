// What the remote browser would draw outside the page: dialogs, drop-downs, pickers, HTTP sign-in and
// the file chooser. Each is headed by the origin that asks. What the person has entered or answered
// outlives the socket, and is used when the same prompt comes back on the next one.
import { guardAgainstRepeats } from './repeated-press.js';
import { choiceList } from './select-list.js';
import { on, send } from './connection.js';
import { button, make } from './dom.js';
import { showOrigin } from './origin.js';
import { labelled, openSheet, quoted } from './sheet.js';
import { stopUpload, upload } from './upload.js';

/** @import { Account, FileAsk, Prompt, ReplyValues } from './messages.js' */

/**
 * @typedef {object} Form
 * @property {string} verb Follows the origin in the heading.
 * @property {(Node | false)[]} body
 * @property {string} [ok]
 * @property {() => ReplyValues} [values] The rest of the reply.
 */

/** @type {{ id: number, sheet: ReturnType<typeof openSheet>, answer?: () => void } | undefined} */
let current;

/** What was last given at an HTTP sign-in, so that only the password need be typed again. */
let lastUsername = '';

/** @param {() => void} answer */
function answerWith(answer) {
  if (current) current.answer = answer;
  answer();
}

/** @param {Record<string, unknown>} properties */
const input = (properties) =>
  make('input', { autocapitalize: 'off', spellcheck: false, ...properties });

/**
 * @param {FileAsk & { id: number }} prompt
 * @returns {Form}
 */
function fileForm({ id, accept, multiple, maxBytes }) {
  const limit = `Up to ${+(maxBytes / 1e6).toFixed(1)} MB`;
  const chooser = input({ type: 'file', accept, multiple, autofocus: true });
  const progress = make('progress', { hidden: true, 'aria-label': 'Sending' });
  const problem = make('p', { className: 'danger', role: 'alert' });
  chooser.onchange = () => {
    const files = [...(chooser.files ?? [])];
    const tooLarge = new Blob(files).size > maxBytes;
    problem.textContent = tooLarge ? `Too large. ${limit} can be sent.` : '';
    if (tooLarge || !files.length) return;
    answerWith(() =>
      upload(id, files, progress).catch(() => {
        problem.textContent = 'That file could not be read.';
      }),
    );
  };
  const caption = `${limit}, sent as soon as you choose`;
  return { verb: 'asks for a file', body: [labelled(caption, chooser), progress, problem] };
}

/**
 * @param {{ realm: string, refused: boolean }} prompt
 * @returns {Form}
 */
function signInForm({ realm, refused }) {
  const value = refused ? lastUsername : '';
  const username = input({ autocomplete: 'username', value, autofocus: !value });
  const password = input({
    type: 'password',
    autocomplete: 'current-password',
    autofocus: !!value,
  });
  const problem = make('p', { className: 'danger', role: 'alert' }, 'Wrong username or password.');
  const fields = [labelled('Username', username), labelled('Password', password)];
  return {
    verb: 'asks you to sign in',
    body: [refused && problem, !!realm && quoted(realm), ...fields],
    ok: 'OK',
    values: () => ({ username: (lastUsername = username.value), password: password.value }),
  };
}

/**
 * @param {Account[]} accounts
 * @returns {Form}
 */
function accountsForm(accounts) {
  let choice = 0;
  const choices = accounts.map(({ name, email, provider }, position) => {
    const choose = button('', () => ((choice = position), current?.sheet.finish(true)), 'account');
    choose.append(make('span', { dir: 'auto' }, name), make('small', { dir: 'auto' }, email));
    choose.append(showOrigin(make('small'), provider));
    return choose;
  });
  const words = accounts.length
    ? 'The site gets the name, email address and picture of the account that you choose.'
    : "The browser has no account to offer. Choose the site's other way to sign in.";
  const body = [...choices, make('p', {}, words)];
  return { verb: 'asks for an account', body, values: () => ({ choice }) };
}

/**
 * @param {Prompt} prompt
 * @returns {Form}
 */
function formFor(prompt) {
  switch (prompt.kind) {
    case 'alert':
    case 'confirm':
      return { verb: 'says', body: [quoted(prompt.message)], ok: 'OK' };
    case 'beforeunload': {
      const body = [make('p', {}, 'Leave this page? Changes that you made may not be saved.')];
      return { verb: 'asks', body, ok: 'OK' };
    }
    case 'prompt': {
      const box = input({ value: prompt.value, autofocus: true, 'aria-label': 'Your answer' });
      box.select();
      const values = () => ({ text: box.value });
      return { verb: 'asks', body: [quoted(prompt.message), box], ok: 'OK', values };
    }
    case 'picker': {
      const { label, inputType: type, value, min, max, step } = prompt;
      const box = input({ type, min, max, step, value, autofocus: true });
      const values = () => ({ text: box.value });
      return { verb: 'asks', body: [labelled(label || 'Choose', box)], ok: 'OK', values };
    }
    case 'auth':
      return signInForm(prompt);
    case 'accounts':
      return accountsForm(prompt.accounts);
    case 'select': {
      const { parts, chosen } = choiceList(prompt, () => current?.sheet.finish(true));
      return {
        verb: 'asks you to choose',
        body: [!!prompt.label && quoted(prompt.label), ...parts],
        ok: prompt.multiple ? 'OK' : undefined,
        values: () => (prompt.multiple ? { choices: chosen() } : { choice: chosen()[0] }),
      };
    }
    case 'file':
      return fileForm(prompt);
  }
}

function forget() {
  stopUpload();
  current?.sheet.close();
  current = undefined;
}

on('prompt', (prompt) => {
  const { id } = prompt;
  if (current?.id === id) {
    current.sheet.show(true);
    return current.answer?.();
  }
  forget();
  const { verb, body, ok, values } = formFor(prompt);
  const sheet = openSheet({
    title: make('span', {}, showOrigin(make('span'), prompt.origin), ` ${verb}`),
    body,
    ok,
    cancel: prompt.kind === 'alert' ? undefined : 'Cancel',
    onClose(accept) {
      const reply = { id, accept, ...(accept && values?.()) };
      stopUpload();
      answerWith(() => send({ type: 'reply', ...reply }));
    },
  });
  current = { id, sheet };
  guardAgainstRepeats(sheet.dialog);
});

on('promptClosed', ({ id }) => id === current?.id && forget());
// The prompt may have closed while there was no socket to say so.
on('hello', () => current?.sheet.show(false));
on('unseated', forget);
