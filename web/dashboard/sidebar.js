// Beside the queue: the connected agents, and recent outcomes. The filter applies to both.
import { button, byId, make } from '../dom.js';
import { isFiltered, matches } from './filter.js';
import { hasHistory, openHistory } from './history.js';
import { liveList } from './list.js';
import { may } from './roles.js';
import { showAll } from './show-all.js';
import { chips, clock, icon, outcomeOf, pod, site, span, subject } from './widgets.js';
import { endedAt, state } from './state.js';
import { askToPause } from './pause.js';
import { stopButton } from './stop.js';
import { watch } from './watch.js';

/** @import { Agent, Entry } from './feed.js' */

const STATE_NAMES = {
  working: 'Working',
  waiting: 'Waiting',
  paused: 'Paused',
  stopped: 'Stopped',
};

/** @param {Agent} agent */
function agentRow(agent) {
  const client = agent.client?.split(' ')[0].slice(0, 40);
  const name = agent.pod ?? client ?? `Agent ${agent.agentId.slice(0, 6)}`;
  const title = make('h3', { id: `a-${agent.agentId}` }, name);
  const pause = button('Pause and take over', () => askToPause(agent));
  const look = button('Watch', () => watch(agent, name));
  for (const one of [look, pause]) one.setAttribute('aria-describedby', title.id);
  const doing = agent.stopped ? 'stopped' : (agent.state ?? 'working');
  const since = make(
    'p',
    { className: 'caption' },
    make('b', { className: doing }, `${STATE_NAMES[doing]} · `),
    agent.disconnected ? 'it has left' : clock('connected', agent.connectedAt),
  );
  const facts = [
    agent.origin && site({ origin: agent.origin }),
    agent.pod && client && make('bdi', {}, client),
    ...chips(agent.labels),
  ];
  return make(
    'li',
    {},
    make('div', {}, title, since),
    make(
      'div',
      { className: 'buttons' },
      !agent.disconnected && look,
      !agent.disconnected && may('responder', agent) && pause,
      may('responder', agent) && stopButton(agent, title.id),
    ),
    make('div', { className: 'facts' }, ...facts),
  );
}

/** @param {Entry} entry */
function recentRow(entry) {
  const { tone, path, name, by } = outcomeOf(entry);
  const title = make('h3', { className: 'clamp', dir: 'auto' }, subject(entry));
  const note = entry.note && make('q', { className: 'clamp caption', dir: 'auto' }, entry.note);
  return make(
    'li',
    { className: tone },
    icon(path),
    make(
      'div',
      {},
      title,
      make(
        'p',
        { className: 'caption' },
        make('b', {}, name),
        by && ' by ',
        by && make('bdi', {}, by),
        ` after ${span(entry.durationMs)}`,
      ),
      note,
      showAll(entry.handoffId, note ? [title, note] : [title]),
      make(
        'div',
        { className: 'facts' },
        clock('ago', endedAt(entry)),
        site(entry),
        pod(entry.pod),
        button('Timeline', () => openHistory(entry.handoffId), 'timeline-link'),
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
  byId('recent').classList.toggle('kept', hasHistory());
  const scope = isFiltered() ? ' with these labels' : '';
  byId('side').hidden = byId('jumps').hidden = !state.loaded;
  byId('agents-count').textContent = agents.length.toLocaleString();
  byId('no-agents').textContent = agents.length ? '' : `No agent${scope} is connected.`;
  byId('no-recent').textContent = recent.length ? '' : `Nothing${scope} has ended yet.`;
}

for (const jump of byId('jumps').querySelectorAll('button')) {
  jump.addEventListener('click', () => {
    byId(jump.value).scrollIntoView();
    byId(jump.value).focus({ preventScroll: true });
  });
}
