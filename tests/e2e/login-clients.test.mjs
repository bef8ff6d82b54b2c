// Logins from a shell and from MCP, and as operators see them, on a sidecar and on a hub.
// SCREENSHOTS=folder saves a picture of the queue.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { signInAndHandBack, startAccounts } from '../support/accounts.mjs';
import { SIZES, inspect } from '../support/dashboard.mjs';
import { linkFrom } from '../support/examples.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import {
  HANDBACK_BIN,
  chromiumPath,
  connectCdp,
  startChromium,
  startHandback,
  startProcess,
  tempDir,
  until,
} from '../support/index.mjs';
import { startMcpServer } from '../support/mcp.mjs';
import { openViewer } from '../support/person.mjs';

const [site, upstream] = await Promise.all([startAccounts(), startChromium()]);
const account = `${site.url}/account`;
const store = ['--store', join(tempDir(), 'store.db')];
const proxy = await startHandback({ upstream, args: store });
const openPage = async (on = proxy) =>
  (await connectCdp(on.wsUrl)).newPage(account, { isolated: true });
const raise = (page, login) => page.send('Handoff.raise', { reason: 'Sign in to the shop', login });

async function signInFor(args) {
  const env = { HANDBACK_BROWSER_PATH: chromiumPath() };
  const command = startProcess(HANDBACK_BIN, args, { env });
  await signInAndHandBack(await linkFrom(command));
  assert.equal((await command.exited).code, 0, command.stdout + command.stderr);
  assert.match(command.stdout, /The sign-in was saved as /);
}

test('login add signs in ahead of any agent, and always asks', async () => {
  for (const where of [store, ['--cdp', proxy.agentUrl]]) {
    site.sessions.clear();
    await signInFor(['login', 'add', 'Shop/Bot', account, ...where]);
    const page = await openPage();
    assert.equal((await raise(page, 'shop/bot')).by, 'saved');
    assert.equal(await page.evaluate('document.title'), 'Account');
  }
});

test("MCP's need_human restores a login", async () => {
  const page = await openPage();
  await page.evaluate('1');
  const mcp = await startMcpServer(HANDBACK_BIN, ['mcp', '--cdp', proxy.agentUrl, '--no-open']);
  const { text } = await mcp.call('need_human', { reason: 'Sign in', login: 'shop/bot' });
  assert.equal(JSON.parse(text).by, 'saved');
  assert.equal(await page.evaluate('document.title'), 'Account');
});

test('on a plain browser, raise --login asks when the site rejects the state', async () => {
  site.sessions.clear();
  const { targetId } = await openPage();
  const where = ['--cdp', upstream.url, '--target-id', targetId, ...store];
  await signInFor(['raise', '--reason', 'Sign in', '--login', 'shop/bot', ...where]);
});

test('the queue has one row for all who wait, on a hub and on a sidecar', async () => {
  const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
  const sidecars = await Promise.all([1, 2].map(() => startHandback({ upstream, env })));
  const hub = await startHub({ sidecars, args: ['--store', join(tempDir(), 'hub.db')] });
  for (const sidecar of sidecars) await sidecar.output(/a hub keeps this sidecar's logins/);
  const pages = await Promise.all([0, 0, 1].map((n) => openPage(sidecars[n])));
  const asked = await raise(pages[0], 'shop/fleet');
  const own = `${sidecars[0].humanUrl}/#${OPERATOR_TOKEN}`;
  const screens = [
    [await openViewer(hub.dashboard, { picture: false, ...SIZES.desktop }), '2 more agents wait'],
    [await openViewer(own, { picture: false, ...SIZES.small }), '1 more agent waits'],
  ];
  for (const page of pages.slice(1)) await raise(page, 'shop/fleet');
  for (const [operator, words] of screens) {
    await operator.page.getByText(`${words} for this`).waitFor();
    assert.equal(await operator.page.locator('#queue > li').count(), 1);
    await inspect(operator, 'joiners');
  }

  await signInAndHandBack((await hub.listed(asked)).url);
  for (const page of pages) assert.equal((await page.send('Handoff.wait')).outcome, 'resolved');
  for (const [{ page }] of screens) {
    await until(async () => (await page.locator('#queue > li').count()) === 0, 'an empty queue');
  }
});
