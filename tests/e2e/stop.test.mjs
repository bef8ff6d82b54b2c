// An operator's Stop: what it refuses, whom it spares, and that only the operator lifts it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { SIZES, inspect } from '../support/dashboard.mjs';
import { startHub } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

const STOPPED = /agent_stopped: /;
const site = await startSite({ '/': `<button onclick="document.title = 'pressed'">Go</button>` });
const upstream = await startChromium();
const proxy = await startHandback({ upstream });
const hub = await startHub({
  sidecars: [proxy],
  env: { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken },
});

const named = (name) => ({ headers: { 'x-handoff-labels': `name=${name}` } });
const listed = (name, server = proxy) =>
  until(async () => {
    const { agents } = (await server.operator.get('/api/agents')).json;
    return agents.find((agent) => agent.labels?.name === name);
  }, `the agent ${name}`);

/** Stops the agent until the test ends, and returns what lifts the stop sooner. */
async function stop(t, name, server = proxy) {
  const path = `/api/agents/${(await listed(name, server)).agentId}/stop`;
  const reply = await server.operator.post(path);
  assert.deepEqual([reply.status, reply.json.stopped], [200, true]);
  const lift = () => server.operator.delete(path);
  t.after(lift);
  return lift;
}

test('a stop binds the contexts that the agent used, on every connection, until it is lifted', async (t) => {
  const agent = await connectCdp(proxy.wsUrl, named('rogue'));
  const other = await connectCdp(proxy.wsUrl);
  const page = await agent.newPage(site.url, { isolated: true });
  const { targetId, browserContextId } = page;
  const othersPage = await other.newPage(site.url, { isolated: true });
  const { handoffId } = await page.send('Handoff.raise', { reason: 'Its own link' });
  const held = assert.rejects(page.evaluate(`document.title = 'held'`));
  const lift = await stop(t, 'rogue');
  await held;
  assert.equal((await proxy.event(handoffId)).outcome, 'cancelled');

  await assert.rejects(page.evaluate('1 + 1'), STOPPED);
  await assert.rejects(page.send('Handoff.raise', { reason: 'Again' }), STOPPED);
  await assert.rejects(agent.send('Target.createBrowserContext'), STOPPED);
  assert.equal(await othersPage.evaluate('1 + 1'), 2);
  await agent.close();
  await until(async () => (await listed('rogue')).disconnected, 'it to leave');

  const again = await connectCdp(proxy.wsUrl);
  const same = await again.attach(targetId);
  const plain = await again.send('Target.attachToTarget', { targetId });
  const message = JSON.stringify({ id: 1, method: 'Page.reload' });
  const direct = await connectCdp(`${proxy.wsUrl}/devtools/page/${targetId}`);
  for (const send of [
    () => same.evaluate('1 + 1'),
    () => same.send('Page.captureScreenshot'),
    () => same.send('Handoff.raise', { reason: 'Again' }),
    () => same.close(),
    () => again.send('Storage.getCookies', { browserContextId }),
    () => again.send('Target.createTarget', { url: site.url, browserContextId }),
    () => again.send('Target.sendMessageToTarget', { ...plain, message }),
    () => again.send('Target.exposeDevToolsProtocol', { targetId }),
    () => direct.send('Page.reload'),
  ]) {
    await assert.rejects(send(), STOPPED, String(send));
  }
  for (const reply of [
    await proxy.agent.get(`/json/close/${targetId}`),
    await proxy.agent.get(`/json/activate/${targetId}`),
    await proxy.agent.get(`/walls?targetId=${targetId}`),
    await proxy.agent.post('/handoffs', { reason: 'Again', targetId }),
  ]) {
    assert.deepEqual([reply.status, reply.json.code], [403, 'agent_stopped']);
  }
  assert.equal((await proxy.agent.put('/json/new')).status, 200);

  const taken = await proxy.operator.post('/api/handoffs', { reason: 'Look', targetId });
  await proxy.answer(taken.json.handoffId);
  assert.equal((await lift()).json.stopped, false);
  assert.equal(await same.evaluate('document.title'), '');
  const stops = await until(() => {
    const events = proxy.events().filter(({ event }) => event === 'stop');
    return events.length === 2 && events;
  }, 'two events');
  const told = stops.map(({ outcome, labels }) => `${outcome} ${labels.name}`);
  assert.deepEqual(told, ['stopped rogue', 'lifted rogue']);
  await Promise.all([other, again, direct].map((one) => one.close()));
});

test('Playwright and Puppeteer are told at once, and work again afterwards', async (t) => {
  const first = await chromium.connectOverCDP(proxy.agentUrl, named('playwright'));
  const page = await first.contexts()[0].newPage();
  await page.goto(`${site.url}/?default`);
  const lift = await stop(t, 'playwright');
  await assert.rejects(page.click('button'), STOPPED);
  await assert.rejects(page.goto(site.url), STOPPED);
  assert.equal((await proxy.agent.put('/json/new')).json.code, 'agent_stopped');

  const isIt = (one) => one.url().endsWith('?default');
  const second = await chromium.connectOverCDP(proxy.agentUrl);
  const same = second.contexts()[0].pages().find(isIt);
  await assert.rejects(same.evaluate('1'), STOPPED);
  const third = await puppeteer.connect({ browserURL: proxy.agentUrl, defaultViewport: null });
  const thirds = (await third.pages()).find(isIt);
  await assert.rejects(thirds.click('button'), STOPPED);
  const elsewhere = await (await second.newContext()).newPage();
  await elsewhere.goto(site.url);
  await elsewhere.click('button');

  await lift();
  assert.equal(await same.evaluate('document.title'), '');
  await page.click('button');
  await thirds.click('button');
  assert.equal(await thirds.title(), 'pressed');
  await Promise.all([first.close(), second.close(), third.disconnect()]);
});

test("the hub's dashboard stops an agent and resumes it", async (t) => {
  const agent = await connectCdp(proxy.wsUrl, named('fleet'));
  const page = await agent.newPage(site.url, { isolated: true });
  const operator = await openViewer(hub.dashboard, { picture: false, ...SIZES.small });
  const row = operator.page.locator('#agents li', { hasText: 'name=fleet' });
  await row.getByRole('button', { name: 'Stop' }).click();
  await operator.page.getByText('Its commands are refused').waitFor();
  await assert.rejects(page.evaluate('1'), STOPPED);
  await inspect(operator, 'agent-stopped');
  await row.getByRole('button', { name: 'Resume' }).click();
  await operator.page.getByText('Resumed').waitFor();
  assert.equal(await page.evaluate('1'), 1);

  await stop(t, 'fleet', hub);
  await assert.rejects(page.evaluate('1'), STOPPED);
  for (const server of [proxy, hub]) {
    assert.equal((await server.operator.post('/api/agents/nobody/stop')).status, 404);
    assert.equal((await server.human.get('/api/agents')).status, 401);
  }
});
