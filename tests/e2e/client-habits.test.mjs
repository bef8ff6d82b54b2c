// Clients that were written for Chromium's socket and nothing else, and why others are turned away.
import assert from 'node:assert/strict';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { describe, test } from 'node:test';
import { GO_CLIENTS, connectLike } from '../support/go-clients.mjs';
import {
  connectCdp,
  listen,
  openSocket,
  startChromium,
  startFakeBrowser,
  startHandback,
  startSite,
  until,
} from '../support/index.mjs';

const browser = await startChromium();
const portOf = (proxy) => new URL(proxy.agentUrl).port;

/** A relay that cuts a connection after 15 quiet seconds. */
const startImpatientRelay = (port) =>
  listen(
    createServer((socket) => {
      socket.setTimeout(15_000, () => socket.destroy());
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
    }),
  );

describe('Go clients', { concurrency: true }, () => {
  for (const name of Object.keys(GO_CLIENTS)) {
    test(`${name}: large messages, a long pause behind a relay, and a close`, async () => {
      const proxy = await startHandback({ upstream: browser });
      const client = await connectLike(name, (await startImpatientRelay(portOf(proxy))).port);
      const context = await client.send('Target.createBrowserContext');
      const tab = await client.send('Target.createTarget', { url: 'about:blank', ...context });
      const { sessionId } = await client.send('Target.attachToTarget', { ...tab, flatten: true });
      const evaluate = async (expression) =>
        (await client.send('Runtime.evaluate', { expression }, sessionId)).result.value;
      const large = 'x'.repeat(5e6);
      assert.equal((await evaluate(`'${large}'`)).length, large.length);

      const { handoffId } = await client.send('Handoff.raise', { reason: 'r' }, sessionId);
      const [held, before] = [evaluate('6 * 7'), client.frames];
      await until(() => client.frames >= before + 4, "heartbeats past the relay's limit");
      await proxy.answer(handoffId);
      assert.equal(await held, 42);
      await proxy.stop();
      await client.closed;
      assert.deepEqual(client.upsets, []);
    });
  }

  test('a client that answers pings gets nothing but pings while it is idle', async () => {
    const proxy = await startHandback({ upstream: browser });
    const cdp = await connectCdp(proxy.wsUrl);
    let pings = 0;
    cdp.socket.on('ping', () => pings++);
    await until(() => pings >= 2, 'two pings');
    assert.deepEqual(cdp.messages, []);
  });
});

test("ChromeDriver's fetch gets in, and a typed address that a site redirects does not", async () => {
  const proxy = await startHandback({ upstream: browser });
  const driver = {
    'sec-fetch-site': 'none',
    'sec-fetch-mode': 'no-cors',
    'sec-fetch-dest': 'empty',
  };
  assert.equal((await proxy.agent.get('/json/version', driver)).status, 200);

  const site = await startSite({
    '/': (_, response) => response.writeHead(302, { location: `${proxy.agentUrl}/json` }).end(),
  });
  const page = await (await connectCdp(proxy.wsUrl)).newPage(site.crossUrl);
  assert.match(await page.evaluate('document.body.innerText'), /forbidden.*Sec-Fetch/);
});

test('each refusal names its own cause, and is logged once however often it comes', async () => {
  const [upstream, token] = [await startFakeBrowser(), 'agent-token-0123456789'];
  const open = await startHandback({ upstream: upstream.wsUrl });
  const guarded = await startHandback({ upstream: upstream.wsUrl, args: ['--agent-token', token] });
  const cases = [
    [open, { origin: 'http://site.invalid' }, 'an Origin header'],
    [open, { 'sec-fetch-site': 'cross-site' }, 'Sec-Fetch headers'],
    [open, { host: 'site.invalid' }, 'the Host must be'],
    [open, { 'x-handoff-reason': 'r', 'x-handoff-mode': 'other' }, 'mode'],
    [guarded, {}, 'token is missing'],
    [guarded, { authorization: 'Bearer hush' }, 'token is wrong'],
  ];
  for (const [proxy, headers, cause] of cases) {
    for (let tries = 0; tries < 3; tries++) {
      await assert.rejects(openSocket(proxy.wsUrl, { headers }), { body: new RegExp(cause) });
    }
  }
  await Promise.all([open.stop(), guarded.stop()]);
  for (const [proxy, , cause] of cases) {
    const lines = proxy.stderr.match(new RegExp(`refused a connection: .*${cause}`, 'g'));
    assert.equal(lines?.length, 1, `${cause} in ${proxy.stderr}`);
  }
  assert.doesNotMatch(guarded.stderr, /hush/);
});
