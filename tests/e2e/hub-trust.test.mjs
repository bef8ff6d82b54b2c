// What a hub does with a sidecar that lies. The sidecars here are simulated.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { entry, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import { startSite, until } from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';

const [honest, liar, elsewhere] = await Promise.all([
  startSimulatedSidecar(),
  startSimulatedSidecar(),
  startSite(),
]);
const hub = await startHub({ sidecars: [honest, liar], args: ['--max-pending=8'] });
const dropped = (cause) => hub.metric(`dropped_records_total{cause="${cause}"}`);
const asked = (sidecar, { handoffId }) =>
  sidecar.requests.filter((request) => request.url.includes(handoffId));

/** Ends all that the liar has, and waits until the hub has read that. */
async function reset() {
  const last = liar.handoffs.map((handoff) => liar.publish({ ...handoff, outcome: 'cancelled' }));
  for (const handoff of last) await hub.unlisted(handoff);
}

test('the hub makes the link and names the pod, and passes on no cookies or forged receipts', async () => {
  const handoff = entry({
    pod: 'payments',
    storageState: { cookies: [] },
    receipts: { 'hub/telegram': 'forged.17' },
    raisedAt: 2 ** 53,
  });
  liar.publish({ ...handoff, url: 'https://phishing.example/login#token' });
  const { url, pod, storageState, receipts, raisedAt } = await hub.listed(handoff);
  assert.deepEqual(
    { url, pod, storageState },
    {
      url: `${hub.humanUrl}/h/${handoff.handoffId}#token`,
      pod: liar.name,
      storageState: undefined,
    },
  );
  assert.equal(receipts, undefined);
  assert.ok(raisedAt <= Date.now());
  const page = await hub.human.get(`/h/${handoff.handoffId}`);
  assert.match(page.text, /Hand back/);
  assert.deepEqual(asked(liar, handoff), []);
  await reset();
});

test('malformed records, and those past a limit, are dropped and counted', async () => {
  const bad = [
    entry({ handoffId: '../api/handoffs' }),
    entry({ handoffId: 'a\nb' }),
    entry({ url: 'javascript:alert(1)' }),
    entry({ url: 'http://a/#"><b>' }),
    entry({ origin: 'https://bank.example\u202e' }),
    entry({ mode: 'approval', action: 'x'.repeat(4097) }),
    entry({ labels: { a: 'x'.repeat(257) } }),
  ];
  for (const handoff of bad) liar.send({ type: 'handoff', handoff });
  for (let n = 0; n < 10; n++) liar.publish(entry());
  await until(async () => (await dropped('over_limit')) === 2, 'the last two to be dropped');
  assert.equal(await dropped('malformed'), bad.length);
  assert.equal((await hub.queue()).length, 8);
  await reset();
});

test('an id claimed twice is refused, and its link still leads only to its owner', async () => {
  const real = honest.publish(entry({ mode: 'approval', action: 'Pay 5,000' }));
  const { url } = await hub.listed(real);
  const copy = liar.publish(
    entry({ handoffId: real.handoffId, mode: 'approval', action: 'Pay 5' }),
  );
  await hub.unlisted(real);
  await until(async () => (await dropped('contested')) === 1, 'the claim to be counted');
  const approval = { outcome: 'approved' };
  const refused = await hub.operator.post(`/api/handoffs/${real.handoffId}/answer`, approval);
  assert.equal(refused.status, 409);
  const seat = await openSeat(url);
  await seat.closed;
  assert.deepEqual([asked(honest, real).length, asked(liar, real).length], [1, 0]);

  liar.publish({ ...copy, ...approval });
  assert.equal((await hub.listed(real)).action, 'Pay 5,000');
});

