// Approval mode, through the link's socket and its HTTP routes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  connectCdp,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
} from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';

const row = (n) => `<tr><td>Item ${n}, a thing that was ordered on day ${n * 7}<td>$${n * 13}.40`;
const CHECKOUT = `<body style="margin:0;font:16px sans-serif">
  <header style="background:linear-gradient(90deg,#136,#39c);color:white;padding:24px">Shop</header>
  <h1>Review your order</h1><input autofocus value="1 Main Street">
  <table border=1 cellpadding=6 width=70%>${Array.from({ length: 12 }, (_, n) => row(n)).join('')}</table>
  <script>
    touched = 0;
    for (const type of ['keydown', 'mousedown', 'mousemove', 'wheel']) addEventListener(type, () => touched++);
    fetch('/go').then((reply) => reply.text()).then(eval);
  </script>`;

// The page runs what a test hands to `go`, as the agent itself is paused.
let go;
const site = await startSite({
  '/': CHECKOUT,
  '/other': '<h1>Pay $9,000</h1>',
  '/go': () => new Promise((resolve) => (go = resolve)),
});
const proxy = await startHandback({ upstream: await startChromium() });
const agent = await connectCdp(proxy.wsUrl);

async function ask(t, prepare = () => {}) {
  go = undefined;
  const page = await agent.newPage(site.url, { isolated: true });
  t.after(() => page.send('Handoff.cancel').then(page.close));
  await page.send('Emulation.setDeviceMetricsOverride', {
    width: 1280,
    height: 720,
    deviceScaleFactor: 2,
    mobile: false,
  });
  await until(() => go);
  await prepare(page);
  const options = { mode: 'approval', reason: 'Over the limit', action: 'Pay $90' };
  const raised = await page.send('Handoff.raise', options);
  assert.equal(raised.url, undefined);
  const { url } = await proxy.pending(({ handoffId }) => handoffId === raised.handoffId);
  return { page, url, link: linkClient(url) };
}

test('the person sees one screenshot, under 60 KB with the page, and approves', async (t) => {
  const { page, url } = await ask(t);
  const paying = track(page.evaluate('[innerWidth, devicePixelRatio]'));
  const seat = await openSeat(url);
  const { mode, action, canDrive } = await seat.next('hello');
  assert.deepEqual([mode, action, canDrive], ['approval', 'Pay $90', false]);
  const shot = await seat.next('shot', ({ image }) => image?.length);
  assert.deepEqual([shot.origin, shot.width, shot.height], [site.url, 1280, 720]);

  const viewer = await fetch(url, { headers: { 'accept-encoding': 'gzip' } });
  const bytes = Number(viewer.headers.get('content-length')) + shot.image.length;
  t.diagnostic(`${bytes} bytes, of which ${shot.image.length} are the screenshot`);
  assert.ok(bytes > shot.image.length && bytes < 60_000, `${bytes} bytes`);

  assert.equal(paying.settled, false);
  assert.equal((await seat.answer('approved', { shot: shot.id })).outcome, 'approved');
  assert.deepEqual(await paying, [1280, 2]);
  assert.equal(seat.picture, undefined);
});

test('the socket accepts nothing but the answer', async (t) => {
  const { page, url } = await ask(t);
  const paying = page.evaluate('window.paid = true').catch((error) => error);
  const seat = await openSeat(url);
  for (const [type, fields] of Object.entries({
    mouse: { view: 1, action: 'down', x: 5, y: 5 },
    wheel: { view: 1, x: 5, y: 5, dx: 0, dy: 50 },
    key: { seq: 1, action: 'press', key: 'Enter' },
    text: { seq: 2, text: 'x' },
    clear: { seq: 3 },
    reply: { id: 1, accept: true },
    upload: { id: 1, files: [] },
    selectTab: { id: 'x' },
    ...Object.fromEntries(['chunk', 'copy', 'back', 'reload', 'scanQr'].map((t) => [t])),
  })) {
    seat.send(type, fields);
    assert.equal((await seat.next('refused')).code, 'forbidden', type);
  }
  seat.send('answer', { outcome: 'resolved' });
  assert.equal((await seat.next('refused')).code, 'invalid');
  await seat.answer('denied');
  assert.match((await paying).message, /denied/);
  assert.deepEqual(await page.evaluate('[touched, window.paid ?? false]'), [0, false]);
});

for (const [how, script] of Object.entries({
  'a navigation': `location = '/other'`,
  'a change of route': `history.pushState(0, '', '/other')`,
})) {
  test(`after ${how} only the new picture can be approved`, async (t) => {
    const { url, link } = await ask(t);
    const seat = await openSeat(url);
    const first = await seat.next('shot');
    go(script);
    const second = await seat.next('shot', ({ id }) => id !== first.id);
    seat.send('answer', { outcome: 'approved', shot: first.id });
    assert.equal((await seat.next('refused')).code, 'stale');
    for (const shot of [first.id, undefined]) {
      const { status, json } = await link.post('/answer', { outcome: 'approved', shot });
      assert.deepEqual([status, json.code], [409, 'page_changed']);
    }
    assert.equal((await seat.answer('approved', { shot: second.id })).outcome, 'approved');
  });
}

test("a channel fetches the screenshot and answers with the link's token", async (t) => {
  const { page, url, link } = await ask(t);
  const stranger = linkClient(`${url}x`);
  assert.equal((await stranger.get('/screenshot')).status, 401);
  assert.equal((await stranger.post('/answer', { outcome: 'approved' })).status, 401);

  const { headers, bytes } = await link.get('/screenshot');
  assert.deepEqual([...bytes.subarray(0, 2)], [0xff, 0xd8]);
  assert.equal(headers['x-handoff-origin'], site.url);
  const shot = Number(headers['x-handoff-shot']);
  const answers = await Promise.all(
    ['approved', 'denied'].map((outcome) => link.post('/answer', { outcome, shot, note: outcome })),
  );
  const [won, lost] = answers.sort((a, b) => a.status - b.status);
  assert.deepEqual([won.status, lost.status, lost.json.code], [200, 409, 'already_ended']);
  const { outcome, by, note } = await page.send('Handoff.wait');
  assert.deepEqual([outcome, by, note], [won.json.outcome, 'channel', won.json.outcome]);
  assert.equal((await link.get('/screenshot')).status, 409);
});

test('a tab in the background has a screenshot, and stays there', async (t) => {
  const { page, link } = await ask(t, async ({ browserContextId, evaluate }) => {
    await agent.newPage(`${site.url}/other`, { browserContextId });
    await until(() => evaluate('document.hidden'));
  });
  assert.equal((await link.get('/screenshot')).status, 200);
  await link.post('/answer', { outcome: 'denied' });
  await until(() => page.evaluate('document.hidden'));
});

test('a page with a dialog open shows its words instead of a picture', async (t) => {
  const { page, url } = await ask(t, async (page) => {
    await page.send('Page.enable');
    go(`window.sure = confirm('Delete?')`);
    await agent.event('Page.javascriptDialogOpening');
  });
  const seat = await openSeat(url);
  const { id, width, origin, dialog } = await seat.next('shot');
  assert.deepEqual([id, width, origin, dialog], [1, 0, site.url, 'Delete?']);
  await seat.answer('approved', { shot: id });
  await page.send('Page.handleJavaScriptDialog', { accept: true });
  assert.equal(await page.evaluate('sure'), true);
});
