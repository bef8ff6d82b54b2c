// The box that the person types into, and its label. Keyboards on phones report no keys (Android
// sends code 229 for all), so typing is read from how the box's text changes. The box holds only
// what was typed into the present field, and is masked unless that is known to be no password.
import { on, sendTyping } from './connection.js';
import { isTouch } from './device.js';
import { byId } from './dom.js';
import { follow, followNext } from './auto-zoom.js';
import { notice } from './notice.js';
import { showOrigin } from './origin.js';
import { fieldAt } from './targets.js';
import { edits } from './text-edits.js';

/** @import { Field, Point } from './messages.js' */

const MAX_TEXT_CHARS = 16_384;
/** The focus is nowhere for a moment when a page replaces one field with the next. */
const CLOSE_AFTER_MS = 500;
const FOCUS_AFTER_TAP_MS = 3000;
/** @type {Record<string, string>} */
const INPUT_MODES = { email: 'email', tel: 'tel', url: 'url', number: 'decimal', search: 'search' };

export const box = /** @type {HTMLInputElement} */ (byId('keys'));
const bar = byId('typing');

/** The part of the box's text that the page has been sent. */
let sent = '';
/** @type {Field | undefined} */
let focused;
let tappedAt = -Infinity;
let closeTimer = 0;

/** @param {string} key */
export const pressKey = (key) => sendTyping({ type: 'key', action: 'press', key });

/** @param {string} text */
export function typeText(text) {
  if ([...text].length > MAX_TEXT_CHARS) return notice('That is too much text to paste at once');
  // A lone surrogate is not JSON that handback can read.
  if (text) sendTyping({ type: 'text', text: text.replace(/\p{Surrogate}/gu, '\ufffd') });
  follow();
}

/** Sends whatever the box holds that the page has not had, a word still being composed too. */
export function flush() {
  const { backspaces, text } = edits(sent, box.value);
  sent = box.value;
  for (let count = 0; count < backspaces; count++) pressKey('Backspace');
  if (backspaces || text) typeText(text);
}

/** Starts afresh, because the page's caret is no longer at the end of what the box holds. */
export function empty() {
  flush();
  box.value = sent = '';
}

/** The focus may be on its way to a password field, and typing can be faster than the news. */
export function focusMayMove() {
  empty();
  box.classList.add('masked');
}

/**
 * Makes the box ask for the keyboard and the suggestions that the remote field would get.
 * @param {Field | undefined} field
 */
function imitate(field) {
  const secret = field?.secret && !/one-time-code|cc-/.test(field.autocomplete);
  const type = secret || field?.inputType === 'password' ? 'password' : 'text';
  if (box.type !== type) empty();
  const attributes = {
    type,
    inputmode:
      field?.inputMode.replace('none', '') || INPUT_MODES[field?.inputType ?? ''] || 'text',
    autocomplete: field?.autocomplete || (type === 'password' ? 'current-password' : 'off'),
    enterkeyhint: field?.enterKeyHint || (field?.multiline ? 'enter' : 'go'),
  };
  for (const [name, value] of Object.entries(attributes)) {
    // Android restarts its keyboard on every write, even of the same value.
    if (box.getAttribute(name) !== value) box.setAttribute(name, value);
  }
  box.classList.toggle('masked', !field);
  byId('field-name').textContent = field ? field.label || 'Text field' : 'The page';
}

/** iOS opens its keyboard only when this is called from inside a tap. */
export function openKeyboard() {
  clearTimeout(closeTimer);
  bar.classList.add('open');
  // Android's Back button hides the keyboard but leaves the focus, and then focus() does nothing.
  if (isTouch() && !document.body.classList.contains('cramped')) box.blur();
  box.focus({ preventScroll: true });
  bar.classList.add('open');
}

/**
 * The person has clicked or tapped the page.
 * @param {Point} point
 */
export function pointedAt(point) {
  const field = fieldAt(point);
  focusMayMove();
  tappedAt = performance.now();
  if (field) imitate(field);
  if (field || !isTouch()) openKeyboard();
  if (field) follow(field);
  else followNext();
}

on('focus', ({ field, origin }) => {
  const left = focused && !field;
  focused = field;
  if (left) empty();
  imitate(field);
  showOrigin(byId('field-origin'), origin);
  if (field) {
    clearTimeout(closeTimer);
    bar.classList.add('open');
    const wanted = performance.now() - tappedAt < FOCUS_AFTER_TAP_MS;
    if (wanted) box.focus({ preventScroll: true });
  } else if (left && isTouch()) {
    closeTimer = window.setTimeout(() => {
      box.blur();
      bar.classList.remove('open');
    }, CLOSE_AFTER_MS);
  }
});

on('unseated', () => (box.value = sent = ''));

box.addEventListener('input', (event) => {
  // Android composes plain words too, and those must show as they are typed. An IME's
  // half-made characters wait until they are chosen.
  const { isComposing, data } = /** @type {InputEvent} */ (event);
  if (isComposing && !(isTouch() && /^[ -~]*$/.test(data ?? ''))) return;
  if (isTouch()) flush();
  else empty();
});
box.addEventListener('compositionend', () => (isTouch() ? flush() : empty()));
box.addEventListener('paste', (event) => {
  // The box would drop the line breaks.
  event.preventDefault();
  empty();
  typeText(event.clipboardData?.getData('text/plain') ?? '');
});
box.addEventListener('blur', () => {
  flush();
  bar.classList.toggle('open', !!focused);
});
byId('keyboard').addEventListener('click', openKeyboard);
