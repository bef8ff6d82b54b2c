// `handback demo`, used as a newcomer uses it: by what the terminal and the viewer show.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { startHandback, tempDir, until, within } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

async function startDemo(...args) {
  const env = {
    HANDBACK_LOG_LEVEL: 'info',
    TMPDIR: tempDir(),
    HANDBACK_BROWSER_ARG: '--disable-gpu',
  };
  const demo = await startHandback({ command: 'demo', args, env });
  const all = (pattern) => [...demo.stdout.matchAll(pattern)].map((match) => match[1]);
  return Object.assign(demo, {
    link: (n = 0) => until(() => all(/Link: (\S+)\n/g)[n], 'a link'),
    code: () => until(() => all(/Current code: (\d{6})\n/g).at(-1), 'a code'),
    balances: () => all(/balance is \$([\d,.]+\d)/g).map((sum) => Number(sum.replace(/\D/g, ''))),
    async assertExits(code) {
      assert.equal(
        (await within(demo.exited, 'the demo to end')).code,
        code,
        demo.stdout + demo.stderr,
      );
      assert.deepEqual(readdirSync(env.TMPDIR), []);
    },
  });
}

test('a wrong code leaves the wall up, the right one lets the agent in, and it sees neither', async () => {
  const demo = await startDemo();
  const first = await openViewer(await demo.link());
  const wrong = (await demo.code()).replace(/\d/g, (digit) => (Number(digit) + 1) % 10);
  await first.type(wrong);
  await first.handBack();

  const second = await openViewer(await demo.link(1), { device: 'phone' });
  assert.deepEqual(demo.balances(), []);
  await second.type(await demo.code());
  await second.handBack();
  await demo.assertExits(0);
  assert.equal(demo.balances().length, 1);
  assert.match(demo.stdout, /reached me as "code=(\[|%5B)redacted(\]|%5D)"/);
  await Promise.all([first.close(), second.close()]);
});

for (const [answer, status, cents] of [
  ['approve', 'paid', 125_000],
  ['deny', 'due', 0],
]) {
  test(`the invoice is ${status} after the person chose to ${answer} it`, async () => {
    const demo = await startDemo('--approval');
    const person = await openViewer(await demo.link(), { device: 'phone', picture: false });
    await person.reads('The rule “payments” holds this request');
    await person.reads('Pay $1,250.00 to Example Hosting');
    await person[answer]();
    await demo.assertExits(0);
    assert.ok(demo.stdout.includes(`The invoice is ${status}.`), demo.stdout);
    assert.equal(/"payments" refused this.*Do not try again/.test(demo.stdout), answer === 'deny');
    const [before, after] = demo.balances();
    assert.equal(before - after, cents);
    await person.close();
  });
}

test('Ctrl-C ends the demo and leaves nothing behind', async () => {
  const demo = await startDemo();
  await demo.link();
  demo.kill('SIGINT');
  await demo.assertExits(1);
});
