// The queue: longest wait first.
import { button, byId, make } from '../dom.js';
import { viewerAddress } from './api.js';
import { askToCancel } from './cancel.js';
import { isFiltered, matches } from './filter.js';
import { liveList } from './list.js';
import { ICONS, chips, clock, icon, pod, site, subject } from './widgets.js';
import { review } from './review.js';
import { may, maySomewhere } from './roles.js';
import { showAll } from './show-all.js';
import { state } from './state.js';
import { takeOver } from './takeover.js';

/** @import { Entry } from './feed.js' */

const next = /** @type {HTMLButtonElement} */ (byId('next'));

/** The queue as the filter shows it. */
export const waiting = () =>
  [...state.pending.values()].filter(matches).sort((a, b) => a.raisedAt - b.raisedAt);

/** @param {Entry} entry */
const open = (entry) => (entry.mode === 'approval' ? review(entry) : takeOver(entry));

/** @param {Entry} entry */
const isFree = (entry) =>
  may('responder', entry) && !entry.viewing && !entry.away && !state.faults.has(entry.pod ?? '');

/** @param {number} count */
const joined = (count) =>
  `${count.toLocaleString()} more ${count === 1 ? 'agent waits' : 'agents wait'} for this`;

/** A real link, so that it can be copied or opened in another window. */
function opener(/** @type {Entry} */ entry) {
  if (entry.mode === 'approval') return button('Review', () => review(entry));
  const link = make('a', { className: 'button', href: viewerAddress(entry) }, 'Take over');
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    takeOver(entry);
  };
  return link;
}

/** @param {Entry} entry */
function row(entry) {
  const isApproval = entry.mode === 'approval';
  const title = make('h3', { id: `h-${entry.handoffId}`, className: 'clamp' }, subject(entry));
  const reason = isApproval && make('p', { className: 'clamp muted', dir: 'auto' }, entry.reason);
  const main = opener(entry);
  main.classList.add('open');
  const cancel = make(
    'button',
    { className: 'quiet', title: 'Cancel', ariaLabel: 'Cancel', onclick: () => askToCancel(entry) },
    icon(ICONS.cross),
  );
  const person = () => make('bdi', {}, entry.person ?? 'Someone');
  title.dir = 'auto';
  for (const control of [main, cancel]) control.setAttribute('aria-describedby', title.id);
  return make(
    'li',
    { className: `${entry.mode} ${entry.viewing || entry.away ? 'taken' : ''}` },
    make(
      'p',
      { className: 'times' },
      make(
        'b',
        {},
        make('span', { className: 'unseen' }, 'Waited '),
        clock('waited', entry.raisedAt),
      ),
      clock('left', entry.expiresAt),
    ),
    make(
      'div',
      { className: 'about' },
      title,
      reason,
      showAll(entry.handoffId, reason ? [title, reason] : [title]),
      make(
        'div',
        { className: 'facts' },
        make('span', { className: 'mode' }, isApproval ? 'Approval' : 'Takeover'),
        entry.viewing && make('span', { className: 'viewing' }, person(), ' is on it'),
        entry.away && make('span', { className: 'viewing' }, person(), ' is on it, but away'),
        !!entry.joiners && make('span', { className: 'joiners' }, joined(entry.joiners)),
        entry.login && make('span', {}, 'Login ', make('bdi', {}, entry.login)),
        !!entry.blockedSince && clock('blocked', entry.blockedSince),
        site(entry),
        pod(entry.pod),
        ...chips(entry.labels),
      ),
    ),
    may('responder', entry) && make('div', { className: 'actions' }, main, cancel),
  );
}

const show = liveList('queue', 50, (/** @type {Entry} */ entry) => entry.handoffId, row);

/** @returns {[icon: string, title: string, text: string]} */
function emptiness() {
  if (state.connection === 'connecting') return [ICONS.clock, 'Connecting…', ''];
  if (state.connection === 'offline') {
    return [ICONS.unplugged, 'The queue is unknown', 'It comes back with the connection.'];
  }
  if (isFiltered() && state.pending.size) {
    return [ICONS.funnel, 'Nothing matches', `${state.pending.size} waiting with other labels.`];
  }
  if (state.faults.size) {
    const text = 'An agent may be waiting behind what is out of reach.';
    return [ICONS.unplugged, 'Part of the queue is unknown', text];
  }
  return [ICONS.check, 'Nobody is waiting', 'When an agent needs a person, it appears here.'];
}

export function renderQueue() {
  const entries = waiting();
  show(entries);
  const count = entries.length.toLocaleString();
  const total = isFiltered() ? ` of ${state.pending.size.toLocaleString()}` : '';
  const counter = byId('waiting-count');
  const counted = state.loaded ? count + total : '';
  if (counter.textContent !== counted) counter.textContent = counted;
  next.hidden = byId('shortcuts').hidden = !maySomewhere('responder');
  next.disabled = !entries.some(isFree);
  byId('empty').hidden = entries.length > 0;
  const [path, title, text] = emptiness();
  byId('empty').className = path === ICONS.check ? 'clear' : '';
  byId('empty-icon').setAttribute('d', path);
  byId('empty-title').textContent = title;
  byId('empty-text').textContent = text;
}

next.addEventListener('click', () => {
  const entry = waiting().find(isFree);
  if (entry) open(entry);
});
