// Signing in: the flow, bad tokens, sessions, and who else might use the cookie.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { examples, startShell } from '../support/examples.mjs';
import { startHub, startSimulatedSidecar } from '../support/hub.mjs';
import {
  ANY_PORTS,
  connectCdp,
  httpClient,
  runHandback,
  startChromium,
  startHandback,
  tempDir,
  until,
} from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';
import {
  CLIENT,
  asOperator,
  beginSignIn,
  cookiesOf,
  newKey,
  person,
  policyFile,
  signIn,
  startProvider,
  trySignIn,
} from '../support/sign-in.mjs';

const PEOPLE = [
  { group: 'ops', role: 'responder' },
  { email: 'lead@example.com', role: 'admin' },
];
const [provider, upstream] = await Promise.all([startProvider(), startChromium()]);
const policy = policyFile({ people: PEOPLE });
const env = { ...provider.env, HANDBACK_POLICY: policy.path };
const proxy = await startHandback({ upstream, env });
const sidecars = [await startSimulatedSidecar()];
await (await connectCdp(upstream.wsUrl)).newPage('data:text/html,<h1>Wall</h1>');
const responder = person('responder', 'ops');

const raise = async (at) => (await at.operator.post('/api/handoffs', { reason: 'Help' })).json;
const me = async (operator) => (await operator.get('/auth/me')).json;
const seatAs = ({ url }, operator, more) =>
  openSeat(url, {
    headers: { authorization: `Bearer ${url.split('#')[1]}`, ...operator.headers, ...more },
  });

test('the code flow with PKCE leaves a cookie that scripts and other sites do not get', async () => {
  const { begun, path, cookie } = await beginSignIn(proxy, provider, { claims: responder });
  const asked = Object.fromEntries(new URL(begun.headers.location).searchParams);
  assert.equal(asked.code_challenge_method, 'S256');
  assert.equal(asked.scope, 'openid email profile groups');
  assert.equal(asked.redirect_uri, `${proxy.humanUrl}/auth/callback`);

  assert.equal((await proxy.human.get(path)).status, 400, 'another browser did not begin it');
  const other = await beginSignIn(proxy, provider, { claims: responder });
  assert.equal((await proxy.human.get(path, { cookie: other.cookie })).status, 400);

  const reply = await proxy.human.get(path, { cookie: `${other.cookie}; ${cookie}` });
  assert.equal(reply.headers.location, `${proxy.humanUrl}/`);
  assert.equal(reply.headers['cache-control'], 'no-store');
  assert.match(reply.headers['set-cookie'][0], /; Max-Age=43200; HttpOnly; SameSite=Strict$/);
  const operator = asOperator(proxy, { cookie: cookiesOf(reply) });
  assert.deepEqual((await me(operator)).roles, [{ role: 'responder', scope: {} }]);
  assert.equal((await operator.get('/api/handoffs')).status, 200);
  assert.equal(cookiesOf(await proxy.human.get(path, { cookie })), '', 'a code counts once');
  assert.ok(!proxy.stderr.includes(operator.headers.cookie.split('=')[1]));
});

test('a bad ID token signs nobody in', async () => {
  const grants = {
    issuer: { claims: { iss: 'https://other.example' } },
    audience: { claims: { aud: 'other' } },
    'several audiences': { claims: { aud: ['handback', 'other'] } },
    'authorized party': { claims: { aud: ['handback', 'other'], azp: 'other' } },
    nonce: { claims: { nonce: 'other' } },
    'no nonce': { claims: { nonce: undefined } },
    expired: { claims: { exp: Math.floor(Date.now() / 1000) - 5 } },
    signature: { key: { ...newKey(), kid: provider.key.kid } },
    'unknown key': { key: newKey() },
    unsigned: { alg: 'none' },
    name: { claims: { email: 'two\nlines@example.com' } },
  };
  for (const [fault, grant] of Object.entries(grants)) {
    const claims = { ...responder, ...grant.claims };
    const reply = await trySignIn(proxy, provider, { ...grant, claims });
    assert.deepEqual([reply.status, cookiesOf(reply)], [403, ''], fault);
  }
  await signIn(proxy, provider, { ...responder, aud: ['handback', 'other'], azp: 'handback' });
});

test('only a verified address gives a role, or a name', async () => {
  assert.equal((await me(await signIn(proxy, provider, person('LEAD')))).roles[0].role, 'admin');
  for (const verified of [false, 'false', undefined]) {
    const claims = { ...person('lead'), email_verified: verified, preferred_username: 'lead' };
    const operator = await signIn(proxy, provider, claims);
    const { roles, person: named } = await me(operator);
    assert.deepEqual([roles, named.name], [[], 'lead (id-lead)']);
    assert.match((await operator.get('/api/handoffs')).json.message, /you have no role/);
  }
});

