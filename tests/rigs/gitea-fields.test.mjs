// Walls and fields on a real Gitea, in every language that it speaks.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startGitea } from '../support/gitea.mjs';
import { onStop, startChromium, startHandback } from '../support/index.mjs';

const [gitea, browser] = await Promise.all([startGitea(), startChromium()]);
const agent = await chromium.connectOverCDP((await startHandback({ upstream: browser })).agentUrl);
onStop(() => agent.close());
const user = await gitea.newUser();
const repo = await gitea.newRepo(user);

async function newPage() {
  const page = await (await agent.newContext()).newPage();
  const cdp = await page.context().newCDPSession(page);
  const walls = async () => (await cdp.send('Handoff.detect')).walls.map(({ kind }) => kind);
  return { page, walls };
}

const signedIn = await newPage();
await gitea.signIn(signedIn.page, user);
await gitea.enrolTotp(signedIn.page, user);
const signedOut = await newPage();
await signedOut.page.goto(`${gitea.url}/user/login`);
const languages = await signedOut.page.$$eval('.language-menu [lang]', (items) =>
  items.map((item) => item.lang),
);

test('no page of the settings is a wall, in any language', async () => {
  const { page, walls } = signedIn;
  const pages = ['', '/security', '/applications', '/keys'].map(
    (path) => `${gitea.url}/user/settings${path}`,
  );
  const addresses = [
    ...pages,
    `${repo.url}/settings`,
    ...languages.map((language) => `${gitea.url}/user/settings/account?lang=${language}`),
  ];
  assert.ok(languages.length > 20);
  for (const address of addresses) {
    await page.goto(address);
    assert.deepEqual(await walls(), [], address);
  }
  assert.ok(await page.locator('#password-confirmation').isVisible());
});

test('the sign-in and its second step are walls, in every language', async () => {
  const { page, walls } = signedOut;
  const script = ['probe', 'words', 'fields'].map((name) =>
    readFileSync(new URL(`../../src/page/${name}.js`, import.meta.url), 'utf8'),
  );
  for (const language of languages) {
    await page.goto(`${gitea.url}/user/login?lang=${language}`);
    assert.deepEqual(await walls(), ['sign_in'], language);
    // With its name and type taken away, a field has only Gitea's translation to be known by.
    const kinds = await page.evaluate(`${script.join('')}
      [...document.querySelectorAll('#user_name, #password')].map((input) => {
        const label = document.createElement('label');
        label.append(input.labels[0].innerText, document.createElement('input'));
        document.body.append(label);
        return handback.fields.classify(label.lastChild).kind;
      })`);
    assert.match(kinds[0], /username|text/, language);
    assert.equal(kinds[1], 'password', language);
  }

  await page.fill('#user_name', user.name);
  await page.fill('#password', user.password);
  await page.press('#password', 'Enter');
  await page.waitForURL(/two_factor/);
  for (const language of languages) {
    await page.goto(`${gitea.url}/user/two_factor?lang=${language}`);
    assert.deepEqual(await walls(), ['one_time_code'], language);
  }
});
