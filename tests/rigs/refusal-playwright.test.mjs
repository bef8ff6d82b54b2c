// Playwright's actions, denied at each of their commands.
import test from 'node:test';
import { chromium } from 'playwright-core';
import { denyAtEachStep, proxy } from '../support/denying.mjs';
import { startStepper } from '../support/stepping.mjs';

const file = { name: 'a.txt', mimeType: 'text/plain', buffer: Buffer.from('a') };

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