test('claims that the token lacks come from the user info, if that is of the same person', async () => {
  const rolesBy = async (claims, userInfo) => {
    const cookie = cookiesOf(await trySignIn(proxy, provider, { claims, userInfo }));
    return (await me(asOperator(proxy, { cookie }))).roles.length;
  };
  assert.equal(await rolesBy({ sub: responder.sub }, responder), 1);
  assert.equal(await rolesBy({ sub: 'other' }, responder), 0);
  const unverified = { sub: 'id-other', email: 'lead@example.com' };
  assert.equal(await rolesBy(unverified, person('other')), 0);
});

test('a new key counts at once, and the old one no longer', async () => {
  const [old, before] = [provider.key, await signIn(proxy, provider, responder)];
  provider.key = newKey();
  await signIn(proxy, provider, responder);
  assert.equal((await trySignIn(proxy, provider, { claims: responder, key: old })).status, 403);
  assert.equal((await before.get('/api/handoffs')).status, 200);
});

test('a sign-in comes back only to the dashboard or to a link', async () => {
  const after = async (next) => {
    const query = `?next=${encodeURIComponent(next)}`;
    const { headers } = await trySignIn(proxy, provider, { claims: responder }, query);
    return headers.location.replace(proxy.humanUrl, '');
  };
  for (const next of ['/h/abc', '/?label=team=billing']) assert.equal(await after(next), next);
  const others = [
    '//other.example',
    'https://other.example',
    '/\\other.example',
    '@other.example',
    '.other.example',
    '/h/../api/qr',
    '/#token',
    '/?a\r\nb: c',
  ];
  for (const next of others) assert.equal(await after(next), '/', next);
});

