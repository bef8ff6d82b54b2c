// Signing in, in a real browser, at real providers: the certified oidc-provider, and Gitea. Two hub
// replicas share their sessions through a real PostgreSQL.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { startGitea } from '../support/gitea.mjs';
import { entry, startBalancer, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import { TOOLS, onStop, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { startPostgres } from '../support/postgres.mjs';
import { CLIENT, asOperator, person, policyFile, providerEnv } from '../support/sign-in.mjs';

const { default: Provider } = await import(
  join(TOOLS, 'oidc-provider/node_modules/oidc-provider/lib/index.js')
);
const handoffs = ['billing', 'support'].map((team) =>
  entry({ reason: `For ${team}`, scope: { team } }),
);
const sidecars = [await startSimulatedSidecar({ handoffs })];
const policy = policyFile({
  people: ['billing', 'shop:owners'].map((group) => ({
    group,
    role: 'responder',
    scope: { team: 'billing' },
  })),
});

/** It is on another site than the hub, and gives claims only as user info. `rotate` changes its key. */
async function startOidcProvider(callback) {
  let handle;
  const server = createServer((request, response) => {
    // Its own pages would fetch a font.
    response.setHeader('content-security-policy', "style-src 'unsafe-inline'");
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onStop(() => (server.close(), server.closeAllConnections()));
  const url = `http://localhost:${server.address().port}`;
  function rotate() {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    handle = new Provider(url, {
      clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [callback] }],
      jwks: { keys: [{ ...privateKey.export({ format: 'jwk' }), kid: randomUUID() }] },
      pkce: { required: () => true },
      claims: { email: ['email', 'email_verified'], profile: ['name'], groups: ['groups'] },
      findAccount: (_, id) => ({ accountId: id, claims: () => ({ ...person(id, id), sub: id }) }),
    }).callback();
  }
  rotate();
  return { url, rotate };
}

async function openDashboard(address) {
  const visitor = await openViewer(address, { picture: false });
  await visitor.page.getByRole('link', { name: 'Sign in with your account' }).click();
  return visitor;
}

test('oidc-provider: a session works on both replicas, and outlasts the database', async () => {
  const [balancer, postgres] = await Promise.all([startBalancer(), startPostgres()]);
  const provider = await startOidcProvider(`${balancer.url}/auth/callback`);
  const env = {
    ...providerEnv(provider.url),
    ...postgres.env,
    HANDBACK_POLICY: policy.path,
    HANDBACK_PUBLIC_URL: balancer.url,
  };
  const [one, two] = await Promise.all([startHub({ sidecars, env }), startHub({ sidecars, env })]);
  balancer.target = one;
  async function signIn(name) {
    const visitor = await openDashboard(balancer.url);
    await visitor.page.fill('[name=login]', name);
    await visitor.page.fill('[name=password]', 'any');
    await visitor.use('Sign-in');
    await visitor.use('Continue');
    await visitor.reads(`${name}@example.com`);
    return visitor;
  }
  const billing = await signIn('billing');
  await billing.reads('For billing');
  assert.doesNotMatch(await billing.page.content(), /For support/);
  provider.rotate();
  await (await signIn('sales')).reads('You have no role');

  // Another port is the same site, so the browser sends the cookie along.
  const sibling = await billing.page.context().newPage();
  await sibling.goto((await startSite({ '/': '<h1>Wiki</h1>' })).url);
  const opened = await sibling.evaluate(async (hub) => {
    await fetch(`${hub}/auth/logout`, { method: 'POST', mode: 'no-cors', credentials: 'include' });
    const socket = new WebSocket(`${hub.replace('http', 'ws')}/api/events`);
    return new Promise((resolve) => (socket.onopen = socket.onerror = ({ type }) => resolve(type)));
  }, balancer.url);
  assert.equal(opened, 'error');
  await sibling.close();

  const cookies = await billing.page.context().cookies(balancer.url);
  const cookie = cookies.map(({ name, value }) => `${name}=${value}`).join('; ');
  const elsewhere = asOperator(two, { cookie });
  const feed = await elsewhere.feed();
  await postgres.stop();
  assert.equal((await elsewhere.get('/api/handoffs')).json.handoffs.length, 1);
  assert.equal((await two.operator.get('/api/handoffs')).status, 200);
  await billing.use('Sign out');
  await billing.reads('You are still signed in');

  await postgres.start();
  await billing.use('Sign out');
  await billing.reads('Sign in with your account');
  await until(() => feed.isClosed, 'the other replica to close its socket');
  assert.equal((await elsewhere.get('/api/handoffs')).status, 401);
});

test('Gitea: a team is a group', async () => {
  const [gitea, balancer] = await Promise.all([startGitea(), startBalancer()]);
  const user = await gitea.newUser();
  await gitea.api('POST', `/admin/users/${user.name}/orgs`, { username: 'shop' });
  const application = {
    name: 'handback',
    confidential_client: true,
    redirect_uris: [`${balancer.url}/auth/callback`],
  };
  const made = await (await gitea.api('POST', '/user/applications/oauth2', application)).json();
  const client = providerEnv(gitea.url, { id: made.client_id, secret: made.client_secret });
  balancer.target = await startHub({
    sidecars,
    env: { ...client, HANDBACK_POLICY: policy.path, HANDBACK_PUBLIC_URL: balancer.url },
  });
  const visitor = await openDashboard(balancer.url);
  await visitor.page.fill('#user_name', user.name);
  await visitor.page.fill('#password', user.password);
  await visitor.page.press('#password', 'Enter');
  await visitor.page.click('#authorize-app');
  await visitor.reads(user.email);
  await visitor.reads('For billing');
});
