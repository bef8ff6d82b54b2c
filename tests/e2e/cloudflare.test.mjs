// Scripts written for Cloudflare's Browser Run, on plain Chromium.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { startHub } from '../support/hub.mjs';
import { openViewer } from '../support/person.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';

const site = await startSite({
  '/': '<input autofocus style="width:90vw;height:90vh">',
  '/password': '<input type="password" autofocus style="width:90vw;height:90vh">',
});
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const cdp = await connectCdp(proxy.wsUrl);
const VALUE = `document.querySelector('input').value`;

async function newPage(path = '/') {
  const page = await cdp.newPage(site.url + path, { isolated: true });
  const isOurs = (_, event) => event.sessionId === page.sessionId;
  return {
    ...page,
    link: async (params) => (await page.send('Cloudflare.getLiveView', params)).devtoolsFrontendUrl,
    completed: async () => (await cdp.event('Cloudflare.handoffComplete', isOurs)).params,
  };
}

test('a Puppeteer script gets a link, asks for a person, keeps driving and hears Done', async (t) => {
  const agent = await puppeteer.connect({ browserWSEndpoint: proxy.wsUrl });
  t.after(() => agent.disconnect());
  const page = await (await agent.createBrowserContext()).newPage();
  await page.goto(site.url);
  const session = await page.createCDPSession();
  const view = await session.send('Cloudflare.getLiveView', { mode: 'tab' });
  const person = await openViewer(view.devtoolsFrontendUrl);
  const completed = new Promise((resolve) => session.once('Cloudflare.handoffComplete', resolve));
  const instructions = 'Please sign in';
  const raised = await session.send('Cloudflare.handoff', { instructions, timeout: 600_000 });
  assert.equal(raised.targetId, view.id);

  // The viewer that was open already now shows the request.
  await person.page.getByText(instructions).waitFor();
  const queued = await proxy.pending(({ viewing }) => viewing);
  assert.deepEqual([queued.handoffId, queued.via], [raised.handoffId, 'cloudflare']);
  assert.equal(await page.evaluate('1 + 1'), 2);
  const { durationMs, ...state } = await session.send('Cloudflare.getHandoffState');
  assert.deepEqual(state, { ...raised, active: true, instructions, timeout: 600_000 });

  await person.handBack();
  const { durationMs: lasted, ...event } = await completed;
  assert.deepEqual(event, {
    ...raised,
    instructions,
    success: true,
    reason: "User clicked 'Done'",
  });
  assert.ok(lasted >= durationMs);
  assert.equal((await session.send('Cloudflare.getHandoffState')).active, false);
});

test('a link made after the handoff leads to it, behind the shield, and outlives it', async () => {
  const page = await newPage('/password');
  await page.send('Cloudflare.handoff', { instructions: 'Sign in' });
  const link = await page.link();
  const seat = await openSeat(link);
  await seat.pictured();
  seat.click(50, 50);
  seat.type('Tr0ub4dor&3-horse');
  await seat.answer('aborted', { note: 'Locked out' });
  const { success, reason } = await page.completed();
  assert.deepEqual([success, reason], [false, 'Locked out']);
  assert.equal(await page.evaluate(VALUE), '[redacted]');

  const again = await openSeat(link);
  const { canDrive, canAnswer } = await again.next('hello');
  assert.deepEqual([canDrive, canAnswer], [true, false]);
  await again.pictured();
});

test('the script ends a handoff itself, or hears of its timeout', async () => {
  const page = await newPage();
  const { targetId } = page;
  const none = { targetId, success: false, reason: 'No active handoff' };
  assert.deepEqual(await page.send('Cloudflare.handoffComplete'), none);
  const { handoffId } = await cdp.send('Cloudflare.handoff', { targetId, instructions: 'Pay' });
  await assert.rejects(page.send('Cloudflare.handoff'), /already_raised/);
  const ending = { success: false, reason: 'No longer needed' };
  const ended = await page.send('Cloudflare.handoffComplete', ending);
  assert.deepEqual(ended, { targetId, handoffId, instructions: 'Pay', ...ending });

  await page.send('Cloudflare.handoff', { timeout: 100 });
  const { success, reason } = await page.completed();
  assert.deepEqual([success, /Nobody finished in time/.test(reason)], [false, true]);
});

test('a read-only link takes no input and no answer', async () => {
  const page = await newPage();
  await page.send('Cloudflare.handoff');
  const link = await page.link({ guardrails: { mode: 'readonly' } });
  const seat = await openSeat(link);
  await seat.pictured();
  seat.type('x');
  seat.send('answer', { outcome: 'resolved' });
  await until(() => seat.all('refused').length === 2);
  assert.equal((await linkClient(link).post('/answer', { outcome: 'resolved' })).status, 401);
  assert.equal(await page.evaluate(VALUE), '');
  assert.equal((await page.send('Cloudflare.handoffComplete')).success, true);
});

test("the commands answer during a pause, but a link never opens an operator's or an approval", async () => {
  const page = await newPage();
  const link = await page.link();
  const watching = await openSeat(link);
  await watching.pictured();
  const { targetId } = page;
  const raises = [
    async () => (await proxy.operator.post('/api/handoffs', { reason: 'r', targetId })).json,
    () => page.send('Handoff.raise', { reason: 'r', mode: 'approval', action: 'Pay' }),
  ];
  for (const raise of raises) {
    const { handoffId } = await raise();
    await watching.closed;
    for (const url of [link, await page.link()])
      await assert.rejects(openSeat(url), { status: 403 });
    assert.equal((await page.send('Cloudflare.getHandoffState')).active, false);
    assert.equal((await page.send('Cloudflare.handoffComplete')).reason, 'No active handoff');
    assert.match((await page.send('Cloudflare.getSessionId')).sessionId, /^\w+$/);
    await proxy.operator.delete(`/api/handoffs/${handoffId}`);
  }
  await (await openSeat(link)).pictured();
});

test('a bad option is refused by name, and a wrong token opens nothing', async () => {
  const page = await newPage();
  await assert.rejects(page.link({ expiresInMs: 5 }), /invalid_option: expiresInMs/);
  await assert.rejects(page.link({ guardrails: { mode: 'read-only' } }), /guardrails\.mode/);
  await assert.rejects(page.link({ targetId: 'NONE' }), /no_such_tab/);
  await assert.rejects(page.send('Cloudflare.handoff', { timeout: 1e9 }), /--max-timeout/);
  await (await openSeat(`${await page.link()}x`)).next('dead');
});

test('a link works through a hub', async () => {
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const hub = await startHub({ sidecars: [proxy], env });
  const page = await newPage();
  const link = (await page.link()).replace(proxy.humanUrl, hub.humanUrl);
  await hub.listed(await page.send('Cloudflare.handoff'));
  const seat = await openSeat(link);
  await seat.pictured();
  await seat.answer('resolved');
  assert.equal((await page.completed()).success, true);
});

test('--pass-cloudflare leaves the commands to the browser', async () => {
  const passing = await startHandback({ upstream: browser, args: ['--pass-cloudflare'] });
  const page = await (await connectCdp(passing.wsUrl)).newPage();
  await assert.rejects(page.send('Cloudflare.getLiveView'), { code: -32601 });
});
