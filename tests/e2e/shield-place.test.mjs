// A field that holds a person's secret reads `[redacted]`, and is masked, for as long as it holds it.
import assert from 'node:assert/strict';
import test from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { onStop, startSite, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openSeat } from '../support/seat.mjs';
import { takeOver } from '../support/secrets.mjs';

const REDACTED = '[redacted]';
const rig = await startRig();
const spying = await chromium.connectOverCDP(rig.browser.url);
onStop(() => spying.close());

const STYLE = `<!doctype html><style>
  * { font: 20px monospace; caret-color: transparent; outline: 0 } .box { width: 24px }</style>`;
/** As React does: the page keeps each value, writes it back, and mirrors it in the attribute. */
const CONTROLLED = `<script>
  const state = {};
  addEventListener('input', (event) => {
    const [field] = event.composedPath();
    state[field.name] = field.name === 'card' ? field.value.replace(/ /g, '').replace(/.{4}(?=.)/g, '$& ') : field.value;
    field.value = state[field.name];
    field.setAttribute('value', field.value);
    if (field.name === 'card') drawn.innerHTML = field.value.replace(/\\d+/g, '<b>$&</b>');
    if (field.maxLength === 1 && field.value) field.nextElementSibling?.focus();
  });
  document.forms[0].onsubmit = () => {
    const fields = [...document.forms[0].elements, host.shadowRoot.firstChild].filter(({ name }) => name);
    fetch('/pay', { method: 'POST', body: JSON.stringify(Object.fromEntries(fields.map(({ name, value }) => [name, value]))) });
    return false;
  };
</script>`;
const box = (_, at) => `<input class=box name=d${at} maxlength=1 aria-label="Digit ${at + 1}">`;
const FORM = `${STYLE}<form>
  <p>${Array.from({ length: 6 }, box).join('')}
  <p><label>Card number <input name=card></label> <span id=drawn></span>
  <p><label>CVC <input name=cvc></label> <label>PIN <input name=pin type=number></label>
  <p><label>Password <input name=word></label>
  <p><label>Private key <textarea name=key rows=5></textarea></label>
  <p><span id=host><template shadowrootmode=open><input name=inner placeholder="Security answer"></template></span>
  <p><label>Quantity <input name=quantity value=4></label> <span id=count>4</span> <button>Pay</button>
  </form>${CONTROLLED}`;
const site = await startSite({
  '/': FORM,
  '/framed': () => `<iframe src="${site.crossUrl}/" style="width: 760px; height: 560px"></iframe>`,
  '/pay': '',
  '/plain': `${STYLE}<form action=/next method=post><label>CVC <input name=cvc></label><button>Pay</button></form>`,
  '/cells': `${STYLE}<div><span id=cells></span><input autocomplete=one-time-code style="opacity: 0"
    oninput="cells.innerHTML = value.replace(/./g, '<i>$&</i>')"></div>`,
  '/next': 'Thank you',
});

const ONE = {
  code: '482913',
  card: '4539578763621486',
  cvc: '737',
  pin: '5061',
  word: 'ok',
  key: 'first line\nsecond',
  inner: 'Rex',
};
const OTHER = {
  code: '750264',
  card: '4916338506082832',
  cvc: '264',
  pin: '9378',
  word: 'no',
  key: 'other text\nbehind',
  inner: 'Max',
};
const SECRET_FIELDS = '[name]:not([name=quantity])';
const grouped = (card) => card.replace(/.{4}(?=.)/g, '$& ');

async function open(t, path) {
  const agent = await rig.playwright(t, { viewport: { width: 800, height: 600 } });
  const address = `${site.url}${path}?${agent.targetId}`;
  await agent.page.goto(address);
  const pages = () => spying.contexts().flatMap((context) => context.pages());
  const spy = await until(() => pages().find((page) => page.url() === address), 'the tab');
  const inner = (page) => (path === '/framed' ? page.frameLocator('iframe') : page);
  return { ...agent, spy, form: inner(agent.page), spiedForm: inner(spy), address };
}

async function fillIn(t, agent, { code, card, ...plain }, whileThere) {
  const person = await takeOver(rig, t, agent, agent.spy, agent.spiedForm);
  await person.fill('.box', code);
  await person.fill('[name=card]', card, grouped(card));
  for (const [name, text] of Object.entries(plain)) await person.fill(`[name=${name}]`, text);
  await whileThere?.();
  await person.handBack();
}

