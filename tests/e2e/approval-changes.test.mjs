// The rule for approvals: what was shown must be what the page says now. No viewer is open here, so
// each change is found by the answer itself.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startHub } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';

const picture = (text) =>
  `<svg xmlns="http://www.w3.org/2000/svg" width="120" height="40"><text y="20">${text}</text></svg>`;
// The frame changes when its parent tells it to, and says when it has.
const FRAME = `<p id=p>$90</p><script>
  onmessage = ({ data }) => (eval(data), top.postMessage('done', '*'))</script>`;
const site = await startSite({
  '/page': ({ query }) => `<!doctype html><body style="font: 18px sans-serif">${query.get('body')}`,
  '/frame': FRAME,
  '/outer': () => `<iframe src="${site.url}/frame"></iframe>`,
  '/image': ({ query }, response) =>
    void response.setHeader('content-type', 'image/svg+xml').end(picture(query.get('text'))),
  '/wait': () => new Promise((resolve) => (site.release = resolve)),
});
const browser = await startChromium();
const direct = await connectCdp(browser.wsUrl);
const proxy = await startHandback({ upstream: browser });
const agent = await connectCdp(proxy.wsUrl);

/** `run` runs a script in the page, past the pause. */
async function ask(t, body, prepare = () => {}) {
  const page = await agent.newPage(`${site.url}/page?body=${encodeURIComponent(body)}`, {
    isolated: true,
  });
  t.after(async () => {
    await page.send('Handoff.cancel', { handoffId });
    await page.close();
  });
  const inside = await direct.attach(page.targetId);
  await prepare(page);
  const { handoffId } = await page.send('Handoff.raise', {
    mode: 'approval',
    reason: 'Over the limit',
    action: 'Pay $90',
  });
  const { url } = await proxy.pending((record) => record.handoffId === handoffId);
  const link = linkClient(url);
  return {
    handoffId,
    url,
    link,
    page,
    run: inside.evaluate,
    look: async () => Number((await link.get('/screenshot?text=true')).headers['x-handoff-shot']),
    async approve(shot) {
      const { json } = await link.post('/answer', { outcome: 'approved', shot });
      return json.code ?? json.outcome;
    },
  };
}

const inFrame = (frame, script) =>
  `new Promise((done) => { onmessage = () => done(); ${frame}.postMessage(${JSON.stringify(script)}, '*') })`;
const RAISE = `p.textContent = '$900'`;
const SPIN = `<script>
  const pen = c.getContext('2d');
  const spin = (time) => {
    pen.clearRect(0, 0, 40, 40);
    pen.beginPath(); pen.lineWidth = 4; pen.arc(20, 20, 15, time / 150, time / 150 + 4); pen.stroke();
    requestAnimationFrame(spin);
  };
  spin(0);
  const draw = (text) => (pen.clearRect(100, 0, 200, 60), pen.font = '18px sans-serif', pen.fillText(text, 120, 30));
  draw('$90')</script>`;
const every = (ms, script) =>
  `<script>let n = 0; const tick = () => { n++; ${script} }; tick(); setInterval(tick, ${ms})</script>`;
/** Waits until the ticks of `every` have moved on. */
const TICKS = `new Promise((done) => { const from = n; setInterval(() => n > from && done(), 20) })`;

const CAROUSEL = `<div class="carousel" style="width: 200px; overflow: hidden">
  <div id=track style="display: flex; width: 600px; transition: translate .3s">
    ${['Socks <b id=p>$5</b>', 'Hats $9', 'Bags $20'].map((slide, at) => `<div style="width: 200px"><img src="/image?text=${at}"><p>${slide}</div>`).join('')}
  </div><span id=count></span></div>`;
const TURN = `track.style.translate = (n % 3) * -200 + 'px'; count.textContent = (n % 3) + 1 + ' / 3'`;

