import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startChromium, startHandback, startSite } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

// The sign-in site writes to its storage and leaves at once, as identity providers do.
const site = await startSite({
  '/sign-in': () => `<button style="width:300px;height:200px" onclick="
    localStorage.device = 'trusted';
    localStorage.removeItem('nonce');
    location = '${site.url}/callback'">Sign in</button>
    <script>localStorage.nonce = 1; localStorage.theme = 'dark'</script>`,
  '/callback': (_, response) => {
    response.setHeader('set-cookie', [
      'session=s3cr3t; HttpOnly',
      'kept=1; Max-Age=999; SameSite=Strict',
    ]);
    return `<script>localStorage.token = 'jwt'; location = '/account'</script>`;
  },
  '/account': ({ headers }) => `<title>Account</title><body><script>
    document.body.append(${/session=s3cr3t/.test(headers.cookie)} && localStorage.token ? 'in' : 'out')</script>`,
});
const proxy = await startHandback({ upstream: await startChromium() });
const browser = await chromium.connectOverCDP(proxy.agentUrl);

async function signIn(context, outcome, options) {
  const page = await context.newPage();
  await page.goto(`${site.crossUrl}/sign-in`);
  const cdp = await context.newCDPSession(page);
  const seat = await openSeat(
    (await cdp.send('Handoff.raise', { reason: 'Sign in', ...options })).url,
  );
  await seat.pictured();
  seat.click(50, 50);
  await seat.next('page', ({ title, loading }) => title === 'Account' && !loading);
  await seat.answer(outcome);
  return cdp.send('Handoff.wait');
}

const byName = (a, b) => (a.name ?? a.origin).localeCompare(b.name ?? b.origin);

test("storageState matches Playwright's own, and signs a new context in", async () => {
  await browser.contexts()[0].addCookies([{ name: 'other', value: 'context', url: site.url }]);
  const context = await browser.newContext();
  const { storageState, handoffId } = await signIn(context, 'resolved', { storageState: true });

  const own = await context.storageState();
  assert.deepEqual(storageState.cookies.sort(byName), own.cookies.sort(byName));
  own.origins.forEach(({ localStorage }) => localStorage.sort(byName));
  assert.deepEqual(storageState.origins, own.origins.sort(byName));
  assert.equal(storageState.origins.length, 2);

  const page = await (await browser.newContext({ storageState })).newPage();
  await page.goto(`${site.url}/account`);
  assert.equal(await page.innerText('body'), 'in');

  const others = [
    proxy.operator.get(`/api/handoffs/${handoffId}`),
    proxy.agent.get(`/handoffs/${handoffId}`),
  ];
  for (const { text } of await Promise.all(others)) assert.doesNotMatch(text, /s3cr3t/);
  assert.doesNotMatch(JSON.stringify(await proxy.event(handoffId)) + proxy.stderr, /s3cr3t/);
});

test('storageState comes only when asked for, and only after resolved', async () => {
  for (const [outcome, options] of [['resolved'], ['aborted', { storageState: true }]]) {
    const record = await signIn(await browser.newContext(), outcome, options);
    assert.deepEqual([record.outcome, record.storageState], [outcome, undefined]);
  }
});

test('a partitioned cookie is restored so that the site is sent it', async () => {
  site.routes['/partitioned'] = (_, response) => {
    response.setHeader('set-cookie', 'chip=salty; Secure; SameSite=None; Partitioned');
    return '<title>Partitioned</title>';
  };
  site.routes['/cookies'] = ({ headers }) => headers.cookie ?? 'none';
  const context = await browser.newContext();
  await (await context.newPage()).goto(`${site.crossUrl}/partitioned`);
  const { storageState } = await signIn(context, 'resolved', { storageState: true });
  assert.ok(storageState.cookies.find(({ name }) => name === 'chip').partitionKey);

  const page = await (await browser.newContext({ storageState })).newPage();
  await page.goto(`${site.crossUrl}/cookies`);
  assert.equal(await page.innerText('body'), 'chip=salty');
});
