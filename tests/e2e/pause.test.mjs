// Nothing gets round a pause, and the agent sees nothing of the person's session.
import assert from 'node:assert/strict';
import test from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { connectCdp, startChromium, startSite, until } from '../support/index.mjs';
import { INTERRUPTED, startRig } from '../support/pausing.mjs';

const rig = await startRig();
const { proxy, direct, held, pause } = rig;
const site = await startSite({ '/': '<title>page</title><p>text' });

const MARK = { expression: 'window.marks = (window.marks ?? 0) + 1' };
const marks = async ({ targetId }) => (await direct.attach(targetId)).evaluate('window.marks ?? 0');

test('no connection, session or socket reaches a paused page', async (t) => {
  const [first, second] = [await rig.agent(t), await rig.agent(t)];
  const page = await first.newPage(site.url);
  const { targetId } = page;
  const onSecond = await second.attach(targetId);
  const earlyPageSocket = await rig.agent(t, `/devtools/page/${targetId}`);
  const { handoffId } = await pause(t, page);

  const later = await rig.agent(t);
  const onLater = await later.attach(targetId);
  const pageSocket = await rig.agent(t, `/devtools/page/${targetId}`);
  const nonFlat = await later.send('Target.attachToTarget', { targetId });
  const message = JSON.stringify({ id: 1, method: 'Runtime.evaluate', params: MARK });
  const top = await later.send('Target.attachToBrowserTarget');
  const script = { source: MARK.expression, runImmediately: true };
  await onLater.send('Page.enable');
  const ways = [
    () => page.send('Runtime.evaluate', MARK),
    () => page.send('Page.captureScreenshot'),
    () => page.send('Unknown.method'),
    () => onSecond.send('Runtime.evaluate', MARK),
    () => onLater.send('Runtime.evaluate', MARK),
    () => onLater.send('Page.addScriptToEvaluateOnNewDocument', script),
    () => onLater.send('Network.setCookie', { name: 'a', value: 'b', url: site.url }),
    () => earlyPageSocket.send('Runtime.evaluate', MARK),
    () => pageSocket.send('Runtime.evaluate', MARK),
    () => later.send('Target.sendMessageToTarget', { ...nonFlat, message }),
    () => later.send('Target.closeTarget', { targetId }),
    () => later.send('Target.closeTarget', { targetId }, top.sessionId),
    () => later.send('Target.createTarget', { url: site.url }),
    () => later.send('Storage.getCookies'),
    () => later.send('Browser.close'),
  ];
  const answers = [];
  for (const way of ways) answers.push((await held(way)).answer);
  const requests = [
    await held(() => proxy.agent.put(`/json/new?${site.url}`)),
    await held(() => proxy.agent.get(`/json/close/${targetId}`)),
    await held(() => proxy.agent.get(`/json/activate/${targetId}/`)),
  ];
  // Chromium itself would run this: it allows comments.
  pageSocket.socket.send(`/**/${message.replace('"id":1', '"id":99')}`);
  await until(() => pageSocket.messages.some(({ error }) => error?.code === -32700));
  assert.equal(await marks(page), 0);

  await proxy.answer(handoffId, 'aborted');
  for (const answer of answers) await assert.rejects(answer, /handoff_interrupted: .*aborted/);
  for (const { answer } of requests) assert.equal((await answer).json.code, 'handoff_interrupted');
  assert.equal(await marks(page), 0);
  assert.equal(await proxy.metric('held_commands'), 0);
  await page.close();
});

test('the sentinels that would look at a paused page, or link to it, are refused', async (t) => {
  const page = await (await rig.agent(t)).newPage(site.url, { isolated: true });
  await pause(t, page);
  for (const method of ['Handoff.detect', 'Handoff.scanQr', 'Browserless.liveURL']) {
    const refusal = await page.send(method).then(({ error }) => error, String);
    assert.match(refusal, /forbidden: /, method);
  }
});