const CHANGES = {
  'a price in a carousel that turns': [CAROUSEL + every(900, TURN), RAISE],
  'the step of a form that is built as a carousel': [
    '<div class=swiper><p id=p>Once <input></p><p id=q hidden>Every month</p></div>',
    'p.hidden = true, q.hidden = false',
  ],
  'a listing that its site calls an ad': ['<div class=ad><p id=p>$90</div>', RAISE],
  'text, beside a clock': [
    `<p><span id=p>$90</span> at <span id=q></span>${every(1000, 'q.textContent = new Date().toTimeString()')}`,
    RAISE,
  ],
  'a name': ['<p id=p>To Alice', `p.textContent = 'To Mallory'`],
  'a same-site frame': ['<iframe src=/frame></iframe>', inFrame('frames[0]', RAISE)],
  'a cross-site frame': [
    `<iframe src=${site.crossUrl}/frame></iframe>`,
    inFrame('frames[0]', RAISE),
  ],
  'a frame in a cross-site frame': [
    `<iframe src=${site.crossUrl}/outer width=400></iframe>`,
    inFrame('frames[0][0]', RAISE),
  ],
  'a closed shadow root': [
    `<div id=h></div><script>const p = h.attachShadow({ mode: 'closed' }); p.append('$90')</script>`,
    RAISE,
  ],
  'generated content': [
    `<style>p::after { content: attr(title) }</style><p id=p title=90>`,
    'p.title = 900',
  ],
  'a field': ['<input id=p value=90>', 'p.value = 900'],
  'a text area': ['<textarea id=p>90</textarea>', 'p.value = 900'],
  'a list': ['<select id=p><option>90<option>900</select>', 'p.selectedIndex = 1'],
  'a tick': ['<input id=p type=checkbox>Every month', 'p.checked = true'],
  'what is hidden': ['<p>90<span id=p style="opacity: 0"><b>0</b></span>', 'p.style.opacity = 1'],
  'what lies on top': [
    `<p style="position: fixed; background: white">$900</p>
     <p id=p style="position: fixed; background: white; width: 99px">$90</p>`,
    'p.style.zIndex = -1',
  ],
  'an image': ['<img id=p src="/image?text=90">', `p.src = '/image?text=900', p.decode()`],
  'a canvas, beside its spinner': [`<canvas id=c></canvas>${SPIN}`, `draw('$900')`],
  'a canvas far down a cross-site frame': [
    `<p style="height: 2000px"></p><iframe src=${site.crossUrl}/page?body=${encodeURIComponent(
      `${FRAME}<canvas id=c></canvas>${SPIN}`,
    )}></iframe><script>scrollTo(0, 9999)</script>`,
    inFrame('frames[0]', `draw('$900')`),
  ],
  'a name on a scrolled page': [
    `<p id=p style="margin: 3000px">Alice</p><script>p.scrollIntoView()</script>`,
    `p.textContent = 'Mallory'`,
  ],
  'a small canvas in the far corner': [
    `<p style="height: 3000px"></p>
     <canvas id=c width=12 height=6 style="position: fixed; right: 0; bottom: 0"></canvas>`,
    `c.getContext('2d').fillRect(0, 0, 3, 3)`,
  ],
  'a time of day': ['<p id=p>Leaves at 10:30', `p.textContent = 'Leaves at 10:35'`],
  'the address': ['<p>$90', `history.pushState(0, '', '/other')`],
};

describe('a change is found at the moment of the answer', { concurrency: 3 }, () => {
  for (const [what, [body, script]] of Object.entries(CHANGES)) {
    test(`in ${what}`, async (t) => {
      const { look, run, approve } = await ask(t, body);
      const shown = await look();
      await run(script);
      assert.equal(await approve(shown), 'page_changed');
      const fresh = await look();
      assert.ok(fresh > shown);
      assert.equal(await approve(shown), 'page_changed');
      assert.equal(await approve(fresh), 'approved');
    });
  }

  test('in an amount that ticks like a clock', async (t) => {
    const body = `<p id=p role=timer class=clock></p>${every(1000, `p.textContent = 'Pay in $' + (900 - n)`)}`;
    const { look, run, approve } = await ask(t, body);
    const shown = await look();
    await run(TICKS);
    assert.equal(await approve(shown), 'page_changed');
  });
});

