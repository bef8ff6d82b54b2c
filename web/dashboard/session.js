// Signing in and out, with the provider or with the operator token. The token lasts as long as the
// tab, unless the operator asks to stay. Signing out ends either in every tab of this browser.
import { byId } from '../dom.js';
import { notice } from '../notice.js';
import { operator, request } from './api.js';
import { connect, disconnect } from './connection.js';
import { key, lastSignOut, load, noteSignOut, save } from './preferences.js';
import { changed, clear, state } from './state.js';

/** @import { Me } from './feed.js' */

const field = /** @type {HTMLInputElement} */ (byId('token'));
const stay = /** @type {HTMLInputElement} */ (byId('stay'));
const WRONG = 'That token is wrong. A random one changes whenever handback starts.';

const ENDED = 'Your sign-in has ended.';
/** How often someone without a role looks whether they have been given one. */
const LOOK_AGAIN_MS = 5000;

const otherTabs = new BroadcastChannel(key('sign-out'));

/** @param {string} token */
function signIn(token) {
  // First, so that signing out forgets a saved copy of it.
  operator.token = token;
  if (!/^[!-~]+$/.test(token)) return signOut(WRONG);
  save('sessionStorage', 'token', token);
  save('sessionStorage', 'after', lastSignOut());
  state.me = { signIn: state.me.signIn };
  state.connection = 'connecting';
  changed();
  connect(() => (signOut(WRONG), findProvider()));
}

/** @returns {Promise<Me | undefined>} Nothing if handback does not answer. */
async function whoAmI() {
  const reply = await request('GET', 'auth/me', { token: '' });
  return reply.refusal ? undefined : JSON.parse(await reply.body.text());
}

/** For the page that asks again after a token. It does not fall back on a cookie. */
async function findProvider() {
  state.me.signIn = (await whoAmI())?.signIn;
  changed();
}

/** Starts afresh as whoever the cookie names, if that is not who is here already. */
async function followCookie() {
  const before = state.me;
  const me = await whoAmI();
  if (operator.token || state.me !== before) return;
  if (!me) return void (state.connection === 'connecting' && !before.person && signOut());
  if (JSON.stringify(me) === JSON.stringify(before) && state.connection !== 'connecting') return;
  if (!me.person) {
    state.me = me;
    return state.connection === 'signedOut' ? changed() : signOut(before.person ? ENDED : '');
  }
  if (JSON.stringify(me) === JSON.stringify(before)) return;
  forget();
  state.me = me;
  if (!me.roles?.length) return;
  state.connection = 'connecting';
  // handback closes the socket when the sign-in ends or the roles change.
  connect(() => signOut(ENDED), followCookie);
}

/** Leaves nothing in the page. What is saved stays. */
function forget() {
  disconnect();
  operator.token = field.value = '';
  state.me = { signIn: state.me.signIn };
  clear();
  state.connection = 'signedOut';
  changed();
}

function signOut(fault = '') {
  // Another tab may have saved a newer one.
  if (load('localStorage', 'token') === operator.token) save('localStorage', 'token');
  save('sessionStorage', 'token');
  byId('sign-in-fault').textContent = fault;
  field.ariaInvalid = String(fault === WRONG);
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
byId('sign-out').addEventListener('click', async () => {
  if (state.me.person) {
    const { refusal } = await request('POST', 'auth/logout');
    if (refusal) return notice(`You are still signed in. ${refusal.message}`);
  }
  save('localStorage', 'token');
  noteSignOut();
  otherTabs.postMessage('');
  signOut();
  findProvider();
});
otherTabs.addEventListener('message', () => (signOut(), findProvider()));
setInterval(() => state.me.roles?.length === 0 && followCookie(), LOOK_AGAIN_MS);
addEventListener('hashchange', () => location.hash && signIn(fromAddress()));
// A browser keeps a page that was left, alive, to bring it back on Back.
addEventListener('pagehide', forget);
addEventListener('pageshow', (event) => event.persisted && start());

export function start() {
  const isCurrent = load('sessionStorage', 'after') === lastSignOut();
  const ofTab = isCurrent ? load('sessionStorage', 'token') : undefined;
  const token = fromAddress() || ofTab || load('localStorage', 'token');
  if (token) return signIn(token);
  save('sessionStorage', 'token');
  state.connection = 'connecting';
  followCookie();
}
