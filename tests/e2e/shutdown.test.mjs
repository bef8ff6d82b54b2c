// SIGTERM drains; what is left at the deadline is cancelled and told so.
import assert from 'node:assert/strict';
import test from 'node:test';
import {
  ANY_PORTS,
  connectCdp,
  HANDBACK_BIN,
  openSocket,
  startProcess,
  startChromium,
  startFakeBrowser,
  startHandback,
  until,
  within,
} from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openSeat } from '../support/seat.mjs';

const browser = await startChromium();
const CLEAN = { code: 0, signal: null };
const exit = (proxy) => within(proxy.exited, 'handback to exit');

async function draining(t, drainTimeout) {
  const rig = await startRig({ browser, args: ['--drain-timeout', drainTimeout] });
  const agent = await rig.agent(t);
  const [page, other] = [
    await agent.newPage('', { isolated: true }),
    await agent.newPage('', { isolated: true }),
  ];
  const { handoffId, url } = await page.send('Handoff.raise', { reason: 'Before' });
  const ended = page.send('Handoff.wait');
  const overHttp = rig.proxy.agent.get(`/handoffs/${handoffId}?maxWaitMs=600000`);
  const { answer } = await rig.held(() => page.evaluate('1'));
  const seat = await openSeat(url);
  await seat.next('hello');
  rig.proxy.kill('SIGTERM');
  return { ...rig, agent, other, handoffId, ended, overHttp, answer, seat };
}

test('an idle proxy exits at once, however long it may drain', async () => {
  const { proxy } = await startRig({ browser, args: ['--drain-timeout', '1h'] });
  proxy.kill('SIGTERM');
  assert.deepEqual(await exit(proxy), CLEAN);
});

test('a hang-up stops it, unless it runs under nohup', async () => {
  const { proxy } = await startRig({ browser });
  proxy.kill('SIGHUP');
  assert.deepEqual(await exit(proxy), CLEAN);

  const args = [HANDBACK_BIN, 'proxy', '--upstream', browser.url];
  const kept = startProcess('nohup', args, { env: ANY_PORTS });
  const [, address] = await kept.output(/listening agent=(\S+) /);
  kept.kill('SIGHUP');
  await (await connectCdp(`ws://${address}`)).send('Browser.getVersion');
});

test('while draining, traffic and pending handoffs go on and new ones are refused', async (t) => {
  const { proxy, agent, other, handoffId, answer } = await draining(t, '1h');
  await until(async () => (await proxy.admin.get('/readyz')).status === 503, 'readiness to fail');
  assert.equal((await proxy.admin.get('/healthz')).status, 200);
  await assert.rejects(other.send('Handoff.raise', { reason: 'After' }), /shutting_down: /);
  assert.equal(await other.evaluate('2'), 2);
  await proxy.answer(handoffId);
  assert.equal(await answer, 1);
  await agent.close();
  assert.deepEqual(await exit(proxy), CLEAN);
});

test('those who wait for the last handoff hear its outcome before the exit', async () => {
  const { proxy, direct } = await startRig({ browser, args: ['--drain-timeout', '1h'] });
  const { targetId } = await direct.newPage('', { isolated: true });
  const { handoffId, url } = (await proxy.agent.post('/handoffs', { reason: 'r', targetId })).json;
  const overHttp = proxy.agent.get(`/handoffs/${handoffId}?maxWaitMs=600000`);
  const seat = await openSeat(url);
  await seat.pictured();
  proxy.kill('SIGTERM');
  await proxy.output(/draining/);
  assert.equal((await seat.answer()).outcome, 'resolved');
  assert.equal((await overHttp).json.outcome, 'resolved');
  assert.deepEqual(await exit(proxy), CLEAN);
});

test('agents that connect just as it stops are told why they are closed', async () => {
  const { wsUrl } = await startFakeBrowser();
  const proxy = await startHandback({ upstream: wsUrl });
  const connecting = Array.from({ length: 50 }, () => connectCdp(proxy.wsUrl));
  await Promise.any(connecting);
  proxy.kill('SIGINT');
  for (const { value: agent } of await Promise.allSettled(connecting)) {
    if (agent) assert.equal((await agent.closed).reason, 'handback is shutting down.');
  }
});

for (const [how, drainTimeout, hurry] of [
  ['at the deadline', '200ms', () => {}],
  [
    'on a second signal',
    '1h',
    (proxy) => proxy.output(/draining/).then(() => proxy.kill('SIGINT')),
  ],
]) {
  test(`${how}, everyone is told that the handoff is cancelled`, async (t) => {
    const { proxy, agent, ended, overHttp, answer, seat } = await draining(t, drainTimeout);
    await hurry(proxy);
    assert.equal((await ended).outcome, 'cancelled');
    assert.equal((await overHttp).json.by, 'system');
    await assert.rejects(answer, /handoff_interrupted: .*cancelled/);
    assert.deepEqual(await agent.closed, { code: 1001, reason: 'handback is shutting down.' });
    assert.equal((await seat.next('ended')).outcome, 'cancelled');
    assert.deepEqual(await exit(proxy), CLEAN);
    assert.deepEqual(
      proxy.events().map(({ outcome }) => outcome),
      ['cancelled'],
    );
  });
}

test('the feed tells how the last handoff ended, and is closed in good order', async (t) => {
  const { proxy, handoffId } = await draining(t, '1h');
  const headers = { authorization: `Bearer ${proxy.operatorToken}` };
  const feed = await openSocket(`${proxy.humanUrl.replace('http', 'ws')}/api/events`, { headers });
  const changes = [];
  feed.on('message', (data) => changes.push(JSON.parse(data)));
  const closed = new Promise((resolve) => feed.on('close', resolve));
  feed.send('ping');
  await until(() => changes.some(({ type }) => type === 'pong'), 'the feed to be followed');
  proxy.kill('SIGINT');
  assert.notEqual(await closed, 1006);
  const { handoff } = changes.findLast((change) => change.handoff);
  assert.deepEqual([handoff.handoffId, handoff.outcome], [handoffId, 'cancelled']);
  assert.deepEqual(await exit(proxy), CLEAN);
});
