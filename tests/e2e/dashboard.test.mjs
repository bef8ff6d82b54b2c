// The dashboard in a real browser: on a real sidecar, and on a hub whose sidecars are simulated.
// SCREENSHOTS=folder saves a picture of each state, at each size and in each theme.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import axe from 'axe-core';
import { startExampleFleet } from '../support/example-fleet.mjs';
import {
  OPERATOR_TOKEN,
  entry,
  startBalancer,
  startHub,
  startSimulatedSidecar,
} from '../support/hub.mjs';
import {
  connectCdp,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
} from '../support/index.mjs';
import { DEVICES, openViewer } from '../support/person.mjs';
import { linkClient } from '../support/seat.mjs';

const site = await startSite({
  '/': `<body style="font: 18px sans-serif; margin: 60px"><h1>Confirm payment</h1>
    <p>€1,240.00 to Example Supplies</p><button>Pay now</button>`,
  '/next': '<h1>Another page</h1>',
});
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const signedIn = `${proxy.humanUrl}/#${proxy.operatorToken}`;

const open = (address, options) => openViewer(address, { picture: false, ...options });
const rows = ({ page }) => page.locator('#queue > li');
const titles = ({ page }) => page.locator('#queue h3').allInnerTexts();
const shows = (operator, expected) =>
  until(async () => (assert.deepEqual(await titles(operator), expected), true), `${expected}`);

async function stuck(options) {
  const cdp = await connectCdp(proxy.wsUrl);
  const page = await cdp.newPage(site.url, { isolated: true });
  const handoff = await page.send('Handoff.raise', options);
  return { cdp, page, ...handoff, ended: page.send('Handoff.wait') };
}

/** The dashboard closes the tab soon after, which on a slow machine is before the click returns. */
async function handBack(viewer) {
  await viewer.locator('.live #stage.pictured').waitFor();
  const clicking = viewer.getByRole('button', { name: 'Hand back' }).click();
  await clicking.catch((error) => assert.match(error.message, /closed/));
}

/** Checks what is on screen now for accessibility and fit. */
async function inspect({ page }, state) {
  await page.evaluate(axe.source);
  for (const [device, { viewport }] of Object.entries(DEVICES).reverse()) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      const name = `${state}-${device}-${colorScheme}`;
      const { SCREENSHOTS } = process.env;
      if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`) });
      // Each size and each theme once: neither changes what the other could break.
      if ((device === 'phone') !== (colorScheme === 'dark')) continue;
      const found = await page.evaluate(async () => {
        const { violations } = await window.axe.run({ resultTypes: ['violations'] });
        const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
        return document.documentElement.scrollWidth > innerWidth ? ['too wide'] : faults;
      });
      assert.deepEqual(found, [], name);
    }
  }
}

test('signing in takes the right token, keeps it out of the address, and can be undone', async () => {
  const operator = await open(`${proxy.humanUrl}/#wrong`);
  const { page } = operator;
  await operator.reads('That token is wrong');
  await inspect(operator, 'signed-out');
  await page.getByLabel('Operator token').fill(` ${signedIn} `);
  await page.keyboard.press('Enter');
  await operator.reads('Nobody is waiting');
  await inspect(operator, 'empty');
  assert.equal(page.url(), `${proxy.humanUrl}/`);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await page.reload();
  await operator.reads('Nobody is waiting');
  await operator.use('Sign out');
  await page.reload();
  await operator.reads('Operator token');

  await page.getByLabel('Operator token').fill('not a token');
  await page.getByLabel('Stay signed in').check();
  await operator.use('Sign in');
  await operator.reads('That token is wrong');
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await operator.close();
});

test('by keyboard, a takeover opens, its tab closes at the end, and the next is one key away', async () => {
  const first = await stuck({ reason: '<b>First</b>' });
  const second = await stuck({ reason: 'Second' });
  const operator = await open(signedIn);
  await shows(operator, ['<b>First</b>', 'Second']);
  for (const [agent, key, left] of [
    [first, 'n', ['Second']],
    [second, 'Enter', []],
  ]) {
    const opening = operator.page.waitForEvent('popup');
    await operator.page.keyboard.press(key);
    const viewer = await opening;
    await operator.reads('Someone is on it');
    const closing = viewer.waitForEvent('close');
    await handBack(viewer);
    assert.equal((await agent.ended).outcome, 'resolved');
    await closing;
    await shows(operator, left);
  }
  await operator.reads('Handed back by a person');
  await operator.close();
});

test('an approval is given in place, and only for the page that was shown', async () => {
  const agent = await stuck({
    mode: 'approval',
    reason: 'Over the limit of €500',
    action: 'Pay €1,240.00 to Example Supplies',
  });
  const operator = await open(signedIn);
  const picture = operator.page.getByAltText('Screenshot of the page');
  await operator.use('Review');
  await picture.waitFor();
  await inspect(operator, 'review');
  // In one task, so that no slowness makes a hold of it.
  await operator.button('Hold to approve').evaluate((button) => {
    for (const type of ['keydown', 'keyup']) {
      button.dispatchEvent(new KeyboardEvent(type, { key: 'Enter' }));
    }
  });
  await operator.reads('Press and hold');

  const direct = await connectCdp(browser.wsUrl);
  await (await direct.attach(agent.page.targetId)).goto(`${site.url}/next`);
  const link = linkClient((await proxy.pending((one) => one.handoffId === agent.handoffId)).url);
  await until(
    async () => (await link.get('/screenshot')).headers['x-handoff-shot'] > 1,
    'handback to see the new page',
  );
  await operator.holdButton('Hold to approve', () => operator.reads('The page has changed'));
  await picture.waitFor();
  await operator.page.getByLabel('Note for the agent').fill('Just this once');
  await operator.holdButton('Hold to approve', () => agent.ended);
  const { outcome, by, note } = await agent.ended;
  assert.deepEqual([outcome, by, note], ['approved', 'operator', 'Just this once']);
  await operator.reads('Nobody is waiting');
  await operator.close();
});

