// Two hubs in front of real sidecars and a real browser.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { test } from 'node:test';
import { OPERATOR_TOKEN, startBalancer, startHub } from '../support/hub.mjs';
import {
  connectCdp,
  runHandback,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
  within,
} from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';

const FIELD = { x: 60, y: 30 };
const site = await startSite({ '/': '<input id="city" style="width: 200px; height: 50px">' });
const [browser, balancer] = await Promise.all([startChromium(), startBalancer()]);
const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN, HANDBACK_PUBLIC_URL: balancer.url };
const startSidecar = () => startHandback({ upstream: browser, env });
const sidecars = await Promise.all([startSidecar(), startSidecar()]);
const hub = await startHub({ sidecars });

/** An agent with a page of its own, stuck on it. */
async function stuck(sidecar, options) {
  const cdp = await connectCdp(sidecar.wsUrl);
  const page = await cdp.newPage(site.url, { isolated: true });
  const handoff = await page.send('Handoff.raise', { reason: 'A code', ...options });
  return { cdp, page, ...handoff, ended: track(page.send('Handoff.wait')) };
}

const answer = (through, { handoffId }, outcome) =>
  through.operator.post(`/api/handoffs/${handoffId}/answer`, { outcome });

test('the hub has one queue, oldest first, and each call reaches the owner', async () => {
  const first = await stuck(sidecars[1], { labels: { team: 'billing' } });
  const second = await stuck(sidecars[0], { mode: 'approval', action: 'Pay 5' });
  await Promise.all([hub.listed(first), hub.listed(second)]);
  assert.deepEqual(
    (await hub.queue()).map(({ handoffId, pod, url }) => [handoffId, pod, url.split('#')[0]]),
    [first, second].map(({ handoffId }, n) => [
      handoffId,
      new URL(sidecars[1 - n].humanUrl).host,
      `${hub.humanUrl}/h/${handoffId}`,
    ]),
  );
  assert.equal(await hub.metric('handoffs_pending{mode="approval"}'), 1);
  assert.equal((await hub.human.get('/api/handoffs')).status, 401);

  const waiting = hub.operator.get(`/api/handoffs/${second.handoffId}?maxWaitMs=50000`);
  assert.equal((await answer(hub, second, 'resolved')).json.code, 'invalid_option');
  assert.equal((await answer(hub, second, 'denied')).json.by, 'operator');
  assert.equal((await waiting).json.outcome, 'denied');
  assert.equal((await second.ended).outcome, 'denied');
  assert.equal((await answer(hub, second, 'approved')).json.code, 'already_ended');

  await hub.operator.delete(`/api/handoffs/${first.handoffId.toUpperCase()}/`);
  assert.equal((await first.ended).outcome, 'cancelled');
  await until(async () => (await hub.queue()).length === 0, 'an empty queue');
});

test("an approval's link gives its screenshot and takes its answer through the hub", async () => {
  const agent = await stuck(sidecars[0], { mode: 'approval', action: 'Pay 5' });
  const { url } = await hub.listed(agent);
  const [wrong, shot] = await Promise.all(
    [`${url}x`, url].map((link) => linkClient(link).get('/screenshot')),
  );
  assert.deepEqual([wrong.status, shot.headers['content-type']], [401, 'image/jpeg']);
  assert.equal(shot.headers['x-handoff-origin'], site.url);
  const seen = Number(shot.headers['x-handoff-shot']);
  const approve = (shot) => linkClient(url).post('/answer', { outcome: 'approved', shot });
  assert.equal((await approve(seen + 1)).json.code, 'page_changed');
  assert.equal((await approve(seen)).json.outcome, 'approved');
  assert.equal((await agent.ended).outcome, 'approved');
  assert.equal((await (await openSeat(url)).next('ended')).outcome, 'approved');
  await (await openSeat(`${url}x`)).next('dead');
});

test('an operator pauses an agent of any sidecar, and the link works at once', async () => {
  const headers = { 'x-handoff-labels': 'job=7' };
  const cdp = await connectCdp(sidecars[1].wsUrl, { headers });
  const page = await cdp.newPage(site.url, { isolated: true });
  const { agentId } = await until(async () =>
    (await hub.feed())[0].agents.find((agent) => agent.labels?.job === '7'),
  );
  const raise = (fields) => hub.operator.post('/api/handoffs', { reason: 'A look', ...fields });
  assert.match((await raise()).json.message, /agentId or pod/);
  assert.match((await raise({ agentId, storageState: true })).json.message, /never passes/);
  const { status, json } = await raise({ agentId });
  assert.deepEqual([status, json.targetId], [201, page.targetId]);
  const held = track(page.evaluate('6 * 7'));
  const seat = await openSeat(json.url);
  await seat.pictured();
  assert.equal(held.settled, false);
  await seat.answer();
  assert.equal(await held, 42);
});

test('a live link works through the hub, and is in no list or feed', async () => {
  const changes = await hub.feed();
  const cdp = await connectCdp(sidecars[0].wsUrl);
  const page = await cdp.newPage(site.url, { isolated: true });
  const { liveURL, liveURLId } = await page.send('Browserless.liveURL', { timeout: 300_000 });
  // The first hears of it as a change, and the second in a snapshot.
  const late = await startHub({ sidecars });
  for (const through of [hub, late]) {
    balancer.target = through;
    await until(async () => (await through.record({ handoffId: liveURLId })).outcome);
    const seat = await openSeat(liveURL, { viewer: 'the-same' });
    await seat.pictured();
    assert.ok(!JSON.stringify([await through.queue(), await through.feed()]).includes(liveURLId));
    if (through === late) assert.equal((await seat.answer()).outcome, 'resolved');
  }
  const marker = await stuck(sidecars[0]);
  await until(() => changes.some(({ handoff }) => handoff?.handoffId === marker.handoffId));
  assert.ok(!JSON.stringify(changes).includes(liveURLId));
  await answer(hub, marker, 'resolved');
  await late.stop();
});

