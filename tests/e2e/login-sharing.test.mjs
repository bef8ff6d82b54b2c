// Real takeovers that share a login across processes: on one file, and through a hub's replicas.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startButtonSite } from '../support/button-site.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { startChromium, startHandback, tempDir, until } from '../support/index.mjs';

const [upstream, site] = await Promise.all([startChromium(), startButtonSite()]);
const newStore = () => ({ HANDBACK_STORE: join(tempDir(), 'store.db') });

/** An agent on a sidecar of its own. */
async function startAgent(t, env) {
  const sidecar = await startHandback({ upstream, env });
  const agent = await site.openAgent(sidecar);
  t.after(() =>
    agent.page
      .close()
      .catch(() => {})
      .then(sidecar.stop),
  );
  return Object.assign(agent, { sidecar });
}

async function assertRestored(agent) {
  const { outcome, by } = await agent.ended();
  assert.deepEqual([outcome, by, await agent.isSignedIn()], ['resolved', 'saved', true]);
}

test('processes on one file ask once, also if the one that asks is killed', async (t) => {
  const env = newStore();
  const [first, ...others] = await Promise.all([1, 2, 3].map(() => startAgent(t, env)));
  const { handoffId } = await first.raise();
  for (const other of others) assert.equal((await other.raise()).waitsFor, handoffId);
  first.sidecar.kill();

  const pending = () => Promise.all(others.map(({ sidecar }) => sidecar.pending()));
  const [asked, joiner] = await until(async () => {
    const records = await pending();
    const one = records.find(({ url }) => url);
    const joined = records.findIndex(({ waitsFor }) => waitsFor === one.handoffId);
    return joined >= 0 && [one, others[joined]];
  }, 'a joiner to take its place');
  await site.signIn(asked.url);
  await assertRestored(joiner);
});

test('under a wrong key a person is asked, and the saved login stays', async (t) => {
  const env = newStore();
  const first = await startAgent(t, env);
  await site.signIn((await first.raise()).url);
  await first.ended();

  const wrong = await startAgent(t, { ...env, HANDBACK_STORE_KEY: OPERATOR_TOKEN });
  await site.signIn((await wrong.raise()).url);
  const { outcome, summary } = await wrong.ended();
  assert.equal(outcome, 'resolved');
  assert.match(summary, /nothing was saved.*another key/i);

  const later = await startAgent(t, env);
  await later.raise();
  await assertRestored(later);
});

test('joiners outlast a hub that restarts, and without one nothing is saved', async (t) => {
  const state = tempDir();
  const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN, XDG_STATE_HOME: state };
  const agents = await Promise.all([1, 2, 3].map(() => startAgent(t, env)));
  const [asker, joiner, alone] = agents;
  const options = { sidecars: agents.map(({ sidecar }) => sidecar), env: newStore() };
  const first = await startHub(options);
  for (const { sidecar } of agents) await sidecar.output(/a hub keeps this sidecar's logins/);
  const { url, handoffId } = await asker.raise();
  assert.equal((await joiner.raise()).waitsFor, handoffId);
  first.kill();
  const second = await startHub(options);
  await site.signIn(url);
  await assertRestored(joiner);

  await second.stop();
  await site.signIn((await alone.raise()).url);
  const { outcome, summary } = await alone.ended();
  assert.equal(outcome, 'resolved');
  assert.match(summary, /nothing was saved.*no hub/i);
  assert.deepEqual(readdirSync(state), []);
});
