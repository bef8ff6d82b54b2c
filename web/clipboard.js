// Puts text from the remote page on this device's clipboard.
import { on, send } from './connection.js';
import { notice } from './notice.js';
import { openSheet, quoted } from './sheet.js';

/**
 * Works only during a tap or a key press, but also on plain HTTP, where `navigator.clipboard` is
 * missing.
 * @param {string} text
 */
export function copyNow(text) {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  let copied = false;
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.preventDefault();
    event.clipboardData?.setData('text/plain', text);
    copied = true;
  };
  // Safari copies only when something is selected.
  const line = document.body.appendChild(quoted('copy'));
  getSelection()?.selectAllChildren(line);
  document.addEventListener('copy', fill);
  document.execCommand('copy');
  document.removeEventListener('copy', fill);
  line.remove();
  focused?.focus({ preventScroll: true });
  notice(copied ? 'Copied' : 'This browser did not allow copying');
  return copied;
}

/** The selection that was asked for is to be deleted, once it is safely on this clipboard. */
let cutting = false;

export function requestCopy(cut = false) {
  cutting = cut;
  send({ type: 'copy' });
}

on('copied', async ({ text }) => {
  const cut = cutting;
  cutting = false;
  if (!text) return notice('Nothing is selected that can be copied');
  const finish = () => cut && send({ type: 'cut', text });
  try {
    await navigator.clipboard.writeText(text);
    notice('Copied');
    finish();
  } catch {
    openSheet({
      title: 'Copy this text?',
      body: [quoted(text)],
      ok: 'Copy',
      cancel: 'Cancel',
      onClose: (accepted) => accepted && copyNow(text) && finish(),
    });
  }
});
