// Agents that share a sidecar: what one may learn of another's handoff, and whose page an
// operator gets.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import WebSocket, { WebSocketServer } from 'ws';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { listen } from '../support/upstream.mjs';

const site = await startSite({
  '/': (_, response) => {
    response.setHeader('set-cookie', 'session=s3cr3t; HttpOnly');
    return '<title>Signed in</title><h1>Your account</h1>';
  },
  '/code': '<form><label>Code <input autocomplete="one-time-code"></label></form>',
});
const rig = await startRig();
const { proxy, browser } = rig;

/** All that another agent can read of the pending handoffs, by every way, and a way to read again. */
async function snoop(t) {
  const other = await rig.agent(t);
  const [{ handoffId }] = (await other.send('Handoff.list')).handoffs;
  const read = async () => {
    const answers = await Promise.all([
      other.send('Handoff.list'),
      other.send('Handoff.wait', { handoffId, maxWaitMs: 0 }),
      proxy.agent.get('/handoffs'),
      proxy.agent.get(`/handoffs/${handoffId}`),
    ]);
    return JSON.stringify(answers) + other.raw.join();
  };
  return { other, handoffId, read };
}

test("a raiser's link and cookies reach no other agent, even once it has left", async (t) => {
  const raiser = await rig.agent(t);
  const page = await raiser.newPage(site.url);
  const raised = await page.send('Handoff.raise', { reason: 'Sign in', storageState: true });
  const { read, other, handoffId } = await snoop(t);
  await raiser.close();
  await until(async () => (await proxy.metric('agent_connections')) === 1);
  assert.ok(!(await read()).includes(new URL(raised.url).hash.slice(1)));

  await proxy.answer(raised.handoffId);
  const after = (await read()) + JSON.stringify(await other.send('Handoff.cancel', { handoffId }));
  assert.match(after, /"resolved"/);
  assert.doesNotMatch(after, /s3cr3t/);
});

test('over HTTP, cookies go only to the id that the raise gave', async (t) => {
  const { targetId } = await (await rig.agent(t)).newPage(site.url, { isolated: true });
  const options = { reason: 'Sign in', targetId, storageState: true };
  const raised = (await proxy.agent.post('/handoffs', options)).json;
  const { read, other, handoffId } = await snoop(t);
  const refusal = await proxy.agent.post('/handoffs', options);
  assert.match(refusal.json.message, new RegExp(handoffId));
  assert.ok(!((await read()) + refusal.text).includes(raised.handoffId));

  const waiting = other.send('Handoff.wait', { handoffId });
  await proxy.answer(raised.handoffId);
  assert.equal((await waiting).outcome, 'resolved');
  assert.doesNotMatch(await read(), new RegExp(`s3cr3t|${raised.handoffId}`));
  const own = await proxy.agent.get(`/handoffs/${raised.handoffId}`);
  assert.equal(own.json.storageState.cookies[0].value, 's3cr3t');
});

test('over HTTP, the link is in the answer to the raise alone', async (t) => {
  const { targetId } = await (await rig.agent(t)).newPage(site.url, { isolated: true });
  const raised = (await proxy.agent.post('/handoffs', { reason: 'Help', targetId })).json;
  const { read, handoffId } = await snoop(t);
  assert.equal(handoffId, raised.handoffId);
  assert.ok(!(await read()).includes(new URL(raised.url).hash.slice(1)));
  await proxy.answer(handoffId);
});

/** Connects an agent, and learns from the feed what the dashboard calls it. */
async function namedAgent(t, name) {
  const agent = await connectCdp(proxy.wsUrl, { headers: { 'user-agent': name } });
  t.after(() => agent.close());
  const headers = { authorization: `Bearer ${proxy.operatorToken}` };
  const feed = await connectCdp(`${proxy.humanUrl.replace('http', 'ws')}/api/events`, { headers });
  const { agents } = await until(() => feed.messages[0]);
  await feed.close();
  return Object.assign(
    agent,
    agents.find(({ client }) => client === name),
  );
}

const takeOver = ({ agentId }) => proxy.operator.post('/api/handoffs', { reason: 'Stop', agentId });

