// What a takeover's socket accepts, and how the page is left, without the viewer's front end.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const FORM = `<body style="margin:0">
  <input id=a style="position:fixed;left:0;top:0;width:200px;height:40px" autofocus>
  <button id=pay style="position:fixed;left:0;top:100px;width:200px;height:40px">Pay</button>
  <script>
    log = [];
    for (const type of ['keydown', 'keyup', 'mousedown', 'mouseup', 'click', 'touchstart', 'touchend'])
      addEventListener(type, (e) => e.isTrusted && log.push((type + ' ' + (e.key ?? '')).trim()));
  </script>`;

const site = await startSite({ '/': FORM });
const proxy = await startHandback({ upstream: await startChromium() });
const agent = await connectCdp(proxy.wsUrl);

async function takeOver(t, { page, ...options } = {}) {
  page ??= await agent.newPage(site.url, { isolated: true });
  t.after(() => page.close());
  const record = await page.send('Handoff.raise', { reason: 'Help', ...options });
  const seat = await openSeat(record.url);
  await seat.pictured();
  return { page, seat, ...record };
}

test('all input sent before the answer reaches the page', async (t) => {
  const { page, seat } = await takeOver(t);
  seat.click(20, 20);
  seat.type('a.é日😀');
  seat.key('Z');
  const { outcome, by } = await seat.answer('resolved', { note: ' Done ' });
  assert.deepEqual([outcome, by], ['resolved', 'human']);
  assert.equal((await page.send('Handoff.wait')).note, 'Done');
  assert.equal(await page.evaluate('a.value'), 'a.é日😀Z');
});