test('the cookie does nothing from another site, a sibling subdomain or another port', async () => {
  const origin = 'https://handback.corp.example';
  const hub = await startHub({ sidecars, env: { ...env, HANDBACK_PUBLIC_URL: origin } });
  const reply = await trySignIn(hub, provider, { claims: responder });
  assert.match(reply.headers['set-cookie'][0], /^__Host-handback=.*; Path=\/;.*; Secure$/);
  const operator = asOperator(hub, { cookie: cookiesOf(reply) });
  for (const from of [
    { origin: 'https://other.example' },
    { origin: 'https://wiki.corp.example' },
    { origin: `${origin}:8443` },
    { origin: 'http://handback.corp.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
    { 'sec-fetch-site': 'cross-site' },
  ]) {
    assert.equal((await operator.get('/api/handoffs', from)).status, 403);
    assert.equal((await operator.post('/api/handoffs', {}, from)).status, 403);
    assert.equal((await operator.post('/auth/logout', {}, from)).status, 403);
    assert.equal((await operator.get('/auth/me', from)).json.person, undefined);
    await assert.rejects(operator.feed('', from), { status: 403 });
  }
  await operator.feed('', { origin, 'sec-fetch-site': 'same-origin' });

  const handoff = await raise(proxy);
  const here = await signIn(proxy, provider, responder);
  const seat = await seatAs(handoff, here, { origin: 'https://other.example' });
  await seat.answer();
  assert.equal((await proxy.event(handoff.handoffId)).who, undefined);
});

test('signing out ends one session on every replica, and closes its sockets', async () => {
  const folder = tempDir();
  const shared = {
    ...env,
    HANDBACK_STORE: join(folder, 'store.db'),
    HANDBACK_PUBLIC_URL: 'https://hub.example',
  };
  const one = await startHub({ sidecars, env: shared });
  const two = await startHub({ sidecars, env: shared });
  const { path, cookie } = await beginSignIn(one, provider, { claims: responder });
  const operator = asOperator(one, { cookie: cookiesOf(await two.human.get(path, { cookie })) });
  const staying = await signIn(one, provider, responder);
  const feeds = await Promise.all([operator, operator.at(two), staying].map((who) => who.feed()));
  const stored = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1'));
  assert.ok(stored.join().includes(responder.email));
  assert.ok(!stored.join().includes(operator.headers.cookie.split('=')[1]));

  assert.equal((await operator.post('/auth/logout')).status, 204);
  for (const hub of [one, two])
    assert.equal((await operator.at(hub).get('/api/handoffs')).status, 401);
  await until(() => feeds[0].isClosed && feeds[1].isClosed, 'both sockets to close');
  assert.equal(feeds[2].isClosed, false);

  await one.stop();
  const again = await startHub({ sidecars, env: shared });
  assert.equal((await staying.at(again).get('/api/handoffs')).status, 200);
  assert.doesNotMatch(again.stderr, /no other replica honours/);
  assert.match(proxy.stderr, /no other replica honours/);
});

test('a session expires, and takes its socket along', async () => {
  const hub = await startHub({ sidecars, env: { ...env, HANDBACK_SIGN_IN_LIFETIME: '2s' } });
  let operator;
  // On a slow machine it may expire before the socket is open.
  const feed = await until(async () => (operator = await signIn(hub, provider, responder)).feed());
  await until(() => feed.isClosed, 'the socket to close');
  assert.equal((await operator.get('/api/handoffs')).status, 401);
});

test('with --require-sign-in a link needs a role, for as long as it is open', async () => {
  const own = policyFile({ people: [...PEOPLE, { group: 'staff', role: 'watcher' }] });
  const strict = await startHandback({
    upstream,
    args: ['--require-sign-in', '--policy', own.path],
    env,
  });
  const handoff = await raise(strict);
  const answer = (operator) =>
    linkClient(handoff.url).post('/answer', { outcome: 'resolved' }, operator?.headers);
  assert.equal((await answer()).status, 401);
  assert.deepEqual(
    { ...(await (await openSeat(handoff.url)).next('signIn')) },
    { type: 'signIn', isSignedIn: false },
  );
  const watcher = await signIn(strict, provider, person('watcher', 'staff'));
  assert.equal((await answer(watcher)).status, 403);
  assert.equal((await (await seatAs(handoff, watcher)).next('signIn')).isSignedIn, true);

  const operator = await signIn(strict, provider, responder);
  await (await seatAs({ url: `${handoff.url}x` }, operator)).next('dead');
  const admin = await signIn(strict, provider, person('lead'));
  const [seat, feed, adminsFeed] = [
    await seatAs(handoff, operator),
    await operator.feed(),
    await admin.feed(),
  ];
  await seat.next('hello');
  const waiting = operator.get(`/api/handoffs/${handoff.handoffId}?maxWaitMs=600000`);
  own.write({ people: [PEOPLE[1], { group: 'ops', role: 'watcher', scope: { team: 'other' } }] });
  await until(() => feed.isClosed && seat.socket.readyState === seat.socket.CLOSED);
  assert.equal((await waiting).json.url, undefined);
  assert.equal(adminsFeed.isClosed, false);
  assert.equal((await answer(operator)).status, 403);
  assert.equal((await answer(admin)).status, 200);
});

test('with the provider down, from the start too, all else works', async (t) => {
  const before = await signIn(proxy, provider, responder);
  provider.isDown = true;
  t.after(() => (provider.isDown = false));
  assert.equal((await before.get('/api/handoffs')).status, 200);
  const late = await startHandback({ upstream, env });
  const reply = await late.human.get('/auth/login');
  assert.deepEqual([reply.status, /cannot be reached/.test(reply.text)], [502, true]);
  const { url } = (await late.agent.post('/handoffs', { reason: 'Help' })).json;
  await late.pending();
  assert.equal((await (await openSeat(url)).answer()).outcome, 'resolved');
  provider.isDown = false;
  await signIn(late, provider, responder);
});

test('the flags are checked, and an issuer may be written as people write it', async () => {
  for (const [args, fault] of [
    [['--require-sign-in'], /needs --oidc-issuer/],
    [['--oidc-issuer', provider.url], /--oidc-client-id/],
    [['--oidc-issuer', 'http://id.example', '--oidc-client-id', 'a'], /must be an https address/],
  ]) {
    const { code, stderr } = await runHandback(['hub', '--sidecar', sidecars[0].humanUrl, ...args]);
    assert.notEqual(code, 0);
    assert.match(stderr, fault);
  }
  for (const end of ['/\n', '/.well-known/openid-configuration']) {
    const hub = await startHub({
      sidecars,
      env: { ...env, HANDBACK_OIDC_ISSUER: provider.url + end },
    });
    await signIn(hub, provider, responder);
  }
  const plain = await startHub({ sidecars });
  assert.equal((await plain.human.get('/auth/login')).status, 404);
  assert.doesNotMatch(plain.stderr, /sign-in|sign in/);
});

test('the example in docs/teams.md gives billing its role', async () => {
  const [script] = examples('docs/teams.md', 'sh', {
    'https://id.example.com': provider.url,
    'your-client-secret': CLIENT.secret,
    'handback proxy': 'exec handback proxy',
  });
  const shell = startShell(script, {
    cwd: tempDir(),
    env: { ...ANY_PORTS, HANDBACK_UPSTREAM: upstream.url },
  });
  const humanUrl = `http://${(await shell.output(/ human=(\S+) /))[1]}`;
  const clerk = await signIn(
    { humanUrl, human: httpClient(humanUrl) },
    provider,
    person('clerk', 'billing'),
  );
  assert.deepEqual((await me(clerk)).roles, [{ role: 'responder', scope: { team: 'billing' } }]);
  assert.deepEqual((await clerk.feed()).messages[0].scope, { team: 'billing' });
});
