// The dashboard never acts on input that was meant for something else, and never says what is not so.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SIZES, inspect } from '../support/dashboard.mjs';
import { entry, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { linkClient } from '../support/seat.mjs';

const site = await startSite({ '/': '<h1>Pay $90</h1>' });
const proxy = await startHandback({ upstream: await startChromium() });
const signedIn = `${proxy.humanUrl}/#${proxy.operatorToken}`;
const APPROVAL = { mode: 'approval', reason: 'Over the limit', action: 'Pay $90' };

async function open(t, address = signedIn, options = {}) {
  const operator = await openViewer(address, { picture: false, ...options });
  t.after(() => operator.close());
  await operator.page.evaluate(countTabs);
  return Object.assign(operator, { tabsOpened: () => operator.page.evaluate('tabsOpened') });
}

function countTabs() {
  const { open } = window;
  window.tabsOpened = 0;
  window.open = () => (window.tabsOpened++, open());
}

async function stuck(t, options) {
  const cdp = await connectCdp(proxy.wsUrl);
  const page = await cdp.newPage(site.url, { isolated: true });
  const { handoffId } = await page.send('Handoff.raise', options);
  const path = `/api/handoffs/${handoffId}`;
  t.after(async () => {
    for (const { handoffId } of (await proxy.operator.get('/api/handoffs')).json.handoffs) {
      await proxy.operator.delete(`/api/handoffs/${handoffId}`);
    }
    await cdp.close();
  });
  const record = async () => (await proxy.operator.get(path)).json;
  return { page, handoffId, path, record, ended: () => page.send('Handoff.wait', { handoffId }) };
}

async function review(operator) {
  await operator.use('Review');
  await operator.button('Hold to approve').and(operator.page.locator(':enabled')).waitFor();
}

const reviewClosed = ({ page }) => page.locator('#review').waitFor({ state: 'hidden' });

test('an Enter that is still held, or pressed again, opens nothing after a review', async (t) => {
  await stuck(t, APPROVAL);
  await stuck(t, { reason: 'A code' });
  const operator = await open(t);
  const { keyboard } = operator.page;
  await review(operator);
  await operator.button('Hold to approve').focus();
  await keyboard.down('Enter');
  await reviewClosed(operator);
  await operator.reads('Approved by an operator');
  await keyboard.down('Enter');
  await keyboard.up('Enter');
  await keyboard.press('Enter');
  // As when a viewer's tab closes under a held key.
  await keyboard.down('Enter');
  await operator.button('Open next').focus();
  await keyboard.down('Enter');
  await keyboard.up('Enter');
  assert.equal(await operator.tabsOpened(), 0);
  await keyboard.press('Enter');
  assert.equal(await operator.tabsOpened(), 1);
});

test('the second half of a double click on Deny presses nothing behind it', async (t) => {
  await stuck(t, APPROVAL);
  await stuck(t, { reason: 'A code' });
  const operator = await open(t);
  const { page } = operator;
  await review(operator);
  const box = await operator.button('Deny').boundingBox();
  await page.mouse.click(box.x + 20, box.y + 20);
  await reviewClosed(operator);
  await page.getByRole('link', { name: 'Take over' }).hover();
  for (const act of ['down', 'up']) await page.mouse[act]({ clickCount: 2 });
  assert.equal(await operator.tabsOpened(), 0);
});

test('a review that someone else ends stays open, and takes the rest of the note', async (t) => {
  const approval = await stuck(t, APPROVAL);
  await stuck(t, { reason: 'A code' });
  const operator = await open(t, signedIn, SIZES.small);
  await review(operator);
  await operator.page.getByLabel('Note for the agent').fill('Only ');
  const { url } = await approval.record();
  await linkClient(url).post('/answer', { outcome: 'denied', who: 'Sam' });
  await operator.page.locator('#review').getByText('Denied by Sam (unverified).').waitFor();
  await operator.page.keyboard.type('once and no more\n');
  assert.equal(await operator.tabsOpened(), 0);
  assert.equal(await operator.button('Deny').isEnabled(), false);
  await inspect(operator, 'review-over');
});

test('an approval in flight shows, and Deny overtakes it', async (t) => {
  const approval = await stuck(t, APPROVAL);
  const operator = await open(t, signedIn, SIZES.small);
  await operator.page.route(/notAfter/, () => {});
  await review(operator);
  await operator.holdButton('Hold to approve', () => operator.reads('Checking the page'));
  await inspect(operator, 'review-sending');
  await operator.use('Deny');
  assert.equal((await approval.ended()).outcome, 'denied');
  await reviewClosed(operator);
});

test('an approval with no reply is not given up until it can no longer count', async (t) => {
  await stuck(t, APPROVAL);
  const operator = await open(t, signedIn, { ...SIZES.small, fakeClock: true });
  let notAfter;
  await operator.page.route(/notAfter/, (route) => {
    notAfter = Number(new URL(route.request().url()).searchParams.get('notAfter'));
    return route.abort();
  });
  await review(operator);
  await operator.holdButton('Hold to approve', () => operator.reads('Waiting to learn'));
  assert.ok(notAfter < Date.now() + 20_000);
  await operator.page.clock.fastForward(20_000);
  await operator.reads('it never will');
  await inspect(operator, 'review-unanswered');
});

test('an approval that a frozen sidecar did not answer does not count when it wakes', async (t) => {
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const hub = await startHub({ sidecars: [proxy], env, args: ['--sidecar-timeout=2s'] });
  t.after(() => hub.stop());
  const approval = await stuck(t, APPROVAL);
  const link = linkClient((await approval.record()).url);
  await hub.listed(approval);
  await link.get('/screenshot');
  process.kill(proxy.pid, 'SIGSTOP');
  const reply = await hub.operator
    .post(`${approval.path}/answer`, { outcome: 'approved', shot: 1 })
    .finally(() => process.kill(proxy.pid, 'SIGCONT'));
  assert.match(reply.json.message, /did not answer in time/);
  // Each waits for a check of the page, as the approval would have.
  await link.get('/screenshot');
  assert.equal((await link.get('/screenshot')).status, 200);
  assert.equal((await approval.record()).outcome, 'pending');
});

test('an approval under review is marked, and Open next passes it by', async (t) => {
  await stuck(t, APPROVAL);
  const [first, second] = await Promise.all([open(t), open(t, signedIn, SIZES.small)]);
  await review(first);
  await second.reads('Someone is on it');
  assert.equal(await second.button('Open next').isEnabled(), false);
  await review(second);
  await second.reads('Someone else is reviewing this');
  await inspect(second, 'review-shared');
  await second.use('Close');
  await first.use('Close');
  await second.button('Open next').and(second.page.locator(':enabled')).waitFor();
});

for (const [device, size] of Object.entries(SIZES)) {
  test(`${device}: long reasons can be read, Recent is near, and labels match as typed`, async (t) => {
    const reason = `${'The site wants something that takes a while to explain. '.repeat(8)}The end.`;
    const handoffs = [
      entry({ reason, raisedAt: Date.now() - 90_000, labels: { team: 'billing' } }),
      ...Array.from({ length: 45 }, () => entry({ labels: { team: 'support', at: '10:30' } })),
    ];
    const recent = [entry({ reason, outcome: 'resolved', by: 'human', url: undefined })];
    const sidecar = await startSimulatedSidecar({ handoffs, recent });
    const hub = await startHub({ sidecars: [sidecar] });
    t.after(() => hub.stop());
    const operator = await open(t, hub.dashboard, size);
    const { page } = operator;
    const isCut = (list) =>
      page
        .locator(`${list} h3`)
        .first()
        .evaluate((text) => text.scrollHeight > text.clientHeight + 1);
    await operator.button('Show all').nth(1).waitFor();
    assert.equal(await operator.button('Show all').count(), 2);
    await inspect(operator, 'long-reason');
    for (const list of ['#queue', '#recent']) {
      if (list === '#recent' && device === 'small') await operator.use('Recent');
      assert.equal(await isCut(list), true);
      const { y } = await page.locator(list).boundingBox();
      assert.ok(y > 0 && y < size.viewport.height, `${list} is at ${y}`);
      await operator.use(page.locator(list).getByRole('button', { name: 'Show all' }));
      assert.equal(await isCut(list), false);
      await inspect(operator, `whole-${list.slice(1)}`);
    }
    for (const [term, count] of [
      ['billing', 1],
      ['team:billing', 1],
      [' Team : Support', 45],
      ['at:10:30', 45],
      ['team', 46],
      ['team:bill', 0],
    ]) {
      await page.getByLabel('Filter by label').fill(term);
      await page.keyboard.press('Enter');
      await until(
        async () => (await page.locator('#waiting-count').innerText()) === `${count} of 46`,
      );
      await page.goBack();
    }
  });
}

test('the queue is not called empty while a sidecar is out of reach', async (t) => {
  const sidecar = await startSimulatedSidecar();
  const hub = await startHub({ sidecars: [sidecar], args: ['--sidecar-timeout=2s'] });
  t.after(() => hub.stop());
  const operator = await open(t, hub.dashboard, SIZES.small);
  await operator.reads('Nobody is waiting');
  await sidecar.stop();
  await operator.reads('Part of the queue is unknown');
  assert.equal(await operator.page.getByText('Nobody is waiting').count(), 0);
  await inspect(operator, 'out-of-reach');
});

test('a row says how long its agent has been blocked', async (t) => {
  const { page } = await stuck(t, { reason: 'A code' });
  const operator = await open(t);
  await operator.reads('A code');
  assert.equal(await operator.page.getByText('Agent blocked').count(), 0);
  page.evaluate('1').catch(() => {});
  await operator.reads(/Agent blocked for [1-9]\d* s/);
  await inspect(operator, 'blocked');
});

test('pausing an agent asks before it cancels its approval', async (t) => {
  const approval = await stuck(t, APPROVAL);
  const operator = await open(t, signedIn, SIZES.small);
  await until(async () => (await operator.button('Pause and take over').count()) === 1);
  await operator.use('Pause and take over');
  await operator.reads('Cancel this agent’s approval?');
  await inspect(operator, 'pause');
  await operator.use('Keep it');
  assert.deepEqual(
    [await operator.tabsOpened(), (await approval.record()).outcome],
    [0, 'pending'],
  );
  await operator.button('Pause and take over').press('Enter');
  await operator.use('Cancel it and pause');
  assert.equal((await approval.ended()).outcome, 'cancelled');
  await operator.reads('An operator paused the agent');
});
