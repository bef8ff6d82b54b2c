// Keys: those of a real keyboard, the few that a phone's keyboard does report, and the key bar.
// Text that comes any other way is typing.js's.
import { requestCopy } from './clipboard.js';
import { on } from './connection.js';
import { isTouch } from './device.js';
import { byId, prevent } from './dom.js';
import { follow } from './auto-zoom.js';
import { modifiersOf } from './pointer.js';
import { box, empty, mask, pressKey, sendToField } from './typing.js';

/** Keys whose meaning only the `input` event that follows will tell. */
const COMPOSING = /^(Dead|Process|Unidentified|Compose)$/;
/** Shortcuts that stay with the person's own browser. */
const LOCAL_KEYS = /^F(5|11|12)$/;
const LOCAL_SHORTCUTS = /^[lnqrtw0+=-]$/;
const MODIFIERS = /^(Shift|Control|Alt|AltGraph|Meta|CapsLock)$/;

/**
 * The keys that are down in the remote page, by code.
 * @type {Map<string, string>}
 */
const held = new Map();

/** @param {string} key */
function beforeKey(key) {
  if (MODIFIERS.test(key)) return;
  if (key === 'Tab' || key === 'Enter') mask();
  else empty();
  follow();
}

/**
 * The Latin letter of a shortcut, on a Cyrillic or Greek layout too.
 * @param {KeyboardEvent} event
 */
const shortcutOf = ({ key, code, ctrlKey, metaKey, altKey }) =>
  (ctrlKey || metaKey) && !altKey
    ? (/^[ -~]+$/.test(key) ? key : code.replace('Key', '')).toLowerCase()
    : '';

/**
 * Ctrl+Insert and Shift+Delete are older ways to copy and cut, and Shift+Insert to paste.
 * @param {KeyboardEvent} event
 */
function clipboardShortcutOf({ key, ctrlKey, shiftKey }) {
  if (key === 'Insert' && ctrlKey !== shiftKey) return ctrlKey ? 'c' : 'v';
  return key === 'Delete' && shiftKey && !ctrlKey ? 'x' : '';
}

/** @param {KeyboardEvent} event */
function relayKey(event) {
  const { key, code, repeat } = event;
  // Autofill sends events that have no key.
  if (!key || event.isComposing || event.keyCode === 229 || COMPOSING.test(key)) return;
  const shortcut = clipboardShortcutOf(event) || shortcutOf(event);
  if (shortcut === 'v' || LOCAL_KEYS.test(key) || LOCAL_SHORTCUTS.test(shortcut)) return;
  // A phone's keyboard needs its text in the box, to correct it. Backspace in an empty box changes
  // no text, so it goes as a key.
  const editsBox = [...key].length === 1 || (key === 'Backspace' && box.value);
  if (isTouch() && editsBox && !shortcut) return;
  event.preventDefault();
  // Tab belongs to the page, so this is the way out.
  if (key === 'F6') return byId('reload').focus();
  if (shortcut === 'c' || shortcut === 'x') return requestCopy(shortcut === 'x');
  beforeKey(key);
  // macOS reports no release of a key that is pressed with Cmd, nor phones of a key with no code.
  const action = !code || (event.metaKey && key !== 'Meta') ? 'press' : 'down';
  if (action === 'down') held.set(code, key);
  sendToField({ type: 'key', action, key, code, repeat, modifiers: modifiersOf(event) });
}

box.addEventListener('keydown', relayKey);

/**
 * @param {string} code
 * @param {number} [modifiers]
 */
function release(code, modifiers) {
  const key = held.get(code);
  if (key && held.delete(code)) sendToField({ type: 'key', action: 'up', key, code, modifiers });
}

box.addEventListener('keyup', (event) => release(event.code, modifiersOf(event)));
box.addEventListener('blur', () => held.forEach((_, code) => release(code)));

// Pressing the key bar must not take the focus, which would close a phone's keyboard.
byId('key-bar').addEventListener('mousedown', prevent);
for (const button of byId('key-bar').querySelectorAll('button')) {
  const key = button.value;
  button.addEventListener('click', () => {
    if (key === 'Copy') return requestCopy();
    beforeKey(key);
    if (key === 'Clear') sendToField({ type: 'clear' });
    else pressKey(key);
  });
}

/** On a desktop, keys are for the page unless the person has moved to a control of the viewer. */
function takeKeyboard() {
  if (!isTouch() && !document.querySelector('dialog[open]')) box.focus({ preventScroll: true });
}

// The typing box is shown by other listeners.
on('hello', () =>
  setTimeout(() => document.activeElement?.closest('#tools, #answers') || takeKeyboard()),
);
// A `detail` of 0 is a button pressed by a key, whose user wants to stay there.
addEventListener(
  'click',
  ({ detail }) => detail && getSelection()?.type !== 'Range' && takeKeyboard(),
);
addEventListener('keydown', (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const types = [...(event.key ?? '')].length === 1 && event.key !== ' ' && !shortcutOf(event);
  const isStray =
    target === document.body ? event.key !== 'Tab' && shortcutOf(event) !== 'c' : types;
  if (!isStray || event.defaultPrevented || target.closest('input, textarea, dialog')) return;
  takeKeyboard();
  if (document.activeElement === box) relayKey(event);
});
