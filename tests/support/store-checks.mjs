// What must hold for a store in either database, tried on a real hub.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { newId, startKeepingHub } from './scripted-keeper.mjs';
import { until } from './until.mjs';

const newKey = () => randomBytes(32).toString('hex');
const names = async (hub) => (await hub.operator.get('/api/logins')).json.logins.map((l) => l.name);

/** A state that says which renewal it is, all the way through. */
export const numbered = (renewal) => Buffer.alloc(300_000, `${renewal};`);

/** Writes back until that fails. Gives the last version that was confirmed. */
export async function writeUntilFailure(keeper, name, version) {
  for (;;) {
    const { written } = await keeper.writeBack(name, version, numbered(version.renewal + 1));
    if (!written) return version;
    version = written;
  }
}

/** Checks that the login is whole, and is `confirmed` or the one after it. Gives its version. */
export async function assertOldOrNew(keeper, name, confirmed) {
  const { fetched, bytes, error } = await keeper.fetch(name);
  assert.equal(error, undefined);
  assert.ok([0, 1].includes(fetched.version.renewal - confirmed.renewal));
  assert.ok(bytes.equals(numbered(fetched.version.renewal)));
  return fetched.version;
}

/** `newStore()` gives the `env` of an empty store. */
export function checkStore(newStore) {
  test('replicas that start together on an empty store ask one person', async () => {
    const { env } = await newStore();
    const hubs = await Promise.all([1, 2, 3].map(() => startKeepingHub({ env })));
    for (let round = 0; round < 10; round++) {
      const ids = Array.from({ length: 9 }, newId);
      const turns = await Promise.all(
        ids.map((id, n) => hubs[n % 3].keeper.enter(`l${round}`, id)),
      );
      const asked = ids.filter((_, n) => turns[n].take === 'asking');
      assert.equal(asked.length, 1);
      assert.equal(turns.filter((turn) => turn.take.joined?.waits_for === asked[0]).length, 8);
    }
    const { written } = await hubs[0].keeper.save('l0', 'first');
    const renewals = await Promise.all(
      hubs.map(({ keeper }, n) => keeper.writeBack('l0', written, `by ${n}`)),
    );
    const winners = [0, 1, 2].filter((n) => renewals[n].written);
    assert.equal(winners.length, 1);
    assert.equal(await hubs[1].keeper.read('l0'), `by ${winners[0]}`);
    assert.equal(await hubs[2].keeper.enter('l0'), 'restore');
    for (const hub of hubs) assert.doesNotMatch(hub.stderr, /store/);
    await Promise.all(hubs.map((hub) => hub.stop()));
  });

  test('a kill in the middle of saving leaves the old state or the new', async () => {
    const { env } = await newStore();
    let hub = await startKeepingHub({ env });
    let { written: version } = await hub.keeper.save('a', numbered(0));
    for (let round = 0; round < 10; round++) {
      version = (await hub.keeper.writeBack('a', version, numbered(version.renewal + 1))).written;
      const writing = writeUntilFailure(hub.keeper, 'a', version);
      // Any moment will do: this only spreads the kills over a save.
      await delay(round * 7);
      hub.kill();
      const confirmed = await writing;
      hub = await startKeepingHub({ env });
      version = await assertOldOrNew(hub.keeper, 'a', confirmed);
    }
    await hub.stop();
  });

  test('a wrong key opens and replaces nothing, and the key can be changed', async () => {
    const [{ env }, first, second] = [await newStore(), newKey(), newKey()];
    const start = (key, old) =>
      startKeepingHub({ env: { ...env, HANDBACK_STORE_KEY: key, HANDBACK_STORE_OLD_KEY: old } });
    const right = await start(`${first}\n`);
    const { written } = await right.keeper.save('a', 'good');

    const { keeper: wrong } = await start(second);
    assert.equal(await wrong.read('a'), 'wrong_key');
    assert.equal(await wrong.enter('a'), 'wrong_key');
    assert.equal((await wrong.save('a', 'bad', { replaces: written })).error, 'wrong_key');
    assert.equal((await wrong.writeBack('a', written, 'bad')).error, 'wrong_key');
    assert.equal(await right.keeper.read('a'), 'good');

    await (await start(second, first)).output(/sealed logins again.*count=1/);
    assert.equal(await wrong.read('a'), 'good');
    assert.equal(await right.keeper.read('a'), 'wrong_key');
  });

  test('past a limit a save is refused, and what is saved stays', async () => {
    const args = ['--max-logins', '2', '--max-login-size', '1KiB'];
    const hub = await startKeepingHub({ ...(await newStore()), args });
    const { keeper } = hub;
    const { written } = await keeper.save('a', 'x'.repeat(1024));
    const { error } = await keeper.writeBack('a', written, 'y'.repeat(1025));
    assert.deepEqual(error, { too_large: { size: 1025, most: 1024 } });
    assert.equal(await keeper.read('a'), 'x'.repeat(1024));
    await keeper.save('b', '');
    assert.deepEqual((await keeper.save('c', '')).error, { too_many: 2 });
    assert.ok((await keeper.save('a', 'again', { replaces: written })).written);
    assert.equal((await hub.operator.delete('/api/logins/b')).status, 200);
    assert.ok((await keeper.save('c', '')).written);
    assert.deepEqual(await names(hub), ['a', 'c']);
    await hub.stop();
  });

  test('a state of the largest size comes back whole', async () => {
    const hub = await startKeepingHub({ ...(await newStore()), args: ['--max-login-size=15MiB'] });
    const state = randomBytes(15 << 20);
    assert.equal((await hub.keeper.save('a', state)).error, undefined);
    assert.ok((await hub.keeper.fetch('a')).bytes.equals(state));
    await hub.stop();
  });

  test('a use keeps a login for 30 days, and one that is not used is forgotten', async () => {
    const { env } = await newStore();
    const hub = await startKeepingHub({ env });
    await hub.keeper.save('a', 'cookie');
    const listed = async () => (await hub.operator.get('/api/logins')).json.logins[0];
    const saved = await listed();
    assert.equal(saved.expiresAt - saved.usedAt, 30 * 24 * 3600 * 1000);

    const daily = await startKeepingHub({ env, args: ['--forget-logins-after', '1d'] });
    const used = await until(async () => {
      await daily.keeper.fetch('a');
      const login = await listed();
      return login.usedAt > saved.usedAt && login;
    }, 'a use to be noted');
    assert.equal(used.expiresAt - used.usedAt, 24 * 3600 * 1000);
    assert.equal(used.savedAt, saved.savedAt);

    const hasty = await startKeepingHub({ env, args: ['--forget-logins-after', '1s'] });
    await hasty.output(/forgot logins that were not used count=1/);
    assert.deepEqual([await names(hub), await hub.keeper.read('a')], [[], null]);
    await Promise.all([hub, daily, hasty].map((one) => one.stop()));
  });
}
