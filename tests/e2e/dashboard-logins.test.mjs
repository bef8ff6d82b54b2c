// The dashboard's list of saved logins. SCREENSHOTS=folder saves a picture of each state.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { SIZES, inspect } from '../support/dashboard.mjs';
import { OPERATOR_TOKEN } from '../support/hub.mjs';
import { freePort, tempDir, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { newId, startKeepingHub } from '../support/scripted-keeper.mjs';

const open = (hub, options) => openViewer(hub.dashboard, { picture: false, ...options });
const MARKUP = `<b>почта</b>/${'long'.repeat(25)}?#1`;

for (const [size, options] of Object.entries(SIZES)) {
  test(`${size}: logins are listed once there are some, and Forget asks first`, async () => {
    const hub = await startKeepingHub({ env: { HANDBACK_STORE: join(tempDir(), 'store.db') } });
    const operator = await open(hub, options);
    const { page } = operator;
    await page.locator('#no-logins', { hasText: 'No login' }).waitFor({ state: 'attached' });
    assert.ok(await page.locator('#saved').isHidden());

    await hub.keeper.save('git/ops-bot', 'cookie');
    const sites = ['mail', 'accounts', 'sso', 'cdn', 'static'].map((host) => `${host}.example.com`);
    await hub.keeper.call(MARKUP, { save: { sign_in: newId(), state: { sites } } });
    await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
    const names = () => page.locator('#logins h3').allTextContents();
    await until(async () => (await names()).length === 2, 'the logins');
    assert.deepEqual(await names(), [MARKUP, 'git/ops-bot']);
    await page.locator('#logins').scrollIntoViewIfNeeded();
    await inspect(operator, 'logins');

    const forget = page.locator('#logins button').first();
    await forget.click();
    await inspect(operator, 'forget');
    await page.click('#forget-no');
    assert.equal(await hub.keeper.read(MARKUP), '');
    await forget.click();
    await page.click('#forget-yes');
    await until(async () => (await names()).length === 1, 'one to be forgotten');
    assert.deepEqual([await names(), await hub.keeper.read(MARKUP)], [['git/ops-bot'], null]);

    await page.click('#sign-out');
    await until(async () => (await names()).length === 0, 'the list to be cleared');
  });
}

test('a store that is out of reach is named, and not shown as empty', async () => {
  const url = `postgres://127.0.0.1:${await freePort()}/handback`;
  const hub = await startKeepingHub({
    env: { HANDBACK_STORE: url, HANDBACK_STORE_KEY: OPERATOR_TOKEN },
  });
  const operator = await open(hub, SIZES.desktop);
  await operator.page.getByText('The store cannot be reached').waitFor();
  await inspect(operator, 'store-away');
});
