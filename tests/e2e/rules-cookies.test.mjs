// An agent cannot read the HttpOnly cookies of a gated host, and so cannot act as the browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { WebSocketServer } from 'ws';
import { POLICY_DENIED, SESSION, post, startGuarded, startShop } from '../support/guarded.mjs';
import '../support/index.mjs';

const shop = await startShop({
  '/whoami': ({ headers }) => String(headers.cookie?.includes(`sid=${SESSION}`) ?? false),
  '/bad-cookie'(_, response) {
    response.setHeader('set-cookie', `sid=${SESSION}; HttpOnly; SameSite=None`);
    return '';
  },
});
new WebSocketServer({ server: shop.server }).on('headers', (headers) => {
  headers.push(`Set-Cookie: sid=${SESSION}; Path=/; HttpOnly`);
});
const guarded = await startGuarded(shop.rules);
const free = await startGuarded(undefined);

/** Reads cookies in every way. Returns the events and commands whose messages held the session. */
async function leaks(proxy, origin) {
  const agent = await proxy.connect();
  const page = await agent.newPage(undefined, { isolated: true });
  const { targetId, browserContextId } = page;
  agent.socket.on('message', (data) => {
    const { method, params, sessionId } = JSON.parse(data);
    if (method !== 'Fetch.requestPaused') return;
    agent.send('Fetch.continueRequest', { requestId: params.requestId }, sessionId).catch(() => {});
  });
  const patterns = [{ requestStage: 'Request' }, { requestStage: 'Response' }];
  await Promise.all([
    page.send('Network.enable'),
    page.send('Audits.enable'),
    page.send('Fetch.enable', { patterns }),
  ]);
  await page.goto(origin);
  await post(page, '/redirect?to=/bad-cookie');
  await page.evaluate(`new Promise((done) => (new WebSocket('/').onopen = done))`);
  await agent.event('Network.webSocketHandshakeResponseReceived');
  await agent.event('Audits.issueAdded', ({ issue }) => issue.code === 'CookieIssue');
  const { sessionId } = await agent.send('Target.attachToTarget', { targetId });
  await agent.send('Target.sendMessageToTarget', {
    sessionId,
    message: '{"id":1,"method":"Network.getCookies"}',
  });
  await agent.event('Target.receivedMessageFromTarget');
  const { handoffId } = await page.send('Handoff.raise', { reason: 'Sign in', storageState: true });
  await proxy.answer(handoffId);
  await agent.event('Handoff.ended');
  const replies = {
    'Network.getCookies': await page.send('Network.getCookies'),
    'Network.getAllCookies': await page.send('Network.getAllCookies'),
    'Storage.getCookies': await agent.send('Storage.getCookies', { browserContextId }),
  };
  await agent.send('Target.disposeBrowserContext', { browserContextId });
  await agent.close();
  const all = [
    ...Object.entries(replies),
    ...agent.messages.map((one) => [one.method ?? 'a reply', one]),
  ];
  const names = all
    .filter(([, one]) => JSON.stringify(one).includes(SESSION))
    .map(([name]) => name);
  return {
    names: [...new Set(names)].sort(),
    agent,
    cookies: replies['Storage.getCookies'].cookies,
  };
}

test('no message holds the cookie, though many do with no policy', async () => {
  const open = await leaks(free, shop.url);
  for (const name of [
    'Fetch.requestPaused',
    'Handoff.ended',
    'Network.getAllCookies',
    'Network.getCookies',
    'Network.requestWillBeSentExtraInfo',
    'Network.responseReceivedExtraInfo',
    'Storage.getCookies',
    'Target.receivedMessageFromTarget',
  ]) {
    assert.ok(open.names.includes(name), `${name} is not among ${open.names}`);
  }
  const { names, cookies, agent } = await leaks(guarded, shop.url);
  assert.deepEqual(names, []);
  const values = Object.fromEntries(cookies.map(({ name, value }) => [name, value]));
  assert.deepEqual(values, { sid: '[redacted]', theme: 'dark' });
  const sent = agent
    .events('Network.requestWillBeSentExtraInfo')
    .map(({ params }) => params.headers.Cookie);
  assert.ok(sent.includes('sid=[redacted]; theme=dark'), String(sent));
});

test("another host's cookies stay readable", async () => {
  const { names } = await leaks(guarded, shop.crossUrl);
  for (const name of [
    'Fetch.requestPaused',
    'Handoff.ended',
    'Network.requestWillBeSentExtraInfo',
    'Network.responseReceivedExtraInfo',
    'Storage.getCookies',
  ]) {
    assert.ok(names.includes(name), name);
  }
});

test("Playwright's own requests go without the session", async () => {
  for (const [proxy, expected] of [
    [free, 'true'],
    [guarded, 'false'],
  ]) {
    const browser = await chromium.connectOverCDP(proxy.agentUrl);
    const page = await browser.newPage();
    await page.goto(shop.url);
    assert.equal(await (await page.context().request.post(`${shop.url}/whoami`)).text(), expected);
    await page.route('**/whoami', async (route) =>
      route.fulfill({ response: await route.fetch() }),
    );
    assert.equal(await post(page, '/whoami'), expected);
    await browser.close();
  }
});

test('cookies that are passed back keep their value', async () => {
  const browser = await chromium.connectOverCDP(guarded.agentUrl);
  const context = await browser.newContext();
  const page = await context.newPage();
  await page.goto(shop.url);
  await context.addCookies(await context.cookies());
  await context.clearCookies({ name: 'theme' });
  assert.equal(await post(page, '/whoami'), 'true');
  const copy = await (
    await browser.newContext({ storageState: await context.storageState() })
  ).newPage();
  await copy.goto(`${shop.url}/blank`);
  assert.equal(await post(copy, '/whoami'), 'true');
  await browser.close();
});

test('the value cannot be had by passing it back as another cookie, or on another connection', async () => {
  const [agent, stranger] = [await guarded.connect(), await guarded.connect()];
  const page = await agent.newPage(shop.url, { isolated: true });
  const sid = (await page.send('Network.getCookies')).cookies.find(({ name }) => name === 'sid');
  for (const change of [
    { httpOnly: false },
    { domain: 'localhost' },
    { name: 'copy' },
    { url: shop.crossUrl },
  ]) {
    await page.send('Network.setCookie', { ...sid, ...change });
    await page.send('Network.setCookies', { cookies: [{ ...sid, ...change }] });
  }
  assert.equal(await page.evaluate('document.cookie'), 'theme=dark');
  assert.equal((await page.send('Network.getAllCookies')).cookies.length, 2);
  assert.equal(await post(page, '/whoami'), 'true');
  const theirs = await stranger.newPage(`${shop.url}/blank`, { isolated: true });
  await theirs.send('Network.setCookie', sid);
  assert.deepEqual((await theirs.send('Network.getCookies')).cookies, []);

  await assert.rejects(page.send('Page.navigate', { url: ' FILE:///' }), POLICY_DENIED);
  assert.equal((await guarded.agent.put('/json/new?chrome%3A//net-export')).status, 403);
  const traceConfig = { includedCategories: ['disabled-by-default-netlog.sensitive'] };
  await assert.rejects(agent.send('Tracing.start', { traceConfig }), POLICY_DENIED);
  await agent.send('Tracing.start', {
    traceConfig: { includedCategories: ['devtools.timeline', 'netlog'], excludedCategories: ['*'] },
  });
  await page.goto(shop.url);
  await agent.send('Tracing.end');
  await agent.event('Tracing.tracingComplete');
  assert.ok(agent.raw.every((text) => !text.includes(SESSION)));
});
