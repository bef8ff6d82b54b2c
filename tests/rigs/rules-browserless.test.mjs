// Browserless starts a browser for each connection, so the rules must ride the agent's own.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startBrowserless } from '../support/browserless.mjs';
import { post, startGuarded, startShop } from '../support/guarded.mjs';
import { until } from '../support/index.mjs';

const token = 'browserless-token-4f9a1c';
const shop = await startShop();
const browserless = await startBrowserless({
  token,
  env: { CONCURRENT: 1, QUEUED: 0, TIMEOUT: 600_000 },
});
const proxy = await startGuarded(shop.rules, {
  browser: `ws://127.0.0.1:${browserless.port}/chromium?token=${token}&--disable-blink-features=BackgroundFetch`,
});
const idle = () => until(async () => (await browserless.browsers()).length === 0, 'no browser');

test('rules hold on its one connection, and the browser goes with the agent', async () => {
  const browser = await chromium.connectOverCDP(proxy.agentUrl);
  const page = await browser.newPage();
  await page.goto(shop.url);
  // The address has the flag, as in compose.yaml.
  assert.equal(await page.evaluate(`'BackgroundFetchManager' in window`), false);
  assert.equal(await post(page, '/admin?denied'), 'failed');
  const [paid] = await Promise.all([post(page, '/pay?approved'), proxy.rule('approved')]);
  assert.deepEqual(
    [paid, shop.hits('approved').length, shop.hits('denied').length],
    ['Paid', 1, 0],
  );
  assert.equal(
    (await page.context().cookies()).find(({ name }) => name === 'sid').value,
    '[redacted]',
  );
  await browser.close();
  await idle();
});

test('an agent cannot detach the rules, and what it leaves behind sends nothing', async () => {
  const agent = await until(() => proxy.connect());
  const page = await agent.newPage(shop.url);
  await agent.send('Target.setDiscoverTargets', { discover: true, filter: [{}] });
  const found = agent.events('Target.targetCreated').map(({ params }) => params.targetInfo);
  const browsers = found.filter(({ type }) => type === 'browser');
  assert.ok(browsers.length > 0);
  for (const { targetId } of browsers) {
    await assert.rejects(agent.send('Target.detachFromTarget', { targetId }), /policy_denied/);
  }
  await page.evaluate(`fetch('/pay?left', { method: 'POST' });
    onpagehide = () => navigator.sendBeacon('/admin?left');
    void setInterval(() => fetch('/admin?left'), 5)`);
  await proxy.pending();
  await agent.close();
  await idle();
  assert.equal(shop.hits('left').length, 0);
  await until(async () => (await proxy.asks()).length === 0, 'the ask to be withdrawn');
});
