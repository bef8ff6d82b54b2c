// The rows of the table in docs/operations.md: each fault, in each phase, has one right outcome.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import test, { describe } from 'node:test';
import { WebSocketServer } from 'ws';
import {
  connectCdp,
  listen,
  onStop,
  openSocket,
  startChromium,
  startSite,
  until,
} from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openSeat } from '../support/seat.mjs';

const site = await startSite({
  '/': `<script>
    window.down = 0;
    onkeydown = () => (down += 1);
    onkeyup = () => (down -= 1);
  </script>`,
});
const shared = await startChromium();

/** A relay in front of the browser that can inject bytes or go silent. */
async function startFaultyRelay(port) {
  const links = [];
  let silent = false;
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    links.push({ near, far });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on('error', () => {}).on('close', () => silent || to.destroy());
      from.on('data', (data) => silent || to.write(data));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onStop(() => (server.close(), links.forEach(({ near, far }) => (near.destroy(), far.destroy()))));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    wsUrl: shared.wsUrl,
    silence: () => (silent = true),
    /** As Browserless at its timeout: a raw HTTP answer, and no browser afterwards. */
    timeOut() {
      silent = true;
      server.close();
      links.forEach(({ near }) =>
        near.end(`HTTP/1.1 408 Request Timeout\r\n\r\n${' '.repeat(99)}`),
      );
    },
  };
}

/** An agent with a raise, a wait and a held command under way. When viewing, a key is down. */
async function midHandoff(t, phase, { browser = shared, args, context, options } = {}) {
  const rig = await startRig({ browser, args });
  t.after(() => rig.proxy.stop());
  const agent = await rig.agent(t);
  const page = await agent.newPage(
    site.url,
    await agent.send('Target.createBrowserContext', context),
  );
  const mode = phase === 'approving' ? { mode: 'approval', action: 'Pay' } : {};
  const { handoffId } = await page.send('Handoff.raise', {
    reason: 'A fault',
    ...mode,
    ...options,
  });
  const { url } = await rig.proxy.pending();
  const ended = agent.send('Handoff.wait');
  const { answer } = await rig.held(() => page.evaluate('1'));
  const watcher = await rig.direct.attach(page.targetId);
  const seat = phase === 'waiting' ? undefined : await openSeat(url);
  await seat?.next('hello');
  if (phase === 'viewing') {
    seat.key('Shift', 'down');
    await until(() => watcher.evaluate('down === 1'), 'the key to be down');
  }

  async function endsAs(outcome, summary) {
    const record = await ended;
    assert.equal(record.outcome, outcome);
    assert.match(record.summary, summary);
    await assert.rejects(answer, new RegExp(`handoff_interrupted: .*${outcome}`));
    await leavesNothing(outcome);
    return record;
  }
  async function leavesNothing(outcome) {
    assert.equal((await rig.proxy.event(handoffId)).outcome, outcome);
    assert.equal(rig.proxy.events().length, 1);
    const late = await openSeat(url);
    await late.closed;
    assert.deepEqual([late.messages.map(({ type }) => type), late.picture], [['ended'], undefined]);
    assert.equal(await rig.proxy.metric('handoffs_pending'), 0);
    await until(async () => (await rig.proxy.metric('held_commands')) === 0, 'nothing to be held');
  }
  return { ...rig, agent, page, watcher, seat, handoffId, ended, endsAs, leavesNothing };
}

const IMPATIENT = ['--browser-timeout', '4s'];

const PHASES = ['waiting', 'viewing', 'approving'];

for (const phase of PHASES) {
  describe(`while ${phase}`, () => {
    test('the browser is killed', async (t) => {
      const browser = await startChromium();
      t.after(browser.stop);
      const { agent, endsAs } = await midHandoff(t, phase, { browser });
      browser.kill();
      await endsAs('disconnected', /connection to the browser was lost/);
      assert.equal((await agent.closed).code, 1001);
    });

    test('the stream breaks', async (t) => {
      const browser = await startFaultyRelay(shared.port);
      const { agent, endsAs } = await midHandoff(t, phase, { browser });
      browser.timeOut();
      await endsAs('disconnected', /\?timeout=/);
      const { code, reason } = await agent.closed;
      assert.equal(code, 1011);
      assert.match(reason, /\?timeout=/);
    });

    for (const method of ['Page.close', 'Page.crash']) {
      test(`the tab ends by ${method}`, async (t) => {
        const { agent, watcher, endsAs } = await midHandoff(t, phase);
        watcher.send(method).catch(() => {});
        await endsAs('disconnected', /tab closed or crashed/);
        assert.ok((await agent.send('Browser.getVersion')).product);
      });
    }

    test('the agent is killed, and its context with it', async (t) => {
      const context = { disposeOnDetach: true };
      const { agent, ended, leavesNothing } = await midHandoff(t, phase, { context });
      ended.catch(() => {});
      agent.socket.terminate();
      await leavesNothing('disconnected');
    });
  });
}

