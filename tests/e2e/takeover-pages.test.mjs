// Pages and agents that make the person's session hard, driven through the viewer's socket.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

/** Each child of the body is a row 40 px high. `log` has every `change`, trusted or not. */
const rows = (html) => `<!doctype html>
  <style>body{margin:0} body>:not(script){display:block;box-sizing:border-box;width:300px;height:40px;margin:0;border:0}</style>
  <script>log = []; addEventListener('change', (e) => log.push([e.target.value, e.isTrusted]))</script>
  <body>${html}`;
const clickRow = (seat, row) => seat.click(20, row * 40 + 20);

/** A cross-site frame takes no click before it has been drawn. One with `FEELS` shows when it has. */
const FEELS = `<script>onmousemove = () => fetch('/felt')</script>`;
function reachFrame(seat, x, y) {
  const before = site.requests.length;
  const felt = () => site.requests.slice(before).some(({ path }) => path === '/felt');
  return until(() => (seat.mouse('move', x, y), felt()), 'the frame to feel the mouse');
}

const site = await startSite({
  '/echo': ({ query }) => rows(query.get('html')),
  '/staff': ({ headers }, response) => {
    if (headers.authorization === `Basic ${btoa('user:st4ff-pass')}`) return '<title>Staff</title>';
    response.writeHead(401, { 'www-authenticate': 'Basic realm="Staff"' }).end();
  },
});
const at = (base, html) => `${base}/echo?${new URLSearchParams({ html })}`;
const proxy = await startHandback({
  upstream: await startChromium(),
  args: ['--max-upload-size', '1MB'],
});

async function takeOver(t, html, prepare = () => {}) {
  const agent = await connectCdp(proxy.wsUrl);
  const page = await agent.newPage(at(site.url, html), { isolated: true });
  await prepare(page, agent);
  const { url, handoffId } = await page.send('Handoff.raise', { reason: 'Help' });
  t.after(async () => {
    await proxy.operator.delete(`/api/handoffs/${handoffId}`);
    const { browserContextId } = page;
    await (
      await connectCdp(proxy.wsUrl)
    ).send('Target.disposeBrowserContext', { browserContextId });
    await agent.close();
  });
  return { agent, page, seat: await openSeat(url) };
}

async function showing(...args) {
  const handoff = await takeOver(...args);
  await handoff.seat.pictured();
  return handoff;
}

test('passwords, codes and cards are secret, marked or not, and other fields are not', async (t) => {
  const fields = [
    ['<input type=password>', true, ''],
    ['<input name=user_passwd>', true, ''],
    ['<input style="-webkit-text-security:disc">', true, ''],
    ['<input autocomplete=cc-number>', true, 'cc-number'],
    ['<input id=cardNumber>', true, ''],
    ['<input placeholder=CVC>', true, ''],
    ['<input name=otp>', true, 'one-time-code'],
    ['<input aria-label="Verification code">', true, 'one-time-code'],
    ['<input maxlength=1>', true, 'one-time-code'],
    ['<input name=zip_code>', false, ''],
    ['<input name=passenger>', false, ''],
    ['<input type=email autocomplete=username>', false, 'username'],
  ];
  const { seat } = await showing(t, fields.map(([html]) => html).join(''));
  const targets = await seat.next('targets', ({ fields }) => fields.length);
  assert.deepEqual(
    targets.fields.map(({ kind, autocomplete }, n) => [
      fields[n][0],
      !/text|username/.test(kind),
      autocomplete,
    ]),
    fields,
  );
});