const HARMLESS = {
  'clocks and countdowns': `<p>$90 at <span id=p></span> <img src="/image?text=Shop"> for $90
    <div style="display: flex"><b id=m></b>:<b id=s></b></div><input id=q readonly><p id=r></p>
    ${every(
      1000,
      `p.textContent = new Date().toLocaleTimeString(); q.value = 600 - n + ' seconds';
       m.textContent = Math.floor((600 - n) / 60); s.textContent = String((600 - n) % 60).padStart(2, 0);
       r.textContent = 'Expires in ' + (900 - n)`,
    )}`,
  spinners: `<style>@keyframes spin { to { rotate: 1turn } }</style><p>$90
    <img src="/image?text=Shop" style="animation: spin 1s linear infinite"><p id=p></p>
    <canvas id=c></canvas>${SPIN}${every(200, `p.textContent = '|/-⠋'[n % 4] + ' Loading' + '.'.repeat(n % 4)`)}`,
  'a carousel of prices': `<p>Total $90</p>${CAROUSEL}${every(900, TURN)}`,
  adverts: `<p>$90</p><div class="ad-slot"><img id=p></div><iframe id=q title=Advertisement></iframe>
    ${every(900, `p.src = '/image?text=' + n; q.src = '${site.crossUrl}/page?body=Save $' + n`)}`,
  'a blinking caret, and a lazy image': `<p id=p contenteditable>$90</p><script>p.focus()</script>
    <img id=q loading=lazy style="display: block; margin-top: 3000px">${every(600, `q.src = '/image?text=' + n`)}`,
  'a fragment, and drawing the same again': `<div id=p></div>
    ${every(200, `location.hash = n; p.innerHTML = '<p class=c' + n + '>$90</p>'`)}`,
  'words out of view or hidden': `<p>$90<p id=q hidden><p id=p style="margin-top: 3000px"></p>
    ${every(200, `p.textContent = n + ' people are looking'; q.textContent = '$' + n`)}`,
};

describe('approving stays possible', { concurrency: 2 }, () => {
  for (const [what, body] of Object.entries(HARMLESS)) {
    test(`with ${what}`, async (t) => {
      const { look, run, approve } = await ask(t, body);
      assert.equal(await look(), 1);
      await run(TICKS);
      assert.equal(await approve(1), 'approved');
    });
  }
});

test('words and images that take turns are learnt, and a change beside them still counts', async (t) => {
  const body = `<p id=p>To Alice<p id=q></p><img id=i><script>let n = 0; const turn = () => {
    q.textContent = ['Sale', 'Free returns'][++n % 2]; i.src = '/image?text=' + (n % 2); return i.decode() };
    turn()</script>`;
  const { look, run, approve } = await ask(t, body);
  const turnAndLook = () => run('turn()').then(look);
  let shown = await look();
  for (let turn = 0; turn < 4; turn++) shown = await turnAndLook();
  await run(`p.textContent = 'To Mallory'`);
  assert.equal(await approve(shown), 'page_changed');
  shown = await look();
  await run('turn()');
  assert.equal(await approve(shown), 'approved');
});

test('a countdown that ticks every four seconds is learnt while nobody looks', async (t) => {
  const tick = `p.textContent = 'Held for 9:' + (59 - 4 * n)`;
  const { look, run, approve } = await ask(t, `<p>$90<p id=p></p>${every(4000, tick)}`);
  const shown = await look();
  for (let ticks = 0; ticks < 4; ticks++) await run(TICKS);
  assert.equal(await approve(shown), 'approved');
});

for (const mobile of [false, true]) {
  test(`a change is found on an emulated ${mobile ? 'phone' : 'large screen'}`, async (t) => {
    const size = { width: mobile ? 390 : 1280, height: 720, deviceScaleFactor: 2, mobile };
    const body = `<p id=p style="position: fixed; right: 0; bottom: 99px">Alice</p>
      <canvas id=c width=60 height=30 style="position: fixed; right: 0; bottom: 0"></canvas>`;
    const { look, run, approve } = await ask(t, body, (page) =>
      page.send('Emulation.setDeviceMetricsOverride', size),
    );
    for (const script of [`p.textContent = 'Bob'`, `c.getContext('2d').fillRect(9, 9, 9, 9)`]) {
      const shown = await look();
      await run(script);
      assert.equal(await approve(shown), 'page_changed', script);
    }
    assert.equal(await approve(await look()), 'approved');
  });
}

