// The dashboard, the same for one sidecar and for a hub. The state follows the feed; this draws it,
// at most once a frame.
import { byId, make } from '../dom.js';
import { renderAccount } from './account.js';
import { canNotify } from './alerts.js';
import { matches } from './filter.js';
import { renderQueue } from './queue.js';
import { start } from './session.js';
import { renderSide } from './sidebar.js';
import { on, state } from './state.js';
import './keys.js';
import './logins.js';
import './stray-input.js';

const STATES = { signedOut: '', connecting: 'Connecting…', live: 'Live', offline: 'Offline' };
const MAX_FAULTS = 20;

let scheduled = false;
let faultsShown = '';

function renderFaults() {
  const { size } = state.faults;
  const listed = [...state.faults].slice(0, MAX_FAULTS);
  if (faultsShown === (faultsShown = JSON.stringify([size, listed]))) return;
  byId('faults').hidden = !size;
  byId('fault-count').textContent =
    `The queue may be incomplete: ${size} ${size > 1 ? 'sources are' : 'source is'} out of reach`;
  const item = (/** @type {string[]} */ [name, cause]) =>
    make('li', {}, make('b', {}, name), `: ${cause}`);
  byId('fault-list').replaceChildren(...listed.map(item));
}

function render() {
  scheduled = false;
  const signedOut = state.connection === 'signedOut';
  if (document.body.className !== state.connection) {
    document.body.className = state.connection;
    byId('light').textContent = STATES[state.connection];
  }
  byId('board').hidden = signedOut;
  byId('alerts').hidden = signedOut || !canNotify;
  byId('offline').hidden = state.connection !== 'offline';
  renderAccount();
  renderFaults();
  renderQueue();
  renderSide();
}

/** A hidden tab gets no frames, and its title is all that can be seen of it. */
function renderTitle() {
  const count = [...state.pending.values()].filter(matches).length;
  const prefix = state.connection === 'offline' ? 'Offline · ' : count ? `(${count}) ` : '';
  document.title = `${prefix}handback`;
}

let titleDue = false;
on('change', () => {
  if (!scheduled) requestAnimationFrame(render);
  if (!titleDue) setTimeout(() => ((titleDue = false), renderTitle()), 100);
  scheduled = titleDue = true;
});
start();
