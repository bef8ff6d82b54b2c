// A secret that comes back is hidden, and other text that happens to match it is left alone.
import assert from 'node:assert/strict';
import test from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { onStop, startSite, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { takeOver } from '../support/secrets.mjs';

const REDACTED = '[redacted]';
const rig = await startRig();
const spying = await chromium.connectOverCDP(rig.browser.url);
onStop(() => spying.close());

const STYLE = `<!doctype html><style>
  * { font: 20px monospace; caret-color: transparent; outline: 0 } .box { width: 24px }</style>`;
const ORDER = 'A warm welcome to 123 Main Street. Total: $123';
const checkout = ({ body }) => {
  const sent = new URLSearchParams(body);
  const field = (label, name) =>
    `<p><label>${label} <input name=${name} value="${sent.get(name) ?? ''}"></label>`;
  return `${STYLE}<form method=post action=/checkout><p id=order>${ORDER}</p>
    ${field('Card number', 'card')} ${field('CVC', 'cvc')} ${field('Password', 'word')}
    <p><label>Street <input name=street></label> <button>Pay</button></form>
    ${body && `<p id=echo>Card ${sent.get('card')} with CVC ${sent.get('cvc')} was refused</p>`}`;
};
const box = (_, at) => `<input class=box name=d${at} maxlength=1 aria-label="Digit ${at + 1}">`;
const PAGES = [1, 2, 3, 4, 5, 6].map((number) => `<li>${number}</li>`).join('');
const site = await startSite({
  '/checkout': checkout,
  '/boxes': `${STYLE}<form method=post action=/list>${Array.from({ length: 6 }, box).join('')}
    <button>Go</button></form> <label>Quantity <input id=quantity value=4></label>
    <script>oninput = ({ target }) => target.value && target.nextElementSibling.focus()</script>`,
  '/app': `<form action=/used><label>Verification code <input name=otp></label>
    <input name=password type=password> <button>Go</button></form>
    <script>onsubmit = ({ target: { otp, password } }) => {
      localStorage.form = JSON.stringify({ password: password.value, step: 'welcome' });
      Object.assign(localStorage, { tour: 'welcome', password: password.value });
      document.cookie = 'last=' + otp.value;
    }</script>`,
  '/steps': `${STYLE}<form><label>Card number <input name=card></label> <button>Go</button></form>
    <script>onsubmit = ({ target }) => {
      target.outerHTML = '<p>Pay with ' + target.card.value.replace(/.{4}/g, '$& ') + 'today?</p>';
      return false;
    }</script>`,
  '/used': ({ query }) => `<p>You used ${query.get('otp')}</p> <a href=/list>On</a>`,
  '/list': `<ul>${PAGES}</ul>`,
  // As React does: the page keeps each value, and draws it in the attribute and elsewhere.
  '/controlled': `${STYLE}<label>CVC <input name=cvc></label><p id=drawn></p>
    <script>oninput = ({ target }) => target.setAttribute('value', (drawn.textContent = target.value))</script>`,
});

async function open(t, path) {
  const agent = await rig.playwright(t, { viewport: { width: 800, height: 600 } });
  const address = `${site.url}${path}?${agent.targetId}`;
  await agent.page.goto(address);
  const pages = () => spying.contexts().flatMap((context) => context.pages());
  const spy = await until(() => pages().find((page) => page.url() === address), 'the tab');
  return { ...agent, spy, address };
}

async function enter(t, agent, values) {
  const person = await takeOver(rig, t, agent, agent.spy);
  for (const [name, text] of Object.entries(values)) await person.fill(`[name=${name}]`, text);
  await person.handBack();
}

async function enterCode(t, agent, code) {
  const person = await takeOver(rig, t, agent, agent.spy);
  await person.fill('.box', code);
  await person.handBack();
}

const ONE = { card: '4539578763621486', cvc: '123', word: 'welcome' };
const OTHER = { card: '4916338506082832', cvc: '123', word: 'letmein' };

test('text that the page had before, and what the agent types, is not the secret', async (t) => {
  const agent = await open(t, '/checkout');
  await enter(t, agent, ONE);
  const { page } = agent;
  assert.equal(await page.textContent('#order'), ORDER);
  await page.fill('[name=street]', '123 Elm Road');
  assert.equal(await page.inputValue('[name=street]'), '123 Elm Road');
  const listed = () => [...new FormData(document.forms[0]).values()].join(' ');
  assert.equal(await page.evaluate(listed), `${REDACTED} ${REDACTED} ${REDACTED} 123 Elm Road`);
});

test('a form that the site sends back filled in is hidden, after a reload too', async (t) => {
  const pictures = [];
  for (const secrets of [ONE, OTHER]) {
    const agent = await open(t, '/checkout');
    await enter(t, agent, secrets);
    const { page } = agent;
    const bodies = [];
    page.on('request', (request) => request.postData() && bodies.push(request.postData()));
    await page.click('button');
    await page.waitForSelector('#echo');
    for (const again of [false, true]) {
      if (again) await page.reload();
      assert.equal(await page.textContent('#order'), ORDER);
      const echo = `Card ${REDACTED} with CVC ${REDACTED} was refused`;
      assert.equal(await page.textContent('#echo'), echo);
      for (const name of Object.keys(secrets)) {
        assert.equal(await page.inputValue(`[name=${name}]`), REDACTED, name);
      }
      const html = await page.content();
      assert.equal(html.match(/value="\[redacted\]"/g).length, 3);
      const aria = await page.locator('form').ariaSnapshot();
      assert.equal(aria.match(/\[redacted\]/g).length, 3, aria);
    }
    const body = `card=${REDACTED}&cvc=${REDACTED}&word=${REDACTED}&street=`;
    assert.deepEqual(bodies, [body, body]);
    const whole = await page.screenshot({ fullPage: true });
    const element = await page.locator('#echo').screenshot();
    const pdf = (await page.pdf()).toString('latin1').match(/stream\n[^]*?endstream/g);
    pictures.push({ whole, element, pdf: Buffer.from(pdf.join()) });
    assert.match(await page.innerText('#echo'), /was refused/);
  }
  for (const [kind, picture] of Object.entries(pictures[0])) {
    assert.ok(picture.equals(pictures[1][kind]), `the same ${kind} whatever was typed`);
  }
});

test("a card on an application's next step is masked, and the words around it are not", async (t) => {
  const pictures = [];
  for (const { card } of [ONE, OTHER]) {
    const agent = await open(t, '/steps');
    await enter(t, agent, { card });
    await agent.page.click('button');
    await agent.page.waitForSelector('p');
    pictures.push(await agent.page.screenshot());
    assert.equal(await agent.page.innerText('p'), `Pay with ${REDACTED} today?`);
  }
  assert.ok(pictures[0].equals(pictures[1]));
});

test('split boxes are hidden however one script joins or lists them', async (t) => {
  const agent = await open(t, '/boxes');
  await enterCode(t, agent, '482943');
  const later = await puppeteer.connect({ browserURL: rig.proxy.agentUrl, defaultViewport: null });
  t.after(() => later.disconnect());
  const second = await (await later.waitForTarget((one) => one.url() === agent.address)).page();
  const boxes = `[...document.querySelectorAll('.box')]`;
  const scripts = [
    ...['', ' ', '-', ',', ', ', '|', '\\n'].map(
      (by) => `${boxes}.map((e) => e.value).join('${by}')`,
    ),
    `${boxes}.map((e) => e.value)`,
    `${boxes}.map((e) => ({ type: e.type, value: e.value }))`,
    `${boxes}.map((e) => e.type + ': ' + e.value).join('\\n')`,
    `${boxes}.map((e) => e.type + '=' + e.value)`,
    `JSON.stringify([...new FormData(document.forms[0]).values()])`,
    `[...new FormData(document.forms[0])]`,
    `String(new URLSearchParams(new FormData(document.forms[0])))`,
  ];
  const leaks = [];
  for (const script of scripts) {
    for (const page of [agent.page, second]) {
      const read = JSON.stringify(await page.evaluate(script));
      if (/[89]/.test(read)) leaks.push(`${script} gave ${read}`);
    }
  }
  assert.deepEqual(leaks, []);
  for (const page of [agent.page, second]) {
    assert.equal(await page.$eval('.box', (one) => one.value), REDACTED);
    assert.equal(await page.$eval('#quantity', (one) => one.value), '4');
  }
});

test('the digits of split boxes are not taken out of later pages', async (t) => {
  const agent = await open(t, '/boxes');
  await enterCode(t, agent, '123456');
  const { page } = agent;
  const [request] = await Promise.all([page.waitForRequest(/list/), page.click('button')]);
  assert.doesNotMatch(request.postData(), /=\d/);
  await page.waitForSelector('ul');
  assert.equal(await page.innerHTML('ul'), PAGES);
  await page.goto(`${site.crossUrl}/list`);
  assert.equal(await page.innerHTML('ul'), PAGES);
  assert.deepEqual(await page.locator('li').allTextContents(), [...'123456']);
});

test('a page that Back restores has dropped its own copies of the secret', async (t) => {
  const agent = await open(t, '/controlled');
  await enter(t, agent, { cvc: '737' });
  const raw = await (await rig.agent(t)).attach(agent.targetId);
  await raw.evaluate('window.wasHere = true');
  await agent.page.goto(`${site.url}/list`);
  await raw.evaluate('setTimeout(() => history.back())');
  await until(() => raw.evaluate('window.wasHere').catch(() => {}), 'the same document');
  assert.doesNotMatch(await raw.evaluate('document.body.outerHTML'), /737/);
});

test('what a page has stored is hidden on later pages, and Back shows no echo', async (t) => {
  const agent = await open(t, '/app');
  await enter(t, agent, { otp: '583920', password: 'welcome' });
  const { page, context } = agent;
  const raw = await (await rig.agent(t)).attach(agent.targetId);
  await page.click('button');
  await page.click('a');
  await page.waitForSelector('ul');
  assert.equal(await page.evaluate('document.cookie'), `last=${REDACTED}`);
  const { cookies, origins } = await context.storageState();
  assert.equal(cookies[0].value, REDACTED);
  const stored = origins[0].localStorage.map(({ name, value }) => [name, value]);
  assert.deepEqual(Object.fromEntries(stored), {
    form: `{"password":"${REDACTED}","step":"welcome"}`,
    password: REDACTED,
    tour: 'welcome',
  });

  const restored = page.waitForEvent('framenavigated');
  await raw.evaluate('setTimeout(() => history.back())');
  await restored;
  assert.equal(await raw.evaluate('document.body.firstChild.innerText'), `You used ${REDACTED}`);
});

test('an open dialog and a hung page hold up none of the commands that end them', async (t) => {
  const agent = await open(t, '/checkout');
  await enter(t, agent, ONE);
  const { page, cdp, spy } = agent;
  spy.on('dialog', () => {});
  const opened = page.waitForEvent('dialog');
  const asked = page.evaluate(() => confirm('Sure?'));
  const dialog = await opened;
  await cdp.send('Page.getNavigationHistory');
  await dialog.accept();
  assert.equal(await asked, true);
  assert.equal(await page.inputValue('[name=cvc]'), REDACTED);

  const began = page.waitForEvent('console');
  const hung = assert.rejects(
    cdp.send('Runtime.evaluate', { expression: 'console.log("now"); for (;;);' }),
  );
  await began;
  await cdp.send('Runtime.terminateExecution');
  await hung;
  assert.equal(await page.inputValue('[name=cvc]'), REDACTED);
});
