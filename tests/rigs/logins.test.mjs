// One sign-in serves every agent: on real Gitea and Django with TOTP, and on a page that keeps its
// token in IndexedDB. Then on real Browserless, whose browsers do not last.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { startBrowserless } from '../support/browserless.mjs';
import { startDjango } from '../support/django.mjs';
import { startGitea } from '../support/gitea.mjs';
import { startChromium, startHandback, startSite, tempDir, until } from '../support/index.mjs';
import { linkClient } from '../support/seat.mjs';

const token = 'browserless-token-4f9a1c';
const [gitea, django, browserless, first] = await Promise.all([
  startGitea(),
  startDjango(),
  startBrowserless({ token, env: { CONCURRENT: 4, TIMEOUT: 600_000 } }),
  startChromium(),
]);
const store = ['--store', join(tempDir(), 'store.db')];

// As Firebase does it: no cookie, and a token in IndexedDB.
const app = await startSite({
  '/token': ({ body }) => (body === 'app-password-7' ? 'jwt-of-ann' : ''),
  '/me': ({ headers }) => (headers.authorization === 'jwt-of-ann' ? 'ann' : ''),
  '/': `<title>App</title><body><script type=module>
    const done = (request) => new Promise((ok) => (request.onsuccess = () => ok(request.result)));
    const opening = indexedDB.open('auth');
    opening.onupgradeneeded = () => opening.result.createObjectStore('users', { keyPath: 'key' });
    const database = await done(opening);
    const users = () => database.transaction('users', 'readwrite').objectStore('users');
    const ask = async (...request) => (await fetch(...request)).text();
    async function show() {
      const user = await done(users().get('current'));
      const name = user && (await ask('/me', { headers: { authorization: user.token } }));
      document.body.innerHTML = name ? '<h1>' + name + '</h1>'
        : '<form><label>Password <input type=password></label><button>Sign in</button></form>';
    }
    onsubmit = async (event) => {
      event.preventDefault();
      const token = await ask('/token', { method: 'POST', body: event.target[0].value });
      await done(users().put({ key: 'current', token, at: new Date() }));
      show();
    };
    show()</script>`,
});

async function giteaUser() {
  const user = await gitea.newUser();
  const direct = await chromium.connectOverCDP(first.url);
  const page = await (await direct.newContext()).newPage();
  await gitea.signIn(page, user);
  await gitea.enrolTotp(page, user);
  await direct.close();
  return user;
}

const SITES = [
  { login: 'gitea', url: `${gitea.url}/user/settings`, user: await giteaUser() },
  { login: 'django', url: `${django.url}/`, user: await django.newUser({ totp: true }) },
  { login: 'app', url: `${app.url}/`, user: { name: 'ann', password: 'app-password-7' } },
];

/** A person answers each form of the sign-in, and hands back. */
async function signIn(proxy, { url, handoffId }, user) {
  const link = linkClient(url);
  for (let result = 'next'; result !== 'passed';) {
    assert.equal(result, 'next');
    const { formId, fields } = await until(async () => {
      const { status, json } = await link.get('/form');
      return status === 200 && json;
    }, 'a form');
    const answers = { username: () => user.name, password: () => user.password, code: user.code };
    const values = Object.fromEntries(fields.map(({ id, kind }) => [id, answers[kind]()]));
    ({ result } = (await link.post('/form', { formId, values })).json);
  }
  await proxy.operator.post(`/api/handoffs/${handoffId}/answer`, { outcome: 'resolved' });
  assert.equal((await proxy.event(handoffId)).saved, true);
}

const isSignedIn = (page, { user }) =>
  until(async () => (await page.content()).includes(`${user.name}<`), `${user.name} to be shown`);

async function arrive(browser, { url, login }) {
  const page = await browser.newPage();
  await page.goto(url);
  await page.locator('input[type=password]').waitFor();
  const cdp = await page.context().newCDPSession(page);
  return { page, cdp, raised: await cdp.send('Handoff.raise', { reason: 'Sign in', login }) };
}

const named = ({ login }) => ({ headers: { 'X-Handoff-Login': login } });
const asks = (proxy) =>
  proxy.events().filter(({ event, by }) => event === 'handoff' && by !== 'saved').length;

for (const site of SITES) {
  test(`${site.login}: three agents and a restart of everything cost one ask`, async () => {
    const proxy = await startHandback({ upstream: first, args: store });
    const browser = await chromium.connectOverCDP(proxy.agentUrl);
    const agents = await Promise.all([1, 2, 3].map(() => arrive(browser, site)));
    await signIn(proxy, agents.find(({ raised }) => raised.url).raised, site.user);
    for (const { page } of agents) await isSignedIn(page, site);
    await browser.close();
    await proxy.stop();
    assert.equal(asks(proxy), 1);

    const upstream = await startChromium();
    const again = await startHandback({ upstream, args: store });
    const later = await arrive(await chromium.connectOverCDP(again.agentUrl), site);
    assert.equal(later.raised.by, 'saved');
    await isSignedIn(later.page, site);
    const pptr = await puppeteer.connect({ browserWSEndpoint: again.wsUrl, ...named(site) });
    const page = await pptr.newPage();
    await page.goto(site.url);
    await isSignedIn(page, site);
    assert.deepEqual(
      pptr.targets().filter((target) => target.type() === 'other'),
      [],
    );
    await again.stop();
    await upstream.stop();
  });
}

test('django: a restored session passes the CSRF check, and its end costs one ask', async () => {
  const [, site] = SITES;
  const proxy = await startHandback({ upstream: first, args: store });
  const browser = await chromium.connectOverCDP(proxy.agentUrl, named(site));
  const page = await browser.newPage();
  await page.goto(`${django.url}/orders/7/refund`);
  await page.fill('#amount', '5');
  await page.click('button');
  await isSignedIn(page, site);
  assert.deepEqual(await django.refunds(), [{ order: 7, amount: '5', by: site.user.name }]);

  await django.endSessions();
  const agents = await Promise.all([1, 2].map(() => arrive(browser, site)));
  await signIn(proxy, agents.find(({ raised }) => raised.url).raised, site.user);
  for (const { page } of agents) await isSignedIn(page, site);
  await proxy.stop();
  assert.equal(asks(proxy), 1);
});

test("on Browserless an agent is back signed in after the session's timeout, or a crash", async () => {
  const upstream = `ws://127.0.0.1:${browserless.port}/chromium?token=${token}`;
  const proxy = await startHandback({ upstream, args: store });
  const connect = (query, options) => chromium.connectOverCDP(`${proxy.wsUrl}/${query}`, options);
  const gone = (browser) => until(() => !browser.isConnected(), 'the browser to go');
  const site = { ...SITES[2], login: 'app-on-browserless' };
  const crashing = await connect('');
  await signIn(proxy, (await arrive(crashing, site)).raised, site.user);
  const whole = await crashing.newBrowserCDPSession();
  whole.send('Browser.crash').catch(() => {});
  await gone(crashing);

  await gone(await connect('?timeout=8000', named(site)));
  for (const each of [site, SITES[0], SITES[1]]) {
    const browser = await connect('', named(each));
    const page = await browser.contexts()[0].newPage();
    await page.goto(each.url);
    await isSignedIn(page, each);
    await browser.close();
  }
  assert.equal(asks(proxy), 1);
});
