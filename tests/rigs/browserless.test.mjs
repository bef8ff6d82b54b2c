// Browserless starts a browser for each connection, so a second one would see the wrong browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { startBrowserless } from '../support/browserless.mjs';
import { connectCdp, startHandback, startRelay, until, within } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const token = 'browserless-token-4f9a1c';
const wall = await startTotpWall();
const env = { CONCURRENT: 2, QUEUED: 0, TIMEOUT: 600_000 };
const browserless = await startBrowserless({ token, env });
const relay = await startRelay(browserless.port);
const proxy = await startHandback({
  upstream: `ws://127.0.0.1:${relay.port}/chromium?token=${token}`,
  args: ['--log-level', 'trace'],
});
const idle = () => until(async () => (await browserless.browsers()).length === 0, 'no browser');

test('two agents are rescued at once, each over its one connection', async () => {
  const [first, second] = [wall.newUser(), wall.newUser()];
  const playwright = await chromium.connectOverCDP(proxy.agentUrl);
  const onePage = await playwright.newPage();
  await onePage.goto(first.url);
  const pptr = await puppeteer.connect({ browserWSEndpoint: proxy.wsUrl });
  const otherPage = await pptr.newPage();
  await otherPage.goto(second.url);
  const upgrades = () => relay.requests.filter((request) => /^upgrade: websocket/im.test(request));
  const requestsBefore = relay.requests.length;

  const unsure = await proxy.agent.post('/handoffs', { reason: 'Which browser?' });
  assert.equal(unsure.json.code, 'no_such_tab');

  const one = await onePage.context().newCDPSession(onePage);
  const raised = await one.send('Handoff.raise', { reason: 'First' });
  assert.equal(await otherPage.title(), 'Verify');
  const overHttp = await proxy.agent.post('/handoffs', { reason: 'Second', pageUrl: second.url });
  const people = [await openViewer(raised.url), await openViewer(overHttp.json.url)];
  await Promise.all([first.passWith(people[0]), second.passWith(people[1])]);
  await people[0].handBack();
  assert.equal((await one.send('Handoff.wait')).outcome, 'resolved');
  assert.equal(await onePage.locator('#balance').textContent(), first.balance);
  assert.equal(await proxy.metric('handoffs_pending'), 1);
  await people[1].handBack();
  const balance = otherPage.locator('#balance').map((heading) => heading.textContent);
  assert.equal(await balance.wait(), second.balance);

  assert.equal((await browserless.browsers()).length, 2);
  assert.deepEqual([upgrades().length, relay.requests.length], [2, requestsBefore]);
  await assert.rejects(connectCdp(proxy.wsUrl), { status: 429 });
  await Promise.all([playwright.close(), pptr.disconnect(), ...people.map((p) => p.close())]);
  await idle();
});

test('with no agent connected, a raise is refused and leaves no browser behind', async () => {
  const { json } = await proxy.agent.post('/handoffs', { reason: 'r' });
  assert.equal(json.code, 'no_such_tab');
  assert.match(json.message, /no agent is connected/);
  await idle();
});

test("an agent's own token overrides the sidecar's", async () => {
  await assert.rejects(connectCdp(`${proxy.wsUrl}/?token=wrong`), { status: 401 });
});

test('an agent that leaves takes its browser along, and the handoff ends', async () => {
  const cdp = await connectCdp(proxy.wsUrl);
  const { handoffId } = await (await cdp.newPage()).send('Handoff.raise', { reason: 'r' });
  const before = relay.requests.length;
  await cdp.close();
  assert.equal((await proxy.event(handoffId)).outcome, 'disconnected');
  assert.equal(relay.requests.length, before);
  await idle();
});

test('the session timeout is warned of at the raise, and named when it ends the handoff', async () => {
  // On a slow machine a short session may be over before the raise, so the next gets longer.
  let timeout = 1500;
  const { cdp, raised } = await until(async () => {
    const cdp = await connectCdp(`${proxy.wsUrl}/?timeout=${(timeout *= 2)}`);
    return { cdp, raised: await (await cdp.newPage()).send('Handoff.raise', { reason: 'r' }) };
  });
  await proxy.output(/WARN .*\?timeout= ends its session in/);
  const { code, reason } = await within(cdp.closed, 'the session to end');
  assert.notEqual(code, 1006);
  assert.match(reason, /timeout/i);
  const ended = (await proxy.agent.get(`/handoffs/${raised.handoffId}?maxWaitMs=60000`)).json;
  assert.equal(ended.outcome, 'disconnected');
  assert.match(ended.summary, /\?timeout=|TIMEOUT/);
  assert.equal(cdp.events('Handoff.ended')[0].params.outcome, 'disconnected');
});

test('the token is in no log, event, metric or discovery answer', async () => {
  const replies = [await proxy.admin.get('/metrics'), await proxy.agent.get('/json/version')];
  await proxy.stop();
  assert.ok(proxy.events().length >= 4);
  for (const text of [proxy.stdout, proxy.stderr, ...replies.map((reply) => reply.text)]) {
    assert.ok(!text.includes(token), text);
  }
});