test('a field in a closed shadow root, two frames down, is placed and shielded', async (t) => {
  const inner = `<div id=host></div>${FEELS}<script>
    const root = host.attachShadow({ mode: 'closed' });
    root.innerHTML = '<input type=password aria-label=PIN style="all:unset;display:block;width:90px;height:30px">';
    root.firstChild.oninput = (e) => fetch('/typed?pin=' + e.target.value)</script>`;
  const frame = (src, style) => `<iframe src="${src}" style="${style}"></iframe>`;
  const middle = frame(at(site.crossUrl, inner), 'padding:5px;margin-left:10px');
  const html = `<p></p>${frame(at(site.crossUrl, middle), 'border:2px solid;height:80px')}`;
  const { agent, seat } = await showing(t, html, async (page, agent) => {
    await page.send('Target.setAutoAttach', {
      autoAttach: true,
      waitForDebuggerOnStart: false,
      flatten: true,
    });
    const isFrame = ({ targetInfo }) => targetInfo.type === 'iframe';
    const { params } = await agent.event('Target.attachedToTarget', isFrame);
    await agent.send('Network.enable', {}, params.sessionId);
  });
  await reachFrame(seat, 40, 60);
  seat.click(40, 60);
  const { field, origin } = await seat.next('focus', ({ field }) => field);
  assert.deepEqual([origin, field.label], [site.crossUrl, 'PIN']);
  assert.deepEqual(field.rect, { x: 17, y: 47, width: 90, height: 30 });
  seat.type('xq7zebra');
  await until(() => site.requests.some(({ url }) => url === '/typed?pin=xq7zebra'));
  await seat.answer();
  await until(() => agent.raw.some((text) => text.includes('/typed?pin=[redacted]')));
  assert.deepEqual(
    agent.raw.filter((text) => text.includes('xq7')),
    [],
  );
});

test('a pasted code fills boxes that advance on a timer, and Clear empties them', async (t) => {
  const html = `<div>${'<input maxlength=1 size=1>'.repeat(6)}</div><script>
    boxes = [...document.querySelectorAll('input')];
    const lag = ({ value }) => (value === '3' ? 350 : 20);
    oninput = ({ target }) => target.value && setTimeout(() => target.nextSibling?.focus(), lag(target));
    onkeydown = ({ key, target }) => {
      if (key === 'Backspace' && !target.value) target.previousSibling?.focus();
    };
    </script>`;
  const { page, seat } = await showing(t, html);
  seat.click(10, 10);
  seat.type('999999');
  seat.send('clear', { seq: ++seat.seq });
  seat.type('123 456\n');
  await seat.answer();
  // The shield hides the code itself.
  assert.equal(await page.evaluate(`boxes.map((box) => box.value).join() === '1,2,3,4,5,6'`), true);
});

test('each picker changes its value once, by a trusted event', async (t) => {
  const many = Array.from({ length: 200 }, (_, n) => `<option>${n}`).join('');
  const pickers = [
    [
      `<select><option>a<option hidden>b<optgroup label=g disabled><option>c</optgroup><option>d</select>`,
      'd',
    ],
    [`<select>${many}</select>`, '187'],
    [`<select><option>up<option disabled>no<option selected>down</select>`, 'up'],
    [`<select><option hidden selected>Choose<option>one<option>two</select>`, 'two'],
    ['<input type=date>', '1990-01-31'],
    ['<input type=date min=2030-03-01 max=2030-03-09 value=2030-03-05>', '2030-03-01'],
    ['<input type=time>', '00:05'],
    ['<input type=datetime-local>', '2031-12-24T18:30'],
    ['<input type=month>', '2031-01'],
    ['<input type=week>', '2031-W01'],
  ];
  const { page, seat } = await showing(t, pickers.map(([html]) => html).join(''));
  for (const [row, [, text]] of pickers.entries()) {
    // Every other one is opened by the icon at its right end.
    seat.click(row % 2 ? 290 : 20, row * 40 + 20);
    const { id, options } = await seat.next('prompt');
    const choice = options?.findIndex(({ label }) => label === text);
    seat.send('reply', { id, accept: true, text, choice });
  }
  await seat.answer();
  assert.deepEqual(
    await page.evaluate('log'),
    pickers.map(([, value]) => [value, true]),
  );
});

