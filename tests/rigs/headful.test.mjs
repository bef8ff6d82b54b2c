// The manual's way to run a headful browser on a server.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { examples, startShell } from '../support/examples.mjs';
import { ANY_PORTS, connectCdp, startSite, within } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

test('under Xvfb a site sees no headless browser, and a person can work it', async () => {
  const [script] = examples('docs/operations.md', 'sh');
  const site = await startSite({ '/': '<input autofocus>' });
  const env = { ...ANY_PORTS, HANDBACK_BROWSER_ARG: '--disable-gpu', HANDBACK_EXIT_WITH_STDIN: 1 };
  const shell = startShell(script, { env });
  const [, address] = await shell.output(/listening agent=(\S+) /);
  const page = await (await connectCdp(`ws://${address}`)).newPage(site.url);
  assert.doesNotMatch(await page.evaluate('navigator.userAgent'), /Headless/);
  const person = await openViewer((await page.send('Handoff.raise', { reason: 'r' })).url);
  await person.type('typed');
  await person.handBack();
  assert.equal(await page.evaluate(`document.querySelector('input').value`), 'typed');
  shell.child.stdin.end();
  assert.equal((await within(shell.exited, 'an exit')).code, 0);
});
