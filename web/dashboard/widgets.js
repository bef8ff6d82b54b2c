// The pieces that rows and dialogs share: clocks, labels, icons and the line of facts.
import { button, make } from '../dom.js';
import { showOrigin } from '../origin.js';
import { addTerm, pairs } from './filter.js';
import { now } from './state.js';

/** @import { Entry, Labels } from './feed.js' */

const URGENT_MS = 60_000;

export const isUrgent = (/** @type {number} */ expiresAt) => expiresAt - now() < URGENT_MS;

/** As `45 s`, `12 min` or `3 h`. */
export function span(/** @type {number} */ ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.floor(seconds / 3600)} h`
    : `${Math.floor(seconds / 86_400)} d`;
}

/** As `4:05`, while that fits its column. */
function dial(/** @type {number} */ ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds >= 6000) return span(ms);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

/** @type {Record<string, (elapsed: number) => string>} */
const CLOCKS = {
  waited: (elapsed) => dial(elapsed),
  left: (elapsed) => `${dial(-elapsed)} left`,
  connected: (elapsed) => `connected ${span(elapsed)}`,
  blocked: (elapsed) => `Agent blocked for ${span(elapsed)}`,
  ago: (elapsed) => (elapsed < 10_000 ? 'just now' : `${span(elapsed)} ago`),
};

/** @param {HTMLElement} element */
function wind(element) {
  const { clock = '', at } = element.dataset;
  const elapsed = now() - Number(at);
  const text = CLOCKS[clock](elapsed);
  if (element.textContent !== text) element.textContent = text;
  if (clock === 'left') element.classList.toggle('urgent', isUrgent(Number(at)));
  return element;
}

/**
 * Text that follows the time since or until `at`.
 * @param {'waited' | 'left' | 'connected' | 'blocked' | 'ago'} kind
 * @param {number} at
 */
export const clock = (kind, at) => wind(make('span', { 'data-clock': kind, 'data-at': at }));

setInterval(() => {
  if (document.hidden) return;
  for (const element of document.querySelectorAll('[data-clock]')) {
    wind(/** @type {HTMLElement} */ (element));
  }
}, 1000);

/** @param {string} path */
export function icon(path) {
  const [svg, line] = ['svg', 'path'].map((tag) =>
    document.createElementNS('http://www.w3.org/2000/svg', tag),
  );
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('aria-hidden', 'true');
  line.setAttribute('d', path);
  svg.append(line);
  return svg;
}

export const ICONS = {
  check: 'M5 12.5l5 5 9-11',
  cross: 'M6 6l12 12M18 6L6 18',
  clock: 'M12 7v5l3 2M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18',
  funnel: 'M4 5h16l-6 8v6l-4-2v-4z',
  unplugged: 'M9 7H7a5 5 0 0 0 0 10h2m6-10h2a5 5 0 0 1 0 10h-2M14 4l-4 16',
};

/** Labels as buttons that filter by them. */
export const chips = (/** @type {Labels | undefined} */ labels) =>
  pairs(labels).map((pair) =>
    Object.assign(
      button(pair, () => addTerm(pair), 'chip'),
      { title: `Show only ${pair}` },
    ),
  );

/** @param {string} [name] */
export const pod = (name) => name && make('span', { className: 'pod', title: name }, name);

/** @param {{ origin: string }} entry */
export const site = (entry) => showOrigin(make('span'), entry.origin);

/** What a handoff is about, in the agent's words. */
export const subject = (/** @type {Entry} */ entry) =>
  (entry.mode === 'approval' && entry.action) || entry.reason || 'A live view of the browser';

/** @type {Record<string, [tone: string, icon: string, name: string]>} */
const OUTCOMES = {
  resolved: ['good', ICONS.check, 'Handed back'],
  approved: ['good', ICONS.check, 'Approved'],
  aborted: ['bad', ICONS.cross, 'Given up'],
  denied: ['bad', ICONS.cross, 'Denied'],
  timeout: ['late', ICONS.clock, 'Timed out'],
  cancelled: ['', ICONS.cross, 'Cancelled'],
  disconnected: ['late', ICONS.unplugged, 'Disconnected'],
};

/** @type {Record<string, string>} */
const BY = {
  human: 'a person',
  operator: 'an operator',
  channel: 'chat',
  agent: 'the agent',
  saved: 'a saved sign-in',
};

/**
 * How a handoff ended, and by whom. Anyone who has a link can give any name.
 * @param {Pick<Entry, 'outcome' | 'by' | 'who' | 'whoVerified'>} entry
 */
export function outcomeOf({ outcome, by = '', who, whoVerified }) {
  const [tone, path, name] = OUTCOMES[outcome] ?? OUTCOMES.cancelled;
  return { tone, path, name, by: who && !whoVerified ? `${who} (unverified)` : (who ?? BY[by]) };
}