test('held commands go out in order', async (t) => {
  const agent = await rig.agent(t);
  const page = await agent.newPage(site.url, { isolated: true });
  const { handoffId } = await pause(t, page);
  const order = Array.from({ length: 500 }, (_, n) => n);
  const answers = order.map((n) => page.evaluate(`(window.order ??= []).push(${n})`));
  await until(async () => (await proxy.metric('held_commands')) === order.length);
  await proxy.answer(handoffId);
  await Promise.all(answers);
  assert.deepEqual(await page.evaluate('order'), order);
  const ids = agent.messages.map(({ id }) => id).filter(Boolean);
  assert.equal(new Set(ids).size, ids.length);
});

test('other contexts and browsers run on, and have handoffs of their own', async (t) => {
  const agent = await rig.agent(t);
  const [paused, free] = [
    await agent.newPage(site.url),
    await agent.newPage(site.url, { isolated: true }),
  ];
  const first = await pause(t, paused);
  const waiting = await held(() => paused.evaluate('1'));
  assert.equal(await free.evaluate('2'), 2);
  const { browserContextId } = free;
  const sibling = await agent.newPage(site.url, { browserContextId });
  assert.equal((await fetch(`${proxy.agentUrl}/json/close/${sibling.targetId}`)).status, 200);

  const second = await free.send('Handoff.raise', { reason: 'Mine too' });
  const alsoWaiting = await held(() => free.evaluate('3'));
  await proxy.answer(second.handoffId);
  assert.equal(await alsoWaiting.answer, 3);
  assert.ok(!waiting.answer.settled);
  await proxy.answer(first.handoffId);
  assert.equal(await waiting.answer, 1);
  await paused.close();
});

test('Playwright and Puppeteer connect during a pause, and change nothing until its end', async (t) => {
  const owner = await rig.agent(t);
  const page = await owner.newPage(`${site.url}/?connect`);
  const watcher = await direct.attach(page.targetId);
  const width = await watcher.evaluate('innerWidth');
  const { handoffId } = await pause(t, page);

  const playwright = await chromium.connectOverCDP(proxy.agentUrl);
  const defaultViewport = { width: 555, height: 444 };
  const pptr = await puppeteer.connect({ browserURL: proxy.agentUrl, defaultViewport });
  t.after(() => Promise.all([playwright.close(), pptr.disconnect()]));
  const isOurs = (tab) => tab.url().endsWith('?connect');
  const tabs = [playwright.contexts()[0].pages().find(isOurs), (await pptr.pages()).find(isOurs)];
  const titles = [await held(() => tabs[0].title()), await held(() => tabs[1].title())];
  assert.equal(await watcher.evaluate('innerWidth'), width);

  await proxy.answer(handoffId);
  for (const { answer } of titles) assert.equal(await answer, 'page');
  await until(async () => (await watcher.evaluate('innerWidth')) === 555);
  await page.close();
});

test("an agent cannot undo an operator's pause by reconnecting or by cancelling", async (t) => {
  const first = await rig.agent(t);
  const page = await first.newPage(site.url);
  const { handoffId } = await pause(t, page);
  await assert.rejects(first.send('Handoff.cancel', { handoffId }), /forbidden: /);
  await first.close();
  const again = await (await rig.agent(t)).attach(page.targetId);
  await assert.rejects(again.send('Handoff.raise', { reason: 'Mine' }), /already_raised: /);
  const { answer } = await held(() => again.send('Runtime.evaluate', MARK));
  await proxy.answer(handoffId, 'aborted');
  await assert.rejects(answer, INTERRUPTED);
  await again.close();
});

