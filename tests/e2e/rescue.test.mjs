// The whole job: a Playwright agent meets a TOTP wall, and a person in the real viewer gets it past.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { PATIENCE_MS, startChromium, startHandback, track, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const wall = await startTotpWall();
const proxy = await startHandback({ upstream: await startChromium() });
const reason = 'The bank wants a 2FA code';

async function connect(t, headers) {
  const browser = await chromium.connectOverCDP(proxy.agentUrl, { headers, timeout: PATIENCE_MS });
  t.after(() => browser.close());
  const [context] = browser.contexts();
  context.setDefaultTimeout(PATIENCE_MS);
  return { browser, context, page: context.pages()[0] };
}

async function rescue(user, link, device) {
  const person = await openViewer(link, { device });
  await person.reads(reason);
  await user.passWith(person);
  await person.handBack();
  await person.close();
}

async function assertCarriesOn(page, user) {
  assert.equal(await page.locator('#balance').textContent(), user.balance);
  await page.getByRole('button', { name: 'Get statement' }).click();
  await until(() => user.statements > 0, "the agent's click");
  assert.equal(user.statements, 1);
}

test('the wall is real: neither a guess nor the right code set by a script passes', async (t) => {
  const { page } = await connect(t);
  const user = wall.newUser();
  await page.goto(user.url);
  await page.locator('#code').fill('00000');
  await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
  const setByScript = (field, code) => {
    field.value = code;
    field.dispatchEvent(new Event('input'));
    setTimeout(() => field.form.submit());
  };
  await Promise.all([
    page.waitForEvent('load'),
    page.locator('#code').evaluate(setByScript, user.code()),
  ]);
  assert.equal(user.verified, false);
});

test('an agent that raises by sentinel is rescued from a phone', async (t) => {
  const { context, page } = await connect(t);
  const user = wall.newUser();
  await page.goto(user.url);
  const cdp = await context.newCDPSession(page);
  const { url, handoffId } = await cdp.send('Handoff.raise', { reason });
  const waiting = cdp.send('Handoff.wait');
  await rescue(user, url, 'phone');

  const { outcome, by, humanSeen } = await waiting;
  assert.deepEqual([outcome, by, humanSeen], ['resolved', 'human', true]);
  await assertCarriesOn(page, user);
  assert.equal((await proxy.event(handoffId)).via, 'sentinel');
});

test('an agent that raises by header waits in its first command, and is rescued', async (t) => {
  const user = wall.newUser();
  const before = await connect(t);
  await before.page.goto(user.url);
  await before.browser.close();

  const { page } = await connect(t, { 'X-Handoff-Reason': reason });
  const balance = track(page.locator('#balance').textContent());
  const { url, handoffId } = await proxy.pending();
  await until(() => proxy.metric('held_commands'), 'a held command');
  assert.equal(balance.settled, false);
  await rescue(user, url, 'desktop');

  assert.equal(await balance, user.balance);
  await assertCarriesOn(page, user);
  assert.equal((await proxy.event(handoffId)).via, 'header');
});

test('an agent that raises over HTTP is rescued', async (t) => {
  const { page } = await connect(t);
  const user = wall.newUser();
  await page.goto(user.url);
  const { url, handoffId } = (await proxy.agent.post('/handoffs', { reason })).json;
  const waiting = proxy.agent.get(`/handoffs/${handoffId}?maxWaitMs=${PATIENCE_MS}`);
  await rescue(user, url, 'desktop');

  assert.equal((await waiting).json.outcome, 'resolved');
  await assertCarriesOn(page, user);
  assert.equal((await proxy.event(handoffId)).via, 'http');
});

test('a person who leaves and stays away past the grace ends the handoff early', async (t) => {
  const { browser } = await connect(t);
  const page = await browser.newPage();
  const cdp = await page.context().newCDPSession(page);
  const { url } = await cdp.send('Handoff.raise', { reason, humanGoneGraceMs: 5000 });
  await (await openViewer(url)).close();
  const { outcome, humanSeen, endedEarly } = await cdp.send('Handoff.wait');
  assert.deepEqual([outcome, humanSeen, endedEarly], ['timeout', true, true]);
});

test('twenty rescues in a row succeed on one connection, and leave nothing behind', async (t) => {
  const { context, page } = await connect(t);
  const cdp = await context.newCDPSession(page);
  const links = new Set();
  for (let round = 0; round < 20; round++) {
    const user = wall.newUser();
    await page.goto(user.url);
    const { url } = await cdp.send('Handoff.raise', { reason });
    links.add(new URL(url).hash);
    await rescue(user, url, round % 2 ? 'phone' : 'desktop');
    assert.equal((await cdp.send('Handoff.wait')).outcome, 'resolved', `round ${round}`);
    await assertCarriesOn(page, user);
  }
  assert.equal(links.size, 20);
  assert.equal(context.pages().length, 1);
  for (const gauge of ['handoffs_pending', 'held_commands', 'viewers']) {
    assert.equal(await proxy.metric(gauge), 0, gauge);
  }
});
