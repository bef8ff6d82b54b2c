// Browsers that someone else runs: keys, idle limits, crowds, and addresses that lead elsewhere.
import assert from 'node:assert/strict';
import { createHmac, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { describe, test } from 'node:test';
import { chromium } from 'playwright-core';
import { startHostedBrowser, startNetworkProxy } from '../support/hosted.mjs';
import {
  ANY_PORTS,
  HANDBACK_BIN,
  connectCdp,
  freePort,
  makeCertificate,
  openSocket,
  runHandback,
  startChromium,
  startHandback,
  startProcess,
  startRelay,
  startSite,
  startTlsFront,
  tempDir,
  until,
} from '../support/index.mjs';
import { startMcpServer } from '../support/mcp.mjs';

const browser = await startChromium();
const KEY = `key-${randomBytes(8).toString('hex')}`;
const HEADER = ['--upstream-header', `Authorization: Bearer ${KEY}`];
const wantsKey = ({ headers: { authorization } }) =>
  authorization !== `Bearer ${KEY}` ? { status: 401, body: `bad: ${authorization}` } : undefined;

async function assertReaches(address, options) {
  const cdp = await connectCdp(address, options);
  assert.match((await cdp.send('Browser.getVersion')).product, /Chrom/);
  await cdp.close();
}

describe('waiting', { concurrency: true }, () => {
  for (const [kind, raise] of Object.entries({
    "an operator's pause": (proxy, { targetId }) =>
      proxy.operator.post('/api/handoffs', { reason: 'r', targetId }),
    "an agent's approval": (_, page) =>
      page.send('Handoff.raise', { reason: 'r', mode: 'approval', action: 'a' }),
    'a live link': (_, page) => page.send('Browserless.liveURL', { timeout: 120_000 }),
  })) {
    test(`${kind} keeps its session busy, unseen, and no other`, async () => {
      const hosted = await startHostedBrowser(browser);
      const proxy = await startHandback({ upstream: `${hosted.wsUrl}/session` });
      const cdp = await connectCdp(proxy.wsUrl);
      await raise(proxy, await cdp.newPage(undefined, { isolated: true }));
      await connectCdp(proxy.wsUrl);
      const [[paused, idle], seen] = [hosted.sessions, cdp.messages.length];
      const beats = () => paused.methods.filter((name) => name === 'Browser.getVersion').length;
      await until(() => beats() >= 2 && idle.pings >= 1, 'commands during the wait');
      assert.deepEqual([cdp.messages.length, idle.methods], [seen, []]);
    });
  }

  test('two hundred agents get into a browser that is too busy to accept them', async () => {
    const busy = await startChromium();
    const proxy = await startHandback({ upstream: busy });
    process.kill(-busy.pid, 'SIGSTOP');
    const crowd = Promise.allSettled(Array.from({ length: 200 }, () => assertReaches(proxy.wsUrl)));
    // Longer than a dead host is waited for.
    await delay(12_000);
    process.kill(-busy.pid, 'SIGCONT');
    const refused = (await crowd).filter(({ reason }) => reason);
    assert.equal(refused.length, 0, `${refused.length} were refused: ${refused[0]?.reason}`);
  });
});

test("--upstream-header reaches the browser, in place of the agent's", async () => {
  const hosted = await startHostedBrowser(browser, wantsKey);
  const env = { HANDBACK_UPSTREAM_HEADER: `Authorization: Bearer ${KEY}\r\nX-Team: a\r\n` };
  const proxy = await startHandback({ upstream: `${hosted.wsUrl}/session`, env });
  await assertReaches(proxy.wsUrl, { headers: { authorization: 'Bearer own' } });
  await (await chromium.connectOverCDP(proxy.agentUrl)).close();
  assert.deepEqual([...new Set(hosted.requests.map(({ headers }) => headers['x-team']))], ['a']);
});

test("--upstream-header's key is not shown to an agent or the log, nor lent out", async () => {
  const hosted = await startHostedBrowser(browser, ({ url, headers }) =>
    url === '/account'
      ? { status: 200, body: 'private' }
      : { status: 401, body: `no ${headers.authorization.split(' ')[1]}` },
  );
  const proxy = await startHandback({
    upstream: `${hosted.wsUrl}/session`,
    args: [...HEADER, '--log-level', 'trace'],
  });
  assert.equal((await proxy.agent.get('/json/list')).text, 'no [redacted]');
  await assert.rejects(openSocket(proxy.wsUrl), { status: 401, body: 'no [redacted]' });
  await assert.rejects(openSocket(`${proxy.wsUrl}/account`), { body: /not a WebSocket/ });
  await proxy.stop();
  const bad = await runHandback(['proxy', '--upstream-header', KEY], { env: ANY_PORTS });
  assert.match(bad.stderr, /--upstream-header number 1 has no colon/);
  assert.doesNotMatch(proxy.stderr + proxy.stdout + bad.stderr, new RegExp(KEY));
});

test('raise --cdp and mcp --cdp send --upstream-header', async (t) => {
  const own = await startChromium();
  const site = await startSite({ '/': '<input autocomplete="one-time-code">' });
  await (await connectCdp(own.wsUrl)).newPage(site.url);
  const hosted = await startHostedBrowser(own, wantsKey);
  const args = ['--cdp', `${hosted.wsUrl}/session`, ...HEADER];
  const raise = startProcess(HANDBACK_BIN, [
    'raise',
    '--reason=r',
    '--page-url',
    site.url,
    ...args,
  ]);
  await raise.output(/HANDOFF_ID=/);
  await raise.stop();

  const mcp = await startMcpServer(HANDBACK_BIN, ['mcp', ...args]);
  t.after(mcp.stop);
  const { text } = await mcp.call('detect_wall', { pageUrl: site.url });
  assert.match(text, /one_time_code/);
});

test("AgentCore's signed headers, with the service's own Host, pass from the agent", async () => {
  const sign = ({ host, 'x-amz-date': date }, path) =>
    `AWS4-HMAC-SHA256 Signature=${createHmac('sha256', KEY).update(`${path} ${host} ${date}`).digest('hex')}`;
  const hosted = await startHostedBrowser(browser, ({ url, headers }) =>
    headers.authorization !== sign(headers, url) ? { status: 403 } : undefined,
  );
  const [host, path] = ['agentcore.test', '/browser-streams/aws.browser.v1/sessions/1/automation'];
  const network = await startNetworkProxy(hosted.port);
  const proxy = await startHandback({ upstream: `ws://${host}`, env: { HTTP_PROXY: network.url } });
  const headers = {
    host,
    'x-amz-date': '20270102T000000Z',
    Upgrade: 'websocket',
    Connection: 'Upgrade',
    'Sec-WebSocket-Version': '13',
    'Sec-WebSocket-Key': randomBytes(16).toString('base64'),
  };
  headers.Authorization = sign(headers, path);
  await (await chromium.connectOverCDP(proxy.wsUrl + path, { headers })).close();
  assert.equal((await proxy.agent.get('/handoffs', { host })).status, 403);
  const fromPage = openSocket(proxy.wsUrl + path, { headers, origin: `http://${host}` });
  await assert.rejects(fromPage, { body: /Origin/ });

  const args = Object.entries(headers).flatMap((pair) => ['--upstream-header', pair.join(': ')]);
  await assertReaches((await startHandback({ upstream: hosted.wsUrl + path, args })).wsUrl);
});

test('HTTPS_PROXY carries discovery and the socket, but never to loopback', async () => {
  const certificate = makeCertificate('browser.test');
  const front = await startTlsFront(browser.port, certificate);
  const network = await startNetworkProxy(front.port);
  const env = { HTTPS_PROXY: network.url, SSL_CERT_FILE: certificate.certFile };
  const start = (upstream, more) =>
    startHandback({ upstream, args: ['--upstream-wait=0s'], env: { ...env, ...more } });
  const proxy = await start('https://browser.test');
  assert.equal((await proxy.agent.get('/json/list')).status, 200);
  await assertReaches(proxy.wsUrl);
  const detected = await runHandback(['detect', '--cdp', 'https://browser.test'], { env });
  assert.deepEqual([detected.stderr, detected.code < 2], ['', true]);
  assert.deepEqual([...new Set(network.asked.splice(0))], ['browser.test:443']);

  await assertReaches((await start(`https://localhost:${front.port}`)).wsUrl);
  await assertReaches((await start(browser.url, { HTTP_PROXY: network.url })).wsUrl);
  assert.deepEqual(network.asked, []);

  const wrong = await startHandback({
    upstream: 'https://browser.test',
    env: { HTTPS_PROXY: network.url.replace('p%40ss', 'hush') },
  });
  const { body } = await openSocket(wrong.wsUrl).catch((error) => error);
  assert.match(body, /network proxy .* authorization required/);
  assert.doesNotMatch(body + wrong.stderr, /hush/);
  assert.equal(network.asked.length, 1);
});

test('an upstream that leads back to handback is named at the first try', async () => {
  const port = await freePort();
  const listenAt = ['--listen', `127.0.0.1:${port}`];
  const own = await runHandback(['proxy', '--upstream', `localhost:${port}`, ...listenAt], {
    env: ANY_PORTS,
  });
  assert.notEqual(own.code, 0);
  assert.match(own.stderr, /leads back to this handback/);

  const forwarder = await startRelay(port);
  const token = 'agent-token-0123456789';
  for (const scheme of ['http', 'ws']) {
    const proxy = await startHandback({
      upstream: `${scheme}://127.0.0.1:${forwarder.port}`,
      args: [...listenAt, '--agent-token', token],
    });
    const headers = { authorization: `Bearer ${token}` };
    await assert.rejects(openSocket(proxy.wsUrl, { headers }), { status: 502, body: /leads back/ });
    assert.match((await proxy.agent.get('/json/version', headers)).text, /leads back/);
    await proxy.output(/leads back.*headless-shell/);
    assert.equal(forwarder.requests.splice(0).length, 2);
    await proxy.stop();
  }
});

test('one handback may stand in front of another', async () => {
  const inner = await startHandback({ upstream: browser });
  await assertReaches((await startHandback({ upstream: inner.agentUrl })).wsUrl);
});

test('a --profile that Chrome will not debug is explained', async () => {
  // Only Google's own build refuses, with this line, and then runs on.
  const chrome = join(tempDir(), 'chrome');
  const line = 'DevTools remote debugging requires a non-default data directory.';
  writeFileSync(chrome, `#!/bin/sh\necho '\n${line}' >&2\nexec sleep 600`, { mode: 0o755 });
  const args = ['proxy', '--browser-path', chrome, '--profile', tempDir()];
  const { stderr } = await runHandback(args, { env: ANY_PORTS });
  assert.match(stderr, /everyday profile.*--profile another folder.*chrome:\/\/inspect/);
});
