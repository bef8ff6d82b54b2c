// Every way to raise, read and end a handoff, with its record, its outcome and its errors.
import assert from 'node:assert/strict';
import { afterEach, test } from 'node:test';
import {
  connectCdp,
  freePort,
  openSocket,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
} from '../support/index.mjs';

const browser = await startChromium();
const site = await startSite({ '/': '<title>Wall</title>' });
const proxy = await startHandback({ upstream: browser, args: ['--max-pending', '2'] });
const cdp = await connectCdp(proxy.wsUrl);
const page = await cdp.newPage(`${site.url}/?first`);
const other = await cdp.newPage(`${site.url}/?second`, { isolated: true });
const { targetId } = page;

const raise = (options) => page.send('Handoff.raise', { reason: 'Code, please', ...options });
const approval = { mode: 'approval', action: 'Pay $5' };
const pending = async () => (await proxy.operator.get('/api/handoffs')).json.handoffs;
const refused = (code, named = '') => ({ message: new RegExp(`^${code}: .*${named}`, 's') });
const pick = (record, ...names) => names.map((name) => record[name]);

function assertRefused(reply, status, code) {
  assert.deepEqual([reply.status, reply.json?.code], [status, code], reply.text);
  assert.ok(reply.json.message.length > 0);
}

afterEach(async () => {
  for (const { handoffId } of await pending()) {
    await proxy.operator.delete(`/api/handoffs/${handoffId}`);
  }
});

test('a sentinel raise answers at once, and wait answers at the end', async () => {
  const raised = await raise({ labels: { job: '42' } });
  const { handoffId, url, summary, durationMs, ...rest } = raised;
  assert.deepEqual(rest, {
    mode: 'takeover',
    reason: 'Code, please',
    labels: { job: '42' },
    targetId,
    outcome: 'pending',
    humanSeen: false,
    endedEarly: false,
  });
  assert.match(url, new RegExp(`^${proxy.humanUrl}/h/${handoffId}#[\\w-]{22,}$`));
  assert.ok(summary.length > 0 && durationMs >= 0);

  const waiting = track(page.send('Handoff.wait'));
  assert.equal((await page.send('Handoff.wait', { maxWaitMs: 20 })).outcome, 'pending');
  assert.equal((await cdp.send('Handoff.list')).handoffs[0].handoffId, handoffId);
  assert.equal(waiting.settled, false);

  await proxy.answer(handoffId, 'resolved', 'All yours');
  const ended = await waiting;
  assert.deepEqual(pick(ended, 'outcome', 'by', 'note'), ['resolved', 'operator', 'All yours']);
  assert.notEqual(ended.summary, summary);
  const event = await cdp.event('Handoff.ended', (record) => record.handoffId === handoffId);
  assert.deepEqual([event.sessionId, event.params], [page.sessionId, ended]);
  assert.deepEqual(await cdp.send('Handoff.wait', { handoffId }), ended);
  assert.deepEqual((await proxy.agent.get(`/handoffs/${handoffId}`)).json, ended);
  assert.deepEqual(await cdp.send('Handoff.list'), { handoffs: [] });
  assert.equal((await proxy.event(handoffId)).via, 'sentinel');
});

test('a handoff is raised, read, awaited and cancelled over HTTP', async () => {
  const raised = await proxy.agent.post('/handoffs', { reason: 'Over HTTP', targetId });
  assert.equal(raised.status, 201);
  const path = `/handoffs/${raised.json.handoffId}`;
  assert.equal((await proxy.agent.get(path)).json.outcome, 'pending');
  assert.equal(
    (await proxy.agent.get('/handoffs')).json.handoffs[0].handoffId,
    raised.json.handoffId,
  );
  const waiting = proxy.agent.get(`${path}?maxWaitMs=60000`);
  const held = page.evaluate('document.title');
  await until(async () => (await proxy.metric('held_commands')) === 1);

  const cancelled = (await proxy.agent.delete(path)).json;
  assert.deepEqual(pick(cancelled, 'outcome', 'by'), ['cancelled', 'agent']);
  assert.deepEqual((await waiting).json, cancelled);
  assert.equal(await held, 'Wall');
  assert.equal((await proxy.event(cancelled.handoffId)).via, 'http');
});

