// Finding the browser: discovery, each kind of address, and a browser that comes and goes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import {
  ANY_PORTS,
  connectCdp,
  freePort,
  makeCertificate,
  openSocket,
  runHandback,
  startChromium,
  startFakeBrowser,
  startHandback,
  startProcess,
  startTlsFront,
  within,
} from '../support/index.mjs';

const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const certificate = makeCertificate();
const tls = await startTlsFront(browser.port, certificate);
const browserPath = new URL(browser.wsUrl).pathname;

async function assertReachesBrowser(address) {
  const cdp = await connectCdp(address);
  assert.match((await cdp.send('Browser.getVersion')).product, /Chrom/);
  await cdp.close();
}

/** Connects as clients do: through discovery, and straight to the bare address. */
async function assertWorks(through) {
  const { webSocketDebuggerUrl } = (await through.agent.get('/json/version')).json;
  assert.ok(webSocketDebuggerUrl.startsWith(through.wsUrl), webSocketDebuggerUrl);
  await assertReachesBrowser(webSocketDebuggerUrl);
  await assertReachesBrowser(through.wsUrl);
}

test('no discovery answer points past handback', async () => {
  const created = await proxy.agent.put('/json/new?about:blank');
  const paths = ['/json/version', '/json/version/', '/json', '/json/list'];
  for (const reply of [created, ...(await Promise.all(paths.map((p) => proxy.agent.get(p))))]) {
    assert.equal(reply.status, 200);
    assert.doesNotMatch(reply.text, new RegExp(`(:|%3A)${browser.port}\\b`));
    for (const entry of [reply.json].flat()) {
      assert.ok(entry.webSocketDebuggerUrl.startsWith(`${proxy.wsUrl}/devtools/`));
    }
  }
  const page = await connectCdp(created.json.webSocketDebuggerUrl);
  assert.equal((await page.send('Runtime.evaluate', { expression: '6*7' })).result.value, 42);
  assert.equal((await proxy.agent.get(`/json/activate/${created.json.id}`)).status, 200);
  assert.equal((await proxy.agent.get(`/json/close/${created.json.id}`)).status, 200);
  await within(page.closed, "the page's socket to close");
});

test("the rest of /json is the browser's own answer", async () => {
  assert.ok((await proxy.agent.get('/json/protocol')).json.domains.length > 30);
  assert.equal((await proxy.agent.get('/json/new')).status, 405);
  assert.equal((await proxy.agent.get('/json/close/none')).status, 404);
});

test('discovery uses the name by which the agent reached handback', async () => {
  const { json } = await proxy.agent.get('/json/version', { host: 'localhost:4444' });
  assert.equal(json.webSocketDebuggerUrl, `ws://localhost:4444${browserPath}`);
});

test('discovery is rewritten whatever the upstream advertises', async () => {
  const version = {};
  const fake = await startFakeBrowser({ json: { '/json/version': version } });
  const through = await startHandback({ upstream: fake });
  for (const [advertised, path] of [
    ['ws://0.0.0.0:3000', '/'],
    ['wss://browser.invalid/devtools/browser/abc', '/devtools/browser/abc'],
    ['ws://[::]:9222/devtools/browser/abc?session=1', '/devtools/browser/abc?session=1'],
    ['ws://localhost/devtools/browser/abc', '/devtools/browser/abc'],
  ]) {
    version.webSocketDebuggerUrl = advertised;
    const { webSocketDebuggerUrl } = (await through.agent.get('/json/version')).json;
    assert.equal(new URL(webSocketDebuggerUrl).host, new URL(through.wsUrl).host);
    for (const address of [webSocketDebuggerUrl, through.wsUrl]) {
      await openSocket(address);
      assert.equal((await fake.accept()).request.url, path, `${advertised} by ${address}`);
    }
  }
});

for (const [kind, upstream] of Object.entries({
  'http with a trailing slash and spaces': ` ${browser.url}/ `,
  'http by name': `HTTP://LocalHost:${browser.port}`,
  "ws with the browser's path": browser.wsUrl,
  'ws with no path': `ws://127.0.0.1:${browser.port}`,
  https: `https://localhost:${tls.port}`,
  wss: `wss://localhost:${tls.port}${browserPath}`,
})) {
  test(`an upstream given as ${kind} works`, async () => {
    await assertWorks(
      await startHandback({ upstream, env: { SSL_CERT_FILE: certificate.certFile } }),
    );
  });
}