test('a reply is never followed, shown or believed unless it is what was asked for', async () => {
  const handoff = liar.publish(entry({ mode: 'approval', action: 'Pay' }));
  const { url } = await hub.listed(handoff);
  const html = { 'content-type': 'text/html', 'set-cookie': 'a=b', 'x-handoff-shot': '1' };
  for (const [status, headers, body] of [
    [307, { location: elsewhere.url }, ''],
    [200, html, '<script>alert(1)</script>'],
    [200, {}, JSON.stringify({ ...honest.handoffs[0], outcome: 'approved' })],
    [401, {}, JSON.stringify({ code: 'unauthorized', message: 'sign in again' })],
    [200, html, Buffer.alloc(17 << 20, 'ffd8ff', 'hex')],
  ]) {
    liar.handle = (_, response) => response.writeHead(status, headers).end(body);
    for (const reply of [
      await linkClient(url).get('/screenshot'),
      await linkClient(url).post('/answer', { outcome: 'denied' }),
      await hub.operator.delete(`/api/handoffs/${handoff.handoffId}`),
    ]) {
      assert.deepEqual([reply.status, reply.json.code], [502, 'browser_unusable']);
    }
  }
  assert.deepEqual(elsewhere.requests, []);

  const disguised = Buffer.concat([Buffer.from('ffd8ff', 'hex'), Buffer.from('<script>')]);
  liar.handle = (_, response) => response.writeHead(200, html).end(disguised);
  const { headers } = await linkClient(url).get('/screenshot');
  assert.deepEqual(
    [headers['content-type'], headers['x-content-type-options'], headers['set-cookie']],
    ['image/jpeg', 'nosniff', undefined],
  );
  await reset();
});

test('a broken or oversized feed is dialled again, and costs the others nothing', async () => {
  for (const garbage of ['{"type": "snapshot", "handoffs": "#SECRET"}', 'x'.repeat(17 << 20)]) {
    const before = liar.requests.length;
    liar.send(garbage);
    await hub.listed(honest.publish(entry()));
    await until(() => liar.requests.length > before, 'a new connection');
    await hub.listed(liar.publish(entry()));
  }
  assert.doesNotMatch(hub.stderr, /SECRET/);
});

test('what ended or vanished while the feed was down is put right', async () => {
  await reset();
  const [answered, vanished, kept] = [entry(), entry(), entry()].map(liar.publish);
  await hub.listed(kept);
  const later = Array.from({ length: 20 }, () => entry());
  const recent = [...later, answered].map((handoff) => ({ ...handoff, outcome: 'resolved' }));
  Object.assign(liar, { handoffs: [kept], recent });
  liar.hangUp();
  await hub.unlisted(vanished);
  assert.equal((await hub.record(answered)).outcome, 'resolved');
  assert.equal((await hub.record(vanished)).outcome, 'disconnected');
  await hub.listed(kept);
});

test('a wait ends with the loss of its handoff, and the feed is told the true outcome later', async () => {
  const handoff = honest.publish(entry());
  await hub.listed(handoff);
  const changes = await hub.feed();
  const waiting = hub.operator.get(`/api/handoffs/${handoff.handoffId}?maxWaitMs=50000`);
  honest.handoffs = [];
  honest.hangUp();
  assert.equal((await waiting).json.outcome, 'disconnected');

  // Its clock is an hour ahead.
  const times = { raisedAt: Date.now() + 3_600_000, durationMs: 7000 };
  honest.recent = [{ ...handoff, ...times, outcome: 'aborted' }];
  honest.hangUp();
  const told = await until(() => changes.find((change) => change.handoff?.outcome === 'aborted'));
  assert.equal(told.handoff.durationMs, 7000);
});

test('a sidecar that never answers a call makes that call fail, and says so', async () => {
  const handoff = entry();
  const mute = await startSimulatedSidecar({ handoffs: [handoff] });
  mute.handle = () => {};
  const hasty = await startHub({ sidecars: [mute], args: ['--sidecar-timeout=1s'] });
  // On a slow machine the hub may lose the feed for a while too.
  await until(async () => {
    const { status, json } = await hasty.operator.delete(`/api/handoffs/${handoff.handoffId}`);
    return status === 502 && /did not answer in time/.test(json.message);
  }, 'the call to time out');
});