test('on a phone, one is denied and one is cancelled after a question', async () => {
  const approval = await stuck({ mode: 'approval', reason: 'Risky', action: 'Delete it' });
  const operator = await open(signedIn, { device: 'phone' });
  await operator.use('Review');
  await operator.use('Deny');
  assert.equal((await approval.ended).outcome, 'denied');
  const takeover = await stuck({ reason: 'A code' });
  await shows(operator, ['A code']);
  await operator.use('Cancel');
  await operator.use('Keep it');
  await operator.use('Cancel');
  await inspect(operator, 'cancel');
  await operator.use('Cancel handoff');
  assert.equal((await takeover.ended).outcome, 'cancelled');
  await operator.close();
});

test('an agent that never asked is paused and taken over', async () => {
  const cdp = await connectCdp(proxy.wsUrl, { headers: { 'x-handoff-labels': 'job=7' } });
  const page = await cdp.newPage(site.url, { isolated: true });
  const operator = await open(signedIn.replace('#', '?label=job=7#'));
  const opening = operator.page.waitForEvent('popup');
  await operator.use('Pause and take over');
  const viewer = await opening;
  await operator.reads('Someone is on it');
  const held = track(page.evaluate('6 * 7'));
  await viewer.locator('#stage.pictured').waitFor();
  assert.equal(held.settled, false);
  await handBack(viewer);
  assert.equal(await held, 42);
  await operator.close();
});

test("a team's filter is an address, and decides what it is notified of", async () => {
  const sidecar = await startSimulatedSidecar();
  const hub = await startHub({ sidecars: [sidecar] });
  const raise = (reason, team) => sidecar.publish(entry({ reason, labels: { team } }));
  raise('Invoice', 'Billing & Co');
  raise('Ticket', 'support');
  const operator = await open(hub.dashboard, { permissions: ['notifications'] });
  const { page } = operator;
  await operator.use('team=Billing & Co');
  await shows(operator, ['Invoice']);
  assert.equal(new URL(page.url()).search, '?label=team=Billing%20%26%20Co');
  await page.reload();
  await shows(operator, ['Invoice']);

  await page.evaluate(() => {
    window.told = [];
    document.hasFocus = () => false;
    window.Notification = new Proxy(Notification, {
      construct: (Real, args) => (window.told.push(args[1].body), new Real(...args)),
    });
  });
  await operator.use('Notify me');
  await operator.reads('You will be notified');
  raise('Another ticket', 'support');
  raise('Refund', 'Billing & Co');
  await shows(operator, ['Invoice', 'Refund']);
  assert.deepEqual(await page.evaluate('told'), ['Refund\nhttps://example.com']);
  await until(async () => (await page.title()) === '(2) handback');

  await page.getByLabel('Filter by label').fill('Region');
  await page.keyboard.press('Enter');
  await operator.reads('Nothing matches');
  await inspect(operator, 'no-match');
  await operator.use('Remove filter Region');
  await operator.use('Remove filter team=Billing & Co');
  await page.getByLabel('Filter by label').fill(' TEAM = Support ');
  await page.keyboard.press('Enter');
  await shows(operator, ['Ticket', 'Another ticket']);
  await operator.close();
});

test('a fleet is shown whole, says what it cannot reach, and recovers from being offline', async () => {
  const [sidecars, balancer] = await Promise.all([startExampleFleet(), startBalancer()]);
  const replica = () => startHub({ sidecars, args: ['--sidecar-timeout=2s'] });
  balancer.target = await replica();
  const operator = await open(`${balancer.url}/#${OPERATOR_TOKEN}`);
  const count = sidecars.flatMap((sidecar) => sidecar.handoffs).length;
  await rows(operator)
    .nth(count - 1)
    .waitFor();
  await inspect(operator, 'queue');

  const long = 'W'.repeat(63);
  sidecars[0].publish(
    entry({
      reason: 'تحقق '.repeat(800),
      origin: `https://${long}.${long}.example`,
      labels: { [long]: long },
      raisedAt: Date.now() - 86_400_000,
    }),
  );
  await sidecars.at(-1).stop();
  await operator.use(operator.page.getByText('The queue may be incomplete'));
  await operator.page.locator('#fault-list').getByText(sidecars.at(-1).name).waitFor();
  balancer.target.kill();
  await operator.reads('No connection to handback');
  await inspect(operator, 'offline');

  sidecars[0].publish(entry({ reason: 'Raised meanwhile' }));
  balancer.target = await replica();
  await operator.reads('Raised meanwhile');
  assert.equal(await operator.page.locator('#light').innerText(), 'Live');
  await operator.close();
});

test('a long queue is shown in parts, and a row keeps the focus while others come and go', async () => {
  const handoffs = Array.from({ length: 120 }, (_, n) => entry({ reason: `${n}`, raisedAt: n }));
  const sidecar = await startSimulatedSidecar({ handoffs });
  const operator = await open((await startHub({ sidecars: [sidecar] })).dashboard);
  const focused = () => operator.page.locator('#queue li:focus-within h3').innerText();
  await operator.use('Show more (70 not shown)');
  assert.equal(await rows(operator).count(), 100);
  await operator.page.keyboard.press('j');
  assert.equal(await focused(), '51');
  sidecar.publish({ ...handoffs[0], outcome: 'timeout' });
  sidecar.publish({ ...handoffs[51], viewing: true });
  await operator.reads('Someone is on it');
  assert.equal(await focused(), '51');
  await operator.close();
});