for (const path of ['/', '/framed']) {
  test(`${path}: Playwright reads no field, and its click sends the real values`, async (t) => {
    const agent = await open(t, path);
    await fillIn(t, agent, ONE);
    const { form } = agent;
    const fields = await form.locator(SECRET_FIELDS).all();
    assert.equal(fields.length, 12);
    for (const field of fields) {
      assert.equal(await field.inputValue(), REDACTED);
      assert.equal(await field.evaluate((one) => one.value), REDACTED);
      assert.equal(await field.getAttribute('value'), REDACTED);
    }
    const aria = await form.locator('form').ariaSnapshot();
    assert.equal(aria.match(/\[redacted\]/g).length, 13, aria);
    const html = await (path === '/' ? agent.page : agent.page.frames()[1]).content();
    const values = [...html.matchAll(/ value="([^"]*)"/g)].map(([, value]) => value);
    assert.deepEqual(values.slice(0, 11), Array(11).fill(REDACTED));
    const joined = (boxes) => boxes.map(({ value }) => value).join('');
    assert.equal(await form.locator('.box').evaluateAll(joined), REDACTED);

    // The first box holds a 4 too.
    assert.equal(await form.locator('[name=quantity]').inputValue(), '4');
    assert.equal(await form.locator('#count').innerText(), '4');
    assert.equal(await form.locator('#count').evaluate((one) => one.textContent), '4');

    site.requests.length = 0;
    await form.getByRole('button').click();
    const { body } = await until(() => site.requests.find((one) => one.path === '/pay'));
    const { code, card, ...plain } = ONE;
    const digits = Object.fromEntries([...code].map((digit, at) => [`d${at}`, digit]));
    assert.deepEqual(JSON.parse(body), { ...digits, card: grouped(card), ...plain, quantity: '4' });
  });
}

test('an agent that connects later reads no field, by Puppeteer or by raw CDP', async (t) => {
  const agent = await open(t, '/');
  await fillIn(t, agent, ONE);
  const later = await puppeteer.connect({ browserURL: rig.proxy.agentUrl, defaultViewport: null });
  t.after(() => later.disconnect());
  const page = await (await later.waitForTarget((one) => one.url() === agent.address)).page();
  for (const name of ['d0', 'd5', 'card', 'cvc', 'pin', 'word', 'key']) {
    assert.equal(await page.$eval(`[name=${name}]`, (one) => one.value), REDACTED, name);
  }
  const flat = (node) => [node, ...(node.children ?? []).flatMap(flat)];
  const spoken = flat(await page.accessibility.snapshot()).filter((node) => 'value' in node);
  const hidden = [...Array(12).fill(REDACTED), '4'];
  assert.deepEqual(
    spoken.map(({ value }) => value),
    hidden,
  );

  const raw = await (await rig.agent(t)).attach(agent.targetId);
  const { documents, strings } = await raw.send('DOMSnapshot.captureSnapshot', {
    computedStyles: [],
  });
  const { inputValue, textValue } = documents[0].nodes;
  const snapshot = [...textValue.value, ...inputValue.value].map((index) => strings[index]);
  assert.deepEqual(snapshot, hidden);
  assert.deepEqual(
    strings.filter((text) => /^(8|2|9|3|ok|Rex|737|5061)$|first line|4539/.test(text)),
    [],
  );

  const { root } = await raw.send('DOM.getDocument', { depth: -1, pierce: true });
  const below = (node) => [
    node,
    ...[...(node.children ?? []), ...(node.shadowRoots ?? [])].flatMap(below),
  ];
  const inputs = below(root).filter(({ nodeName }) => /INPUT|TEXTAREA/.test(nodeName));
  const texts = (input) => below(input).map(({ nodeValue }) => nodeValue);
  assert.deepEqual(
    inputs.map((input) => texts(input).filter(Boolean).at(-1)),
    hidden,
  );
});

test('a field that the agent clears or fills again is its own', async (t) => {
  const agent = await open(t, '/');
  await fillIn(t, agent, ONE);
  const { page } = agent;
  const isMasked = (selector) =>
    agent.spy.$eval(selector, (one) => getComputedStyle(one).webkitTextSecurity !== 'none');
  await page.fill('[name=cvc]', '7371');
  await page.fill('[name=word]', '');
  await page.fill('[name=d0]', '8');
  await page.$eval('[name=pin]', (one) => {
    one.value = '1234';
    one.dispatchEvent(new Event('input', { bubbles: true }));
  });
  for (const [name, value] of Object.entries({ cvc: '7371', word: '', d0: '8', pin: '1234' })) {
    assert.equal(await page.inputValue(`[name=${name}]`), value);
    assert.equal(await isMasked(`[name=${name}]`), false, name);
  }
  await page.locator('[name=inner]').pressSequentially('y');
  assert.equal(await page.inputValue('[name=inner]'), REDACTED);
  await page.evaluate(() => document.forms[0].prepend(document.createElement('p')));
  assert.ok((await isMasked('[name=d1]')) && (await isMasked('[name=inner]')));
});