test('HTTP takes JSON under any content type, and headers in place of a body', async () => {
  const form = { 'content-type': 'application/x-www-form-urlencoded' };
  const curl = await proxy.agent.post('/handoffs', `{"reason":"curl -d","pageUrl":"first"}`, form);
  assert.equal(curl.json.reason, 'curl -d');
  await proxy.answer(curl.json.handoffId);

  const { json } = await proxy.agent.post('/handoffs', undefined, {
    'x-handoff-reason': 'Caf%C3%A9 100%',
    'x-handoff-mode': 'Approval',
    'x-handoff-action': Buffer.from('Pay 5 €').toString('latin1'),
    'x-handoff-labels': 'team=billing, job=42',
  });
  assert.deepEqual(pick(json, 'reason', 'mode', 'action', 'labels'), [
    'Café 100%',
    'approval',
    'Pay 5 €',
    { team: 'billing', job: '42' },
  ]);
});

test('a header raise lets the client connect and holds its first real command', async () => {
  await page.send('Page.bringToFront');
  const headers = { 'x-handoff-reason': 'Sign in first', 'x-handoff-labels': 'team=billing' };
  const late = await connectCdp(proxy.wsUrl, { headers });
  const record = await proxy.pending();
  assert.deepEqual(pick(record, 'reason', 'labels'), ['Sign in first', { team: 'billing' }]);
  const attached = await late.attach(record.targetId);
  const held = attached.evaluate('1 + 1');
  await until(async () => (await proxy.metric('held_commands')) === 1);
  const waiting = late.send('Handoff.wait');

  await proxy.answer(record.handoffId);
  assert.equal(await held, 2);
  assert.equal((await waiting).outcome, 'resolved');
  assert.equal((await proxy.event(record.handoffId)).via, 'header');
  const next = await attached.send('Handoff.raise', { reason: 'Again', labels: { job: '7' } });
  assert.deepEqual(next.labels, { team: 'billing', job: '7' });
  await late.close();
});

test('raise headers are ignored on discovery, and bad ones refuse the upgrade', async () => {
  const reason = { 'x-handoff-reason': 'r' };
  assert.equal((await proxy.agent.get('/json/version', reason)).status, 200);
  for (const [bad, code] of [
    [{ 'x-handoff-mode': 'watch' }, 'invalid_mode'],
    [{ 'x-handoff-mode': 'approval' }, 'empty_action'],
    [{ 'x-handoff-timeout-ms': 'soon' }, 'invalid_option'],
    [{ 'x-handoff-labels': 'no-equals-sign' }, 'invalid_option'],
  ]) {
    const upgrade = openSocket(proxy.wsUrl, { headers: { ...reason, ...bad } });
    await assert.rejects(upgrade, { status: 400, body: new RegExp(code) });
  }
  assert.deepEqual(await pending(), []);
});

test('a raise means the named tab, else the one that the agent used last', async () => {
  const tabOf = async (options) => {
    const { targetId } = await cdp.send('Handoff.raise', { reason: 'Which?', ...options });
    await cdp.send('Handoff.cancel');
    return targetId;
  };
  assert.equal(await tabOf({ targetId: other.targetId }), other.targetId);
  assert.equal(await tabOf({ pageUrl: '?first' }), page.targetId);
  for (const used of [other, page]) {
    await used.evaluate('1');
    assert.equal(await tabOf({}), used.targetId);
  }
});

test('a raise works with no agent connected', async () => {
  const alone = await startHandback({ upstream: browser });
  const { status, json } = await alone.agent.post('/handoffs', { reason: 'r', pageUrl: 'second' });
  assert.deepEqual([status, json.targetId], [201, other.targetId]);
  assert.equal((await alone.answer(json.handoffId)).outcome, 'resolved');
  await alone.stop();
});

