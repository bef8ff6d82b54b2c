// Signing in and out. The token lasts as long as the tab, unless the operator asks to stay. Signing
// out ends it in every tab of this browser.
import { byId } from '../dom.js';
import { operator } from './api.js';
import { connect, disconnect } from './connection.js';
import { key, lastSignOut, load, noteSignOut, save } from './preferences.js';
import { changed, clear, state } from './state.js';

const field = /** @type {HTMLInputElement} */ (byId('token'));
const stay = /** @type {HTMLInputElement} */ (byId('stay'));
const WRONG = 'That token is wrong. A random one changes whenever handback starts.';

const otherTabs = new BroadcastChannel(key('sign-out'));

/** @param {string} token */
function signIn(token) {
  // First, so that signing out forgets a saved copy of it.
  operator.token = token;
  if (!/^[!-~]+$/.test(token)) return signOut(WRONG);
  save('sessionStorage', 'token', token);
  save('sessionStorage', 'after', lastSignOut());
  state.connection = 'connecting';
  changed();
  connect(() => signOut(WRONG));
}

/** Leaves nothing in the page. What is saved stays. */
function forget() {
  disconnect();
  operator.token = field.value = '';
  clear();
  state.connection = 'signedOut';
  changed();
}

function signOut(fault = '') {
  // Another tab may have saved a newer one.
  if (load('localStorage', 'token') === operator.token) save('localStorage', 'token');
  save('sessionStorage', 'token');
  byId('sign-in-fault').textContent = fault;
  field.ariaInvalid = String(!!fault);
  forget();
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
byId('sign-out').addEventListener('click', () => {
  save('localStorage', 'token');
  noteSignOut();
  otherTabs.postMessage('');
  signOut();
});
otherTabs.addEventListener('message', () => signOut());
addEventListener('hashchange', () => location.hash && signIn(fromAddress()));
// A browser keeps a page that was left, alive, to bring it back on Back.
addEventListener('pagehide', forget);
addEventListener('pageshow', (event) => event.persisted && start());

export function start() {
  const isCurrent = load('sessionStorage', 'after') === lastSignOut();
  const ofTab = isCurrent ? load('sessionStorage', 'token') : undefined;
  const token = fromAddress() || ofTab || load('localStorage', 'token');
  if (token) signIn(token);
  else signOut();
}
