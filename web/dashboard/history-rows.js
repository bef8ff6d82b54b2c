// One record of the history as a row. A handoff's opens to its timeline.
import { make } from '../dom.js';
import { pairs } from './filter.js';
import { ICONS, icon, outcomeOf, pod, site, span, subject } from './widgets.js';

/** @import { Activity, EndedHandoff, Gap, HistoryRecord, Step } from './feed.js' */

const EYE = 'M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6';
const KEY = 'M11 12h10v4m-4-4v3M7 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8';

/** @type {Record<string, [tone: string, icon: string, name: string]>} */
const EFFECTS = {
  allowed: ['good', ICONS.check, 'Allowed'],
  granted: ['good', ICONS.check, 'Allowed under a grant'],
  denied: ['bad', ICONS.cross, 'Denied'],
  stopped: ['bad', 'M7 7h10v10H7z', 'Stopped'],
  lifted: ['good', 'M8 5l11 7-11 7z', 'Resumed'],
  watched: ['', EYE, 'Watched'],
  saved: ['good', KEY, 'Saved'],
  restored: ['good', KEY, 'Restored'],
  renewed: ['', KEY, 'Renewed'],
  forgotten: ['', KEY, 'Forgotten'],
};

const bdi = (/** @type {string} */ text) => make('bdi', {}, text);

/**
 * @param {HistoryRecord} record
 * @param {{ tone: string, path: string, name: string, by?: string }} outcome
 * @param {string} title
 * @param {string} [remark]
 */
function summary(record, { path, name, by }, title, remark) {
  const style = /** @type {const} */ ({ dateStyle: 'medium', timeStyle: 'short' });
  const time = new Date(record.time).toLocaleString([], style);
  const labels = record.kind === 'gap' ? [] : pairs({ ...record.labels, ...record.scope });
  const facts = make(
    'div',
    { className: 'facts' },
    make('time', { dateTime: record.time }, time),
    record.kind !== 'gap' && record.origin && site({ origin: record.origin }),
    pod(record.pod),
    ...labels.map(bdi),
  );
  const line = [make('b', {}, name), by && ' by ', by && bdi(by), remark];
  return [
    icon(path),
    make(
      'div',
      {},
      make('p', { className: 'title clamp', dir: 'auto' }, title),
      make('p', { className: 'caption' }, ...line),
      facts,
    ),
  ];
}

/**
 * @param {Step} step
 * @param {EndedHandoff} handoff
 * @returns {(Node | string | undefined)[]}
 */
function words(step, { raisedBy, via }) {
  const person = step.who ? bdi(step.who) : 'Someone with the link';
  switch (step.type) {
    case 'raised': {
      const kinds = { agent: 'the agent', operator: 'an operator', auto: 'a wall' };
      const raiser = Object.entries(kinds).find(([kind]) => kind === raisedBy)?.[1] ?? raisedBy;
      return raiser ? ['Raised by ', bdi(via === 'policy' ? 'a rule' : raiser)] : ['Raised'];
    }
    case 'page':
      return [make('span', { className: 'address' }, step.origin, step.path)];
    case 'joined':
      return [person, ' came'];
    case 'left':
      return [person, ' left'];
    case 'extended':
      return ['More time was given'];
    case 'omitted':
      return [`${step.steps?.toLocaleString()} later steps are left out`];
    case 'ended': {
      const { name, by } = outcomeOf({ outcome: '', ...step });
      return [make('b', {}, name), by && ' by ', by && bdi(by)];
    }
  }
}

/** @param {EndedHandoff} handoff */
function timeline(handoff) {
  const { rule, note, provisional, handoffId } = handoff;
  const item = (/** @type {Step} */ step) =>
    make(
      'li',
      {},
      make('time', {}, new Date(step.at).toLocaleTimeString()),
      make('p', {}, ...words(step, handoff)),
    );
  const caption = (/** @type {string} */ text) => make('p', { className: 'caption' }, text);
  return make(
    'div',
    { className: 'timeline' },
    make('ol', { ariaLabel: 'Timeline' }, ...handoff.timeline.map(item)),
    note && make('q', { dir: 'auto' }, note),
    rule && caption(`Rule: ${rule}`),
    provisional && caption('The sidecar gave no account of this one. This is what the hub saw.'),
    caption(`Handoff ${handoffId}`),
  );
}

/** @param {Activity} activity */
function activityRow(activity) {
  const { outcome, who, whoVerified, rule, login, method, path: page, agentId = '' } = activity;
  const [tone, path, name] = EFFECTS[outcome] ?? ['', ICONS.clock, outcome];
  const by = who && !whoVerified ? `${who} (unverified)` : who;
  const agent = `Agent ${agentId.slice(agentId.lastIndexOf('/') + 1).slice(0, 6)}`;
  const title = login ? `Login ${login}` : method ? `${method} ${page ?? ''}` : agent;
  const parts = summary(activity, { tone, path, name, by }, title, rule && ` by the rule ${rule}`);
  return make('li', { className: tone }, make('div', { className: 'summary' }, ...parts));
}

/** @param {Gap} gap */
function gapRow(gap) {
  const count = gap.dropped === 1 ? '1 record is' : `${gap.dropped?.toLocaleString()} records are`;
  const [title, name, remark] = gap.dropped
    ? [`${count} missing here`, 'Dropped', ' before reaching the history']
    : ['Records may be missing here', 'A sidecar was lost', ' before it could report its end'];
  const parts = summary(gap, { tone: 'late', path: ICONS.unplugged, name }, title, remark);
  return make('li', { className: 'late' }, make('div', { className: 'summary' }, ...parts));
}

/**
 * @param {HistoryRecord} record
 * @param {boolean} open Whether a handoff's timeline shows at once.
 */
export function historyRow(record, open) {
  if (record.kind === 'gap') return gapRow(record);
  if (record.kind !== 'handoff') return activityRow(record);
  const outcome = outcomeOf(record);
  const parts = summary(record, outcome, subject(record), ` after ${span(record.durationMs)}`);
  const head = make('summary', { className: 'summary' }, ...parts);
  return make('li', { className: outcome.tone }, make('details', { open }, head, timeline(record)));
}
