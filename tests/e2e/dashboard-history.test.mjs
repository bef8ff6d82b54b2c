// The dashboard's history and Watch, for people who have signed in, on a hub.
// SCREENSHOTS=folder saves a picture of each state, at each size and in each theme.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inspect } from '../support/dashboard.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import {
  connectCdp,
  startChromium,
  startHandback,
  startSite,
  tempDir,
  until,
} from '../support/index.mjs';
import { activity, ended, startJournal } from '../support/journal.mjs';
import { openViewer } from '../support/person.mjs';
import { person, policyFile, signIn, startProvider } from '../support/sign-in.mjs';

const site = await startSite({
  '/': `<body style="font: 18px sans-serif; margin: 60px; background: white"><h1>Confirm payment</h1>
    <p>€1,240.00 to Example Supplies</p><button>Pay now</button>`,
});
const [browser, provider, journal] = await Promise.all([
  startChromium(),
  startProvider(),
  startJournal(),
]);
const [billing, support] = [{ team: 'billing' }, { team: 'support' }];
const people = [
  { group: 'billing', role: 'responder', scope: billing },
  { group: 'audit', role: 'watcher', scope: billing },
  { group: 'support', role: 'watcher', scope: { ...support, env: 'live' } },
];
const sidecar = await startHandback({
  upstream: browser,
  args: ['--label', 'team=billing'],
  env: { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN },
});
const hub = await startHub({
  sidecars: [sidecar, journal],
  args: ['--store', join(tempDir(), 'store.db'), '--policy', policyFile({ people }).path],
  env: provider.env,
});
const cdp = await connectCdp(sidecar.wsUrl, { headers: { 'user-agent': 'refunds' } });
await cdp.newPage(site.url, { isolated: true });

const at = Date.now() - 3_600_000;
const who = { who: 'lead@example.com', whoVerified: true };
await journal.report(
  [
    ...Array.from({ length: 60 }, (_, n) => ended({ at: at - n - 9, scope: support, ...who })),
    ended({ at: at - 1, reason: 'Live support', scope: { ...support, env: 'live' } }),
    ended({ at: at - 2, reason: 'Forged', labels: billing, scope: support }),
    ended({ at: at - 3, reason: 'Another case', scope: { team: 'Billing' } }),
    ...Array.from({ length: 55 }, (_, n) => ended({ at: at - n - 99, scope: billing })),
    ended({ at, reason: '<b>Sign in</b> to the shop', note: 'Done', scope: billing, ...who }),
    activity({
      ...{ kind: 'rule', outcome: 'denied', rule: 'no-admin', method: 'POST' },
      ...{ origin: 'https://shop.example', path: '/admin/users', scope: billing },
    }),
    activity({ kind: 'login', outcome: 'restored', login: 'git/ops-bot', scope: billing }),
  ],
  { id: 'full', at: at + 1, dropped: 12 },
);

async function openDashboard(t, group) {
  const operator = await openViewer(hub.humanUrl, { picture: false });
  t.after(() => operator.page.close());
  provider.next = { claims: person(group, group) };
  await operator.page.getByRole('link', { name: 'Sign in with your account' }).click();
  return operator.page;
}

async function inspectEverywhere(page, state) {
  for (const [width, height] of [
    [360, 740],
    [1280, 800],
  ]) {
    await page.setViewportSize({ width, height });
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      await inspect({ page }, `${state}-${colorScheme}`);
    }
  }
}

test('pages and exports hold what is in any of their scopes, and pages are full', async () => {
  const both = await signIn(hub, provider, person('both', 'audit', 'support'));
  const { handoffs, gaps } = (await both.get('/api/history')).json;
  assert.deepEqual(
    handoffs.slice(0, 3).map(({ reason }) => reason),
    ['<b>Sign in</b> to the shop', 'Live support', 'The site wants a code'],
  );
  assert.deepEqual([handoffs.length, gaps.length, gaps[0].pod], [49, 1, undefined]);
  assert.equal((await both.get('/api/history?who=lead@example.com')).json.handoffs.length, 1);
  const csv = (await both.get('/api/history?format=csv&label=team=support')).text;
  assert.deepEqual(csv.match(/Live support|Forged|wants a code/g), ['Live support']);
  const journal = await both.get('/api/events?journal=');
  assert.deepEqual([journal.status, journal.json.code], [403, 'forbidden']);
});

test('a responder watches, takes over from there, and finds it all in the history', async (t) => {
  const page = await openDashboard(t, 'billing');
  const row = page.locator('#agents li', { hasText: 'Working' });
  await row.locator('.origin').waitFor();
  await inspectEverywhere(page, 'agents');
  await row.getByRole('button', { name: 'Watch' }).click();
  await page.waitForFunction(() => document.getElementById('watch-picture').width > 300);
  await inspectEverywhere(page, 'watch');
  const opening = page.context().waitForEvent('page');
  await page.locator('#watch').getByRole('button', { name: 'Pause and take over' }).click();
  const viewer = await opening;
  await viewer.locator('.live #stage.pictured').waitFor();
  await page.locator('#agents li', { hasText: 'Paused' }).getByText('Watch').click();
  await page.getByText('Hidden during a takeover').waitFor();
  await inspectEverywhere(page, 'watch-withheld');
  await page.locator('#watch-close').click();
  await viewer.evaluate(() => document.getElementById('hand-back').click());

  const records = page.locator('#history-list > li');
  const search = async (query) => (await hub.operator.get(`/api/history?${query}`)).json;
  await until(async () => (await search('who=billing@example.com')).handoffs.length);
  await page.locator('#recent li', { hasText: 'An operator paused' }).getByText('Timeline').click();
  await records.getByText('billing@example.com came').waitFor();
  await inspectEverywhere(page, 'timeline');
  await page.locator('#history-close').click();

  await page.getByRole('button', { name: 'Search the history' }).click();
  await records.getByText('12 records are missing here').waitFor();
  await inspectEverywhere(page, 'history');
  await records.getByText('<b>Sign in</b> to the shop').click();
  await records.getByText('lead@example.com came').waitFor();
  await page.locator('#history-more').click();
  await until(async () => (await records.count()) === 62);
  await page.getByLabel('Who').fill(' Billing@example.com ');
  await page.getByLabel('Who').press('Enter');
  await until(async () => (await records.count()) === 4);
  const downloading = page.waitForEvent('download');
  await page.getByRole('button', { name: 'Export CSV' }).click();
  const csv = readFileSync(await (await downloading).path(), 'utf8');
  assert.deepEqual(csv.match(/(?<=Z",")\w+/g), ['handoff', 'watch', 'watch', 'gap']);
  await page.getByLabel('Site').fill('*.example');
  await page.getByLabel('Site').press('Enter');
  await page.getByText('Origin must be a site').waitFor();
});

test('a watcher may watch, and is offered no pause', async (t) => {
  const page = await openDashboard(t, 'audit');
  await page.getByRole('button', { name: 'Watch' }).click();
  await page.waitForFunction(() => document.getElementById('watch-picture').width > 300);
  assert.equal(await page.locator('button:visible', { hasText: /Pause|Stop/ }).count(), 0);
});
