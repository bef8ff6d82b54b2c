// The store as an SQLite file, its API and its commands. tests/rigs/store.test.mjs has PostgreSQL.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import {
  HANDBACK_BIN,
  freePort,
  openSocket,
  runHandback,
  startHandback,
  tempDir,
  until,
  within,
} from '../support/index.mjs';
import { startKeepingHub, startScriptedKeeper } from '../support/scripted-keeper.mjs';
import { checkStore } from '../support/store-checks.mjs';

function newStore() {
  const path = join(tempDir(), 'store.db');
  return { path, env: { HANDBACK_STORE: path } };
}

checkStore(newStore);

test('without the flag, nothing is made before a login is saved', async () => {
  const state = tempDir();
  const hub = await startKeepingHub({ env: { XDG_STATE_HOME: state } });
  const { keeper } = hub;
  assert.equal(await keeper.read('a'), null);
  assert.deepEqual(await keeper.enter('b', 'first'), { take: 'asking' });
  assert.deepEqual((await hub.operator.get('/api/logins')).json, { logins: [] });
  assert.equal((await hub.operator.delete('/api/logins/a')).status, 404);
  assert.deepEqual(readdirSync(state), []);

  await keeper.enter('b', 'first');
  await keeper.save('a', 'cookie');
  assert.equal((await keeper.enter('b')).take.joined.waits_for, 'first');
  const mode = (name) => statSync(join(state, 'handback', name)).mode & 0o777;
  assert.deepEqual(['.', 'store.db', 'store.db.key'].map(mode), [0o700, 0o600, 0o600]);
  await hub.stop();
  const next = await startKeepingHub({ env: { XDG_STATE_HOME: state } });
  assert.equal(await next.keeper.read('a'), 'cookie');
});

test('where no file can be made, the hub runs and nobody is made to wait', async () => {
  const file = join(tempDir(), 'file');
  writeFileSync(file, '');
  const hub = await startKeepingHub({ env: { XDG_STATE_HOME: file } });
  assert.match((await hub.keeper.enter('a')).failed, /cannot make .*store\.db/);
  assert.match((await hub.keeper.save('a', '')).error.failed, /cannot make .*store\.db/);
  assert.deepEqual((await hub.operator.get('/api/logins')).json, { logins: [] });
});

test('a file that cannot grow refuses the save, and keeps the old state', async () => {
  const bin = join(tempDir(), 'limited');
  writeFileSync(bin, `#!/bin/sh\nulimit -f 1000\nexec '${HANDBACK_BIN}' "$@"`, { mode: 0o755 });
  const { keeper } = await startKeepingHub({ ...newStore(), bin });
  const { written } = await keeper.save('a', 'good');
  assert.match((await keeper.writeBack('a', written, randomBytes(2 << 20))).error.failed, /disk/);
  assert.equal(await keeper.read('a'), 'good');
  assert.ok((await keeper.writeBack('a', written, 'small')).written);
});

test('a file that is no store, or a database that is away, stops no start', async () => {
  const { path, env } = newStore();
  const notes = 'These are notes, and no database.\n'.repeat(100);
  writeFileSync(path, notes);
  const hub = await startKeepingHub({ env });
  assert.match((await hub.keeper.save('a', '')).error.failed, /not a database/);
  assert.equal(readFileSync(path, 'utf8'), notes);

  const url = `postgres://user:hunter2@127.0.0.1:${await freePort()}/handback`;
  const away = { HANDBACK_STORE: url, HANDBACK_STORE_KEY: OPERATOR_TOKEN };
  const proxy = await startHandback({
    upstream: `http://127.0.0.1:${await freePort()}`,
    env: away,
  });
  const { status, json } = await proxy.operator.get('/api/logins');
  assert.deepEqual([status, json.code], [503, 'store_unavailable']);
  assert.match(proxy.stderr, /going on without --store.*refused/);
  assert.doesNotMatch(proxy.stderr + json.message, /hunter2/);
});