test('a socket is given the subprotocol only if it offered it', async () => {
  for (const [offered, chosen] of [
    [`${OPERATOR_TOKEN}, handback`, 'handback'],
    [OPERATOR_TOKEN, undefined],
  ]) {
    const headers = {
      connection: 'upgrade',
      upgrade: 'websocket',
      'sec-websocket-version': 13,
      'sec-websocket-key': Buffer.alloc(16).toString('base64'),
      'sec-websocket-protocol': offered,
    };
    const sent = get(`${hub.humanUrl}/api/events`, { headers });
    const [reply, socket] = await within(once(sent, 'upgrade'), 'an upgrade');
    socket.destroy();
    assert.equal(reply.headers['sec-websocket-protocol'], chosen);
  }
});

test('a person goes on through a hub that dies and one that stalls, and loses no key', async () => {
  const replica = () => startHub({ sidecars, env });
  const [dying, stalling] = await Promise.all([replica(), replica()]);
  balancer.target = dying;
  const agent = await stuck(sidecars[0]);
  await Promise.all([dying.listed(agent), stalling.listed(agent)]);
  const person = await openViewer(agent.url);
  await person.click(FIELD);
  await person.type('12');
  // Unlike a key, a click that is still on its way would be lost with the hub.
  const direct = await (await connectCdp(browser.wsUrl)).attach(agent.page.targetId);
  await until(() => direct.evaluate('city.value'), 'the click to arrive');

  balancer.target = stalling;
  dying.kill();
  await person.type('34');
  await until(async () => (await stalling.metric('viewers')) === 1, 'the viewer to move');
  await person.pictured();

  stalling.kill('SIGSTOP');
  await person.type('56');
  // This one starts from nothing, in the middle of the handoff.
  balancer.target = await replica();
  await until(async () => (await balancer.target.metric('viewers')) === 1, 'the viewer to move');
  await person.pictured();
  assert.equal(agent.ended.settled, false);
  await person.handBack();
  assert.equal((await agent.ended).outcome, 'resolved');
  assert.equal(await agent.page.evaluate('city.value'), '123456');
  stalling.kill();
  await person.close();
});

test('with no hub left, a held key is released, the handoff times out and agents go on', async () => {
  const last = await startHub({ sidecars, env });
  balancer.target = last;
  const cdp = await connectCdp(sidecars[0].wsUrl);
  const page = await cdp.newPage(site.url, { isolated: true });
  await page.evaluate('log = []; onkeydown = onkeyup = (event) => log.push(event.type)');
  const handoff = await page.send('Handoff.raise', { reason: 'A code', humanGoneGraceMs: 5000 });
  await last.listed(handoff);
  const seat = await openSeat(handoff.url);
  await seat.pictured();
  seat.key('Shift', 'down');
  await seat.next('typed');
  last.kill();
  const { outcome, endedEarly } = await page.send('Handoff.wait');
  assert.deepEqual({ outcome, endedEarly }, { outcome: 'timeout', endedEarly: true });
  assert.deepEqual(await page.evaluate('log'), ['keydown', 'keyup']);
});

test('a stalled sidecar holds up no other, is given up, and is taken back', async () => {
  const slow = await startSidecar();
  const watcher = await startHub({ sidecars: [slow, sidecars[0]], args: ['--sidecar-timeout=1s'] });
  const frozen = await stuck(slow);
  await watcher.listed(frozen);
  slow.kill('SIGSTOP');
  const other = await stuck(sidecars[0]);
  await watcher.listed(other);
  await until(async () => (await answer(watcher, other, 'resolved'), other.ended.settled));

  await watcher.unlisted(frozen);
  assert.equal((await watcher.record(frozen)).outcome, 'disconnected');
  slow.kill('SIGCONT');
  const { url } = await watcher.listed(frozen);

  slow.kill();
  await watcher.unlisted(frozen);
  assert.equal((await (await openSeat(url)).next('ended')).outcome, 'disconnected');
});

test('on SIGTERM a hub fails readiness, serves on, and leaves handoffs alone', async () => {
  const leaving = await startHub({ sidecars, args: ['--drain-timeout=1m'] });
  const agent = await stuck(sidecars[0]);
  leaving.kill('SIGTERM');
  await until(async () => !(await leaving.isReady()));
  const { url } = await leaving.listed(agent);
  leaving.kill('SIGTERM');
  assert.equal((await leaving.exited).code, 0);
  assert.ok(
    !leaving.stderr.includes(url.split('#')[1]) && !leaving.stderr.includes(OPERATOR_TOKEN),
  );
  assert.equal((await answer(hub, agent, 'resolved')).status, 200);
});

test('a hub that cannot work says why, without repeating a secret', async () => {
  for (const [args, cause] of [
    [[], /--sidecar or --pod-selector/],
    [['--sidecar', '127.0.0.1:1'], /needs the --operator-token/],
    [['--sidecar', 'http://127.0.0.1:1/#SECRET'], /no token in it/],
    [['--pod-selector', 'a=b'], /--signing-key/],
    [['--pod-selector', 'a=b', '--signing-key', 'SECRET'], /Ed25519 private key/],
  ]) {
    const { code, stderr } = await runHandback(['hub', ...args], {
      env: { KUBECONFIG: '/dev/null' },
    });
    assert.equal(code, 2);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /SECRET/);
  }
});
