// The store in a real PostgreSQL, and what takes SQL to try in either database.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { OPERATOR_TOKEN } from '../support/hub.mjs';
import { ANY_PORTS, TOOLS, runHandback, runProcess, tempDir, until } from '../support/index.mjs';
import { startPostgres } from '../support/postgres.mjs';
import { startKeepingHub } from '../support/scripted-keeper.mjs';
import { makeCertificate } from '../support/upstream.mjs';
import {
  assertOldOrNew,
  checkStore,
  numbered,
  writeUntilFailure,
} from '../support/store-checks.mjs';

const postgres = await startPostgres();

function newFile() {
  const path = join(tempDir(), 'store.db');
  const script = `import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db: print(*(row[0] for row in db.execute(sys.argv[2])))`;
  async function sql(text) {
    const ran = await runProcess(join(TOOLS, 'python/bin/python'), ['-c', script, path, text]);
    assert.equal(ran.code, 0, ran.stderr);
    return ran.stdout.trim();
  }
  return { env: { HANDBACK_STORE: path }, sql };
}

checkStore(postgres.newStore);

for (const [kind, newStore] of Object.entries({ PostgreSQL: postgres.newStore, SQLite: newFile })) {
  test(`${kind}: a record that is damaged or moved does not open, and harms no other`, async () => {
    const { env, sql } = await newStore();
    const hub = await startKeepingHub({ env });
    const { keeper } = hub;
    const id = 'onesignin';
    for (const name of ['good', 'cut', 'gone', 'moved', 'older']) {
      await keeper.save(name, 'cookie', { id });
    }
    const ofGood = "(SELECT sealed FROM login_states WHERE name = 'good')";
    await sql("UPDATE login_states SET sealed = substr(sealed, 1, 9) WHERE name = 'cut'");
    await sql("DELETE FROM login_states WHERE name = 'gone'");
    await sql(`UPDATE login_states SET sealed = ${ofGood} WHERE name = 'moved'`);
    await sql("UPDATE logins SET renewal = 7 WHERE name = 'older'");
    for (const name of ['cut', 'gone', 'moved', 'older']) {
      assert.equal(await keeper.read(name), 'damaged', name);
      await keeper.save(name, 'new', { replaces: { signIn: id } });
      assert.equal(await keeper.read(name), 'new');
    }
    assert.equal(await keeper.read('good'), 'cookie');
    assert.equal((await hub.operator.delete('/api/logins/good')).status, 200);
    assert.equal(await sql('SELECT count(*) FROM login_states'), '4');
    await hub.stop();
  });

  test(`${kind}: a store from a newer version is refused, untouched`, async () => {
    const { env, sql } = await newStore();
    const hub = await startKeepingHub({ env });
    const { written } = await hub.keeper.save('a', 'cookie');
    await sql('UPDATE _sqlx_migrations SET version = version + 1000');
    assert.equal((await hub.keeper.writeBack('a', written, 'other')).error, 'newer');
    const settings = { ...ANY_PORTS, ...env, HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
    const refused = await runHandback(['hub', '--sidecar', hub.keeper.humanUrl], { env: settings });
    assert.notEqual(refused.code, 0);
    assert.match(refused.stderr, /written by a newer handback/);
    assert.equal(await sql('SELECT min(version) FROM _sqlx_migrations'), '1001');
    assert.equal(await hub.keeper.read('a'), 'cookie');
    await hub.stop();
  });
}

test('a hub outlives its database, which a crash leaves with the old state or the new', async () => {
  const { env } = await postgres.newStore();
  await postgres.stop();
  const hub = await startKeepingHub({ env });
  const { keeper } = hub;
  assert.match((await keeper.enter('a')).unreachable, /refused/);
  await postgres.start();
  let { written: version } = await keeper.save('a', numbered(0));
  for (let round = 0; round < 2; round++) {
    const writing = writeUntilFailure(keeper, 'a', version);
    await delay(30 + round * 17);
    await postgres.stop();
    const confirmed = await writing;
    assert.equal((await hub.operator.get('/api/logins')).status, 503);
    assert.match((await keeper.enter('a')).unreachable, /refused/);
    assert.deepEqual([await hub.isReady(), await hub.queue()], [true, []]);
    await postgres.start();
    await until(async () => !(await keeper.fetch('a')).error, 'the database');
    version = await assertOldOrNew(keeper, 'a', confirmed);
  }
  assert.ok(!hub.stderr.includes(postgres.password));
});

test('a wrong password is named, and not repeated', async () => {
  const url = postgres.url.replace(postgres.password, 'hunter2');
  const hub = await startKeepingHub({ env: { ...postgres.env, HANDBACK_STORE: url } });
  assert.match(hub.stderr, /password authentication failed/);
  assert.doesNotMatch(hub.stderr, /hunter2/);
});

test('over TLS, the certificate is checked as sslmode says', async () => {
  const certificate = makeCertificate();
  const secure = await startPostgres({ certificate });
  const start = (server, query) =>
    startKeepingHub({ env: { ...server.env, HANDBACK_STORE: `${server.url}?sslmode=${query}` } });
  const encrypted = `SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
    WHERE backend_type = 'client backend' AND application_name <> 'psql'`;
  for (const query of ['require', `verify-full&sslrootcert=${certificate.certFile}`]) {
    const hub = await start(secure, query);
    const [name] = query.split('&');
    await hub.keeper.save(name, 'cookie');
    assert.equal(await hub.keeper.read(name), 'cookie');
    assert.equal(await secure.sql(encrypted), 't');
    await hub.stop();
  }
  assert.match((await start(secure, 'verify-full')).stderr, /invalid peer certificate/);
  assert.match((await start(postgres, 'require')).stderr, /does not support TLS/);
});

test('a database that cannot grow refuses the save, and keeps the old state', async () => {
  const small = await startPostgres({ maxFileMiB: 2 });
  const { keeper } = await startKeepingHub({ env: small.env });
  const { written } = await keeper.save('a', 'good');
  const { error } = await keeper.writeBack('a', written, randomBytes(6 << 20));
  assert.match(error.failed, /could not extend file/);
  assert.equal(await keeper.read('a'), 'good');
});