for (const path of ['/', '/framed']) {
  test(`${path}: screenshots, screencasts and PDFs are the same whatever was typed`, async (t) => {
    const pictures = [];
    for (const secrets of [ONE, OTHER]) {
      const agent = await open(t, path);
      const frames = [];
      agent.cdp.on('Page.screencastFrame', ({ data, sessionId }) => {
        frames.push(data);
        agent.cdp.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
      });
      await agent.cdp.send('Page.startScreencast', { format: 'png' });
      await until(() => frames.length, 'a frame');
      let seenByPerson, before;
      await fillIn(t, agent, secrets, async () => {
        seenByPerson = await agent.spy.screenshot();
        before = frames.length;
      });
      // A PDF has the blinking caret, even a transparent one.
      await agent.form.locator('[name=inner]').blur();
      const screenshot = await agent.page.screenshot();
      const pdf = await agent.page.pdf();
      const pages = pdf.toString('latin1').match(/stream\n[^]*?endstream/g);
      await until(() => frames.length > before, 'a masked frame');
      pictures.push({ seenByPerson, screenshot, pages, frames, before });
    }
    const [one, other] = pictures;
    assert.ok(!one.seenByPerson.equals(other.seenByPerson), 'the person sees what they type');
    assert.ok(one.screenshot.equals(other.screenshot));
    assert.ok(one.pages.join() === other.pages.join());
    await until(() => one.frames.at(-1) === other.frames.at(-1), 'the same last frame');
  });
}

test('no frame of a screencast reaches the agent while a secret shows', async (t) => {
  const agent = await open(t, '/plain');
  let frames = 0;
  agent.cdp.on('Page.screencastFrame', ({ sessionId }) => {
    frames++;
    agent.cdp.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
  });
  await agent.page.focus('input');
  await agent.cdp.send('Page.startScreencast');
  await until(() => frames, 'a frame');
  const person = await takeOver(rig, t, agent, agent.spy);
  person.seat.type('7');
  await until(async () => (await agent.spy.inputValue('input')) === '7');
  await agent.cdp.send('Browser.getVersion');
  const before = frames;
  await person.fill('input', '737');
  await agent.spy.screenshot();
  await agent.cdp.send('Browser.getVersion');
  assert.equal(frames, before);
  await person.handBack();
  await until(() => frames > before, 'a masked frame');
});

test('a code that the page draws a digit to a cell is hidden there too', async (t) => {
  const agent = await open(t, '/cells');
  const person = await takeOver(rig, t, agent, agent.spy);
  await person.fill('input', '482843');
  await person.handBack();
  const { page, cdp } = agent;
  assert.deepEqual(await page.locator('i').allInnerTexts(), Array(6).fill('•'));
  assert.equal(await page.innerHTML('#cells'), `<i>${REDACTED}</i>`.repeat(6));
  for (const [method, params] of [
    ['DOMSnapshot.captureSnapshot', { computedStyles: [] }],
    ['DOM.getDocument', { depth: -1 }],
  ]) {
    assert.doesNotMatch(JSON.stringify(await cdp.send(method, params)), /"[4823]"/);
  }
});

test('a new input that the page puts in the place of a field holds its secret', async (t) => {
  const agent = await open(t, '/plain');
  const person = await takeOver(rig, t, agent, agent.spy);
  await person.fill('input', '737');
  await person.handBack();
  const { page, spy } = agent;
  await page.$eval('input', (old) => old.replaceWith(old.cloneNode()));
  assert.equal(await spy.$eval('input', (one) => getComputedStyle(one).webkitTextSecurity), 'disc');
  assert.equal(await page.inputValue('input'), REDACTED);
});

test('a live link pauses nobody, so its fields are masked from the first key', async (t) => {
  const { page, cdp, spy } = await open(t, '/plain');
  await page.focus('input');
  const { liveURL } = await cdp.send('Browserless.liveURL', { interactable: true });
  const seat = await openSeat(liveURL);
  await seat.pictured();
  seat.type('737');
  await until(async () => (await spy.inputValue('input')) === '737');
  assert.equal(await spy.$eval('input', (one) => getComputedStyle(one).webkitTextSecurity), 'disc');
  assert.equal(await page.inputValue('input'), REDACTED);
  await seat.answer();
});

test('going back to the form does not bring the secret back', async (t) => {
  const agent = await open(t, '/plain');
  const person = await takeOver(rig, t, agent, agent.spy);
  await person.fill('input', '737');
  await person.handBack();
  await agent.page.click('button');
  await agent.page.getByText('Thank you').waitFor();
  assert.equal(site.requests.findLast(({ path }) => path === '/next').body, 'cvc=737');
  const raw = await (await rig.agent(t)).attach(agent.targetId);
  await raw.evaluate('setTimeout(() => history.back())');
  const isBack = `location.pathname === '/plain' && document.readyState === 'complete'`;
  await until(() => raw.evaluate(isBack), 'the form');
  assert.equal(await raw.evaluate('document.forms[0].cvc.value'), '');
});