test('a list that is cancelled, or open at the end, is closed unchanged', async (t) => {
  const { page, seat } = await showing(t, '<select id=list><option>a<option>b</select>');
  clickRow(seat, 0);
  seat.send('reply', { id: (await seat.next('prompt')).id, accept: false });
  await seat.next('promptClosed');
  clickRow(seat, 0);
  await seat.next('prompt');
  await seat.answer();
  assert.deepEqual(await page.evaluate(`[log, list.matches(':open')]`), [[], false]);
});

test('files reach an input that is not in the page, within the limit', async (t) => {
  const html = `<button onclick="pick()">Attach</button><script>
    function pick() {
      const input = Object.assign(document.createElement('input'), { type: 'file', multiple: true });
      input.onchange = (e) => (window.picked = [e.isTrusted, ...input.files]);
      input.click();
    }
    const hex = async (file) => new Uint8Array(await crypto.subtle.digest('SHA-256', await file.bytes()))
      .reduce((text, byte) => text + byte.toString(16).padStart(2, 0), '');
    describe = () => Promise.all(picked.map(async (file) => file.name ? [file.name, await hex(file)] : file));
    </script>`;
  const { page, seat } = await showing(t, html);
  clickRow(seat, 0);
  const prompt = await seat.next('prompt');
  seat.upload(prompt, [['big.bin', Buffer.alloc(1_000_001)]]);
  assert.match((await seat.next('refused')).message, /1\.0 MB at most/);
  seat.upload(prompt, Array(33).fill(['empty', Buffer.alloc(0)]));
  assert.match((await seat.next('refused')).message, /32 at most/);
  const files = [
    ['paß port.jpg', randomBytes(300_000)],
    ['empty', Buffer.alloc(0)],
    ['b.txt', randomBytes(9)],
  ];
  seat.upload(prompt, files);
  await seat.next('promptClosed');
  await seat.answer();
  const hashed = files.map(([name, bytes]) => [
    name,
    createHash('sha256').update(bytes).digest('hex'),
  ]);
  assert.deepEqual(await page.evaluate('describe()'), [true, ...hashed]);
});

test('a dialog from before the raise is answered, then the next, and the last is cancelled', async (t) => {
  const script = `log.push(confirm('Old?'), prompt('Name?'), confirm('Left open?'))`;
  const { page, seat } = await takeOver(t, '', async (page, agent) => {
    await page.send('Page.enable');
    await page.evaluate(`void setTimeout(() => ${script})`);
    await agent.event('Page.javascriptDialogOpening');
  });
  for (const message of ['Old?', 'Name?']) {
    const prompt = await seat.next('prompt');
    assert.deepEqual([prompt.message, prompt.origin], [message, site.url]);
    seat.send('reply', { id: prompt.id, accept: true, text: 'Reply' });
  }
  await seat.next('prompt');
  await seat.answer();
  assert.deepEqual(await page.evaluate('log'), [true, 'Reply', false]);
});

test('HTTP sign-in works while the agent intercepts, and asks again after a wrong password', async (t) => {
  const { agent, seat } = await showing(t, '<a href=/staff>Staff</a>', async (page, agent) => {
    await page.send('Network.enable');
    await page.send('Fetch.enable', { handleAuthRequests: true });
    agent.socket.on('message', (data) => {
      const { method, params } = JSON.parse(data);
      if (method !== 'Fetch.requestPaused') return;
      page.send('Fetch.continueRequest', { requestId: params.requestId }).catch(() => {});
    });
  });
  clickRow(seat, 0);
  for (const password of ['wrong-one', 'st4ff-pass']) {
    const { id, kind, realm } = await seat.next('prompt');
    assert.deepEqual([kind, realm], ['auth', 'Staff']);
    seat.send('reply', { id, accept: true, username: 'user', password });
  }
  await seat.next('page', ({ title }) => title === 'Staff');
  await seat.answer();
  assert.ok(!agent.raw.join().includes(btoa('user:st4ff-pass')));
});

