// The Dockerfile's final stage, built and run with buildah. The binary under test stands in for the
// first stage, whose base image would have to come from a registry.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  HANDBACK_BIN,
  ROOT,
  connectCdp,
  http,
  runProcess,
  startChromium,
  startProcess,
  tempDir,
} from '../support/index.mjs';

test('the image runs as no root, with no shell, and relays an agent', async () => {
  const [folder, browser] = [tempDir(), await startChromium()];
  const own = ['--storage-driver=vfs', `--root=${folder}/store`, `--runroot=${folder}/run`];
  async function run(command, args) {
    const { code, stdout, stderr } = await runProcess(command, args, { cwd: ROOT });
    assert.equal(code, 0, stderr);
    return stdout.trim();
  }
  const buildah = (...args) => run('buildah', [...own, ...args]);
  await run('sh', ['make/rootfs.sh', HANDBACK_BIN, `${folder}/build/rootfs`]);
  mkdirSync(`${folder}/final`);
  const finalStage = /^FROM scratch$.*/ms.exec(readFileSync(join(ROOT, 'Dockerfile'), 'utf8'))[0];
  writeFileSync(`${folder}/final/Dockerfile`, finalStage);
  const context = `--build-context=build=${folder}/build`;
  await buildah(
    'build',
    '--isolation=chroot',
    '--pull=never',
    context,
    '-t',
    'handback',
    `${folder}/final`,
  );
  const { config } = JSON.parse(await buildah('inspect', '--type=image', 'handback')).OCIv1;
  const container = await buildah('from', '--pull=never', 'handback');

  const inside = [...own, 'run', '--isolation=chroot', container, '--'];
  const ports = ['listen', 'human-listen', 'admin-listen'].map((flag) => `--${flag}=127.0.0.1:0`);
  // A name, so that the image must be able to resolve one.
  const upstream = `--upstream=http://localhost:${browser.port}`;
  const proxy = startProcess('buildah', [
    ...inside,
    ...config.Entrypoint,
    ...config.Cmd,
    ...ports,
    upstream,
  ]);
  const [, agent, human] = await proxy.output(/listening agent=(\S+) human=(\S+)/);
  const cdp = await connectCdp(`ws://${agent}`);
  assert.match((await cdp.send('Browser.getVersion')).product, /Chrom/);
  assert.match((await http('GET', `http://${human}/`)).text, /Operator token/);
  assert.equal(config.User, '65532:65532');
  assert.notEqual((await runProcess('buildah', [...inside, '/bin/sh', '-c', 'true'])).code, 0);
});
