// Pauses each action at each of its commands in turn, on a new page, and denies. Nothing may reach
// the page from then on, and the agent's next work must.
import assert from 'node:assert/strict';
import test from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { startSite, within } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { FORM, startStepper } from '../support/stepping.mjs';

const { proxy, direct } = await startRig();
const site = await startSite({
  '/': FORM,
  // The page in the frame is another site's, so it reports by message.
  '/framed': (request) => `${FORM}<iframe src="${request.query.get('at')}/frame"></iframe>
    <script>onmessage = ({ data }) => acts.push(data)</script>`,
  '/frame': `<button id=pay onclick="top.postMessage('click pay', '*')">Pay</button>
    <input id=card oninput="top.postMessage('input card', '*')">`,
});
/** How long a Puppeteer locator goes on trying after the denial. */
const TRYING_MS = 600;
const file = { name: 'a.txt', mimeType: 'text/plain', buffer: Buffer.from('a') };
let pages = 0;

async function denyAtEachStep(t, stepper, newPage, action, path = '/') {
  const refusedAt = [];
  for (let step = 1; ; step++) {
    const page = await newPage();
    const url = `${site.url}${path}?at=${site.crossUrl}&page=${++pages}`;
    await page.goto(url);
    const { targetInfos } = await direct.send('Target.getTargets');
    const { targetId } = targetInfos.find((target) => target.url === url);
    const watcher = await direct.attach(targetId);
    const stopped = stepper.stopAt(step);
    const timeout = new AbortController();
    const failed = action(page, { signal: timeout.signal }).then(
      () => false,
      () => true,
    );
    const method = await Promise.race([stopped, failed.then(() => undefined)]);
    if (!method) {
      stepper.go();
      assert.equal(await failed, false, 'it works when nothing pauses it');
      await page.close();
      break;
    }
    const body = { targetId, reason: 'May it?', mode: 'approval', action: 'Do it' };
    const { handoffId } = (await proxy.operator.post('/api/handoffs', body)).json;
    const before = await watcher.evaluate('acts');
    stepper.go();
    await proxy.answer(handoffId, 'denied');
    setTimeout(() => timeout.abort(), TRYING_MS);
    const where = `at command ${step}, ${method}`;
    if (await within(failed, `the action to end ${where}`)) refusedAt.push(step);
    else assert.notDeepEqual(before, [], `neither done nor failed ${where}`);

    // Puppeteer takes its button for pressed if the release fails.
    await page.mouse.reset?.();
    await page.locator('#other').click();
    assert.equal(await page.title(), 'Form');
    const after = await watcher.evaluate('acts');
    const isKnown = (act, at) => before[at] === act;
    const news = after.filter((act, at) => !isKnown(act, at));
    assert.deepEqual(news, ['click other'], where);
    await page.close();
  }
  assert.ok(refusedAt.length > 0);
  t.diagnostic(`refused at commands ${refusedAt}`);
}

for (const [name, action, path] of [
  ['click', (page) => page.locator('#delete').click()],
  ['forced click', (page) => page.locator('#below').click({ force: true })],
  ['slow double click', (page) => page.locator('#delete').dblclick({ delay: 20 })],
  ['click in a frame', (page) => page.frameLocator('iframe').locator('#pay').click(), '/framed'],
  ['fill in a frame', (page) => page.frameLocator('iframe').locator('#card').fill('4'), '/framed'],
  ['fill', (page) => page.locator('#name').fill('Ada')],
  ['check', (page) => page.locator('#agree').check()],
  ['press', (page) => page.locator('#delete').press('Enter')],
  ['pressSequentially', (page) => page.locator('#name').pressSequentially('ab')],
  ['selectOption', (page) => page.locator('#size').selectOption('L')],
  ['setInputFiles', (page) => page.locator('#file').setInputFiles(file)],
  ['dispatchEvent', (page) => page.locator('#delete').dispatchEvent('click')],
  ['click on a handle', async (page) => (await page.$('#below')).click()],
  ['fill on a handle', async (page) => (await page.waitForSelector('#name')).fill('Ada')],
  ['handle in a frame', async (page) => (await page.frames()[1].$('#pay')).click(), '/framed'],
  ['evaluate', (page) => page.locator('#delete').evaluate((button) => button.click())],
]) {
  test(`Playwright: ${name}`, async (t) => {
    const stepper = await startStepper(proxy.wsUrl);
    const browser = await chromium.connectOverCDP(stepper.wsUrl);
    t.after(() => browser.close());
    const context = await browser.newContext();
    await denyAtEachStep(t, stepper, () => context.newPage(), action, path);
  });
}

for (const [name, action] of [
  ['locator click', (page, options) => page.locator('#delete').click(options)],
  [
    'locator click on what must be visible and scrolled to',
    (page, options) => page.locator('#below').setVisibility('visible').click(options),
  ],
  ['locator by role', (page, options) => page.locator('::-p-aria(Delete)').click(options)],
  ['locator fill', (page, options) => page.locator('#name').fill('ab', options)],
  ['locator select', (page, options) => page.locator('#size').fill('L', options)],
  ['page.click', (page) => page.click('#below')],
]) {
  test(`Puppeteer: ${name}`, async (t) => {
    const stepper = await startStepper(proxy.wsUrl);
    const browser = await puppeteer.connect({ browserWSEndpoint: stepper.wsUrl });
    const context = await browser.createBrowserContext();
    t.after(() => context.close().then(() => browser.disconnect()));
    await denyAtEachStep(t, stepper, () => context.newPage(), action);
  });
}
