// What becomes of a request that a rule catches.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { post, startGuarded, startShop } from '../support/guarded.mjs';
import { connectCdp, until } from '../support/index.mjs';

const shop = await startShop({
  '/form': `<form method=post action="/pay?form"><input name=amount value=12><button>Pay</button></form>`,
  '/pay'({ headers }, response) {
    response.setHeader('access-control-allow-origin', headers.origin ?? '*');
    response.setHeader('access-control-allow-headers', 'content-type');
    return 'Paid';
  },
});
const small = { method: 'POST', url: `${shop.url}/pay`, body: { amount: { 'at-most': 5 } } };
const RULES = [{ name: 'small', request: small, then: 'allow' }, ...shop.rules];
const proxy = await startGuarded(RULES);
const agent = await proxy.connect();
const page = await agent.newPage(shop.url);
const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

test('an approved request reaches the site once, just as one that was never held', async () => {
  const options = { headers: FORM, redirect: 'error' };
  assert.equal(await post(page, '/pay?free', { ...options, body: 'amount=5&to=Ann' }), 'Paid');
  const paying = post(page, '/pay?held', { ...options, body: 'amount=9&to=Ann' });
  const ask = await proxy.pending();
  assert.deepEqual([ask.rule, ask.via, ask.targetId], ['payments', 'policy', page.targetId]);
  assert.equal(shop.hits('held').length, 0);
  await proxy.rule('approved');
  assert.equal(await paying, 'Paid');
  assert.deepEqual(
    shop.hits('held').map(({ headers, body }) => ({ headers, body })),
    [{ headers: shop.hits('free')[0].headers, body: 'amount=9&to=Ann' }],
  );
  assert.equal(shop.hits('held')[0].headers.origin, shop.url);
  assert.match(shop.hits('held')[0].headers.cookie, /sid=/);
});

test('a refused request fails, after an event to the sessions on its tab alone', async () => {
  const [other, second] = [await agent.newPage(shop.url), await proxy.connect()];
  const watching = await second.attach(page.targetId);
  const paying = post(page, '/pay?refused');
  await proxy.rule('denied');
  assert.equal(await paying, 'failed');
  const told = agent
    .events('Handoff.blocked')
    .map(({ sessionId, params }) => [sessionId, params.rule, params.outcome]);
  assert.deepEqual(told, [[page.sessionId, 'payments', 'denied']]);
  assert.equal((await second.event('Handoff.blocked')).sessionId, watching.sessionId);
  await assert.rejects(other.goto(`${shop.url}/admin?refused`), /ERR_BLOCKED_BY_CLIENT/);
  assert.equal(agent.events('Handoff.blocked').at(-1).params.rule, 'no-admin');
  assert.deepEqual([shop.hits('refused'), await proxy.asks()], [[], []]);
  await Promise.all([other.close(), second.close()]);
});

test('several connections ask once for each request, in order, also from a frame', async () => {
  const others = [
    await proxy.connect(),
    await connectCdp(`${proxy.wsUrl}/devtools/page/${page.targetId}`),
  ];
  const paying = page.evaluate(`(async () => {
    const frame = document.body.appendChild(document.createElement('iframe')).contentWindow;
    const pay = (from, n) => from.fetch('${shop.url}/pay?order=' + n, { method: 'POST' });
    return (await Promise.allSettled([pay(frame, 0), pay(frame, 1), pay(frame, 2)])).map((one) => one.status);
  })()`);
  for (const [n, outcome] of ['approved', 'denied', 'approved'].entries()) {
    const ask = await proxy.rule(outcome);
    assert.match(JSON.stringify(ask.request), new RegExp(`order\\W+(value\\W+)?${n}`));
    assert.equal(ask.targetId, page.targetId);
  }
  assert.deepEqual(await paying, ['fulfilled', 'rejected', 'fulfilled']);
  assert.deepEqual(
    shop.hits('order').map(({ url }) => url),
    ['/pay?order=0', '/pay?order=2'],
  );
  await Promise.all(others.map((other) => other.close()));
});