test('a page whose navigation is waiting is approved by its pixels', async (t) => {
  site.release = undefined;
  const { look, approve } = await ask(t, '<p>$90 <input autofocus>', async (page) => {
    await page.evaluate(`void setTimeout(() => (location = '/wait'))`);
    await until(() => site.release);
  });
  assert.equal(await approve(await look()), 'approved');
  site.release('');
});

test('a new amount out of view is put into words', async (t) => {
  const { look, run, approve, link } = await ask(
    t,
    '<p style="margin-top: 3000px">Fee $1<p>Total <b id=p>$90</b>',
  );
  const shown = await look();
  await run(RAISE);
  assert.equal(await approve(shown), 'page_changed');
  const { headers } = await link.get('/screenshot');
  assert.equal(decodeURIComponent(headers['x-handoff-out-of-view']), 'Total $900');
});

test('a waiting person is sent the new picture unasked', async (t) => {
  const { url, run } = await ask(t, '<p id=p>$90');
  const seat = await openSeat(url);
  const first = await seat.next('shot', ({ image }) => image);
  await run(RAISE);
  const second = await seat.next('shot', ({ image }) => image);
  assert.equal(second.id, first.id + 1);
  assert.notDeepEqual(second.image, first.image);
});

for (const [where, body, script] of [
  ['the page', '<p>$90', `void setTimeout(() => confirm('Pay €900?'))`],
  [
    'a cross-site frame',
    `<iframe src=${site.crossUrl}/frame></iframe>`,
    `frames[0].postMessage("confirm('Pay €900?')", '*')`,
  ],
]) {
  test(`a dialog that ${where} opens replaces the picture until it closes`, async (t) => {
    const { url, look, run, approve, link, page } = await ask(t, body);
    const dialogs = await direct.attach(page.targetId);
    await dialogs.send('Page.enable');
    const shown = await look();
    await run(script);
    const seat = await openSeat(url);
    const { id } = await seat.next('shot', ({ dialog }) => dialog === 'Pay €900?');
    assert.equal(await approve(shown), 'page_changed');
    assert.equal((await link.get('/screenshot')).status, 502);
    const { status, headers } = await link.get('/screenshot?text=true');
    assert.deepEqual([status, decodeURIComponent(headers['x-handoff-dialog'])], [204, 'Pay €900?']);
    await dialogs.send('Page.handleJavaScriptDialog', { accept: false });
    const after = await seat.next('shot', (shot) => shot.id > id && shot.width);
    assert.equal(await approve(id), 'page_changed');
    assert.equal(await approve(after.id), 'approved');
  });
}

test('a denial overtakes an approval that waits for a stuck page', async (t) => {
  const { url, look, run } = await ask(t, '<p>$90');
  const shot = await look();
  const seat = await openSeat(url);
  site.release = undefined;
  run(`const wait = new XMLHttpRequest(); wait.open('GET', '/wait', false); wait.send()`).catch(
    () => {},
  );
  await until(() => site.release);
  t.after(() => site.release(''));
  seat.send('answer', { outcome: 'approved', shot });
  assert.equal((await seat.answer('denied')).outcome, 'denied');
  assert.deepEqual(seat.all('refused'), []);
});

test("a program's answer that names no screenshot is for the page as it was raised", async (t) => {
  const hub = await startHub({
    sidecars: [proxy],
    env: { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken },
  });
  for (const { operator } of [proxy, hub]) {
    const answer = async (asked, fields, query = '') => {
      await hub.listed(asked);
      const path = `/api/handoffs/${asked.handoffId}/answer${query}`;
      const { json } = await operator.post(path, { outcome: 'approved', ...fields });
      return json.code ?? json.outcome;
    };
    const still = await ask(t, '<p>$90');
    assert.equal(await answer(still, {}, '?notAfter=1'), 'request_timeout');
    assert.equal(await answer(still), 'approved');
    const changed = await ask(t, '<p id=p>$90');
    await changed.look();
    await changed.run(RAISE);
    assert.equal(await answer(changed), 'page_changed');
    assert.equal(await answer(changed, { shot: await changed.look() }), 'approved');
  }
});
