// Leaving and coming back, sharing a link, asking for time, and each way that a takeover ends.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { flakyNetwork } from '../support/phone.mjs';
import { connectCdp, until } from '../support/index.mjs';
import { CODE_WALL, CORNER, GREEN, REASON, startWalls } from '../support/walls.mjs';

const { raise, submits, proxy, site, browser } = await startWalls(['--max-timeout', '8m']);

/** Headless Chromium never hides a tab, so this stands in for the person's return to it. */
const comeBack = ({ page }) =>
  page.evaluate(() => document.dispatchEvent(new Event('visibilitychange', { bubbles: true })));

for (const [lost, bothWays] of [
  ['typing', true],
  ['the acknowledgement of typing', false],
]) {
  test(`a silent socket that lost ${lost} is replaced within a second of returning`, async (t) => {
    const handoff = await raise(t, CODE_WALL);
    const network = await flakyNetwork(handoff.url);
    const person = await handoff.open({ device: 'phone', fakeClock: true }, network.link);
    await person.click(handoff.at.code);
    await person.reads('Code from your app');
    await person.type('12');
    const clock = await person.stopClock();
    network.silence({ bothWays });
    await person.type('34');

    const redialled = person.page.waitForEvent('websocket');
    await comeBack(person);
    await person.reads('Reconnecting');
    network.deliverLate();
    await person.type('5');
    await clock.runFor(999);
    await redialled;
    await clock.resume();

    await person.pictured();
    await person.type('6');
    await person.press('Enter');
    await submits('123456');
    await person.handBack();
    await handoff.resumes();
  });
}

test('a tap on an old picture is dropped, and the current picture follows', async (t) => {
  const change = new Promise((resolve) => {
    site.routes['/change'] = (_, response) => resolve(() => response.end());
  });
  const handoff = await raise(
    t,
    `<button id="go" onclick="submit('tapped')">Go</button><script>
      fetch('/change').then(() => {
        document.documentElement.style.background = 'rgb(${GREEN})';
        submit('changed');
      });
    </script>`,
  );
  const network = await flakyNetwork(handoff.url);
  const person = await handoff.open({ device: 'phone' }, network.link);
  await person.knows(handoff.at.go);
  const point = await person.find(handoff.at.go);
  network.silence();
  (await change)();
  await submits('changed');
  await person.page.touchscreen.tap(point.x, point.y);
  await comeBack(person);
  await person.sees(CORNER, GREEN);
  await person.handBack();
  await handoff.resumes();
});

test('the reply to a prompt and the answer outlive the socket', async (t) => {
  const handoff = await raise(t, `<button id="go" onclick="submit(prompt('Code?'))">Go</button>`);
  const network = await flakyNetwork(handoff.url);
  const person = await handoff.open({ device: 'phone' }, network.link);
  await person.click(handoff.at.go);
  await person.page.getByLabel('Your answer').fill('8812');
  network.silence();
  await person.use('OK');
  await comeBack(person);
  await submits('8812');
  await person.pictured();
  network.silence();
  await person.use('Hand back');
  await comeBack(person);
  assert.equal(await person.ended(), 'Handed back');
  await handoff.resumes();
});

test('a reload keeps the seat, and typing goes on', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const person = await handoff.open();
  await person.click(handoff.at.code);
  await person.type('111\n');
  await submits('111');
  await person.page.reload();
  await person.pictured();
  await person.type('222\n');
  await submits('111222');
});

test('a second person is told, takes over, and can be replaced in turn', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const first = await handoff.open();
  const second = await handoff.open({ device: 'phone', picture: false });
  assert.equal(await second.ended(), 'Someone else is here');
  assert.doesNotMatch(await second.page.content(), new RegExp(REASON));
  await second.use('Take over');
  assert.equal(await first.ended(), 'Someone else took over');
  await second.click(handoff.at.code);
  await second.type('77');
  await second.press('Enter');
  await submits('77');
  await first.use('Take over');
  assert.equal(await second.ended(), 'Someone else took over');
  await first.pictured();
  await first.handBack();
  await handoff.resumes();
});

test('the clock counts down, and gives more time up to the maximum', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const person = await handoff.open({ device: 'phone' });
  const timer = person.page.getByRole('timer');
  const first = await timer.innerText();
  assert.match(first, /^[345]:\d\d$/);
  await until(async () => (await timer.innerText()) < first, 'the clock to run');
  await person.use(person.page.getByRole('button', { name: 'More time' }));
  await until(async () => /^[678]:\d\d$/.test(await timer.innerText()), 'more time');
  assert.ok(await person.page.locator('#clock').isDisabled());
});

test('giving up takes a hold, and carries the note', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const person = await handoff.open({ device: 'phone' });
  await person.tapBriefly("I can't do this");
  await person.reads('Press and hold to confirm');
  await person.note('I no longer have that phone');
  await person.giveUp();
  const { outcome, by, note } = await handoff.wait();
  assert.deepEqual([outcome, by, note], ['aborted', 'human', 'I no longer have that phone']);
});

const ENDINGS = {
  'No longer needed': ({ cdp }) => cdp.send('Handoff.cancel'),
  'Handed back': ({ handoffId }) => proxy.answer(handoffId),
  async 'The browser is gone'({ targetId }) {
    const direct = await connectCdp(browser.wsUrl);
    await direct.send('Target.closeTarget', { targetId });
  },
};

for (const [heading, end] of Object.entries(ENDINGS)) {
  test(`an ending from elsewhere says "${heading}" and leaves no picture`, async (t) => {
    const handoff = await raise(t, CODE_WALL);
    const person = await handoff.open();
    await end(handoff);
    assert.equal(await person.ended(), heading);
    assert.deepEqual(await person.colourAt(CORNER), [0, 0, 0]);
  });
}

test('a late, wrong or cut link says so and shows nothing', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  await handoff.cdp.send('Handoff.cancel');
  const [path] = handoff.url.split('#');
  for (const [link, heading] of [
    [`${handoff.url}).`, 'No longer needed'],
    [`${path}#${'a'.repeat(32)}`, 'This link does not work'],
    [path, 'This link is incomplete'],
  ]) {
    const person = await handoff.open({ picture: false }, link);
    assert.equal(await person.ended(), heading);
    assert.doesNotMatch(await person.page.content(), new RegExp(REASON));
  }
});
