// Scripts written for Browserless's live links, on plain Chromium.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';

const site = await startSite({ '/': '<input autofocus style="width:90vw;height:90vh">' });
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const cdp = await connectCdp(proxy.wsUrl);

async function live(params = {}, page = undefined) {
  page ??= await cdp.newPage(site.url, { isolated: true });
  const link = await page.send('Browserless.liveURL', { timeout: 120_000, ...params });
  const reasons = () =>
    cdp
      .events('Browserless.liveComplete')
      .filter((e) => e.params.liveURLId === link.liveURLId && e.sessionId === page.sessionId)
      .map((e) => e.params.reason);
  const completes = async (...expected) => {
    await until(() => reasons().length >= expected.length, 'liveComplete');
    assert.deepEqual(reasons(), expected);
  };
  const value = () => page.evaluate(`document.querySelector('input').value`);
  return { ...link, page, completes, value };
}

test('the script runs on while a person types, and hears that they are done', async () => {
  const link = await live({ quality: 50, showBrowserInterface: true, instructions: 'Type' });
  assert.deepEqual([link.error, link.timeout], [null, 120_000]);
  assert.deepEqual((await proxy.agent.get('/handoffs')).json.handoffs, []);
  const seat = await openSeat(link.liveURL);
  await seat.pictured();
  seat.click(50, 50);
  seat.type('hello');
  await until(async () => (await link.value()) === 'hello', 'the typing');
  await seat.answer('resolved');
  await link.completes('userDone');
});

test('a view-only link shows the page, and the server takes no input or answer from it', async () => {
  const link = await live({ interactable: false });
  const seat = await openSeat(link.liveURL);
  await seat.pictured();
  seat.click(50, 50);
  seat.type('x');
  await seat.next('refused');
  const answered = await linkClient(link.liveURL).post('/answer', { outcome: 'resolved' });
  assert.equal(answered.status, 403);
  const { liveURLId } = link;
  const closed = await link.page.send('Browserless.closeLiveURL', { liveURLId });
  assert.deepEqual(closed, { error: null, liveURLId });
  await link.completes('closed');
  assert.equal(await link.value(), '');
});

test('a viewer who leaves is reported, and may come back', async () => {
  const link = await live();
  const first = await openSeat(link.liveURL);
  await first.pictured();
  first.socket.close();
  await link.completes('viewerDisconnected');
  const second = await openSeat(link.liveURL);
  await second.pictured();
  await second.answer('aborted');
  await link.completes('viewerDisconnected', 'userFailed');
});

test('a link times out, gives way to a newer one, and is closed by a pause', async () => {
  const short = await live({ timeout: 100 });
  await short.completes('timeout');
  const [old, newer] = [await live({}, short.page), await live({}, short.page)];
  await old.completes('closed');
  await short.page.send('Handoff.raise', { reason: 'r', mode: 'approval', action: 'Pay' });
  await newer.completes('closed');
  const refused = await live({}, short.page);
  assert.match(refused.error, /^forbidden: /);
  assert.equal(refused.liveURL, null);
  await short.page.send('Handoff.cancel');
});

test('failures come back in the error field, and a handoff cannot be closed as a link', async () => {
  const { error, page } = await live({ timeout: 1e9 });
  assert.match(error, /--max-timeout/);
  assert.match((await live({ interactable: 'false' }, page)).error, /interactable/);
  const { handoffId } = await page.send('Handoff.raise', { reason: 'r' });
  const closed = await page.send('Browserless.closeLiveURL', { liveURLId: handoffId });
  assert.match(closed.error, /^unknown_handoff: /);
  assert.equal((await page.send('Handoff.cancel')).outcome, 'cancelled');
});

test('--pass-browserless leaves the commands to the browser', async () => {
  const passing = await startHandback({ upstream: browser, args: ['--pass-browserless'] });
  const page = await (await connectCdp(passing.wsUrl)).newPage();
  await assert.rejects(page.send('Browserless.liveURL'), { code: -32601 });
});
