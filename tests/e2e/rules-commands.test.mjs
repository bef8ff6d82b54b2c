// What becomes of a command that a rule names.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { POLICY_DENIED, startGuarded, startShop } from '../support/guarded.mjs';
import { tempDir, track, until } from '../support/index.mjs';

const shop = await startShop({
  '/upload':
    '<input type=file><button onclick="self.clicks++">Go</button><script>clicks = 0</script>',
});
const proxy = await startGuarded([
  { name: 'uploads', command: 'DOM.setFileInputFiles', then: 'ask' },
  { name: 'clicks', command: 'Input.dispatchMouseEvent', then: 'ask' },
  { name: 'zone', command: 'Emulation.setTimezoneOverride', then: 'ask' },
  { name: 'usage', command: 'Storage.getUsageAndQuota', then: 'allow' },
  { name: 'no-storage', command: ['Storage.*', 'Target.activateTarget'], then: 'deny' },
]);
const agent = await proxy.connect();
const page = await agent.newPage(shop.url);
const ZONE = ['Emulation.setTimezoneOverride', { timezoneId: 'Asia/Tokyo' }];
const zone = (tab) => tab.evaluate('Intl.DateTimeFormat().resolvedOptions().timeZone');
const asked = (rule) => proxy.events().filter((event) => event.rule === rule).length;

test('a denied command fails with its rule, under any name, and an allowed one runs', async () => {
  for (const method of ['Storage.getCookies', 'Network.getAllCookies', 'Page.bringToFront']) {
    await assert.rejects(page.send(method), /policy_denied: .*no-storage/, method);
  }
  assert.equal(agent.events('Handoff.blocked').length, 3);
  assert.ok((await page.send('Storage.getUsageAndQuota', { origin: shop.url })).quota);
  const activated = await proxy.agent.get(`/json/activate/${page.targetId}`);
  assert.deepEqual([activated.status, activated.json.code], [403, 'policy_denied']);
  assert.equal((await proxy.agent.get('/json/list')).status, 200);
});

test('what follows a waiting command on its session waits behind it', async () => {
  const other = await agent.newPage(shop.url);
  const [setting, reading] = [page.send(...ZONE), track(zone(page))];
  assert.equal((await proxy.pending()).rule, 'zone');
  assert.notEqual(await zone(other), 'Asia/Tokyo');
  assert.equal(reading.settled, false);
  await proxy.rule('approved');
  assert.deepEqual([await setting, await reading], [{}, 'Asia/Tokyo']);

  other.send(...ZONE).catch(() => {});
  const { handoffId } = await proxy.pending();
  await other.close();
  assert.equal((await proxy.event(handoffId)).outcome, 'cancelled');
});

test('a wrapped command is ruled on, and answered in its wrapping', async () => {
  const { targetId } = await agent.newPage(shop.url, { isolated: true });
  const { sessionId } = await agent.send('Target.attachToTarget', { targetId });
  async function send(id, method, params) {
    await agent.send('Target.sendMessageToTarget', {
      sessionId,
      message: JSON.stringify({ id, method, params }),
    });
    const reply = await agent.event(
      'Target.receivedMessageFromTarget',
      ({ message }) => JSON.parse(message).id === id,
    );
    return JSON.parse(reply.params.message);
  }
  assert.match((await send(1, 'Storage.getCookies')).error.message, POLICY_DENIED);
  assert.equal(
    (await send(2, 'Runtime.evaluate', { expression: '6 * 7' })).result.result.value,
    42,
  );
  const [refused] = await Promise.all([send(3, ...ZONE), proxy.rule('denied')]);
  assert.match(refused.error.message, POLICY_DENIED);
  const [approved] = await Promise.all([send(4, ...ZONE), proxy.rule('approved')]);
  assert.deepEqual(approved.result, {});
});

test('Playwright hears of a no at once, and asks once for each action', async () => {
  const browser = await chromium.connectOverCDP(proxy.agentUrl, { isLocal: true });
  const tab = await browser.newPage();
  await tab.goto(`${shop.url}/upload`);
  const file = join(tempDir(), 'report.txt');
  writeFileSync(file, 'figures');
  const upload = () => tab.locator('input').setInputFiles(file, { timeout: 0 });
  await Promise.all([assert.rejects(upload(), POLICY_DENIED), proxy.rule('denied')]);
  await Promise.all([
    assert.rejects(tab.click('button', { timeout: 0 }), POLICY_DENIED),
    proxy.rule('denied'),
  ]);
  await Promise.all([upload(), proxy.rule('approved')]);
  assert.deepEqual(
    await tab.evaluate(`[document.querySelector('input').files.length, clicks]`),
    [1, 0],
  );
  await until(() => asked('uploads') === 2 && asked('clicks') === 1);
  await browser.close();
});

test("Puppeteer's locator tries again by itself, and nobody is asked again", async () => {
  const browser = await puppeteer.connect({ browserURL: proxy.agentUrl });
  const tab = await (await browser.createBrowserContext()).newPage();
  await tab.goto(`${shop.url}/upload`);
  const [before, quit] = [asked('clicks'), new AbortController()];
  const clicking = tab.locator('button').setTimeout(0).click({ signal: quit.signal });
  await proxy.rule('denied');
  const refusals = () => proxy.metric('refusals_total', { code: 'policy_denied' });
  const sofar = await refusals();
  await until(async () => (await refusals()) > sofar + 8, 'more tries');
  quit.abort();
  await assert.rejects(clicking);
  assert.deepEqual([await proxy.asks(), asked('clicks') - before], [[], 1]);
  await browser.disconnect();
});
