// An OpenID provider that signs whatever a test asks it to, and a client that signs in through it.
// tests/rigs/sign-in.test.mjs uses real providers.
import assert from 'node:assert/strict';
import { createHash, generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { openSocket } from './cdp.mjs';
import { http, httpClient } from './http.mjs';
import { onStop, tempDir } from './processes.mjs';
import { until } from './until.mjs';

export const CLIENT = { id: 'handback', secret: 'a-secret-for-tests' };

export const newKey = () => ({
  kid: randomUUID(),
  ...generateKeyPairSync('ec', { namedCurve: 'P-256' }),
});

/** The claims of someone with a verified address. */
export const person = (name, ...groups) => ({
  sub: `id-${name}`,
  email: `${name}@example.com`,
  email_verified: true,
  groups,
});

const encoded = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

function jwt(claims, { kid, privateKey }, alg = 'ES256') {
  const signed = `${encoded({ alg, kid })}.${encoded(claims)}`;
  const signature = sign('sha256', Buffer.from(signed), {
    key: privateKey,
    dsaEncoding: 'ieee-p1363',
  });
  return `${signed}.${alg === 'none' ? '' : signature.toString('base64url')}`;
}

/**
 * It signs in `provider.next` at once: `{claims, userInfo?, key?, alg?}`. `env` makes handback use
 * it, `key` is the one that it publishes, and `addresses` are all that it was asked for.
 */
export async function startProvider() {
  const grants = new Map();
  const routes = {
    '/.well-known/openid-configuration': () => ({
      issuer: provider.url,
      authorization_endpoint: `${provider.url}/authorize`,
      token_endpoint: `${provider.url}/token`,
      userinfo_endpoint: `${provider.url}/userinfo`,
      jwks_uri: `${provider.url}/keys`,
      scopes_supported: ['openid', 'email', 'profile', 'groups'],
      response_types_supported: ['code'],
      subject_types_supported: ['public'],
      id_token_signing_alg_values_supported: ['ES256', 'none'],
    }),
    '/keys': () => ({
      keys: [{ ...provider.key.publicKey.export({ format: 'jwk' }), kid: provider.key.kid }],
    }),
    async '/token'(request) {
      const form = new URLSearchParams(await text(request));
      const grant = grants.get(form.get('code'));
      const challenge = createHash('sha256').update(form.get('code_verifier')).digest('base64url');
      const isClient =
        request.headers.authorization === `Basic ${btoa(`${CLIENT.id}:${CLIENT.secret}`)}`;
      if (!grant || grant.isSpent || !isClient || challenge !== grant.query.code_challenge) return;
      grant.isSpent = true;
      const now = Math.floor(Date.now() / 1000);
      const usual = { iss: provider.url, aud: CLIENT.id, iat: now, exp: now + 60 };
      const claims = { ...usual, nonce: grant.query.nonce, ...grant.claims };
      const token = jwt(claims, grant.key ?? provider.key, grant.alg);
      return { token_type: 'Bearer', access_token: form.get('code'), id_token: token };
    },
    '/userinfo'(request) {
      const { claims, userInfo } = grants.get(request.headers.authorization.split(' ')[1]);
      return userInfo ?? { sub: claims.sub };
    },
  };
  const server = createServer(async (request, response) => {
    provider.addresses.push(`${request.url} ${request.headers.referer ?? ''}`);
    if (provider.isDown) return request.socket.destroy();
    const { pathname, searchParams } = new URL(request.url, provider.url);
    if (pathname === '/authorize') {
      const [code, query] = [randomUUID(), Object.fromEntries(searchParams)];
      grants.set(code, { ...provider.next, query });
      const location = `${query.redirect_uri}?code=${code}&state=${query.state}`;
      return response.writeHead(302, { location }).end();
    }
    const reply = await routes[pathname]?.(request);
    response.writeHead(reply ? 200 : 400, { 'content-type': 'application/json' });
    response.end(JSON.stringify(reply ?? { error: 'invalid_grant' }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onStop(() => (server.close(), server.closeAllConnections()));
  const url = `http://127.0.0.1:${server.address().port}`;
  const provider = { url, key: newKey(), addresses: [], env: providerEnv(url) };
  return provider;
}

export const providerEnv = (issuer, { id, secret } = CLIENT) => ({
  HANDBACK_OIDC_ISSUER: issuer,
  HANDBACK_OIDC_CLIENT_ID: id,
  HANDBACK_OIDC_CLIENT_SECRET: secret,
});

/** A policy file. `write` replaces it. */
export function policyFile(policy) {
  const path = join(tempDir(), 'policy.yaml');
  const write = (content) => {
    writeFileSync(`${path}.new`, JSON.stringify(content));
    renameSync(`${path}.new`, path);
  };
  write(policy);
  return { path, write };
}

/** The cookies that a reply sets and does not clear, as a `Cookie` header. */
export const cookiesOf = (reply) =>
  (reply.headers['set-cookie'] ?? [])
    .map((line) => line.split(';')[0])
    .filter((pair) => !pair.endsWith('='))
    .join('; ');

/** Goes as far as the provider's redirect. Gives the callback's `path`, and the `cookie` for it. */
export async function beginSignIn(server, provider, grant, query = '') {
  const begun = await server.human.get(`/auth/login${query}`);
  assert.equal(begun.status, 303, begun.text);
  provider.next = grant;
  const back = new URL((await http('GET', begun.headers.location)).headers.location);
  return { begun, path: `/auth/callback${back.search}`, cookie: cookiesOf(begun) };
}

/** Returns the callback's reply. */
export async function trySignIn(server, provider, grant, query) {
  const { path, cookie } = await beginSignIn(server, provider, grant, query);
  return server.human.get(path, { cookie });
}

export async function signIn(server, provider, claims) {
  const reply = await trySignIn(server, provider, { claims });
  assert.equal(reply.status, 303, reply.text);
  return asOperator(server, { cookie: cookiesOf(reply) });
}

/** An HTTP client with these headers. `feed()` opens the feed, and `at(other)` moves it. */
export function asOperator({ humanUrl }, headers) {
  return {
    ...httpClient(humanUrl, headers),
    headers,
    at: (other) => asOperator(other, headers),
    async feed(query = '', more = {}) {
      const address = `${humanUrl.replace('http', 'ws')}/api/events${query}`;
      const socket = await openSocket(address, { headers: { ...headers, ...more } });
      const feed = { socket, messages: [], isClosed: false };
      socket.on('message', (data) => feed.messages.push(JSON.parse(data)));
      socket.on('close', () => (feed.isClosed = true));
      await until(() => feed.messages.length, 'a snapshot');
      return feed;
    },
  };
}