test('HTTP sign-in that the agent failed before the raise is asked of the person', async (t) => {
  const { seat } = await takeOver(t, '', async (page) => {
    await assert.rejects(page.goto(`${site.url}/staff`), /ERR_INVALID_AUTH_CREDENTIALS/);
    await until(() => page.evaluate(`location.protocol === 'chrome-error:'`));
  });
  const { id, origin } = await seat.next('prompt');
  assert.deepEqual([origin, seat.all('page').at(-1).origin], [site.url, site.url]);
  seat.send('reply', { id, accept: true, username: 'user', password: 'st4ff-pass' });
  await seat.next('page', ({ title }) => title === 'Staff');
});

test('a popup that the agent never lets run is shown, and no unrelated tab is', async (t) => {
  const popup = at(site.crossUrl, '<button onclick="window.close()">Allow</button>');
  const html = `<button onclick="open('${popup}', '', 'width=400,height=300')">Sign in</button>`;
  let other;
  const { seat } = await showing(t, html, async ({ browserContextId }, agent) => {
    other = await agent.newPage(at(site.crossUrl, 'Private'), { browserContextId });
    await agent.send('Target.setAutoAttach', {
      autoAttach: true,
      waitForDebuggerOnStart: false,
      flatten: true,
    });
  });
  seat.send('selectTab', { id: other.targetId });
  clickRow(seat, 0);
  const { tabs } = await seat.next('page', ({ origin }) => origin === site.crossUrl);
  assert.deepEqual(
    tabs.map(({ id, active }) => [id === other.targetId, active]),
    [
      [false, false],
      [false, true],
    ],
  );
  await seat.next('focus', ({ origin }) => origin === site.crossUrl);
  seat.messages.length = 0;
  await until(() => (clickRow(seat, 0), seat.all('page').some(({ tabs }) => tabs.length === 1)));
});

test('a tab that a cross-site frame opens without an opener is followed', async (t) => {
  const link = `<a target=_blank rel=noopener href="${at(site.url, '<title>Consent</title>')}">Go</a>${FEELS}`;
  const { seat } = await showing(t, `<iframe src="${at(site.crossUrl, link)}"></iframe>`);
  await reachFrame(seat, 20, 20);
  clickRow(seat, 0);
  await seat.next('page', ({ title, tabs }) => title === 'Consent' && tabs.length === 2);
});

test("typing goes on when the agent's connection drops under it", async (t) => {
  const { agent, page, seat } = await showing(t, '<input id=a>');
  clickRow(seat, 0);
  seat.type('before');
  // Answered once all before it has reached the page.
  seat.send('copy');
  await seat.next('copied');
  const { view } = seat.picture;
  agent.socket.terminate();
  const again = await connectCdp(proxy.wsUrl);
  for (const key of '-during-') seat.key(key);
  seat.type('x'.repeat(60));
  await seat.pictured(view);
  seat.type('-after');
  await seat.answer();
  const value = await (await again.attach(page.targetId)).evaluate('a.value');
  assert.equal(value, `before-during-${'x'.repeat(60)}-after`);
});

test("the page's own scripts see nothing of the probe", async (t) => {
  const html = `<input><script>
    for (const name of ['getBoundingClientRect', 'matches', 'getAttribute'])
      Element.prototype[name] = () => log.push(name);
    names = Object.getOwnPropertyNames(window)</script>`;
  const { page, seat } = await showing(t, html);
  clickRow(seat, 0);
  await seat.next('focus', ({ field }) => field?.rect.width === 300);
  await seat.answer();
  const added = `Object.getOwnPropertyNames(window).filter((name) => !names.includes(name))`;
  assert.deepEqual(await page.evaluate(`[log, ${added}]`), [[], ['names']]);
});
