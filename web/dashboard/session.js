// Signing in and out. The token lasts as long as the tab, unless the operator asks to stay.
import { byId } from '../dom.js';
import { operator } from './api.js';
import { connect, disconnect } from './connection.js';
import { load, save } from './preferences.js';
import { changed, clear, state } from './state.js';

const field = /** @type {HTMLInputElement} */ (byId('token'));
const stay = /** @type {HTMLInputElement} */ (byId('stay'));
const WRONG = 'That token is wrong. A random one changes whenever handback starts.';

/** @param {string} token */
function signIn(token) {
  // First, so that signing out forgets a saved copy of it.
  operator.token = token;
  if (!/^[!-~]+$/.test(token)) return signOut(WRONG);
  save('sessionStorage', 'token', token);
  state.connection = 'connecting';
  changed();
  connect(() => signOut(WRONG));
}

function signOut(fault = '') {
  disconnect();
  // Another tab may have saved a newer one.
  if (load('localStorage', 'token') === operator.token || !fault) save('localStorage', 'token');
  save('sessionStorage', 'token');
  operator.token = field.value = '';
  clear();
  state.connection = 'signedOut';
  byId('sign-in-fault').textContent = fault;
  field.ariaInvalid = String(!!fault);
  changed();
}

/** Takes the token out of the address, so that the address can be shared. */
function fromAddress() {
  const text = location.hash.slice(1);
  if (text) history.replaceState(null, '', location.pathname + location.search);
  try {
    return decodeURIComponent(text).trim();
  } catch {
    return text;
  }
}

byId('sign-in-form').addEventListener('submit', (event) => {
  event.preventDefault();
  // The whole address that handback printed will do too.
  const token = field.value.trim().replace(/^https?:\/\/[^#]*#/, '');
  field.value = '';
  save('localStorage', 'token', stay.checked ? token : undefined);
  signIn(token);
});
byId('sign-out').addEventListener('click', () => signOut());
addEventListener('hashchange', () => location.hash && signIn(fromAddress()));

export function start() {
  const token = fromAddress() || load('sessionStorage', 'token') || load('localStorage', 'token');
  if (token) signIn(token);
  else signOut();
}
