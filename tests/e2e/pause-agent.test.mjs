// The agent survives a pause, and finds its browser as it left it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import test, { describe } from 'node:test';
import { connectCdp, onStop, startHandback, startSite, until, within } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openViewer } from '../support/person.mjs';

const rig = await startRig();
const { browser, direct, pause } = rig;
const site = await startSite({
  '/': `<meta name=viewport content="width=device-width"><input style="width:300px;height:200px">`,
});

/** A relay that cuts a link after 15 seconds without a byte. `lived` settles when one lasts longer. */
async function startImpatientRelay(port) {
  let outlive;
  const lived = new Promise((resolve) => (outlive = resolve));
  const server = createServer((socket) => {
    const born = Date.now();
    socket.setTimeout(15_000, () => socket.destroy());
    socket.on('data', () => Date.now() - born > 17_000 && outlive());
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onStop(() => server.close());
  return { host: `127.0.0.1:${server.address().port}`, lived };
}

describe('over time', { concurrency: true }, () => {
  test('an idle pause outlasts relays that cut after 15 seconds, and pings are answered', async () => {
    const behind = await startImpatientRelay(browser.port);
    const own = await startHandback({ upstream: `http://${behind.host}` });
    const front = await startImpatientRelay(new URL(own.agentUrl).port);
    const agent = await connectCdp(`ws://${front.host}`);
    const page = await agent.newPage(site.url, { isolated: true });
    const { handoffId } = await page.send('Handoff.raise', { reason: 'A long one' });
    const answer = page.evaluate('1 + 1');
    agent.socket.ping('there?');
    assert.equal(String(await within(once(agent.socket, 'pong'), 'a pong')), 'there?');
    await within(Promise.all([behind.lived, front.lived]), 'both links to outlive the relays');
    await own.answer(handoffId);
    assert.equal(await answer, 2);
  });

  test('a handoff raised over CDP is cancelled when its agent stays away', async () => {
    const own = await startHandback({ upstream: browser });
    const agent = await connectCdp(own.wsUrl);
    const page = await agent.newPage(site.url, { isolated: true });
    const { handoffId } = await page.send('Handoff.raise', { reason: 'Gone soon' });
    await agent.close();
    const { outcome, by, durationMs } = await own.event(handoffId);
    assert.deepEqual([outcome, by, durationMs >= 10_000], ['cancelled', 'system', true]);
  });

  test("the handoff, the person's view and the pause outlive the agent's reconnect", async (t) => {
    const own = await startRig({ browser });
    const first = await own.agent(t);
    const page = await first.newPage(site.url, { isolated: true });
    const { handoffId, url } = await page.send('Handoff.raise', { reason: 'Stay' });
    const person = await openViewer(url);
    await person.click({ x: 50, y: 50 });
    await person.type('before ');
    const watcher = await direct.attach(page.targetId);
    const value = () => watcher.evaluate(`document.querySelector('input').value`);
    await until(async () => (await value()) === 'before ');
    first.socket.terminate();
    await until(async () => (await own.proxy.metric('agent_connections')) === 0, 'no agent');
    await person.type('between ');
    const again = await (await own.agent(t)).attach(page.targetId);
    const { answer } = await own.held(() =>
      again.evaluate(`document.querySelector('input').value`),
    );
    await person.type('after');
    const pending = await again.send('Handoff.wait', { handoffId, maxWaitMs: 11_000 });
    assert.equal(pending.outcome, 'pending');
    await person.handBack();
    assert.equal(await answer, 'before between after');
    await person.close();
  });
});

for (const mobile of [false, true]) {
  test(`viewport, emulation and interception are as the agent left them, mobile ${mobile}`, async (t) => {
    const viewport = { width: 900, height: 500 };
    const agent = await rig.playwright(t, {
      viewport,
      deviceScaleFactor: 2,
      colorScheme: 'dark',
      userAgent: 'Agent',
    });
    await agent.page.route('**/routed', (route) => route.fulfill({ body: 'by the agent' }));
    await agent.page.goto(site.url);
    const state = () =>
      agent.page.evaluate(async () => [
        [innerWidth, innerHeight, devicePixelRatio, screen.width, navigator.maxTouchPoints],
        [
          document.hasFocus(),
          navigator.userAgent,
          matchMedia('(prefers-color-scheme: dark)').matches,
        ],
        await (await fetch('/routed')).text(),
      ]);
    const before = await state();
    const person = await openViewer((await pause(t, agent, { mobile })).url);
    await person.click({ x: 50, y: 50 });
    await person.handBack();
    assert.deepEqual(await state(), before);
    await person.close();
  });
}

test('an agent that stops reading does not freeze the person', async (t) => {
  const agent = await rig.agent(t);
  const page = await agent.newPage(site.url, { isolated: true });
  await page.send('Runtime.enable');
  const { url } = await pause(t, page);
  agent.socket.pause();
  const watcher = await direct.attach(page.targetId);
  await watcher.evaluate(`for (let n = 0; n < 200; n++) console.log('x'.repeat(100_000))`);
  const person = await openViewer(url);
  await person.click({ x: 50, y: 50 });
  await person.type('alive');
  await person.handBack();
  agent.socket.resume();
  assert.equal(await page.evaluate(`document.querySelector('input').value`), 'alive');
  assert.equal(agent.events('Runtime.consoleAPICalled').length, 200);
  await person.close();
});
