// Rules hold when the agent or handback goes, and agents get no browser that rules cannot bind.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { post, startGuarded, startShop } from '../support/guarded.mjs';
import { startHostedBrowser } from '../support/hosted.mjs';
import {
  connectCdp,
  startChromium,
  startFakeBrowser,
  startRelay,
  until,
} from '../support/index.mjs';

const shop = await startShop();
const browser = await startChromium();
const direct = await connectCdp(browser.wsUrl);
const ticking = (tag) => `void setInterval(() => fetch('/admin?${tag}').catch(() => {}), 5)`;

for (const signal of ['SIGTERM', 'SIGKILL']) {
  test(`a held request fails when handback gets ${signal}`, async () => {
    const proxy = await startGuarded(shop.rules, { browser });
    const { targetId } = await (await proxy.connect()).newPage(shop.url);
    const page = await direct.attach(targetId);
    await page.send('Network.enable');
    const paying = post(page, `/pay?${signal}`);
    await proxy.pending();
    proxy.kill(signal);
    await proxy.exited;
    assert.deepEqual([await paying, shop.hits(signal)], ['failed', []]);
    const { params } = await direct.event(
      'Network.loadingFailed',
      (_, event) => event.sessionId === page.sessionId,
    );
    // Chromium gives this error before it opens a socket.
    if (signal === 'SIGKILL') assert.equal(params.errorText, 'net::ERR_UNSAFE_PORT');
    await page.close();
  });
}

test('rules outlive the agent: its held request waits on, and its timer is refused', async () => {
  const proxy = await startGuarded(shop.rules, { browser });
  const agent = await proxy.connect();
  const page = await agent.newPage(shop.url);
  await page.evaluate(`void fetch('/pay?left', { method: 'POST' })`);
  await proxy.pending();
  await agent.close();
  await until(async () => (await proxy.metric('agent_connections')) === 0);
  const orphan = await direct.attach(page.targetId);
  const later = `new Promise((done) => setTimeout(() => fetch('/admin?late').then(done, () => done('failed'))))`;
  assert.deepEqual(
    [await orphan.evaluate(later), shop.hits('late'), shop.hits('left')],
    ['failed', [], []],
  );
  await proxy.rule('approved');
  await until(() => shop.hits('left').length === 1);
  await orphan.close();
  await proxy.stop();
});

test('rules are in force before any agent comes', async () => {
  const page = await direct.newPage(shop.url);
  const proxy = await startGuarded(shop.rules, { browser });
  await until(async () => (await post(page, '/admin')) === 'failed');
  await proxy.output(/start the browser with --disable-blink-features=BackgroundFetch/);
  await page.close();
  await proxy.stop();
});

test('the first rule that is added binds a connected agent and its open page', async () => {
  const proxy = await startGuarded([], { browser });
  const page = await (await proxy.connect()).newPage(shop.url);
  assert.equal(await post(page, '/admin'), 'Admin');
  proxy.write(shop.rules);
  await until(async () => (await post(page, '/admin')) === 'failed');
  await page.close();
  await proxy.stop();
});

test('a browser that cannot intercept gives agents no connection and no tab', async () => {
  const fake = await startFakeBrowser();
  const proxy = await startGuarded(shop.rules, { browser: fake.wsUrl });
  await assert.rejects(proxy.connect(), /502.*rules cannot be put in force/);
  const opened = await proxy.agent.put(`/json/new?${shop.url}/admin`);
  assert.match(opened.text, /rules cannot be put in force/);
  assert.ok(fake.requests.every(({ url }) => !url.startsWith('/json/new')));
  await proxy.stop();
});

test("agents are disconnected when the rules' own connection is lost", async () => {
  const sockets = [];
  const { port, server } = await startRelay(browser.port);
  server.on('connection', (socket) => sockets.push(socket));
  const proxy = await startGuarded(shop.rules, {
    browser: browser.wsUrl.replace(browser.port, port),
  });
  const first = await proxy.connect();
  await first.close();
  const own = await until(() => {
    const open = sockets.filter((socket) => !socket.destroyed);
    return open.length === 1 && open[0];
  });
  const agent = await proxy.connect();
  own.destroy();
  assert.match((await agent.closed).reason, /rules are no longer in force/);
  const page = await (await proxy.connect()).newPage(shop.url);
  assert.equal(await post(page, '/admin'), 'failed');
  await page.close();
  await proxy.stop();
});

test('a browser that cannot be joined has its pages closed before the rules end', async () => {
  const hosted = await startHostedBrowser(browser);
  const proxy = await startGuarded(shop.rules, { browser: `${hosted.wsUrl}/session` });
  const [first, second] = [await proxy.connect(), await proxy.connect()];
  const page = await second.newPage(shop.url);
  await first.close();
  const paying = post(page, '/pay?shared');
  await proxy.rule('approved');
  assert.equal(await paying, 'Paid');

  await page.evaluate(ticking('hosted'));
  await second.event('Handoff.blocked');
  await second.close();
  await until(async () => {
    const { targetInfos } = await direct.send('Target.getTargets');
    return targetInfos.every(({ targetId }) => targetId !== page.targetId);
  }, 'the tab to close');
  const free = await direct.newPage(shop.url);
  await until(async () => (await post(free, '/admin')) === 'Admin', 'the rules to end');
  assert.deepEqual([shop.hits('hosted'), hosted.sessions.length], [[], 2]);
});
