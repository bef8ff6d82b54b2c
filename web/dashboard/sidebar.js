// Beside the queue: the connected agents, and recent outcomes. The filter applies to both.
import { button, byId, make } from '../dom.js';
import { isFiltered, matches } from './filter.js';
import { liveList } from './list.js';
import { ICONS, chips, clock, icon, pod, site, span, subject } from './widgets.js';
import { endedAt, state } from './state.js';
import { pauseAndTakeOver } from './takeover.js';

/** @import { Agent, Entry } from './feed.js' */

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
const BY = { human: 'a person', operator: 'an operator', channel: 'chat', agent: 'the agent' };

/** @param {Agent} agent */
function agentRow(agent) {
  const client = agent.client?.split(' ')[0].slice(0, 40);
  const name = agent.pod ?? client ?? `Agent ${agent.agentId.slice(0, 6)}`;
  const title = make('h3', { id: `a-${agent.agentId}` }, name);
  const pause = button('Pause and take over', () => pauseAndTakeOver(agent));
  pause.setAttribute('aria-describedby', title.id);
  const since = make('p', { className: 'caption' }, clock('connected', agent.connectedAt));
  const facts = [agent.pod && client && make('bdi', {}, client), ...chips(agent.labels)];
  return make(
    'li',
    {},
    make('div', {}, title, since),
    pause,
    make('div', { className: 'facts' }, ...facts),
  );
}

/** @param {Entry} entry */
function recentRow(entry) {
  const [tone, path, name] = OUTCOMES[entry.outcome] ?? OUTCOMES.cancelled;
  const by = entry.who ?? BY[entry.by ?? ''];
  return make(
    'li',
    { className: tone },
    icon(path),
    make(
      'div',
      {},
      make('h3', { dir: 'auto', title: subject(entry) }, subject(entry)),
      make(
        'p',
        { className: 'caption' },
        make('b', {}, name),
        by && ' by ',
        by && make('bdi', {}, by),
        ` after ${span(entry.durationMs)}`,
      ),
      entry.note && make('q', { className: 'clamp caption', dir: 'auto' }, entry.note),
      make(
        'div',
        { className: 'facts' },
        clock('ago', endedAt(entry)),
        site(entry),
        pod(entry.pod),
      ),
    ),
  );
}

const showAgents = liveList('agents', 5, (/** @type {Agent} */ a) => a.agentId, agentRow);
const showRecent = liveList('recent', 6, (/** @type {Entry} */ e) => e.handoffId, recentRow);

export function renderSide() {
  const agents = [...state.agents.values()].filter(matches);
  showAgents(agents.sort((a, b) => a.connectedAt - b.connectedAt));
  const recent = state.recent.filter(matches);
  showRecent(recent);
  const scope = isFiltered() ? ' with these labels' : '';
  byId('side').hidden = !state.loaded;
  byId('agents-count').textContent = agents.length.toLocaleString();
  byId('no-agents').textContent = agents.length ? '' : `No agent${scope} is connected.`;
  byId('no-recent').textContent = recent.length ? '' : `Nothing${scope} has ended yet.`;
}
