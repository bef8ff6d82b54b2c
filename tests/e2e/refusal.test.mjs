// After a no, the action that was waiting fails and never reaches the page, and other work goes on.
// After a yes, what a client has given up on does not run.
import assert from 'node:assert/strict';
import test from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import puppeteer from 'puppeteer-core';
import { startSite, track, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { FORM, startStepper } from '../support/stepping.mjs';

const rig = await startRig();
const { proxy, direct, held, pause } = rig;
const site = await startSite({ '/': FORM, '/next': 'Next' });
const APPROVAL = { reason: 'May it?', mode: 'approval', action: 'Delete' };
const ADD_LATE = `document.body.insertAdjacentHTML('afterbegin', '<button id=late>Late</button>')`;

async function opened(agent) {
  await agent.page.goto(site.url);
  const watcher = await direct.attach(agent.targetId);
  return { ...agent, watcher, acts: () => watcher.evaluate('acts') };
}

const playwright = async (t) => opened(await rig.playwright(t));

async function pptr(t, browserWSEndpoint = proxy.wsUrl) {
  const browser = await puppeteer.connect({ browserWSEndpoint });
  const context = await browser.createBrowserContext();
  t.after(() => context.close().then(() => browser.disconnect()));
  const page = await context.newPage();
  const cdp = await page.createCDPSession();
  const { targetId } = (await cdp.send('Target.getTargetInfo')).targetInfo;
  return opened({ page, cdp, targetId });
}

async function assertOnlyOtherWorkRuns({ page, acts }) {
  await page.locator('#other').click();
  assert.equal(await page.title(), 'Form');
  assert.deepEqual(await acts(), ['click other']);
}

const refusals = () => proxy.metric('refusals_total', { code: 'handoff_interrupted' });

/** Starts a Puppeteer locator's click. `timesOut` ends it once it has been refused a few times. */
function startLocator(page, selector) {
  const timeout = new AbortController();
  const clicking = track(page.locator(selector).click({ signal: timeout.signal }));
  async function timesOut() {
    const before = await refusals();
    await until(async () => clicking.settled || (await refusals()) >= before + 3, 'more tries');
    timeout.abort();
    await assert.rejects(clicking);
  }
  return Object.assign(clicking, { timesOut });
}

for (const [outcome, options, end] of [
  ['denied', APPROVAL, (id) => proxy.answer(id, 'denied')],
  ['aborted', {}, (id) => proxy.answer(id, 'aborted')],
  ['cancelled', APPROVAL, (id) => proxy.operator.delete(`/api/handoffs/${id}`)],
]) {
  test(`Playwright: a click fails when the handoff ends as ${outcome}`, async (t) => {
    const agent = await playwright(t);
    await agent.page.locator('#name').waitFor();
    const { handoffId } = await pause(t, agent, options);
    const { answer } = await held(() => agent.page.locator('#delete').click());
    await end(handoffId);
    await assert.rejects(answer, new RegExp(`handoff_interrupted: .*${outcome}`));
    await assertOnlyOtherWorkRuns(agent);
  });
}

for (const [selector, action, value] of [
  ['#delete', 'click'],
  ['#name', 'fill', 'Ada'],
  ['#agree', 'check'],
  ['#size', 'selectOption', 'L'],
]) {
  test(`Playwright: ${action} on an element's handle fails, and the handle stays usable`, async (t) => {
    const agent = await playwright(t);
    const handle = await agent.page.$(selector);
    const { handoffId } = await pause(t, agent, APPROVAL);
    const { answer } = await held(() => handle[action](value));
    await proxy.answer(handoffId, 'denied');
    await assert.rejects(answer, /handoff_interrupted: .*denied/);
    await handle.hover();
    await assertOnlyOtherWorkRuns(agent);
  });
}

test("Playwright: a handle's click that sleeps between tries fails", async (t) => {
  const agent = await playwright(t);
  const clicking = track((await agent.page.$('#disabled')).click());
  await delay(800);
  await proxy.answer((await pause(t, agent, APPROVAL)).handoffId, 'denied');
  await agent.watcher.evaluate(`document.querySelector('#disabled').disabled = false`);
  await assert.rejects(clicking, /handoff_interrupted|not attached/);
  await assertOnlyOtherWorkRuns(agent);
});

test('Playwright: several actions fail together at a timeout, as the first on their page', async (t) => {
  const agent = await playwright(t);
  const { page } = agent;
  await pause(t, agent, { timeoutMs: 2000 });
  const actions = [
    page.locator('#delete').click(),
    page.locator('#name').fill('Ada'),
    page.locator('#name').press('a'),
    page.locator('#agree').check(),
    page.locator('#size').selectOption('L'),
    page.evaluate(() => document.querySelector('#delete').click()),
    page.mouse.click(80, 15),
    page.goto(`${site.url}/next`),
  ];
  await Promise.all(actions.map((one) => assert.rejects(one, /handoff_interrupted: .*timeout/)));
  await assertOnlyOtherWorkRuns(agent);
});

for (const [selector, ready] of [
  ['#late', ADD_LATE],
  ['#disabled', `document.querySelector('#disabled').disabled = false`],
]) {
  test(`Playwright: a click that sleeps between tries of ${selector} fails`, async (t) => {
    const agent = await playwright(t);
    await agent.page.locator('#name').waitFor();
    const clicking = track(agent.page.locator(selector).click());
    // By then it sleeps for half a second at a time, which is longer than this pause.
    await delay(800);
    await proxy.answer((await pause(t, agent, APPROVAL)).handoffId, 'denied');
    await agent.watcher.evaluate(ready);
    await assert.rejects(clicking, /handoff_interrupted/);
    await assertOnlyOtherWorkRuns(agent);
  });

  test(`Puppeteer: a locator that waits in the page for ${selector} fails`, async (t) => {
    const stepper = await startStepper(proxy.wsUrl);
    const agent = await pptr(t, stepper.wsUrl);
    const clicking = startLocator(agent.page, selector);
    // It is waiting once it has sent nothing for a while.
    while (await Promise.race([stepper.stopAt(1), delay(300)])) stepper.go();
    stepper.go();
    await proxy.answer((await pause(t, agent, APPROVAL)).handoffId, 'denied');
    await agent.watcher.evaluate(ready);
    await clicking.timesOut();
    await assertOnlyOtherWorkRuns(agent);
  });
}

test('Puppeteer: a denied locator stays refused through other work and a later approval', async (t) => {
  const agent = await pptr(t);
  const { handoffId } = await pause(t, agent, APPROVAL);
  let clicking;
  await held(() => (clicking = startLocator(agent.page, '#delete')));
  await proxy.answer(handoffId, 'denied');
  await assertOnlyOtherWorkRuns(agent);
  await proxy.answer((await pause(t, agent, APPROVAL)).handoffId, 'approved');
  await agent.page.reload();
  await clicking.timesOut();
  assert.deepEqual(await agent.acts(), []);

  // Now that it has failed, the agent may ask again.
  const again = await agent.cdp.send('Handoff.raise', APPROVAL);
  const { answer } = await held(() => agent.page.locator('#delete').click());
  await proxy.answer(again.handoffId, 'approved');
  await answer;
  assert.deepEqual(await agent.acts(), ['click delete']);
});

for (const [name, start] of Object.entries({ Playwright: playwright, Puppeteer: pptr })) {
  test(`${name}: an agent that raised and waited notices nothing of a denial`, async (t) => {
    const { page, cdp, acts } = await start(t);
    const work = async () => {
      await page.waitForSelector('#other');
      await page.locator('#size').click();
      await page.keyboard.press('Escape');
      await page.locator('#other').click();
      await page.waitForSelector('#name');
    };
    await work();
    const before = await refusals();
    const { handoffId } = await cdp.send('Handoff.raise', APPROVAL);
    await Promise.all([cdp.send('Handoff.wait', { handoffId }), proxy.answer(handoffId, 'denied')]);
    await work();
    assert.equal((await acts()).filter((act) => act === 'click other').length, 2);
    assert.equal(await refusals(), before);
  });

  test(`${name}: of several tries of a goto, only the last reaches the site`, async (t) => {
    const agent = await start(t);
    const { handoffId } = await pause(t, agent);
    const url = `${site.url}/next?${name}`;
    for (const timeout of [200, 300])
      await assert.rejects(agent.page.goto(url, { timeout }), /imeout/);
    const last = track(agent.page.goto(url));
    await until(async () => (await proxy.metric('held_commands')) === 3);
    await proxy.answer(handoffId);
    await last;
    assert.equal(site.requests.filter(({ query }) => query.has(name)).length, 1);
  });

  test(`${name}: of several tries of a script, only the last runs`, async (t) => {
    const agent = await start(t);
    const submit = () => agent.page.evaluate(() => document.querySelector('#delete').click());
    await agent.page.evaluate(() => 1);
    const { handoffId } = await pause(t, agent);
    const first = await held(submit);
    await delay(200);
    const last = await held(submit);
    await proxy.answer(handoffId);
    await assert.rejects(first.answer);
    await last.answer;
    assert.deepEqual(await agent.acts(), ['click delete']);
  });
}

for (const [outcome, acts] of Object.entries({ denied: [], approved: ['click delete'] })) {
  test(`a press that the pause cuts short clicks only after a yes: ${outcome}`, async (t) => {
    const agent = await playwright(t);
    await agent.page.locator('#delete').hover();
    await agent.page.mouse.down();
    const { handoffId } = await pause(t, agent, APPROVAL);
    const { answer } = await held(() => agent.page.mouse.up());
    assert.deepEqual(await agent.acts(), []);
    await proxy.answer(handoffId, outcome);
    await (outcome === 'denied' ? assert.rejects(answer, /denied/) : answer);
    assert.deepEqual(await agent.acts(), acts);
  });
}

test('Playwright: a refused key press does not refuse the fill that came before it', async (t) => {
  const agent = await playwright(t);
  await agent.page.locator('#name').fill('Ada');
  const { handoffId } = await pause(t, agent, APPROVAL);
  const { answer } = await held(() => agent.page.keyboard.press('Enter'));
  await proxy.answer(handoffId, 'denied');
  await assert.rejects(answer, /denied/);
  await agent.page.locator('#name').fill('');
  assert.equal(await agent.page.locator('#name').inputValue(), '');
});

test('a dialog whose answer is refused is dismissed, and the page goes on', async (t) => {
  const agent = await playwright(t);
  const opening = agent.page.waitForEvent('dialog');
  const { handoffId } = await pause(t, agent, APPROVAL);
  await agent.watcher.evaluate(`setTimeout(() => (window.sure = confirm('Sure?')))`);
  const dialog = await opening;
  const { answer } = await held(() => dialog.accept());
  await proxy.answer(handoffId, 'denied');
  await assert.rejects(answer, /denied/);
  assert.equal(await agent.page.evaluate(() => window.sure), false);
});
