// Keys: those of a real keyboard, the few that a phone's keyboard does report, and the key bar.
// Text that comes any other way is typing.js's.
import { requestCopy } from './clipboard.js';
import { sendTyping } from './connection.js';
import { isTouch } from './device.js';
import { byId, prevent } from './dom.js';
import { follow } from './auto-zoom.js';
import { modifiersOf } from './pointer.js';
import { box, empty, focusMayMove, pressKey } from './typing.js';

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
  if (key === 'Tab' || key === 'Enter') focusMayMove();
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

box.addEventListener('keydown', (event) => {
  const { key, code, repeat } = event;
  // Autofill sends events that have no key.
  if (!key || event.isComposing || event.keyCode === 229 || COMPOSING.test(key)) return;
  const shortcut = shortcutOf(event);
  const pastes = shortcut === 'v' || (key === 'Insert' && event.shiftKey);
  if (pastes || LOCAL_KEYS.test(key) || LOCAL_SHORTCUTS.test(shortcut)) return;
  // A phone's keyboard needs its text in the box, to correct it. Backspace in an empty box changes
  // no text, so it goes as a key.
  const editsBox = [...key].length === 1 || (key === 'Backspace' && box.value);
  if (isTouch() && editsBox && !shortcut) return;
  event.preventDefault();
  // Tab belongs to the page, so this is the way out.
  if (key === 'F6') return byId('reload').focus();
  if (shortcut === 'c' || shortcut === 'x') requestCopy();
  if (shortcut === 'c') return;
  beforeKey(key);
  // macOS reports no release of a key that is pressed with Cmd, nor phones of a key with no code.
  const action = !code || (event.metaKey && key !== 'Meta') ? 'press' : 'down';
  if (action === 'down') held.set(code, key);
  sendTyping({ type: 'key', action, key, code, repeat, modifiers: modifiersOf(event) });
});

/**
 * @param {string} code
 * @param {number} [modifiers]
 */
function release(code, modifiers) {
  const key = held.get(code);
  if (key && held.delete(code)) sendTyping({ type: 'key', action: 'up', key, code, modifiers });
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
    if (key === 'Clear') sendTyping({ type: 'clear' });
    else pressKey(key);
  });
}
