// What a takeover's socket accepts, and how the page is left, without the viewer's front end.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const FORM = `<body style="margin:0">
  <input id=a style="position:fixed;left:0;top:0;width:200px;height:40px" autofocus>
  <button id=pay style="position:fixed;left:0;top:100px;width:200px;height:40px">Pay</button>
  <script>
    log = [];
    for (const type of ['keydown', 'keyup', 'mousedown', 'mouseup', 'touchstart', 'touchend'])
      addEventListener(type, (e) => e.isTrusted && log.push((type + ' ' + (e.key ?? '')).trim()));
    pay.onclick = () => log.push('paid');
  </script>`;

const DRAG = `<body style="margin:0">
  <div draggable=true ondragstart="event.dataTransfer.setData('text/plain', 'card')" style="height:50px"></div>
  <div ondragover="return false" ondrop="dropped = event.dataTransfer.getData('text/plain')" style="height:200px"></div>`;

const site = await startSite({ '/': FORM, '/drag': DRAG, '/slow': () => delay(100, '') });
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const agent = await connectCdp(proxy.wsUrl);

async function takeOver(t, { page, ...options } = {}) {
  page ??= await agent.newPage(site.url, { isolated: true });
  t.after(() => page.send('Handoff.cancel').then(page.close));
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

test('typing that is sent again after a reconnect lands once', async (t) => {
  const { page, seat, url, handoffId } = await takeOver(t);
  seat.click(20, 20);
  seat.type('12');
  await seat.next('typed');
  const again = await openSeat(url, { viewer: seat.viewer });
  assert.equal((await again.next('hello')).typed, 1);
  await seat.closed;
  assert.deepEqual(seat.all('replaced'), []);
  again.type('12');
  again.type('34');
  await again.answer();
  assert.equal(await page.evaluate('a.value'), '1234');
  assert.equal((await proxy.event(handoffId)).reconnects, 1);
});

test('a second person sees nothing and does nothing until they take over', async (t) => {
  const { page, seat, url } = await takeOver(t);
  seat.click(20, 20);
  await seat.next('focus', ({ field }) => field);
  const second = await openSeat(url);
  second.type('unseated');
  second.send('answer', { outcome: 'aborted' });
  second.send('ping');
  await second.next('pong');
  assert.deepEqual(second.messages, [{ type: 'busy' }, { type: 'pong' }]);
  assert.equal(second.picture, undefined);

  second.send('takeOver');
  await Promise.all([seat.next('replaced'), second.pictured(), second.next('focus')]);
  second.type('seated');
  assert.equal((await second.answer()).outcome, 'resolved');
  assert.equal(await page.evaluate('a.value'), 'seated');
});

test('a wrong link is told nothing, and a late one only the outcome', async (t) => {
  const { seat, url } = await takeOver(t);
  for (const link of [`${url}x`, url.replace(/\/h\/\w+/, '/h/unknown')]) {
    const stranger = await openSeat(link);
    await stranger.closed;
    assert.deepEqual(stranger.messages, [{ type: 'dead' }]);
  }
  await seat.answer('aborted');
  const late = await openSeat(url);
  await late.closed;
  assert.deepEqual(late.messages, [{ type: 'ended', outcome: 'aborted', by: 'human' }]);
});

test('a tap aimed at the page before a reload is dropped', async (t) => {
  const { page, seat } = await takeOver(t);
  const { view } = seat.picture;
  seat.send('reload');
  await seat.pictured(view);
  for (const action of ['down', 'up']) seat.mouse(action, 20, 120, { view });
  await seat.answer();
  assert.deepEqual(await until(() => page.evaluate('log')), []);
});

for (const [ending, end] of Object.entries({
  'handing back': ({ seat }) => seat.answer(),
  'a cancel': ({ page }) => page.send('Handoff.cancel'),
  "an operator's answer": ({ handoffId }) => proxy.answer(handoffId, 'aborted'),
  'the loss of the viewer': async ({ seat, url }) => {
    seat.socket.terminate();
    await (await openSeat(url, { viewer: seat.viewer })).answer();
  },
})) {
  test(`${ending} releases held keys and buttons without clicking`, async (t) => {
    const handoff = await takeOver(t);
    const { page, seat } = handoff;
    seat.key('Shift', 'down', { code: 'ShiftLeft', modifiers: 8 });
    seat.mouse('down', 20, 120);
    seat.send('copy');
    await seat.next('copied');
    await end(handoff);
    const log = await until(() => page.evaluate('log.length >= 4 && log'));
    assert.deepEqual(log.sort(), ['keydown Shift', 'keyup Shift', 'mousedown', 'mouseup']);
  });
}

test('a page that emulates a phone is touched, not clicked', async (t) => {
  const page = await agent.newPage(site.url, { isolated: true });
  await page.send('Emulation.setTouchEmulationEnabled', { enabled: true });
  const { seat } = await takeOver(t, { page });
  await seat.next('focus', ({ field }) => field);
  seat.click(20, 120);
  await seat.answer();
  await until(() => page.evaluate(`log.includes('paid')`));
  assert.deepEqual((await page.evaluate('log')).slice(0, 2), ['touchstart', 'touchend']);
});

const METRICS = '[innerWidth, innerHeight, devicePixelRatio, navigator.maxTouchPoints]';

for (const [name, metrics] of Object.entries({
  'no emulation': undefined,
  "the agent's emulation": { width: 1000, height: 700, deviceScaleFactor: 2, mobile: false },
})) {
  test(`mobile reflows the page and restores ${name}`, async (t) => {
    const page = await agent.newPage(site.url, { isolated: true });
    if (metrics) await page.send('Emulation.setDeviceMetricsOverride', metrics);
    const before = await page.evaluate(METRICS);
    const { seat } = await takeOver(t, { page, mobile: { width: 360, height: 640 } });
    await until(() => seat.picture.width / seat.picture.height === 360 / 640);
    await page.send('Handoff.cancel');
    await until(async () => `${await page.evaluate(METRICS)}` === `${before}`, `${before} again`);
  });
}

test('a tab in the background is shown, and the front tab is put back', async (t) => {
  const page = await agent.newPage(site.url);
  const front = await agent.newPage(site.url);
  t.after(() => front.close());
  const visibility = () => Promise.all([page, front].map((p) => p.evaluate('!document.hidden')));
  await until(async () => `${await visibility()}` === 'false,true');
  const { seat } = await takeOver(t, { page });
  seat.click(20, 120);
  await seat.answer();
  assert.ok((await page.evaluate('log')).includes('paid'));
  await until(async () => `${await visibility()}` === 'false,true');
});

test('the tab in view is brought forward each time that another covers it', async (t) => {
  const direct = await connectCdp(browser.wsUrl);
  const { page } = await takeOver(t);
  const [own, other] = await Promise.all([
    direct.attach(page.targetId),
    direct.newPage(undefined, { browserContextId: page.browserContextId, background: true }),
  ]);
  t.after(() => other.close());
  await own.send('Page.startScreencast', { maxWidth: 16, maxHeight: 16 });
  const changes = () => direct.events('Page.screencastVisibilityChanged');
  for (let times = 0; times < 2; times++) {
    const before = changes().length;
    await other.send('Page.bringToFront');
    await until(() => changes().length > before && changes().at(-1).params.visible);
  }
});

test('a drag that the network delivers at once still drops', async (t) => {
  const page = await agent.newPage(`${site.url}/drag`, { isolated: true });
  const { seat } = await takeOver(t, { page });
  seat.mouse('down', 20, 20);
  for (let y = 40; y <= 140; y += 20) seat.mouse('move', 20, y);
  seat.mouse('up', 20, 140);
  await seat.answer();
  assert.equal(await until(() => page.evaluate('dropped')), 'card');
});

test('an answer waits for typing that a slow page is still taking', async (t) => {
  const page = await agent.newPage(site.url, { isolated: true });
  await page.evaluate(`a.focus(), a.oninput = () => {
    const request = new XMLHttpRequest();
    request.open('GET', '/slow', false);
    request.send();
  }`);
  const { seat } = await takeOver(t, { page });
  seat.type('x'.repeat(55));
  await seat.answer();
  assert.equal(await page.evaluate('a.value'), 'x'.repeat(55));
});

test('more time is given up to --max-timeout', async (t) => {
  const { seat } = await takeOver(t, { timeoutMs: 58 * 60_000 });
  assert.equal((await seat.next('time')).canExtend, true);
  seat.send('extend');
  const { remainingMs } = await seat.next('time', ({ canExtend }) => !canExtend);
  assert.ok(remainingMs > 58 * 60_000 && remainingMs <= 60 * 60_000);
});

test('bad and oversized messages are refused and reach nothing', async (t) => {
  const { page, seat, url } = await takeOver(t);
  seat.click(20, 20);
  const cdp = { id: 1, method: 'Runtime.evaluate', params: { expression: 'a.value = 1' } };
  for (const text of ['', '[]', JSON.stringify(cdp), '{"type":"mouse","x":"1"}']) {
    seat.socket.send(text);
    assert.equal((await seat.next('refused')).code, 'invalid');
  }
  seat.type('x'.repeat(16_385));
  assert.equal((await seat.next('refused')).code, 'tooLarge');
  seat.send('answer', { outcome: 'approved' });
  assert.match((await seat.next('refused')).message, /resolved or aborted/);
  seat.send('answer', { outcome: 'resolved', note: 'x'.repeat(4097) });
  assert.match((await seat.next('refused')).message, /over 4096 characters/);
  seat.type('x'.repeat(200_000));
  await seat.closed;
  await (await openSeat(url)).answer();
  assert.equal(await page.evaluate('a.value'), '');
});

test('a flood of moves loses neither the click nor the keys behind it', async (t) => {
  const { page, seat } = await takeOver(t);
  for (let n = 0; n < 1500; n++) seat.mouse('move', n % 300, 200);
  seat.click(20, 20);
  for (const key of 'flood') seat.key(key);
  await seat.answer();
  assert.equal(await page.evaluate('a.value'), 'flood');
});