test('logins are listed without their contents, and forgotten by name', async () => {
  const { path, env } = newStore();
  const hub = await startKeepingHub({ env: { ...env, HANDBACK_LOG_LEVEL: 'trace' } });
  for (const name of ['git/ops-bot', 'почта?#1']) await hub.keeper.save(name, 'a-secret-cookie');
  const { json, text } = await hub.operator.get('/api/logins');
  const fields = ['name', 'sites', 'signedInAt', 'savedAt', 'usedAt', 'expiresAt'];
  assert.deepEqual(Object.keys(json.logins[0]), fields);
  assert.equal((await hub.human.get('/api/logins')).status, 401);
  assert.equal((await hub.human.delete('/api/logins/git%2Fops-bot')).status, 401);

  const login = (...args) => runHandback(['login', ...args, '--url', hub.dashboard]);
  assert.match((await login('list')).stdout, /^git\/ops-bot +used \S+ +git\.example\nпочта\?#1 /);
  assert.equal((await login('forget', ' Почта?#1 ')).stdout, 'Forgot почта?#1.\n');
  const again = await login('forget', 'почта?#1');
  assert.notEqual(again.code, 0);
  assert.match(again.stderr, /no login has that name/);
  assert.deepEqual(JSON.parse((await login('list', '--json')).stdout).logins, [json.logins[0]]);
  assert.equal((await hub.operator.delete('/api/logins/git%2Fops-bot')).status, 200);
  assert.equal(await hub.keeper.read('git/ops-bot'), null);
  assert.doesNotMatch(text + hub.stdout + hub.stderr + readFileSync(path), /a-secret-cookie/);
});

test('with nothing running, a shell lists and forgets in the store itself', async () => {
  const env = { XDG_STATE_HOME: tempDir(), HANDBACK_OPERATOR_TOKEN: '' };
  const login = (...args) => runHandback(['login', ...args], { env });
  assert.equal((await login('list', '--json')).stdout, '{"logins":[]}\n');
  assert.deepEqual(readdirSync(env.XDG_STATE_HOME), []);
  const hub = await startKeepingHub({ env: { XDG_STATE_HOME: env.XDG_STATE_HOME } });
  await hub.keeper.save('git/ops-bot', 'cookie');
  await hub.stop();
  const file = join(env.XDG_STATE_HOME, 'handback/store.db');
  assert.match((await runHandback(['login', 'list', '--store', file])).stdout, /^git\/ops-bot /);
  assert.equal((await login('forget', 'git/ops-bot')).stdout, 'Forgot git/ops-bot.\n');
  assert.match((await login('forget', 'git/ops-bot')).stderr, /no login has that name/);
});

test('a malformed call is refused, and the hub dials again', async () => {
  const { keeper } = await startKeepingHub(newStore());
  assert.match((await keeper.save('a', '', { id: 'x'.repeat(65) })).error.failed, /malformed/);
  const { socket } = keeper;
  socket.send(Buffer.from('{"number":0,"name":"","call":"fetch"}\n'));
  await within(once(socket, 'close'), 'the hub to hang up');
  await until(() => keeper.socket !== socket, 'a new socket');
  assert.equal(await keeper.read('a'), null);
});

test('a sidecar leaves its logins to a hub, unless it has a store of its own', async () => {
  const upstream = `http://127.0.0.1:${await freePort()}`;
  const start = (env) =>
    startHandback({ upstream, env: { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN, ...env } });
  const sidecars = await Promise.all([start(), start(newStore().env)]);
  await startHub({ sidecars });
  const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` };
  const list = async ({ humanUrl }) => (await fetch(`${humanUrl}/api/logins`, { headers })).json();
  await until(async () => /kept by its hub/.test((await list(sidecars[0])).message));
  assert.deepEqual(await list(sidecars[1]), { logins: [] });
});

test('a hub offers no logins to a sidecar that it reaches in clear', async () => {
  const [far, near] = await Promise.all([startScriptedKeeper(), startScriptedKeeper()]);
  // It leads to this machine too, but is no loopback address.
  const inClear = { humanUrl: far.humanUrl.replace('127.0.0.1', '0.0.0.0') };
  const hub = await startHub({ ...newStore(), sidecars: [inClear, near] });
  await until(async () => near.socket && (await hub.metric('sidecars_followed')) === 2);
  assert.equal(await near.read('a'), null);
  assert.equal(far.socket, undefined);
  assert.match(hub.stderr, /gets no logins from this hub/);
});

test("a pod's states go to the hub's port alone, and not to its operator token", async () => {
  const { publicKey } = generateKeyPairSync('ed25519');
  const env = {
    HANDBACK_HUB_PUBLIC_KEY: publicKey.export({ type: 'spki', format: 'pem' }),
    HANDBACK_POD_UID: 'a-pod',
  };
  const pod = await startHandback({ upstream: `http://127.0.0.1:${await freePort()}`, env });
  const headers = { authorization: `Bearer ${pod.operatorToken}` };
  const address = `${pod.humanUrl.replace('http', 'ws')}/api/store`;
  await assert.rejects(openSocket(address, { headers }), { status: 403 });
});
