// Puppeteer's actions, denied at each of their commands.
import test from 'node:test';
import puppeteer from 'puppeteer-core';
import { denyAtEachStep, proxy } from '../support/denying.mjs';
import { startStepper } from '../support/stepping.mjs';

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