test("taking over an agent with no page leaves another's page and approval alone", async (t) => {
  const [busy, idle] = [await namedAgent(t, 'busy'), await namedAgent(t, 'idle')];
  const page = await busy.newPage(site.url);
  const asked = await page.send('Handoff.raise', { reason: 'r', mode: 'approval', action: 'Pay' });
  assert.equal((await proxy.pending()).agentId, busy.agentId);

  const { status, json } = await takeOver(idle);
  assert.deepEqual([status, json.code], [404, 'no_such_tab']);
  assert.match(json.message, /no page of its own/);
  assert.equal((await proxy.pending()).handoffId, asked.handoffId);
  await proxy.answer(asked.handoffId, 'denied');

  const own = await idle.newPage(site.url, { isolated: true });
  await page.evaluate('1');
  const taken = (await takeOver(idle)).json;
  assert.deepEqual([taken.targetId, taken.agentId], [own.targetId, idle.agentId]);
  await proxy.answer(taken.handoffId);
});

test('taking over an agent stops it in all of its contexts, and no other agent', async (t) => {
  const [agent, other] = [await namedAgent(t, 'two contexts'), await rig.agent(t)];
  const first = await agent.newPage(site.url, { isolated: true });
  await agent.newPage(site.url, { isolated: true });
  const theirs = await other.newPage(site.url, { isolated: true });
  const { handoffId, blockedSince } = (await takeOver(agent)).json;
  assert.equal(blockedSince, undefined);

  const { answer } = await rig.held(() => first.evaluate('document.title'));
  assert.equal(await theirs.evaluate('document.title'), 'Signed in');
  await proxy.pending((handoff) => handoff.blockedSince >= handoff.raisedAt);
  await proxy.answer(handoffId);
  assert.equal(await answer, 'Signed in');
});

/** Stands before the real browser. `intercept` may return `drop` or `close` for a command. */
async function startFront(intercept) {
  const server = createServer();
  new WebSocketServer({ server }).on('connection', (near, { url }) => {
    near.pause();
    const far = new WebSocket(browser.wsUrl).on('open', () => near.resume());
    far.on('message', (data) => near.send(data.toString())).on('error', () => {});
    near.on('close', () => far.close());
    near.on('message', (data) => {
      const verdict = intercept(url, JSON.parse(data));
      if (verdict === 'close') near.terminate();
      else if (verdict !== 'drop') far.send(data.toString());
    });
  });
  const { port } = await listen(server);
  return startHandback({ upstream: `ws://127.0.0.1:${port}/devtools/browser/front` });
}

test('while one of several browsers is silent, only a targetId finds a tab', async () => {
  const own = await startFront((url) => url.includes('silent') && 'drop');
  const { targetId } = await (await connectCdp(own.wsUrl)).newPage(site.url);
  await connectCdp(`${own.wsUrl}/?silent`);
  const { status, json } = await own.agent.post('/handoffs', { reason: 'r' });
  assert.deepEqual([status, json.code], [502, 'browser_unusable']);
  assert.match(json.message, /name the tab by targetId/);
  assert.equal((await own.agent.post('/handoffs', { reason: 'r', targetId })).status, 201);
});

test("a browser lost in a raise's last step refuses it, and leaves no handoff", async () => {
  const own = await startFront((_, { method }) => method.endsWith('WindowForTarget') && 'close');
  const page = await (await connectCdp(own.wsUrl)).newPage(site.url);
  await assert.rejects(page.send('Handoff.raise', { reason: 'r' }), /browser_unusable: .*closed/);
  assert.deepEqual((await own.operator.get('/api/handoffs')).json.handoffs, []);
  assert.deepEqual(own.events(), []);
});

test("autoResume still fires after the agent has left, by the agent's own address", async () => {
  const lone = await startChromium();
  const { pathname, origin } = new URL(lone.wsUrl);
  // Without the agent's path, this upstream leads to no browser.
  const own = await startHandback({ upstream: `${origin}/devtools/browser/none` });
  const agent = await connectCdp(own.wsUrl + pathname);
  const { targetId } = await agent.newPage(`${site.url}/code`);
  assert.equal((await agent.send('Handoff.detect', { targetId })).walls.length, 1);
  const options = { reason: 'Code', targetId, autoResume: true };
  const { handoffId } = (await own.agent.post('/handoffs', options)).json;
  await agent.close();
  await until(async () => (await own.metric('agent_connections')) === 0);
  await (await (await connectCdp(lone.wsUrl)).attach(targetId)).goto(site.url);
  const { outcome, by } = await own.event(handoffId);
  assert.deepEqual([outcome, by], ['resolved', 'auto']);
});
