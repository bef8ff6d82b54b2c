// Handoffs with random faults, beside busy agents, on real Chromium. Fails if a command is lost,
// doubled or reordered, and prints memory, tasks and descriptors along the way.
//   node benches/soak.mjs [handoffs] [agents]
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { openSeat } from '../tests/support/seat.mjs';
import { until } from '../tests/support/until.mjs';
import { megabytes, printTable } from './figures.mjs';

const [HANDOFFS = 10_000, AGENTS = 200] = process.argv.slice(2).map(Number);
const CONTEXTS = 4;
const BURST = 3;

let seed = 7;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const direct = await connectCdp(browser.wsUrl);
const count = { raised: 0, ran: 0, refused: 0, outcomes: {} };
let finished = false;

/** The page returns the number that it ran before, which must be the last that was not refused. */
async function busyAgent(agent, name, { targetId }) {
  const page = await agent.attach(targetId);
  const step = (n) => page.evaluate(`[window.${name} ?? 0, window.${name} = ${n}][0]`);
  for (let [sent, ran] = [0, 0]; !finished; await delay(400 * random())) {
    agent.messages.length = agent.raw.length = 0;
    const numbers = Array.from({ length: BURST }, () => ++sent);
    for (const [at, { value, reason }] of (await Promise.allSettled(numbers.map(step))).entries()) {
      if (reason) assert.match(reason.message, /^handoff_interrupted: /);
      else assert.equal(value, ran, `${name} lost, doubled or reordered a command`);
      ran = reason ? ran : numbers[at];
      count[reason ? 'refused' : 'ran']++;
    }
    assert.equal(agent.messages.filter(({ id }) => id).length, BURST, 'one answer each');
  }
  await agent.close();
}

async function seated({ url }) {
  const seat = await openSeat(url);
  await seat.next('hello');
  return seat;
}

/** Each has its share in 100, and returns the outcome that it must lead to. */
const FAULTS = [
  [30, ({ handoffId }) => proxy.answer(handoffId).then(() => 'resolved')],
  [15, ({ handoffId }) => proxy.answer(handoffId, 'aborted').then(() => 'aborted')],
  [15, ({ agent }) => agent.send('Handoff.cancel').then(() => 'cancelled')],
  [10, () => 'timeout', { timeoutMs: 20 }],
  [
    10,
    ({ handoffId }) => proxy.answer(handoffId, 'denied').then(() => 'denied'),
    { mode: 'approval', action: 'Pay' },
  ],
  [
    5,
    async ({ targetId }) => {
      const { json } = await proxy.operator.post('/api/handoffs', { reason: 'Mine', targetId });
      assert.ok(json.handoffId, json.message);
      await proxy.answer(json.handoffId);
      return 'cancelled';
    },
  ],
  [
    5,
    async ({ agent, handoffId }) => {
      agent.socket.terminate();
      return (await proxy.answer(handoffId)).outcome === 'resolved' && 'resolved';
    },
  ],
  [
    5,
    async (handoff) => {
      const seat = await seated(handoff);
      seat.key('Shift', 'down');
      await seat.pictured();
      seat.socket.terminate();
      return (await proxy.answer(handoff.handoffId, 'aborted')).outcome;
    },
  ],
  [4, async (handoff) => (await (await seated(handoff)).answer()).outcome],
  [
    1,
    ({ targetId }) => direct.send('Target.closeTarget', { targetId }).then(() => 'disconnected'),
    {},
    true,
  ],
].flatMap(([share, ...fault]) => Array(share).fill(fault));

const rows = [];
async function sample(when) {
  const descriptors = readdirSync(`/proc/${proxy.pid}/fd`).length;
  rows.push([when, megabytes(proxy.pid, 'VmRSS'), await proxy.metric('tasks'), descriptors]);
}

async function raiser({ targetId: ownTab, browserContextId }) {
  let agent;
  while (count.raised < HANDOFFS) {
    if (++count.raised % (HANDOFFS / 10) === 0) await sample(String(count.raised));
    if (agent?.socket.readyState !== 1) agent = await connectCdp(proxy.wsUrl);
    const [fault, options, inNewTab] = FAULTS[Math.floor(random() * FAULTS.length)];
    const tab =
      inNewTab && (await direct.send('Target.createTarget', { url: '', browserContextId }));
    const targetId = tab?.targetId ?? ownTab;
    const raised = await agent.send('Handoff.raise', { reason: 'Soak', targetId, ...options });
    const expected = await fault({ ...raised, agent });
    const { json } = await proxy.agent.get(`/handoffs/${raised.handoffId}?maxWaitMs=60000`);
    assert.equal(json.outcome, expected, json.summary);
    count.outcomes[expected] = (count.outcomes[expected] ?? 0) + 1;
  }
  agent.socket.terminate();
}

try {
  const tabs = [];
  while (tabs.length < CONTEXTS) tabs.push(await direct.newPage('', { isolated: true }));
  await sample('idle');
  // One by one: Chromium's port has a short queue, and drops a crowd for half a minute.
  const connected = [];
  while (connected.length < AGENTS) connected.push(await connectCdp(proxy.wsUrl));
  const agents = connected.map((agent, n) => busyAgent(agent, `a${n}`, tabs[n % CONTEXTS]));
  const start = Date.now();
  await Promise.all([...agents, Promise.all(tabs.map(raiser)).finally(() => (finished = true))]);
  await until(async () => (await proxy.metric('agent_connections')) === 0);
  await sample('after');
  for (const gauge of ['handoffs_pending', 'held_commands', 'viewers']) {
    assert.equal(await proxy.metric(gauge), 0, gauge);
  }
  const ids = proxy.events().map(({ handoffId }) => handoffId);
  assert.deepEqual(
    [new Set(ids).size, ids.length],
    Array(2).fill(await proxy.metric('handoffs_total')),
  );
  printTable(['handoffs', 'MB', 'tasks', 'descriptors'], rows);
  console.log({ ...count, seconds: Math.round((Date.now() - start) / 1000) });
} finally {
  await stopAll();
}
