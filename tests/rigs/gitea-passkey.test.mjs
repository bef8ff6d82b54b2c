// A real site's second step asks for a security key. The person is told, and uses a code in its place.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startGitea } from '../support/gitea.mjs';
import { onStop, startChromium, startHandback, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

const [gitea, browser] = await Promise.all([startGitea({ host: 'localhost' }), startChromium()]);
const proxy = await startHandback({ upstream: browser, args: ['--raise-on-wall', 'passkey'] });
const connect = async (url) => {
  const client = await chromium.connectOverCDP(url);
  onStop(() => client.close());
  return client;
};

/** A user with a code and a security key, who is then without the key. */
async function enrol() {
  const user = await gitea.newUser();
  const page = await (await connect(browser.url)).newPage();
  await gitea.signIn(page, user);
  await gitea.enrolTotp(page, user);
  const cdp = await page.context().newCDPSession(page);
  await cdp.send('WebAuthn.enable');
  const options = {
    protocol: 'ctap2',
    transport: 'usb',
    hasResidentKey: true,
    hasUserVerification: true,
    isUserVerified: true,
  };
  await cdp.send('WebAuthn.addVirtualAuthenticator', { options });
  await page.fill('#nickname', 'key');
  await page.click('#register-webauthn');
  await page.locator('[data-url$="/webauthn/delete"]').waitFor();
  await page.context().close();
  return user;
}

test('Gitea asks for a security key, and the person signs in with a code', async (t) => {
  const user = await enrol();
  const page = await (await connect(proxy.agentUrl)).newPage();
  await page.goto(`${gitea.url}/user/login`);
  await page.fill('#user_name', user.name);
  await page.fill('#password', user.password);
  await page.press('#password', 'Enter');

  const { url, handoffId, reason } = await proxy.pending();
  assert.match(reason, /passkey/);
  const person = await openViewer(url);
  t.after(() => person.close());
  await person.reads('Passkeys cannot be relayed');
  const pages = async () => (await connect(browser.url)).contexts().flatMap((one) => one.pages());
  const seen = (await pages()).find((one) => one.url().endsWith('/user/webauthn'));
  const link = seen.locator('a[href$="/user/two_factor"]');
  await until(async () => {
    if (seen.url().endsWith('/two_factor')) return true;
    await person.click(await link.boundingBox({ timeout: 1000 }));
  }, 'the page for a code');
  await person.knows(await seen.locator('#passcode').boundingBox());
  await person.click(await seen.locator('#passcode').boundingBox());
  await person.type(user.code());
  await person.press('Enter');

  assert.equal((await proxy.event(handoffId)).outcome, 'resolved');
  await page.click('a[href="/explore/repos"]');
  await page.waitForURL('**/explore/repos');
});
