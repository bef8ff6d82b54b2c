// The page's form in the real viewer.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { CODE, CODE_FIELD, PASSWORD, USER, form, page, startForms } from '../support/forms.mjs';
import { until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { comeBack, flakyNetwork, switchApps } from '../support/phone.mjs';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
const { site, wall, proxy } = await startForms();

async function open(t, link, options) {
  const person = await openViewer(link, { forms: true, ...options });
  t.after(() => person.close());
  return Object.assign(person, {
    field: (label) => person.page.locator('#form').getByLabel(label, { exact: true }),
    hasFocus: (locator) => locator.and(person.page.locator(':focus')).waitFor(),
    async isAccessible(name) {
      await person.pictured();
      await person.screenshot(name);
      const { violations } = await person.page.evaluate(`${AXE}; axe.run()`);
      assert.deepEqual(
        violations.map(({ id, nodes }) => [id, nodes[0].html]),
        [],
        name,
      );
    },
  });
}

const attributes = (field, ...names) => Promise.all(names.map((name) => field.getAttribute(name)));

for (const [device, colorScheme] of [
  ['phone', 'light'],
  ['desktop', 'dark'],
  ['phone', 'dark'],
  ['desktop', 'light'],
]) {
  const isFull = (device === 'phone') === (colorScheme === 'light');
  test(`${device}, ${colorScheme}: a sign-in ${isFull ? 'and its code, with the keyboard alone' : 'is accessible'}`, async (t) => {
    const { handoff, posts, agent } = await wall(t, '/sign-in');
    const person = await open(t, handoff.url, { device, colorScheme });
    const { keyboard } = person.page;
    const [user, password, code] = ['Email', 'Password', 'Code from your app'].map(person.field);
    await person.hasFocus(user);
    await person.page.getByRole('form', { name: `Form for ${site.url}` }).waitFor();
    assert.ok(await person.page.locator('#keys').isHidden());
    assert.deepEqual(await attributes(user, 'autocomplete', 'inputmode'), ['username', 'email']);
    assert.deepEqual(await attributes(password, 'autocomplete', 'type'), [
      'current-password',
      'password',
    ]);
    await keyboard.type(`${USER}\nnot this one\n`);
    await person.page.getByRole('alert').getByText('Wrong email or password.').waitFor();
    await person.hasFocus(password);
    assert.equal(await user.inputValue(), USER);
    await person.isAccessible(`form ${device} ${colorScheme} sign-in`);
    if (!isFull) return;

    await keyboard.type(PASSWORD);
    for (const key of ['Tab', 'Space', 'Tab', 'Enter']) await keyboard.press(key);
    await person.hasFocus(code);
    assert.deepEqual(posts().at(-1), { user: USER, password: PASSWORD, remember: 'on' });
    assert.deepEqual(await attributes(code, 'autocomplete', 'inputmode'), [
      'one-time-code',
      'numeric',
    ]);
    for (const key of ['Tab', 'Tab']) await keyboard.press(key);
    await person.hasFocus(person.button('Send it again'));
    await keyboard.press('Enter');
    await person.reads('A new code is on its way.');
    await person.page.locator('#form-status:empty').waitFor({ state: 'attached' });
    await person.hasFocus(code);
    await person.isAccessible(`form ${device} ${colorScheme} code`);
    await keyboard.type(`${CODE}\n`);
    await person.hasFocus(person.button('Hand back'));
    await person.page.getByRole('status').getByText('The page has let you through').waitFor();
    await person.isAccessible(`form ${device} ${colorScheme} passed`);
    await keyboard.press('Enter');
    assert.equal(await person.ended(), 'Handed back');
    assert.deepEqual([await agent.page.title(), posts().length], ['Your account', 4]);
  });
}

test('with autoResume, a code is: open, fill, send', async (t) => {
  const { handoff } = await wall(t, '/verify', { autoResume: true });
  const person = await open(t, handoff.url, { device: 'phone' });
  await person.field('Code from your app').fill(CODE);
  await person.use('Send');
  assert.equal(await person.ended(), 'Handed back');
});

test('typing is local, and survives a switch of apps and a lost network', async (t) => {
  const { handoff, spy, posts } = await wall(t, '/verify');
  const network = await flakyNetwork(handoff.url);
  const person = await open(t, network.link, { device: 'phone' });
  const code = person.field('Code from your app');
  await code.pressSequentially(CODE.slice(0, 3));
  await switchApps(person, network);
  network.restore();
  await comeBack(person);
  await person.pictured();
  await code.pressSequentially(CODE.slice(3));
  assert.deepEqual([await code.inputValue(), await spy.evaluate('code.value')], [CODE, '']);
  assert.doesNotMatch(
    await person.page.evaluate('JSON.stringify([sessionStorage, localStorage])'),
    new RegExp(CODE),
  );

  // The answer arrives and its result is lost, so the viewer sends it again.
  network.silence({ bothWays: false });
  await person.use('Send');
  await until(() => posts().length, 'the form to be sent');
  network.cut();
  network.restore();
  await person.reads('The page has let you through');
  assert.deepEqual(posts(), [{ code: CODE }]);
});

test('the form takes typing before the rest of the viewer has come', async (t) => {
  const { handoff, posts } = await wall(t, '/verify');
  const person = await open(t, 'about:blank', { picture: false });
  const held = [];
  await person.page.route(/\?script=/, (route) => held.push(route));
  await person.page.goto(handoff.url);
  await person.field('Code from your app').fill(CODE);
  await person.use('Send');
  await (await until(() => held.shift(), 'the script to be asked for')).abort();
  await (await until(() => held.shift(), 'a second try')).continue();
  await person.reads('The page has let you through');
  assert.deepEqual(posts(), [{ code: CODE }]);
});

for (const device of ['phone', 'desktop']) {
  test(`${device}: one press on the picture gives its controls, and Form leads back`, async (t) => {
    let box;
    const prepare = async (tab) => (box = await tab.locator('#code').boundingBox());
    const { handoff, spy, posts } = await wall(t, '/verify', { prepare });
    const person = await open(t, handoff.url, { device });
    const code = person.field('Code from your app');
    await code.fill('49');
    await person.click(box);
    await code.waitFor({ state: 'hidden' });
    await person.type('77');
    await until(async () => (await spy.evaluate('code.value')) === '77', 'the keys');
    await person.screenshot(`form ${device} left`);
    await person.use('Form');
    assert.equal(await code.inputValue(), '49');
    await code.fill(CODE);
    await person.use('Hand back');
    await person.reads('You have not sent this');
    await person.use('Send');
    await person.handBack();
    assert.deepEqual(posts(), [{ code: CODE }]);
  });
}

test("what was typed for one origin never stands in another's form", async (t) => {
  site.routes['/framed'] = page(form(CODE_FIELD));
  const { handoff, spy } = await wall(t, page('<iframe height="400" src="/framed"></iframe>'));
  const person = await open(t, handoff.url);
  await person.field('Code from your app').fill('4928');
  await spy.evaluate(`void (frames[0].location = '${site.crossUrl}/framed')`);
  await person.page.getByRole('form', { name: `Form for ${site.crossUrl}` }).waitFor();
  await person.page.keyboard.type('17');
  assert.equal(await person.field('Code from your app').inputValue(), '');
  await proxy.answer(handoff.handoffId);
  await person.ended();
  assert.equal(await person.page.locator('#form input').count(), 0);
});

test("a card fits a small phone above its keyboard, and a page's words stay text", async (t) => {
  const fields = `<p class="error">&lt;img src=x onerror=alert(1)&gt; was declined</p>
    <label>&lt;b&gt;Name&lt;/b&gt; on card <input autocomplete="cc-name"></label>
    <label>Card number <input name="number"></label><label>Expiry <input placeholder="MM / YY"></label>
    <label>CVC <input name="cvc"></label>`;
  const { handoff } = await wall(t, page(form(fields, '<button>Pay $20</button>'), 'Checkout'));
  const person = await open(t, handoff.url, { device: 'phone' });
  await person.reads('<img src=x onerror=alert(1)> was declined');
  await person.reads('Presses “Pay $20”');
  const labels = ['<b>Name</b> on card', 'Card number', 'Expiry', 'CVC'];
  const marks = await Promise.all(
    labels.map((label) => person.field(label).getAttribute('autocomplete')),
  );
  assert.deepEqual(marks, ['cc-name', 'cc-number', 'cc-exp', 'cc-csc']);
  await person.isAccessible('form card');
  for (const [width, height] of [
    [320, 300],
    [844, 390],
  ]) {
    await person.use(person.field('CVC'));
    await person.page.setViewportSize({ width, height });
    await person.screenshot(`form card ${width}`);
    await until(async () => {
      const { y, height: own } = await person.field('CVC').boundingBox();
      return y >= 0 && y + own <= height;
    }, 'the field to be in view');
  }
});