test('a ws upstream with no discovery of its own still answers /json/version', async () => {
  const fake = await startFakeBrowser();
  const through = await startHandback({ upstream: `${fake.wsUrl}/session/7?key=hush` });
  const reply = await through.agent.get('/json/version');
  assert.doesNotMatch(reply.text, /hush/);
  await openSocket(reply.json.webSocketDebuggerUrl);
  assert.equal((await fake.accept()).request.url, '/session/7?key=hush');
});

test('an upstream with an unknown certificate is refused, and the cause is named', async () => {
  const through = await startHandback({
    upstream: `wss://localhost:${tls.port}${browserPath}`,
    args: ['--upstream-wait', '0s'],
  });
  await assert.rejects(connectCdp(through.wsUrl), { status: 502, body: /certificate/i });
});

test("an upstream's refusal reaches the agent as it was", async () => {
  let refusal;
  const fake = await startFakeBrowser({ refuse: () => refusal });
  for (const upstream of [fake.url, `${fake.wsUrl}/chromium`]) {
    const through = await startHandback({ upstream });
    for (const status of [401, 429]) {
      refusal = { status, body: `no, ${status}`, headers: { 'retry-after': '7' } };
      const error = await openSocket(through.wsUrl).catch((error) => error);
      assert.deepEqual(
        [error.status, error.body, error.headers['retry-after']],
        [status, refusal.body, '7'],
      );
      const reply = await through.agent.get('/json/list');
      assert.deepEqual([reply.status, reply.text], [status, refusal.body]);
    }
  }
});

test("an upstream's redirect is not passed on, as it holds the token and leads round the pause", async () => {
  const moved = ({ url }) => ({ status: 301, headers: { location: `https://moved.test${url}` } });
  const fake = await startFakeBrowser({ refuse: moved });
  for (const upstream of [`${fake.url}?token=hush`, `${fake.wsUrl}/chromium?token=hush`]) {
    const through = await startHandback({ upstream });
    const upgrade = await openSocket(through.wsUrl).catch((error) => error);
    const listed = await through.agent.get('/json/list');
    for (const { status, headers, body, text } of [upgrade, listed]) {
      assert.deepEqual([status, headers.location], [502, undefined]);
      assert.match(body ?? text, /redirects; give --upstream the final one/);
    }
  }
});

test('the browser may start later than handback, and may restart', async () => {
  const port = await freePort();
  const through = await startHandback({
    upstream: `http://127.0.0.1:${port}`,
    args: ['--upstream-wait', '0s'],
  });
  const patient = await startHandback({
    upstream: `http://127.0.0.1:${port}`,
    args: ['--upstream-wait', '1m'],
  });
  assert.equal((await through.admin.get('/healthz')).status, 200);
  assert.equal((await through.admin.get('/readyz')).status, 200);
  await assert.rejects(connectCdp(through.wsUrl), { status: 502, body: /browser_unusable/ });

  const early = assertWorks(patient);
  const first = await startChromium({ port });
  await early;
  await assertWorks(through);
  const pinned = await startHandback({ upstream: first.wsUrl });
  const cdp = await connectCdp(through.wsUrl);
  await first.stop();
  const { code, reason } = await within(cdp.closed, 'the agent to be told');
  assert.notEqual(code, 1006);
  assert.match(reason, /browser/i);

  await startChromium({ port });
  await assertWorks(through);
  await assertWorks(pinned);
});

test('a bad --upstream stops handback with a message that keeps its token out', async () => {
  for (const upstream of ['ftp://127.0.0.1/?token=hush', 'http://?token=hush']) {
    const { code, stderr } = await runHandback(['proxy', '--upstream', upstream], {
      env: ANY_PORTS,
    });
    assert.notEqual(code, 0);
    assert.match(stderr, /upstream/);
    assert.doesNotMatch(stderr, /hush/);
  }
});

test('a host that answers no packet is given up on, not waited on for minutes', async () => {
  // A listener that is stopped, with its backlog full, drops new connections.
  const script = `const server = net.createServer().listen({ host: '127.0.0.1', backlog: 1, port: 0 },
    () => console.log('port', server.address().port, ''))`;
  const listener = startProcess(process.execPath, ['-e', script], { env: { FORCE_COLOR: '0' } });
  const [, port] = await listener.output(/port (\d+) /);
  listener.kill('SIGSTOP');
  const queued = [0, 1].map(() => connect(port, '127.0.0.1').on('error', () => {}));
  await Promise.all(queued.map((socket) => once(socket, 'connect')));
  const through = await startHandback({ upstream: `ws://127.0.0.1:${port}/chromium` });
  await assert.rejects(connectCdp(through.wsUrl), { status: 502, body: /timed out/ });
  listener.kill();
});
