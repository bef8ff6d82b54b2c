// What an unmodified browser-use tells its model of fields that hold a person's secrets.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import test from 'node:test';
import { ROOT, TOOLS, runProcess, startSite, tempDir, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openSeat } from '../support/seat.mjs';

const rig = await startRig();
const box = '<input maxlength=1 size=1 oninput="nextElementSibling.focus()">';
const site = await startSite({
  '/': `${box.repeat(4)}<input placeholder=CVC><input placeholder=Quantity value=4>`,
});

test('browser-use reads no secret field, and reads the others', async (t) => {
  const { targetInfos } = await rig.direct.send('Target.getTargets');
  const tab = await rig.direct.attach(targetInfos.find(({ type }) => type === 'page').targetId);
  await tab.goto(site.url);
  await tab.evaluate(`document.querySelector('input').focus()`);
  const seat = await openSeat((await rig.pause(t, tab)).url);
  await seat.pictured();
  const values = `[...document.querySelectorAll('input')].map(({ value }) => value).join()`;
  seat.type('4829');
  await until(async () => (await tab.evaluate(values)) === '4,8,2,9,,4');
  seat.type('737');
  await until(async () => (await tab.evaluate(values)) === '4,8,2,9,737,4');
  await seat.answer();

  const reader = join(ROOT, 'tests/rigs/agents/browser_use_reader.py');
  const env = {
    ANONYMIZED_TELEMETRY: 'false',
    BROWSER_USE_VERSION_CHECK: 'false',
    BROWSER_USE_CONFIG_DIR: tempDir(),
  };
  const python = join(TOOLS, 'python/bin/python');
  const { stdout, stderr } = await runProcess(python, [reader, rig.proxy.agentUrl], { env });
  assert.deepEqual(
    [...stdout.matchAll(/ value=(\S+)/g)].map(([, value]) => value),
    [...Array(5).fill('[redacted]'), '4'],
    stdout + stderr,
  );
  assert.doesNotMatch(stdout, /^\s*(8|2|9|737)$/m);
});
