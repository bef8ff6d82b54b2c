// Asks for an approval inside a request handler, then takes a step at each line of its input.
import { once } from 'node:events';
import { ensureHuman, raiseHand, waitOutPauses } from 'handback';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';

const [api, proxy, site] = process.argv.slice(2);
const browser = await (api === 'playwright'
  ? chromium.connectOverCDP(proxy)
  : puppeteer.connect({ browserURL: proxy }));
const page = await (
  api === 'playwright' ? browser : await browser.createBrowserContext()
).newPage();
await page.goto(site);

async function ask(request) {
  const { outcome } = await raiseHand(page, { mode: 'approval', reason: 'r', action: 'Pay' });
  console.log(`handler: ${outcome}`);
  await request.continue();
}
if (api === 'playwright') {
  await page.route('**/pay', ask);
} else {
  await page.setRequestInterception(true);
  page.on('request', (request) =>
    request.url().endsWith('/pay') ? ask(request) : request.continue(),
  );
}
await page.locator('button').click();
await page.waitForSelector('input');
console.log('paid');

await once(process.stdin, 'data');
console.log(`ensured: ${(await ensureHuman(page, { reason: 'Mine' })).outcome}`);

page.setDefaultTimeout(500);
waitOutPauses(page);
await once(process.stdin, 'data');
await page.locator('button').click();
console.log('clicked');
process.exit();
