// An SQLite store on a disk that is really full, and one that is really read-only. The hub runs in a
// mount namespace of its own, so this needs Linux.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { HANDBACK_BIN, tempDir } from '../support/index.mjs';
import { startKeepingHub } from '../support/scripted-keeper.mjs';

/** A hub whose state folder is `folder` after `mount <options> <folder>`. */
function startMounted(options, folder) {
  const bin = join(tempDir(), 'mounted');
  const inner = `mount ${options} ${folder} && exec "$0" "$@"`;
  const script = `#!/bin/sh\nexec unshare -rm sh -c '${inner}' '${HANDBACK_BIN}' "$@"`;
  writeFileSync(bin, script, { mode: 0o755 });
  return startKeepingHub({ bin, env: { XDG_STATE_HOME: folder } });
}

test('a full disk refuses a save by name, gives what it has, and works once it has room', async () => {
  const folder = tempDir();
  const { keeper, pid } = await startMounted('-t tmpfs -o size=1m none', folder);
  const filler = `/proc/${pid}/root${folder}/filler`;
  const fill = () => assert.throws(() => writeFileSync(filler, randomBytes(2 << 20)), /ENOSPC/);
  fill();
  assert.match((await keeper.save('a', 'first')).error.failed, /disk is full/);
  rmSync(filler);
  const { written } = await keeper.save('a', 'good');

  assert.match((await keeper.writeBack('a', written, randomBytes(2 << 20))).error.failed, /full/);
  fill();
  assert.match((await keeper.save('a', 'new', { replaces: written })).error.failed, /disk is full/);
  assert.equal(await keeper.enter('a'), 'restore');
  assert.equal(await keeper.read('a'), 'good');
  rmSync(filler);
  assert.ok((await keeper.save('a', 'new', { replaces: written })).written);
});

test('on a read-only file system nothing is made, and what was saved is still given', async () => {
  const folder = tempDir();
  const { keeper } = await startMounted(`--bind -o ro ${folder}`, folder);
  assert.match((await keeper.save('a', 'cookie')).error.failed, /Read-only file system/);
  assert.deepEqual(readdirSync(folder), []);

  const writer = await startKeepingHub({ env: { XDG_STATE_HOME: folder } });
  const { written } = await writer.keeper.save('a', 'cookie');
  assert.equal(await keeper.enter('a'), 'restore');
  assert.equal(await keeper.read('a'), 'cookie');
  assert.match((await keeper.writeBack('a', written, 'new')).error.failed, /readonly/);
});
