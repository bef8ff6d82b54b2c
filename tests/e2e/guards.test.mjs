// Who may use each of the three ports.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  connectCdp,
  openSocket,
  runHandback,
  startChromium,
  startFakeBrowser,
  startHandback,
  startSite,
} from '../support/index.mjs';

const TOKEN = 'agent-token-0123456789';
const json = { '/json/version': { webSocketDebuggerUrl: 'ws://0.0.0.0:1/devtools/browser/b' } };
const fake = await startFakeBrowser({ json });
const open = await startHandback({ upstream: fake });
const guarded = await startHandback({ upstream: fake, args: ['--agent-token', TOKEN] });
const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** The statuses of discovery, the handoff API and an upgrade, which one guard covers. */
async function statuses(proxy, headers, query = '') {
  const upgrade = openSocket(`${proxy.wsUrl}/${query}`, { headers });
  return [
    await upgrade.then(
      () => 200,
      (error) => error.status,
    ),
    (await proxy.agent.get(`/json/version${query}`, headers)).status,
    (await proxy.agent.get(`/handoffs${query}`, headers)).status,
  ];
}
const all = (status) => [status, status, status];

test('the agent port takes loopback names only', async () => {
  for (const host of ['127.0.0.1:9223', 'localhost:9223', 'LOCALHOST', '[::1]:9223']) {
    assert.deepEqual(await statuses(open, { host }), all(200), host);
  }
  for (const host of ['site.invalid', 'localhost.site.invalid:9223', '127.0.0.1.site.invalid']) {
    assert.deepEqual(await statuses(open, { host }), all(403), host);
  }
});

test('what a web page sends gets 403, with or without the token, and is not passed on', async () => {
  const before = fake.requests.length + fake.connections.length;
  for (const headers of [
    { origin: 'http://site.invalid' },
    { origin: 'null' },
    { origin: open.agentUrl },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'none' },
    { 'sec-fetch-site': 'none', 'sec-fetch-mode': 'navigate', 'sec-fetch-dest': 'document' },
    { 'sec-fetch-site': 'same-origin', 'sec-fetch-mode': 'no-cors', 'sec-fetch-dest': 'empty' },
  ]) {
    assert.deepEqual(await statuses(open, headers), all(403));
    assert.deepEqual(await statuses(guarded, { ...headers, ...bearer(TOKEN) }), all(403));
  }
  assert.equal(fake.requests.length + fake.connections.length, before);
});

test("Node's fetch, which sends Sec-Fetch-Mode, is not taken for a web page", async () => {
  assert.equal((await fetch(`${open.agentUrl}/handoffs`)).status, 200);
});

test('a real page can neither connect nor raise a handoff', async () => {
  const proxy = await startHandback({ upstream: await startChromium() });
  const site = await startSite({ '/': '<title>A page</title>' });
  const page = await (await connectCdp(proxy.wsUrl)).newPage(site.url);
  const socket = await page.evaluate(`new Promise((resolve) => {
    const socket = new WebSocket('${proxy.wsUrl}');
    socket.onopen = socket.onerror = (event) => resolve(event.type);
  })`);
  assert.equal(socket, 'error');
  await page.evaluate(
    `fetch('${proxy.agentUrl}/handoffs', { method: 'POST', mode: 'no-cors', body: '{"reason":"r"}' })`,
  );
  assert.deepEqual((await proxy.operator.get('/api/handoffs')).json.handoffs, []);
  assert.equal(await proxy.metric('refusals_total', { code: 'forbidden' }), 2);
});

test('with --agent-token a missing or wrong token gets 401, and any host will do', async () => {
  const host = { host: 'sidecar.invalid:9223' };
  assert.deepEqual(await statuses(guarded, {}), all(401));
  assert.deepEqual(await statuses(guarded, bearer(TOKEN.slice(0, -1))), all(401));
  assert.deepEqual(await statuses(guarded, bearer(guarded.operatorToken)), all(401));
  assert.deepEqual(await statuses(guarded, {}, '?handback_token='), all(401));
  assert.deepEqual(await statuses(guarded, { ...host, ...bearer(TOKEN) }), all(200));
  assert.deepEqual(await statuses(guarded, { authorization: `bearer ${TOKEN}` }), all(200));
  assert.deepEqual(await statuses(guarded, host, `?handback_token=${TOKEN}`), all(200));
});

test("the agent token is not sent upstream, but the upstream's own credentials are", async () => {
  const headers = bearer('for-the-browser');
  await openSocket(`${guarded.wsUrl}/?handback_token=${TOKEN}&token=theirs`, { headers });
  const { request } = fake.connections.at(-1);
  assert.equal(request.headers.authorization, headers.authorization);
  assert.match(request.url, /\?token=theirs$/);
  for (const { url, rawHeaders } of [...fake.requests, ...fake.connections.map((c) => c.request)]) {
    assert.ok(!`${url} ${rawHeaders}`.includes(TOKEN));
  }
});

test('discovery by a query token gives an address that connects', async () => {
  const reply = await guarded.agent.get(`/json/version?handback_token=${TOKEN}`);
  await openSocket(reply.json.webSocketDebuggerUrl);
});

test('off loopback the agent port will not start without a token', async () => {
  const args = ['proxy', '--upstream', fake.url, '--listen', '0.0.0.0:0'];
  const { code, stderr } = await runHandback(args);
  assert.notEqual(code, 0);
  assert.match(stderr, /--agent-token/);
});

test("the operator's routes need the operator token", async () => {
  for (const headers of [{}, bearer('wrong'), bearer(TOKEN)]) {
    for (const reply of await Promise.all([
      guarded.human.get('/api/handoffs', headers),
      guarded.human.get('/api/handoffs/x', headers),
      guarded.human.delete('/api/handoffs/x', headers),
      guarded.human.post('/api/handoffs', { reason: 'r' }, headers),
      guarded.human.post('/api/handoffs/x/answer', { outcome: 'resolved' }, headers),
    ])) {
      assert.equal(reply.status, 401);
    }
  }
  assert.equal((await guarded.operator.get('/api/handoffs')).status, 200);
});

test('each port serves only its own routes', async () => {
  for (const [client, paths] of [
    [open.operator, ['/json/version', '/handoffs', '/metrics']],
    [open.admin, ['/json/version', '/handoffs', '/api/handoffs']],
    [open.agent, ['/api/handoffs', '/metrics']],
  ]) {
    for (const path of paths) assert.equal((await client.get(path)).status, 404, path);
  }
  await assert.rejects(openSocket(`${open.humanUrl.replace('http', 'ws')}/devtools/browser/b`));
});

test('a port that is taken stops handback with a message that names the flag', async () => {
  const { code, stderr } = await runHandback(['proxy', '--upstream', fake.url], {
    env: {
      HANDBACK_LISTEN: '127.0.0.1:0',
      HANDBACK_ADMIN_LISTEN: '127.0.0.1:0',
      HANDBACK_HUMAN_LISTEN: `127.0.0.1:${fake.port}`,
    },
  });
  assert.notEqual(code, 0);
  assert.match(stderr, /--human-listen/);
});

test('--help shows no token from the environment', async () => {
  const names = ['AGENT_TOKEN', 'OPERATOR_TOKEN', 'UPSTREAM'];
  const env = Object.fromEntries(names.map((name) => [`HANDBACK_${name}`, 'hush-hush']));
  const { stdout } = await runHandback(['proxy', '--help'], { env });
  assert.match(stdout, /HANDBACK_AGENT_TOKEN/);
  assert.doesNotMatch(stdout, /hush/);
});
