// What the dashboard knows, kept up to date from the feed. No DOM.

/** @import { Agent, Change, Entry, Me } from './feed.js' */

const RECENT = 100;

export const state = {
  /** @type {Map<string, Entry>} */
  pending: new Map(),
  /** @type {Map<string, string>} Those that are no row, each with the one that it waits for. */
  joiners: new Map(),
  /** @type {Entry[]} Newest first. */
  recent: [],
  /** @type {Map<string, Agent>} */
  agents: new Map(),
  /** @type {Map<string, string>} What a hub cannot follow, and why. */
  faults: new Map(),
  /** @type {'signedOut' | 'connecting' | 'live' | 'offline'} */
  connection: 'connecting',
  /** @type {Me} */
  me: {},
  /** Whether a snapshot has come since signing in. */
  loaded: false,
  /** How far handback's clock is ahead of this device's. */
  skew: 0,
};

/** @typedef {{ change: void, raised: Entry, left: Entry }} Events */

/** @type {{ [Name in keyof Events]: ((detail: Events[Name]) => void)[] }} */
const listeners = { change: [], raised: [], left: [] };

/**
 * `raised` is for one that is new since the page loaded; `left` is for one that is off the queue.
 * @template {keyof Events} Name
 * @param {Name} name
 * @param {(detail: Events[Name]) => void} listener
 */
export function on(name, listener) {
  listeners[name].push(listener);
}

export const changed = () => listeners.change.forEach((listener) => listener());

/** The time by handback's clock. */
export const now = () => Date.now() + state.skew;

/** @param {Entry} entry */
export const endedAt = (entry) => entry.raisedAt + entry.durationMs;

/** @param {Entry} entry */
function withJoiners(entry) {
  const joined = [...state.joiners.values()].filter((asked) => asked === entry.handoffId);
  return { ...entry, joiners: joined.length };
}

/** @param {string} id @param {string | undefined} asked */
function setJoined(id, asked) {
  const before = state.joiners.get(id);
  if (before === asked) return;
  if (asked) state.joiners.set(id, asked);
  else state.joiners.delete(id);
  for (const row of [before, asked].map((one) => state.pending.get(one ?? ''))) {
    if (row) state.pending.set(row.handoffId, withJoiners(row));
  }
}

/** @param {Entry} entry */
function add(entry) {
  setJoined(entry.handoffId, entry.waitsFor);
  if (entry.waitsFor) return;
  const isNew = state.loaded && !state.pending.has(entry.handoffId);
  state.pending.set(entry.handoffId, entry.login ? withJoiners(entry) : entry);
  if (isNew) listeners.raised.forEach((listener) => listener(entry));
}

/** @param {string} id */
function remove(id) {
  setJoined(id, undefined);
  const last = state.pending.get(id);
  if (!last) return;
  state.pending.delete(id);
  const entry = state.recent.find((ended) => ended.handoffId === id) ?? last;
  listeners.left.forEach((listener) => listener(entry));
}

/** @param {Entry} entry */
function update(entry) {
  state.recent = state.recent.filter((other) => other.handoffId !== entry.handoffId);
  if (entry.outcome === 'pending') return add(entry);
  const others = state.recent.filter((other) => endedAt(other) > endedAt(entry));
  state.recent.splice(others.length, 0, entry);
  remove(entry.handoffId);
  state.recent.splice(RECENT);
}

/** @param {Change} change */
export function apply(change) {
  switch (change.type) {
    case 'snapshot': {
      const listed = new Set(change.handoffs.map((entry) => entry.handoffId));
      state.recent = change.recent;
      state.agents = new Map(change.agents.map((agent) => [agent.agentId, agent]));
      state.faults = new Map(Object.entries(change.faults ?? {}));
      for (const id of [...state.pending.keys(), ...state.joiners.keys()])
        if (!listed.has(id)) remove(id);
      change.handoffs.forEach(add);
      state.loaded = true;
      state.connection = 'live';
      break;
    }
    case 'handoff':
    case 'earlier':
      update(change.handoff);
      break;
    case 'withdrawn':
      remove(change.handoffId);
      break;
    case 'agent':
      state.agents.set(change.agent.agentId, change.agent);
      break;
    case 'agentLeft':
      state.agents.delete(change.agentId);
      break;
    case 'fault':
      if (change.cause) state.faults.set(change.name, change.cause);
      else state.faults.delete(change.name);
      break;
    case 'pong': {
      // A smaller difference is the network's delay, and would only make the clocks stutter.
      const skew = change.now - Date.now();
      if (Math.abs(skew - state.skew) < 1500) return;
      state.skew = skew;
    }
  }
  changed();
}

/** Forgets everything, for signing out. */
export function clear() {
  apply({ type: 'snapshot', handoffs: [], recent: [], agents: [] });
  state.loaded = false;
}