for (const [outcome, options, resumes] of [
  ['resolved', {}, true],
  ['aborted', {}, false],
  ['approved', approval, true],
  ['denied', approval, false],
]) {
  test(`after ${outcome} a held command ${resumes ? 'runs' : 'fails and never runs'}`, async () => {
    const { handoffId } = await raise(options);
    const held = track(page.evaluate(`window.${outcome} = true`));
    await until(async () => (await proxy.metric('held_commands')) === 1);
    assert.equal((await proxy.answer(handoffId, outcome)).outcome, outcome);
    if (resumes) await held;
    else await assert.rejects(held, refused('handoff_interrupted', outcome));
    assert.equal(await page.evaluate(`'${outcome}' in window`), resumes);
    assert.equal(await proxy.metric('held_commands'), 0);
  });
}

test('a handoff that nobody answers ends as timeout', async () => {
  await raise({ timeoutMs: 100 });
  const ended = await page.send('Handoff.wait');
  assert.deepEqual(pick(ended, 'outcome', 'by', 'humanSeen', 'endedEarly', 'durationMs'), [
    'timeout',
    'system',
    false,
    false,
    100,
  ]);
  assert.equal(await page.evaluate('document.title'), 'Wall');
});

test('a tab that closes ends its handoff as disconnected', async () => {
  const doomed = await cdp.newPage(site.url);
  const { handoffId } = await doomed.send('Handoff.raise', { reason: 'r' });
  const direct = await connectCdp(browser.wsUrl);
  await direct.send('Target.closeTarget', { targetId: doomed.targetId });
  assert.equal((await cdp.send('Handoff.wait', { handoffId })).outcome, 'disconnected');
  await direct.close();
});

test('the first ending wins, and an answer must fit the mode', async () => {
  const { handoffId } = await raise();
  const answer = (body) => proxy.operator.post(`/api/handoffs/${handoffId}/answer`, body);
  for (const body of [{ outcome: 'approved' }, { outcome: 'timeout' }, {}]) {
    assertRefused(await answer(body), 400, 'invalid_option');
  }
  await answer({ outcome: 'aborted' });
  await answer({ outcome: 'resolved' });
  await proxy.agent.delete(`/handoffs/${handoffId}`);
  assert.equal((await cdp.send('Handoff.wait', { handoffId })).outcome, 'aborted');
  await proxy.event(handoffId);
  assert.equal(proxy.events().filter((event) => event.handoffId === handoffId).length, 1);
});

test("the agent never gets an approval's link", async () => {
  const { handoffId } = await raise(approval);
  const token = new URL((await proxy.pending()).url).hash.slice(1);
  await cdp.send('Handoff.list');
  await page.send('Handoff.wait', { maxWaitMs: 0 });
  const overHttp = [
    await proxy.agent.get('/handoffs'),
    await proxy.agent.get(`/handoffs/${handoffId}`),
  ];
  assert.equal((await page.send('Handoff.cancel')).outcome, 'cancelled');
  assert.ok(![...cdp.raw, ...overHttp.map((reply) => reply.text)].join().includes(token));
});

test("an operator's raise replaces the agent's, which can neither open nor cancel it", async () => {
  const mine = await raise();
  const theirs = await proxy.operator.post('/api/handoffs', { reason: 'Stop', targetId });
  assert.equal(theirs.status, 201);
  const { handoffId } = theirs.json;
  assert.equal(
    (await cdp.send('Handoff.wait', { handoffId: mine.handoffId })).outcome,
    'cancelled',
  );
  const { handoffs } = await cdp.send('Handoff.list');
  assert.deepEqual(pick(handoffs[0], 'handoffId', 'url'), [handoffId, undefined]);
  await assert.rejects(cdp.send('Handoff.cancel', { handoffId }), refused('forbidden'));
  assertRefused(await proxy.agent.delete(`/handoffs/${handoffId}`), 403, 'forbidden');
  const withdrawn = await proxy.operator.delete(`/api/handoffs/${handoffId}`);
  assert.deepEqual(pick(withdrawn.json, 'outcome', 'by'), ['cancelled', 'operator']);
});

