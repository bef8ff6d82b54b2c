// The saved logins, and Forget. The feed does not carry them, so they are read when they may have
// changed. The section stays hidden for those who have none.
import { button, byId, make } from '../dom.js';
import { notice } from '../notice.js';
import { request } from './api.js';
import { liveList } from './list.js';
import { maySomewhere } from './roles.js';
import { on, state } from './state.js';
import { clock, pod } from './widgets.js';

/**
 * @typedef {object} Login
 * @property {string} name
 * @property {string} [owner] A pod's namespace and service account.
 * @property {string[]} sites
 * @property {number} signedInAt
 * @property {number} usedAt
 */

const EVERY_MS = 30_000;
/** Fifty joiners end together, and cost one request. */
const GATHER_MS = 300;
const SITES_SHOWN = 3;

const dialog = /** @type {HTMLDialogElement} */ (byId('forget'));
const keyOf = (/** @type {Login} */ { name, owner }) => JSON.stringify([name, owner]);
const showRows = liveList('logins', 5, keyOf, row);

/** @type {Login | undefined} */
let asked;
/** Counts the reads, so that a slow one cannot overwrite a later one. */
let reads = 0;
let isDue = false;
let wasLive = false;
let rows = 0;

/** @param {Login} login */
function row(login) {
  const title = make('h3', { id: `login-${rows++}`, className: 'clamp', dir: 'auto' }, login.name);
  const forget = button('Forget', () => askToForget(login));
  forget.setAttribute('aria-describedby', title.id);
  const others = login.sites.length - SITES_SHOWN;
  const sites =
    login.sites.slice(0, SITES_SHOWN).join(', ') + (others > 0 ? ` and ${others} more` : '');
  const facts = make(
    'div',
    { className: 'facts' },
    make('span', {}, 'Signed in ', clock('ago', login.signedInAt)),
    make('span', {}, 'Used ', clock('ago', login.usedAt)),
    pod(login.owner),
  );
  const where = make('p', { className: 'caption', title: login.sites.join('\n') }, sites);
  return make('li', {}, make('div', {}, title, where), forget, facts);
}

/** @param {Login[]} logins */
function show(logins, fault = '') {
  showRows(logins);
  byId('logins-count').textContent = fault ? '' : logins.length.toLocaleString();
  byId('no-logins').textContent = fault || (logins.length ? '' : 'No login is saved.');
  // It stays once it has been seen, so that focus has somewhere to go after the last Forget.
  if (fault || logins.length) byId('saved').hidden = byId('to-logins').hidden = false;
}

async function read() {
  if (state.connection !== 'live' || !maySomewhere('admin')) return;
  const number = ++reads;
  const reply = await request('GET', 'api/logins');
  const text = reply.refusal ? '' : await reply.body.text();
  if (number !== reads) return;
  if (!reply.refusal) show(JSON.parse(text).logins);
  else if (reply.refusal.code === 'store_unavailable') show([], reply.refusal.message);
}

function readSoon() {
  if (isDue || document.hidden) return;
  isDue = true;
  setTimeout(() => {
    isDue = false;
    read();
  }, GATHER_MS);
}

/** @param {Login} login */
function askToForget(login) {
  asked = login;
  byId('forget-what').textContent = login.owner ? `${login.name} of ${login.owner}` : login.name;
  dialog.showModal();
}

byId('forget-no').addEventListener('click', () => dialog.close());
byId('forget-yes').addEventListener('click', async () => {
  dialog.close();
  if (!asked) return;
  const [name, owner] = [asked.name, asked.owner ?? ''].map(encodeURIComponent);
  const reply = await request('DELETE', `api/logins/${name}?owner=${owner}`);
  notice(reply.refusal?.message ?? 'Forgotten');
  read();
});

on('left', (entry) => 'login' in entry && readSoon());
on('change', () => {
  const isLive = state.connection === 'live';
  if (isLive && !wasLive) read();
  wasLive = isLive;
  if (state.connection !== 'signedOut') return;
  reads++;
  dialog.close();
  show([]);
  byId('saved').hidden = byId('to-logins').hidden = true;
});
document.addEventListener('visibilitychange', readSoon);
setInterval(readSoon, EVERY_MS);
