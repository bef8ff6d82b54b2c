// Handoffs with random faults, rules and logins, beside busy agents, on real Chromium with a store.
// Fails if a command, a request or a record is lost or doubled, or if memory, tasks or descriptors grow.
//   node benches/soak.mjs [handoffs] [agents]
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startGuarded } from '../tests/support/guarded.mjs';
import { stopAll, tempDir } from '../tests/support/processes.mjs';
import { startSite } from '../tests/support/site.mjs';
import { until } from '../tests/support/until.mjs';
import { megabytes, percentile, printTable } from './figures.mjs';
import { LOGIN_ROUTES, loginEpisodes } from './soak/logins.mjs';
import { policy, ruleEpisodes } from './soak/rules.mjs';
import { takeoverEpisodes } from './soak/takeovers.mjs';

const [HANDOFFS = 10_000, AGENTS = 200] = process.argv.slice(2).map(Number);
const CONTEXTS = 4;
const BURST = 3;
/** An ended handoff is kept for 10 minutes. */
const MB_FOR_A_HANDOFF = 0.004;

let seed = 7;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const pick = (list) => list[Math.floor(random() * list.length)];

const site = await startSite({
  '/': '<link rel=icon href=data:,><input id=note>',
  '/pay': 'Paid',
  '/admin': 'Admin',
  ...LOGIN_ROUTES,
});
const proxy = await startGuarded(policy(site), { args: ['--store', join(tempDir(), 'store.db')] });
const direct = await connectCdp(proxy.browser.wsUrl);
const count = { ended: 0, ran: 0, refused: 0, outcomes: {} };
const samples = [];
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

async function sample(when) {
  const descriptors = readdirSync(`/proc/${proxy.pid}/fd`).length;
  const [memory, tasks] = [megabytes(proxy.pid, 'VmRSS'), await proxy.metric('tasks')];
  samples.push({ when, memory, tasks, descriptors });
}

/** Waits for a handoff's end, checks its outcome, and returns its record. */
async function ends({ handoffId }, outcome) {
  const { json } = await proxy.operator.get(`/api/handoffs/${handoffId}?maxWaitMs=60000`);
  assert.equal(json.outcome, outcome, json.summary);
  count.outcomes[outcome] = (count.outcomes[outcome] ?? 0) + 1;
  if (++count.ended % Math.ceil(HANDOFFS / 10) === 0) await sample(String(count.ended));
  return json;
}

const soak = { proxy, site, direct, pick, ends };
const [rules, logins] = [ruleEpisodes(soak), loginEpisodes(soak)];
/** An episode is given an agent and a tab, and is listed as often as its share. */
const EPISODES = [...takeoverEpisodes(soak), ...rules.episodes, ...logins.episodes].flatMap(
  ([share, episode]) => Array(share).fill(episode),
);

async function playEpisodes(tab) {
  let agent;
  while (count.ended < HANDOFFS) {
    if (agent?.socket.readyState !== 1) agent = await proxy.connect();
    await pick(EPISODES)(agent, tab);
  }
  agent.socket.terminate();
}

/** Checks that each handoff has one wide event and one record, and returns the other records. */
async function checkHistory() {
  const total = await proxy.metric('handoffs_total');
  const records = await until(async () => {
    const headers = { authorization: `Bearer ${proxy.operatorToken}` };
    const reply = await fetch(`${proxy.humanUrl}/api/history?kind=all&format=jsonl`, { headers });
    const all = (await reply.text()).trim().split('\n').map(JSON.parse);
    return all.filter(isHandoff).length >= total && all;
  }, 'every handoff to be stored');
  const endings = (list) =>
    list
      .filter(isHandoff)
      .map(({ handoffId, outcome }) => `${handoffId} ${outcome}`)
      .sort();
  const written = endings(proxy.events());
  assert.deepEqual([new Set(written).size, written.length], [total, total]);
  assert.deepEqual(endings(records), written);
  return records.filter((record) => !isHandoff(record));
}
const isHandoff = ({ mode }) => mode !== undefined;

/** Compares the middle of the run with its end, and the end with the start. */
function checkFlat() {
  const [idle, after] = [samples[0], samples.at(-1)];
  const median = (some, figure) =>
    percentile(
      some.map((one) => one[figure]),
      0.5,
    );
  const growth = (figure) =>
    median(samples.slice(-4, -1), figure) - median(samples.slice(3, 6), figure);
  const allowed = 5 + MB_FOR_A_HANDOFF * Math.min(HANDOFFS / 2, 10_000);
  assert.ok(growth('memory') < allowed, `memory grew by ${growth('memory')} MB`);
  for (const figure of ['tasks', 'descriptors']) {
    assert.ok(growth(figure) < 20, `${figure} grew by ${growth(figure)}`);
    assert.ok(after[figure] - idle[figure] < 8, `${figure} were left behind`);
  }
}

try {
  const tabs = [];
  while (tabs.length < CONTEXTS) tabs.push(await direct.newPage(site.url, { isolated: true }));
  await sample('idle');
  // One by one: Chromium's port has a short queue, and drops a crowd for half a minute.
  const connected = [];
  while (connected.length < AGENTS) connected.push(await proxy.connect());
  const agents = connected.map((agent, n) => busyAgent(agent, `a${n}`, tabs[n % CONTEXTS]));
  const start = Date.now();
  const played = Promise.all(tabs.map(playEpisodes)).finally(() => (finished = true));
  await Promise.all([...agents, played]);
  const seconds = Math.round((Date.now() - start) / 1000);
  await until(async () => (await proxy.metric('agent_connections')) === 0);
  for (const gauge of ['handoffs_pending', 'held_commands', 'viewers']) {
    assert.equal(await proxy.metric(gauge), 0, gauge);
  }
  await sample('after');
  printTable(['handoffs', 'MB', 'tasks', 'descriptors'], samples.map(Object.values));
  const checked = { ...rules.check(await checkHistory()), ...(await logins.check()) };
  checkFlat();
  console.log({ ...count, ...checked, seconds });
} catch (error) {
  console.error(
    proxy.stderr
      .split('\n')
      .filter((line) => !line.includes(' INFO '))
      .join('\n'),
  );
  throw error;
} finally {
  await stopAll();
}
