// The box that the person types into, and its label. Keyboards on phones report no keys (Android
// sends code 229 for all), so typing is read from how the box's text changes. The box holds only
// what the present field has taken, and is masked unless that is known to be no password.
import { trackAim } from './aim.js';
import { on, sendTyping } from './connection.js';
import { isTouch } from './device.js';
import { byId, prevent } from './dom.js';
import { follow, followNext } from './auto-zoom.js';
import { notice } from './notice.js';
import { showOrigin } from './origin.js';
import { fieldAt } from './targets.js';
import { edits, isHalfMade } from './text-edits.js';

/** @import { Field, Point, Typing } from './messages.js' */

const MAX_TEXT_CHARS = 16_384;
/** The focus is nowhere for a moment when a page replaces one field with the next. */
const CLOSE_AFTER_MS = 500;
const FOCUS_AFTER_TAP_MS = 3000;
/** @type {Record<string, string>} */
const INPUT_MODES = { email: 'email', tel: 'tel', url: 'url', number: 'decimal', search: 'search' };
const LOST = 'Your typing is not reaching its field. Select the field and type it again.';
const MISSED = 'Your last tap or click did not reach the page.';

export const box = /** @type {HTMLInputElement} */ (byId('keys'));
const bar = byId('typing');
const aim = trackAim(sendTyping);

/** The part of the box's text that the page has been sent. */
let sent = '';
/** The field that the box stands for. @type {Field | undefined} */
let shown;
let focusOrigin = '';
let shielded = false;
let tappedAt = -Infinity;
let closeTimer = 0;

/** Sends typing to the field that the box names. @param {Typing} message */
export function sendToField(message) {
  if (!aim.type(message)) {
    box.value = sent = '';
    notice(LOST);
  }
  showPrivacy();
}

/** @param {string} key */
export const pressKey = (key) => sendToField({ type: 'key', action: 'press', key });

/** @param {'text' | 'paste'} type @param {string} text */
function sendText(type, text) {
  if ([...text].length > MAX_TEXT_CHARS) return notice('That is too much text to paste at once');
  // A lone surrogate is not JSON that handback can read.
  if (text) sendToField({ type, text: text.replace(/\p{Surrogate}/gu, '\ufffd') });
  follow();
}

/** Sends whatever the box holds that the page has not had, a word still being composed too. */
export function flush() {
  const { backspaces, text } = edits(sent, box.value);
  sent = box.value;
  for (let count = 0; count < backspaces; count++) pressKey('Backspace');
  if (backspaces || text) sendText('text', text);
}

/** Starts afresh, because the page's caret is no longer at the end of what the box holds. */
export function empty() {
  flush();
  box.value = sent = '';
}

/** The focus may be on its way to a password field, and typing can be faster than the news. */
export function mask() {
  empty();
  box.classList.add('masked');
}

/** The person is leaving the field by other means than a press or a key. */
export function focusMayMove() {
  mask();
  aim.release();
  showPrivacy();
}

/** Says whether the agent will be able to read what is typed next. */
function showPrivacy() {
  const field = aim.field();
  let state = field || aim.isSure() ? 'readable' : 'unknown';
  if (shielded && field && !['text', 'username'].includes(field.kind)) state = 'hidden';
  if (aim.isLost()) state = 'lost';
  const words = {
    hidden: 'Hidden from the agent',
    readable: 'Agent can read this',
    lost: 'Select the field again',
  }[state];
  const line = byId('privacy');
  line.className = state;
  // A screen reader reads out every write.
  if (line.textContent !== (words ?? '')) line.textContent = words ?? '';
  byId('hide').hidden = !(state === 'readable' && shielded && field);
}

/**
 * Makes the box ask for the keyboard and the suggestions that the remote field would get.
 * @param {Field | undefined} field
 */
function imitate(field) {
  const isPassword = [field?.kind, field?.inputType].some((k) => k === 'password' || k === 'pin');
  const type = isPassword ? 'password' : 'text';
  if (box.type !== type) empty();
  const attributes = {
    type,
    inputmode:
      field?.inputMode.replace('none', '') || INPUT_MODES[field?.inputType ?? ''] || 'text',
    autocomplete: field?.autocomplete || (isPassword ? 'current-password' : 'off'),
    enterkeyhint: field?.enterKeyHint || (field?.multiline ? 'enter' : 'go'),
  };
  for (const [name, value] of Object.entries(attributes)) {
    // Android restarts its keyboard on every write, even of the same value.
    if (box.getAttribute(name) !== value) box.setAttribute(name, value);
  }
  box.classList.toggle('masked', !field);
  const name = field ? field.label || 'Text field' : 'The page';
  if (byId('field-name').textContent !== name) byId('field-name').textContent = name;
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
 * Call just before a press is sent, so that a word still being composed goes to the old field.
 * @param {Point} point
 * @param {'finger' | 'mouse'} by
 */
export function aboutToPress(point, by) {
  mask();
  aim.press(fieldAt(point), by);
  showPrivacy();
}

/**
 * The person has clicked or tapped the page.
 * @param {Point} point
 */
export function pointedAt(point) {
  const field = fieldAt(point);
  tappedAt = performance.now();
  if (field) imitate(field);
  if (field || !isTouch()) openKeyboard();
  if (field) follow(field);
  else followNext();
}

/** Brings the box up to date with the page's focus, unless the person has moved that since. */
function showFocus() {
  if (!aim.isSure()) return;
  const field = aim.field();
  const before = shown;
  shown = field;
  if (before && !field) empty();
  imitate(field);
  showOrigin(byId('field-origin'), focusOrigin);
  if (field) {
    clearTimeout(closeTimer);
    bar.classList.add('open');
    const isNew = field.id !== before?.id;
    if (isNew && performance.now() - tappedAt < FOCUS_AFTER_TAP_MS)
      box.focus({ preventScroll: true });
  } else if (before && isTouch()) {
    closeTimer = window.setTimeout(() => {
      box.blur();
      bar.classList.remove('open');
    }, CLOSE_AFTER_MS);
  }
}

on('focus', (focus) => {
  aim.sawFocus(focus.field);
  focusOrigin = focus.origin;
  shielded = focus.shielded;
  showFocus();
  showPrivacy();
});

on('echo', (echo) => {
  const wasLost = aim.isLost();
  aim.sawEcho(echo);
  if (aim.isLost() && !wasLost) notice(aim.hasTyped() ? LOST : MISSED);
  const isUntrue = sent.length > (aim.kept() ?? Infinity) || aim.isLost();
  if (isUntrue && box.value === sent) box.value = sent = '';
  showFocus();
  showPrivacy();
});

on('unseated', () => (box.value = sent = ''));

box.addEventListener('input', (event) => {
  // Android composes plain words too, and those must show as they are typed.
  const { isComposing, data } = /** @type {InputEvent} */ (event);
  if (isComposing && (!isTouch() || isHalfMade(data ?? ''))) return;
  if (isTouch()) flush();
  else empty();
});
box.addEventListener('compositionend', () => (isTouch() ? flush() : empty()));
box.addEventListener('paste', (event) => {
  // The box would drop the line breaks.
  event.preventDefault();
  empty();
  sendText('paste', event.clipboardData?.getData('text/plain') ?? '');
});
box.addEventListener('blur', () => {
  flush();
  bar.classList.toggle('open', !!shown);
});
byId('keyboard').addEventListener('click', openKeyboard);
// Taking the focus would close a phone's keyboard.
byId('hide').addEventListener('mousedown', prevent);
byId('hide').addEventListener('click', () => sendToField({ type: 'hide' }));