test('an agent that raised by header waits in any context, also after it reconnects', async (t) => {
  // A header names no tab, and one that another test has left may be about to close.
  const { proxy, held, browser } = await startRig();
  t.after(() => proxy.stop().then(browser.stop));
  const headers = {
    'x-handoff-reason': 'May I?',
    'x-handoff-mode': 'approval',
    'x-handoff-action': 'Start',
  };
  await (await connectCdp(proxy.wsUrl, { headers })).close();
  const again = await connectCdp(proxy.wsUrl, { headers });
  t.after(() => again.close());
  const { answer } = await held(() => again.newPage(site.url, { isolated: true }));
  const { handoffs } = await again.send('Handoff.list');
  assert.equal(handoffs.length, 1);
  await proxy.answer(handoffs[0].handoffId, 'denied');
  await assert.rejects(answer, /denied/);
});

test('what follows a raise in the same breath does not overtake it', async (t) => {
  const page = await (await rig.agent(t)).newPage(site.url, { isolated: true });
  const raised = page.send('Handoff.raise', { reason: 'Pay?', mode: 'approval', action: 'Pay' });
  const { answer } = await held(() => page.send('Runtime.evaluate', MARK));
  await proxy.answer((await raised).handoffId, 'denied');
  await assert.rejects(answer, /denied/);
  assert.equal(await marks(page), 0);
});

test('nor does what follows two raises in the same breath', async (t) => {
  const agent = await rig.agent(t);
  const pages = await Promise.all([1, 2].map(() => agent.newPage(site.url, { isolated: true })));
  const options = { reason: 'Pay?', mode: 'approval', action: 'Pay' };
  let raised;
  const { answer } = await held(() => {
    raised = pages.map((page) => page.send('Handoff.raise', options));
    return pages[1].send('Runtime.evaluate', MARK);
  });
  for (const { handoffId } of await Promise.all(raised)) await proxy.answer(handoffId, 'denied');
  await assert.rejects(answer, /denied/);
  assert.equal(await marks(pages[1]), 0);
});

for (const kind of ['browser', 'page']) {
  test(`on a ${kind} socket the agent sees nothing of the person's session`, async (t) => {
    const browser = await startChromium();
    const own = await startRig({ browser });
    t.after(() => own.proxy.stop().then(browser.stop));
    const { targetId } = await own.direct.send('Target.createTarget', { url: 'about:blank' });
    const agent = await own.agent(t, kind === 'page' ? `/devtools/page/${targetId}` : '');
    await agent.send('Target.setDiscoverTargets', { discover: true, filter: [{}] });
    const before = agent.messages.length;
    const { handoffId } = await own.pause(t, { targetId });
    await own.proxy.answer(handoffId);
    await agent.send('Browser.getVersion');
    const isOurs = ({ id, method, params }) =>
      id < 0 ||
      /tachedToTarget|tachedFromTarget/.test(method) ||
      params?.targetInfo?.type === 'browser' ||
      (kind === 'browser' &&
        params?.targetInfo?.targetId === targetId &&
        params.targetInfo.attached);
    assert.deepEqual(agent.messages.slice(before).filter(isOurs), []);
    assert.deepEqual(agent.events('Target.targetDestroyed'), []);
  });
}

test("ids in handback's own range, and ids shared by sessions, are still the agent's", async (t) => {
  const agent = await rig.agent(t);
  const [page, other] = [
    await agent.newPage(site.url, { isolated: true }),
    await agent.newPage(site.url, { isolated: true }),
  ];
  const { handoffId } = await pause(t, page);
  const ids = [-(2 ** 31), -(2 ** 31) + 500, -9999, 0, 2 ** 31 - 1];
  for (const id of ids) {
    for (const { sessionId } of [page, other]) {
      const params = { expression: `'${sessionId} ${id}'` };
      agent.socket.send(JSON.stringify({ id, sessionId, method: 'Runtime.evaluate', params }));
    }
  }
  await until(async () => (await proxy.metric('held_commands')) === ids.length);
  await proxy.answer(handoffId);
  const answers = () => agent.messages.filter(({ id }) => ids.includes(id));
  await until(() => answers().length === 2 * ids.length, 'an answer for each session and id');
  for (const { id, sessionId, result } of answers())
    assert.equal(result.result.value, `${sessionId} ${id}`);
});