test('a bad raise gets the same code over CDP and over HTTP, and raises nothing', async () => {
  for (const [options, status, code, named] of [
    [{ reason: undefined }, 400, 'invalid_option', 'reason'],
    [{ reason: 'r'.repeat(4097) }, 400, 'invalid_option', 'reason'],
    [{ timeout: 5000 }, 400, 'invalid_option', 'timeout'],
    [{ timeoutMs: 3_600_001 }, 400, 'invalid_option', 'timeoutMs'],
    [{ humanGoneGraceMs: 4999 }, 400, 'invalid_option', 'humanGoneGraceMs'],
    [
      { labels: Object.fromEntries([...Array(33).keys()].map((n) => [`k${n}`, 'v'])) },
      400,
      'invalid_option',
      'max-labels',
    ],
    [{ labels: { ['k'.repeat(64)]: 'v' } }, 400, 'invalid_option', 'label'],
    [{ mode: 'watch' }, 400, 'invalid_mode', 'takeover'],
    [{ mode: 'approval', action: ' ' }, 400, 'empty_action', 'action'],
    [{ targetId: 'F00D' }, 404, 'no_such_tab', ''],
    [{ pageUrl: 'nowhere' }, 404, 'no_such_tab', ''],
  ]) {
    const body = { reason: 'r', ...options };
    await assert.rejects(cdp.send('Handoff.raise', body), refused(code, named));
    assertRefused(await proxy.agent.post('/handoffs', body), status, code);
    assertRefused(await proxy.operator.post('/api/handoffs', body), status, code);
  }
  assertRefused(await proxy.agent.post('/handoffs', '{"reason":'), 400, 'invalid_option');
  assert.deepEqual(await pending(), []);
});

test('a context has one handoff at a time, and a sidecar --max-pending', async () => {
  const third = await cdp.newPage(site.url, { isolated: true });
  const racing = await Promise.allSettled([raise(), raise()]);
  assert.deepEqual(racing.map(({ status }) => status).sort(), ['fulfilled', 'rejected']);
  await assert.rejects(raise(), refused('already_raised'));
  assertRefused(
    await proxy.agent.post('/handoffs', { reason: 'r', targetId }),
    409,
    'already_raised',
  );
  await other.send('Handoff.raise', { reason: 'r' });
  await assert.rejects(third.send('Handoff.raise', { reason: 'r' }), refused('concurrency_limit'));
  await third.close();
});

test('an id that names nothing gets unknown_handoff', async () => {
  const fresh = await connectCdp(proxy.wsUrl);
  for (const method of ['Handoff.wait', 'Handoff.cancel']) {
    await assert.rejects(fresh.send(method), refused('unknown_handoff'));
    await assert.rejects(fresh.send(method, { handoffId: 'none' }), refused('unknown_handoff'));
  }
  assertRefused(await proxy.agent.get('/handoffs/none'), 404, 'unknown_handoff');
  assertRefused(await proxy.agent.delete('/handoffs/none'), 404, 'unknown_handoff');
  await assert.rejects(fresh.send('Handoff.rise'), refused('not_found', 'raise'));
  await fresh.close();
});

test('a raise with no browser to reach gets browser_unusable', async () => {
  const lonely = await startHandback({
    upstream: `http://127.0.0.1:${await freePort()}`,
    args: ['--upstream-wait', '0s'],
  });
  assertRefused(await lonely.agent.post('/handoffs', { reason: 'r' }), 502, 'browser_unusable');
});

test('a handoff raised in the same breath as its wait is the one waited for', async () => {
  const [raised, waited] = await Promise.all([raise({ timeoutMs: 50 }), page.send('Handoff.wait')]);
  assert.deepEqual(pick(waited, 'handoffId', 'outcome'), [raised.handoffId, 'timeout']);
});
