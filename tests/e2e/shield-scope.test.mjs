// Each secret is hidden as far, and for as long, as it cannot be mistaken for something else.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import test from 'node:test';
import { chromium } from 'playwright-core';
import { onStop, startSite, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { takeOver } from '../support/secrets.mjs';

const REDACTED = '[redacted]';
const rig = await startRig();
const spying = await chromium.connectOverCDP(rig.browser.url);
onStop(() => spying.close());

const form = (method, more = '') => `<form method=${method} action=/home>
  <input name=pw type=password> <input name=otp autocomplete=one-time-code>
  <textarea name=key placeholder="Private key"></textarea> <button>Go</button></form>${more}`;
const TEXT = 'welcome alice.smith, Invoice total: 250000';
const site = await startSite({
  '/post': form('post'),
  '/get': form('get'),
  '/app': form(
    'post',
    `<script>document.forms[0].onsubmit = ({ target: { pw } }) => {
      fetch('/api', { headers: { authorization: 'Basic ' + btoa('ann:' + pw.value), 'x-loud': pw.value.toUpperCase() } });
      pw.value = '';
      return false;
    }</script>`,
  ),
  '/api': '',
  '/home': '<p>welcome home</p>',
  '/text': `<p>${TEXT}</p>`,
  '/users/alice.smith': '<p>A profile</p>',
});

async function open(t, path) {
  const agent = await rig.playwright(t);
  const requests = [];
  agent.page.on('request', (request) => requests.push(request));
  const address = `${site.url}${path}?${agent.targetId}`;
  await agent.page.goto(address);
  const pages = () => spying.contexts().flatMap((context) => context.pages());
  const spy = await until(() => pages().find((page) => page.url() === address), 'the tab');
  return { ...agent, requests, spy, person: await takeOver(rig, t, agent, spy) };
}

/** What another agent reads of this text, on another site. */
async function readElsewhere(t, text) {
  const { page } = await rig.playwright(t);
  await page.goto(`${site.crossUrl}/text`);
  return page.evaluate((same) => same, text);
}

for (const submitter of ['person', 'agent']) {
  test(`a word and a code that the ${submitter} submits are hidden in the request only`, async (t) => {
    const { page, person, requests, spy } = await open(t, '/post');
    await person.fill('[name=pw]', 'welcome');
    await person.fill('[name=otp]', '250000');
    if (submitter === 'person') {
      await person.click('button');
      await spy.waitForURL(/home/);
    }
    await person.handBack();
    if (submitter === 'agent') await page.click('button');
    await page.waitForURL(/home/);
    assert.equal(site.requests.findLast(({ body }) => body).body, 'pw=welcome&otp=250000&key=');
    assert.equal(
      requests.find((one) => one.postData()).postData(),
      `pw=${REDACTED}&otp=${REDACTED}&key=`,
    );
    assert.equal(await page.innerText('p'), 'welcome home');
    assert.equal(await readElsewhere(t, TEXT), TEXT);
    for (const origin of [site.url, site.crossUrl]) {
      await page.goto(`${origin}/text?q=welcome&total=250000`);
      assert.equal(await page.innerText('p'), TEXT);
      assert.equal(page.url(), `${origin}/text?q=welcome&total=250000`);
    }
  });
}

test("a GET form's address stays hidden, in history too", async (t) => {
  const { page, cdp, person, spy } = await open(t, '/get');
  await person.fill('[name=pw]', 'welcome');
  await person.fill('[name=otp]', '250000');
  await person.click('button');
  await spy.waitForURL(/home/);
  await person.handBack();
  const hidden = `${site.url}/home?pw=${REDACTED}&otp=${REDACTED}&key=`;
  assert.equal(await page.evaluate('location.href'), hidden);
  assert.equal(page.url(), hidden);
  assert.ok((await rig.proxy.agent.get('/json/list')).json.some(({ url }) => url === hidden));
  await page.goto(`${site.crossUrl}/text`);
  const { entries } = await cdp.send('Page.getNavigationHistory');
  assert.equal(entries.at(-2).url, hidden);
});

test("a user name in the password box leaves another agent's address alone", async (t) => {
  const other = await rig.playwright(t);
  const { person, spy } = await open(t, '/post');
  await person.fill('[name=pw]', 'alice.smith');
  await person.click('button');
  await spy.waitForURL(/home/);
  await person.handBack();
  await other.page.goto(`${site.crossUrl}/users/alice.smith`);
  assert.equal((await other.page.goto(other.page.url())).status(), 200);
});

test('what was never submitted is forgotten, and a first try is not', async (t) => {
  const { page, person } = await open(t, '/app');
  await person.fill('[name=pw]', 'Never-s3nt-anywhere');
  await person.fill('[name=pw]', 'F1rst-try-marker');
  await person.click('button');
  await until(() => site.requests.some(({ headers }) => headers['x-loud'] === 'F1RST-TRY-MARKER'));
  await person.fill('[name=pw]', 'Left-beh1nd-marker');
  await person.handBack();
  const all = 'Never-s3nt-anywhere F1rst-try-marker Left-beh1nd-marker';
  assert.equal(await readElsewhere(t, all), `Never-s3nt-anywhere ${REDACTED} ${REDACTED}`);
  await page.goto(`${site.url}/text`);
  assert.equal(await readElsewhere(t, all), `Never-s3nt-anywhere ${REDACTED} Left-beh1nd-marker`);
});

for (const password of ['Tr4iling space ', 'letmein']) {
  test(`"${password}" is hidden in the headers that the page makes of it`, async (t) => {
    const { person, requests } = await open(t, '/app');
    await person.fill('[name=pw]', password);
    await person.click('button');
    const request = await until(() => requests.find((one) => one.url().endsWith('/api')));
    await person.handBack();
    const headers = await request.allHeaders();
    assert.deepEqual([headers.authorization, headers['x-loud']], [`Basic ${REDACTED}`, REDACTED]);
    const { authorization } = site.requests.findLast(({ path }) => path === '/api').headers;
    assert.equal(authorization, `Basic ${btoa(`ann:${password}`)}`);
  });
}

test('a long paste of several lines is hidden whole, and editing it evicts nothing', async (t) => {
  const { person, spy, requests } = await open(t, '/app');
  await person.fill('[name=pw]', '0ld-passw0rd-marker');
  await person.click('button');
  await until(() => requests.some((one) => one.url().endsWith('/api')));
  const lines = Array.from({ length: 180 }, () => randomBytes(48).toString('base64'));
  await person.fill('textarea', lines.join('\n'));
  person.seat.key('Home', 'press', { modifiers: 2 });
  for (const key of 'abcdefghijklmnopqrst') person.seat.key(key);
  const edited = `abcdefghijklmnopqrst${lines.join('\n')}`;
  await until(async () => (await spy.inputValue('textarea')) === edited, 'the edit');
  await person.handBack();
  assert.deepEqual(
    await readElsewhere(t, [edited, lines.at(-1), '0ld-passw0rd-marker']),
    Array(3).fill(REDACTED),
  );
});