test("an operator's raise survives the agent whose connection it had borrowed", async () => {
  let leaving;
  const server = createHttpServer();
  new WebSocketServer({ server }).on('connection', (near) => {
    const opening = openSocket(shared.wsUrl);
    opening.then((far) => far.on('message', (data) => near.send(String(data))));
    near.on('message', async (data) => {
      if (!leaving || !data.includes('getWindowForTarget'))
        return (await opening).send(String(data));
      leaving.socket.terminate();
      leaving = undefined;
    });
  });
  const url = `ws://127.0.0.1:${(await listen(server)).port}${new URL(shared.wsUrl).pathname}`;
  const { proxy, direct } = await startRig({ browser: { url, wsUrl: shared.wsUrl } });
  const { targetId } = await direct.newPage(site.url, { isolated: true });
  leaving = await connectCdp(proxy.wsUrl);
  const { status, json } = await proxy.operator.post('/api/handoffs', { reason: 'r', targetId });
  assert.deepEqual([status, leaving], [201, undefined]);
  assert.equal((await proxy.answer(json.handoffId)).outcome, 'resolved');
});

describe('slow faults', { concurrency: true }, () => {
  for (const phase of PHASES) {
    test(`the browser goes silent while ${phase}`, async (t) => {
      const browser = await startFaultyRelay(shared.port);
      const { agent, endsAs } = await midHandoff(t, phase, { browser, args: IMPATIENT });
      browser.silence();
      await endsAs('disconnected', /stopped answering/);
      assert.deepEqual(await agent.closed, {
        code: 1011,
        reason: 'The browser stopped answering (--browser-timeout).',
      });
    });
  }

  for (const [fault, cause] of [
    ['is killed', (seat) => seat.socket.terminate()],
    ['goes silent', (seat) => seat.socket.pause()],
  ]) {
    test(`the viewer ${fault} with a key down`, async (t) => {
      const options = { humanGoneGraceMs: 5000 };
      const { page, seat, endsAs } = await midHandoff(t, 'viewing', { options });
      cause(seat);
      assert.equal((await endsAs('timeout', /left without finishing/)).endedEarly, true);
      assert.equal(await page.evaluate('down'), 0);
    });
  }

  for (const phase of PHASES) {
    test(`the tab hangs while ${phase}, and the handoff can still be ended`, async (t) => {
      const { proxy, watcher, handoffId, endsAs } = await midHandoff(t, phase);
      const hanging = new Promise(
        (resolve) => (site.routes[`/never/${phase}`] = (_, response) => resolve(response)),
      );
      const hang = watcher.evaluate(
        `const r = new XMLHttpRequest(); r.open('GET', '/never/${phase}', false); r.send()`,
      );
      const hung = await hanging;
      const [outcome, summary] =
        phase === 'approving' ? ['denied', /denied/] : ['aborted', /could not complete/];
      await proxy.answer(handoffId, outcome);
      await endsAs(outcome, summary);
      hung.end();
      await hang;
      await until(() => watcher.evaluate('down === 0'), 'the key to be released');
    });
  }

  test('the browser goes silent before a raise has its link', async (t) => {
    const browser = await startFaultyRelay(shared.port);
    const rig = await startRig({ browser, args: IMPATIENT });
    const page = await (await rig.agent(t)).newPage(site.url, { isolated: true });
    browser.silence();
    await assert.rejects(page.send('Handoff.raise', { reason: 'Too late' }), /browser_unusable: /);
    assert.deepEqual(rig.proxy.events(), []);
  });
});