test('a cross-origin request and a redirect each ask once', async () => {
  const outside = await agent.newPage(`${shop.crossUrl}/blank`);
  const json = { headers: { 'content-type': 'application/json' }, body: '{"amount":9}' };
  const crossing = post(outside, `${shop.url}/pay?cross`, json);
  await proxy.rule('approved');
  const following = post(page, '/redirect?to=/pay?followed', json);
  await proxy.rule('approved');
  assert.deepEqual([await crossing, await following], ['Paid', 'Paid']);
  const seen = ({ headers, body }) => [headers.origin, body];
  assert.deepEqual(shop.hits('cross').map(seen), [[shop.crossUrl, json.body]]);
  assert.deepEqual(shop.hits('followed').map(seen), [[shop.url, json.body]]);
  await outside.close();
});

test('a request that its page gives up is no longer asked about', async () => {
  await page.evaluate(
    `void fetch('/pay?aborted', { method: 'POST', signal: (self.quit = new AbortController()).signal })`,
  );
  const { handoffId } = await proxy.pending();
  await page.evaluate('quit.abort()');
  assert.equal((await proxy.event(handoffId)).outcome, 'cancelled');
});

test('rules bind during a takeover', async () => {
  const tab = await agent.newPage(shop.url, { isolated: true });
  await tab.evaluate(`new BroadcastChannel('go').onmessage = () => fetch('/admin?taken')`);
  const direct = await connectCdp(proxy.browser.wsUrl);
  const { handoffId } = await tab.send('Handoff.raise', { reason: 'Look' });
  const answer = await post(await direct.attach(tab.targetId), '/admin?taken');
  assert.deepEqual([answer, shop.hits('taken')], ['failed', []]);
  await proxy.answer(handoffId);
  await Promise.all([
    direct.close(),
    agent.send('Target.disposeBrowserContext', { browserContextId: tab.browserContextId }),
  ]);
});

test("Playwright's and Puppeteer's own interception go on working, and meet the rules", async () => {
  const [playwright, pptr] = [
    await chromium.connectOverCDP(proxy.agentUrl),
    await puppeteer.connect({ browserURL: proxy.agentUrl }),
  ];
  const [first, second] = [
    await playwright.newPage(),
    await (await pptr.createBrowserContext()).newPage(),
  ];
  await first.route('**/*', async (route, request) => {
    if (request.url().endsWith('/mock')) return route.fulfill({ body: 'Mocked' });
    return route.continue({ headers: { ...(await request.allHeaders()), 'x-agent': 'yes' } });
  });
  await second.setRequestInterception(true);
  second.on('request', (request) => {
    if (request.url().endsWith('/mock')) return request.respond({ body: 'Mocked' });
    return request.continue({ headers: { ...request.headers(), 'x-agent': 'yes' } });
  });
  for (const [n, tab] of [first, second].entries()) {
    await tab.goto(shop.url);
    await tab.goto(`${shop.url}/form`);
    assert.equal(
      await tab.evaluate(`fetch('/mock').then((response) => response.text())`),
      'Mocked',
    );
    await Promise.all([tab.waitForNavigation(), tab.click('button'), proxy.rule('approved')]);
    assert.equal(await tab.evaluate('document.body.innerText'), 'Paid');
    assert.equal(tab.url(), `${shop.url}/pay?form`);
    const { headers, body } = shop.hits('form')[n];
    assert.deepEqual([headers['x-agent'], headers.origin, body], ['yes', shop.url, 'amount=12']);
    assert.match(headers.cookie, /sid=s3ss10n/);
  }
  assert.equal(shop.hits('form').length, 2);
  await second.browserContext().close();
  await Promise.all([playwright.close(), pptr.disconnect()]);
});

test('an edit of the file gates another host, also on its open pages', async () => {
  const outside = await agent.newPage(`${shop.crossUrl}/blank`);
  assert.equal(await post(outside, '/admin'), 'Admin');
  proxy.write([
    ...RULES,
    { name: 'new', request: { url: `${shop.crossUrl}/admin` }, then: 'deny' },
  ]);
  await until(async () => (await post(outside, '/admin')) === 'failed');
});
