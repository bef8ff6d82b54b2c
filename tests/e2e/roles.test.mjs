// What each role may do and see, in its scope and beyond it, on a sidecar and on a hub.
import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { OPERATOR_TOKEN, entry, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import {
  ROOT,
  connectCdp,
  onStop,
  startChromium,
  startHandback,
  tempDir,
  until,
} from '../support/index.mjs';
import { PEM, writeKubeconfig } from '../support/kubernetes.mjs';
import { openSeat } from '../support/seat.mjs';
import { asOperator, person, policyFile, signIn, startProvider } from '../support/sign-in.mjs';

const ROLES = ['watcher', 'responder', 'admin'];

/**
 * What each route needs, and what someone gets who has that only in another scope: `unknown` as for
 * an id that does not exist, a `list` without it, or `forbidden`.
 */
const ROUTES = {
  'GET /': ['nothing'],
  'GET /auth/login': ['nothing'],
  'GET /auth/callback': ['nothing'],
  'GET /auth/me': ['nothing'],
  'POST /auth/logout': ['nothing'],
  'GET /h/{id}': ['nothing'],
  'GET /h/{id}/first': ['link'],
  'GET /h/{id}/ws': ['link'],
  'GET /h/{id}/screenshot': ['link'],
  'POST /h/{id}/answer': ['link'],
  'GET /h/{id}/form': ['link'],
  'POST /h/{id}/form': ['link'],
  'POST /h/{id}/code': ['link'],
  'GET /api/events': ['watcher', 'list'],
  'GET /api/handoffs': ['watcher', 'list'],
  'POST /api/handoffs': ['responder', 'unknown'],
  'GET /api/handoffs/{id}': ['watcher', 'unknown'],
  'DELETE /api/handoffs/{id}': ['responder', 'unknown'],
  'POST /api/handoffs/{id}/answer': ['responder', 'unknown'],
  'POST /api/handoffs/{id}/delivery': ['hub'],
  'POST /api/handoffs/{id}/code': ['hub'],
  'GET /api/walls': ['watcher', 'forbidden'],
  'GET /api/blocks': ['watcher', 'forbidden'],
  'GET /api/qr': ['responder', 'forbidden'],
  'POST /api/codes': ['responder', 'forbidden'],
  'GET /api/agents': ['watcher', 'list'],
  'POST /api/agents/{agent}/watch': ['watcher', 'unknown'],
  'POST /api/agents/{agent}/stop': ['responder', 'unknown'],
  'DELETE /api/agents/{agent}/stop': ['responder', 'unknown'],
  'GET /api/history': ['watcher', 'list'],
  'GET /api/logins': ['admin', 'list'],
  'DELETE /api/logins/{id}': ['admin', 'list'],
  'GET /api/store': ['hub'],
};

const people = ROLES.flatMap((role) => [
  { group: role, role },
  { group: `billing-${role}`, role, scope: { team: 'billing' } },
  { group: `support-${role}`, role, scope: { team: 'support' } },
]);
people.push({ group: 'payments', role: 'responder', scope: { namespace: 'payments' } });
const [provider, upstream] = await Promise.all([startProvider(), startChromium()]);
const shared = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
const env = { ...provider.env, HANDBACK_POLICY: policyFile({ people }).path };
const strict = () => ({
  ...env,
  ...shared,
  HANDBACK_REQUIRE_SIGN_IN: 'true',
  HANDBACK_STORE: join(tempDir(), 'store.db'),
});
const label = ['--label', ' team = billing'];
const alone = await startHandback({ upstream, args: label, env: strict() });
const member = await startHandback({ upstream, args: label, env: shared });
const support = await startSimulatedSidecar({ handoffs: [entry({ scope: { team: 'support' } })] });
const hub = await startHub({ sidecars: [member, support], env: strict() });
const TOKEN = { authorization: `Bearer ${OPERATOR_TOKEN}` };
const as = (server, ...groups) =>
  signIn(server, provider, person(groups[0] ?? 'nobody', ...groups));

/** An agent that claims to be support's, and a way to raise on its tab. */
async function startAgent(t, server, proxy) {
  const cdp = await connectCdp(proxy.wsUrl, { headers: { 'x-handoff-labels': 'team=support' } });
  t.after(() => cdp.close());
  const page = await cdp.newPage('data:text/html,<h1>Wall</h1>', { isolated: true });
  async function raise() {
    const { handoffId } = await page.send('Handoff.raise', {
      reason: 'Help',
      labels: { team: 'support', job: '7' },
    });
    const read = async () =>
      (await asOperator(server, TOKEN).get(`/api/handoffs/${handoffId}`)).json;
    return until(async () => (await read()).url && read());
  }
  return { page, raise };
}

test('every route in the source has its line in the table, and every line is walked here', () => {
  const source = (path) => readFileSync(join(ROOT, 'src', path), 'utf8');
  const lines = source('human_port/routes.rs').matchAll(/^ {4}\(\s*"([A-Z]+)",\s*"([^"]+)"/gm);
  const table = [...lines].map(([, method, path]) => `${method} ${path}`);
  assert.deepEqual(table.sort(), Object.keys(ROUTES).sort());

  const shape = (path) =>
    path
      .replace(/^\/api\//, '/')
      .replace('{end}', '')
      .replace(/(\/\{[^}]*\})+/g, '/*')
      .replace(/(.)\/$/, '$1');
  const known = table.map((line) => shape(line.split(' ')[1]));
  const files = ['human_port', 'hub', 'api'].flatMap((folder) =>
    readdirSync(join(ROOT, 'src', folder), { recursive: true })
      .filter((name) => name.endsWith('.rs'))
      .map((name) => join(folder, name)),
  );
  const routed = /(?:\.route\(\s*(?:&format!\()?|^\s*\(|paths = \[)"(\/[^"]*)"/gm;
  const served = files.flatMap((file) =>
    [...source(file).matchAll(routed)].map(([, path]) => path),
  );
  assert.ok(served.includes('/handoffs/{id}/answer') && served.includes('/h/{id}/ws'));
  assert.deepEqual(
    served.filter((path) => !known.includes(shape(path))),
    [],
  );
});

for (const [name, server, proxy] of [
  ['a sidecar', alone, alone],
  ['a hub', hub, member],
]) {
  test(`${name}: every route with every role, in and out of scope`, async (t) => {
    const { raise } = await startAgent(t, server, proxy);
    // One that has ended, so that no call changes what the next one finds.
    const { handoffId, agentId, url } = await raise();
    await asOperator(server, TOKEN).delete(`/api/handoffs/${handoffId}`);
    const callers = [
      { name: 'anonymous', rank: -1, client: asOperator(server, {}) },
      { name: 'no role', rank: -1, client: await as(server) },
    ];
    for (const [rank, role] of ROLES.entries()) {
      for (const team of ['', 'billing-', 'support-']) {
        callers.push({ name: team + role, rank, team, client: await as(server, team + role) });
      }
    }
    const call = ({ client }, route, ids = { handoffId, agentId }) => {
      const [method, pattern] = route.split(' ');
      const path = pattern
        .replace('{id}', ids.handoffId)
        .replace('{agent}', encodeURIComponent(ids.agentId));
      const link = pattern.startsWith('/h/')
        ? { authorization: `Bearer ${url.split('#')[1]}` }
        : {};
      const body = route === 'POST /api/handoffs' ? { agentId: ids.agentId, mode: 'none' } : {};
      return method === 'POST'
        ? client.post(path, body, link)
        : client[method.toLowerCase()](path, link);
    };
    const missing = { handoffId: 'f'.repeat(20), agentId: 'no-pod/ffff' };
    const unknown = new Map();

    for (const caller of callers) {
      for (const [route, [needs, beyond]] of Object.entries(ROUTES)) {
        if (route === 'POST /auth/logout' && caller.name !== 'anonymous') continue;
        const { status, text } = await call(caller, route);
        const what = `${caller.name}: ${route} gave ${status} ${text.slice(0, 200)}`;
        const role = needs === 'link' ? 'responder' : needs;
        // No one scope has all of a hub.
        const isWholeHub = server === hub && beyond === 'forbidden';
        const isBeyond = caller.team === 'support-' || (isWholeHub && caller.team);
        if (needs === 'nothing') {
          assert.ok(![401, 403, 404].includes(status), what);
        } else if (caller.name === 'anonymous') {
          assert.equal(status, 401, what);
        } else if (needs === 'hub' || caller.rank < ROLES.indexOf(role)) {
          assert.equal(status, 403, what);
        } else if (!isBeyond) {
          assert.ok(![401, 403].includes(status), what);
          if (beyond === 'unknown') assert.notEqual(status, 404, what);
        } else if (beyond === 'unknown') {
          // A hub waits a little to hear of an id, so this is asked once.
          if (!unknown.has(route)) unknown.set(route, (await call(caller, route, missing)).text);
          assert.deepEqual([status, text], [404, unknown.get(route)], what);
        } else if (beyond === 'list') {
          assert.ok(!text.includes(handoffId) && !text.includes(agentId), what);
        } else {
          assert.equal(status, 403, what);
        }
      }
    }
  });

  test(`${name}: nobody is sent a link or a handoff beyond their role and scope`, async (t) => {
    const [watcher, responder, stranger] = [
      await as(server, 'billing-watcher', 'support-admin'),
      await as(server, 'billing-responder'),
      await as(server, 'support-admin'),
    ];
    const feeds = (query) =>
      Promise.all([watcher, responder, stranger].map((who) => who.feed(query)));
    const early = await feeds('?links=true');
    const { raise } = await startAgent(t, server, proxy);
    const { handoffId, agentId, url, labels, scope } = await raise();
    assert.deepEqual([labels, scope], [{ team: 'billing', job: '7' }, { team: 'billing' }]);
    const watch = (await watcher.post(`/api/agents/${encodeURIComponent(agentId)}/watch`)).json.url;
    const headers = { ...watcher.headers, authorization: `Bearer ${watch.split('#')[1]}` };
    const watching = await openSeat(`${server.humanUrl}${watch.slice(watch.indexOf('/h/'))}`, {
      headers,
    });
    await watching.next('hello');

    const late = await feeds('?links=true');
    const paths = ['/api/handoffs', `/api/handoffs/${handoffId}`, '/api/agents'];
    const read = async (who) =>
      (await Promise.all(paths.map((path) => who.get(path)))).map(({ text }) => text).join();
    const replies = await Promise.all([watcher, responder, stranger].map(read));
    await responder.post(`/api/handoffs/${handoffId}/answer`, { outcome: 'resolved' });
    const all = [...early, ...late];
    // A pong comes after all that was waiting to be sent.
    all.forEach(({ socket }) => socket.send('ping'));
    await until(() => all.every(({ messages }) => messages.some(({ type }) => type === 'pong')));

    const texts = (list) => list.map(({ messages }) => JSON.stringify(messages));
    for (const [ofWatcher, ofResponder, ofStranger] of [texts(early), texts(late), replies]) {
      const has = (text) =>
        [handoffId, agentId, url.split('#')[1], watch.split('#')[1]].map((part) =>
          text.includes(part),
        );
      assert.deepEqual(has(ofWatcher), [true, true, false, false]);
      assert.deepEqual(has(ofResponder), [true, true, true, false]);
      assert.deepEqual(has(ofStranger), [false, false, false, false]);
      assert.doesNotMatch(ofStranger, /billing/);
    }
    await watcher.post('/auth/logout');
    await until(() => watching.socket.readyState === watching.socket.CLOSED, 'the watch to end');
  });

  test(`${name}: the queue and the wide event name the person and the agent`, async (t) => {
    const { raise } = await startAgent(t, server, proxy);
    const [responder, name] = [await as(server, 'responder'), 'responder@example.com'];
    const { handoffId, agentId, url } = await raise();
    const link = `${server.humanUrl}${url.slice(url.indexOf('/h/'))}`;
    const seat = await openSeat(link, {
      headers: { ...responder.headers, authorization: `Bearer ${url.split('#')[1]}` },
    });
    await until(
      async () => (await responder.get(`/api/handoffs/${handoffId}`)).json.person === name,
    );
    await seat.answer();
    const named = async (id) => {
      const { who, whoVerified, raisedBy, agentId: own } = await proxy.event(id);
      assert.ok(agentId.endsWith(own));
      return [who, whoVerified, raisedBy];
    };
    assert.deepEqual(await named(handoffId), [name, true, 'agent']);

    const pause = async (fields) =>
      (await responder.post('/api/handoffs', { agentId, reason: 'Look', ...fields })).json;
    for (const fields of [{ storageState: true }, { login: 'git/bot' }]) {
      assert.match((await pause(fields)).message, /needs the role admin|never passes through/);
    }
    const first = await pause();
    await responder.post(`/api/handoffs/${first.handoffId}/answer`, {
      outcome: 'resolved',
      who: 'Boss',
    });
    assert.deepEqual(await named(first.handoffId), [name, true, name]);
    const second = await pause();
    await responder.delete(`/api/handoffs/${second.handoffId}`);
    assert.deepEqual(await named(second.handoffId), [name, true, name]);
    const third = await pause();
    const claim = { outcome: 'resolved', by: 'channel', who: 'Boss' };
    await asOperator(proxy, TOKEN).post(`/api/handoffs/${third.handoffId}/answer?chat=true`, claim);
    assert.deepEqual(await named(third.handoffId), ['Boss', false, name]);
  });
}

test('a scope may name a namespace, which no pod can forge, and covers what has gone too', async () => {
  const forged = { scope: { namespace: 'payments' }, labels: { namespace: 'payments' } };
  const start = (name) =>
    startSimulatedSidecar({
      handoffs: [entry({ ...forged, reason: name })],
      agents: [{ agentId: name, connectedAt: 0, ...forged }],
    });
  const [own, other, named] = await Promise.all(['payments', 'elsewhere', 'named'].map(start));
  const pod = ({ host, port }, namespace) => ({
    metadata: { name: 'agent', namespace, uid: `${port}` },
    spec: { containers: [{ name: 'a', ports: [{ name: 'handback-human', containerPort: port }] }] },
    status: { podIP: host },
  });
  const items = [pod(own, 'payments'), pod(other, 'elsewhere')];
  const api = createServer(({ url }, response) => {
    if (url.includes('watch=true')) return;
    response.writeHead(url.includes('/pods') ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items }));
  });
  await once(api.listen(0, '127.0.0.1'), 'listening');
  onStop(() => (api.close(), api.closeAllConnections()));
  const fleet = await startHub({
    sidecars: [named],
    args: [
      '--pod-selector=a=b',
      '--all-namespaces',
      '--allow-unencrypted-pods',
      '--sidecar-timeout=2s',
    ],
    env: {
      ...env,
      KUBECONFIG: writeKubeconfig({ server: `http://127.0.0.1:${api.address().port}` }),
      HANDBACK_SIGNING_KEY: generateKeyPairSync('ed25519', PEM).privateKey,
    },
  });
  await until(async () => (await fleet.queue()).length === 3);
  const [feed, everything] = [await (await as(fleet, 'payments')).feed(), await fleet.feed()];
  const [{ handoffs, agents }] = feed.messages;
  assert.deepEqual(
    [...handoffs, ...agents].map((one) => one.pod),
    ['payments/agent', 'payments/agent'],
  );
  // Such an id has two slashes.
  for (const action of ['stop', 'watch']) {
    await fleet.operator.post(`/api/agents/${agents[0].agentId}/${action}`);
    assert.equal(
      own.requests.findLast(({ method }) => method === 'POST')?.url,
      `/api/agents/payments/${action}`,
    );
  }

  await Promise.all([own, other, named].map((sidecar) => sidecar.stop()));
  const count = (messages, type) => messages.filter((message) => message.type === type).length;
  await until(() => count(everything, 'agentLeft') === 3 && count(everything, 'fault') >= 3);
  feed.socket.send('ping');
  await until(() => count(feed.messages, 'pong'));
  assert.ok(count(feed.messages, 'agentLeft') === 1 && count(feed.messages, 'fault') >= 1);
  assert.doesNotMatch(JSON.stringify(feed.messages), /elsewhere|named|127\.0\.0\.1:\d+"/);
});
