// Times a Playwright script on a hosted browser, through handback and direct.
//   node benches/far.mjs [--rounds 5]
import { parseArgs } from 'node:util';
import { chromium } from 'playwright-core';
import { startChromium } from '../tests/support/chromium.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { startSite } from '../tests/support/site.mjs';
import { percentile, printTable } from './figures.mjs';
import { LINKS, shape } from './picture/shaper.mjs';

const { values: options } = parseArgs({ options: { rounds: { type: 'string', default: '5' } } });

function table(rows) {
  const row = (at) => `<tr><td><a href="/orders/${at}">Order ${(at * 7919) % 100_003}</a>
    <td>${new Date(at * 9e8).toDateString()}<td>${((at * 3571) % 9973) / 100} EUR
    <td><input type=checkbox aria-label="Select order ${at}"><td><button>Refund</button>`;
  return `<!doctype html><table>${Array.from({ length: rows }, (_, at) => row(at)).join('')}</table>`;
}

/** Loads the page and reads it in the three ways that agents do. */
async function script(address, page) {
  const browser = await chromium.connectOverCDP(address);
  const tab = await browser.contexts()[0].newPage();
  await tab.goto(page);
  const cdp = await tab.context().newCDPSession(tab);
  await cdp.send('DOMSnapshot.captureSnapshot', { computedStyles: ['display', 'visibility'] });
  await cdp.send('Accessibility.getFullAXTree');
  await tab.content();
  await tab.close();
  await browser.close();
}

async function compare(page, direct, through) {
  const runs = [[], []];
  for (let round = 0; round < Number(options.rounds); round++) {
    for (const [at, { url, bytes }] of [direct, through].entries()) {
      const before = { ms: performance.now(), bytes: bytes() };
      await script(url, page);
      runs[at].push({ ms: performance.now() - before.ms, bytes: bytes() - before.bytes });
    }
  }
  const median = (at, figure) =>
    percentile(
      runs[at].map((run) => run[figure]),
      0.5,
    );
  const ratio = (figure) => median(1, figure) / median(0, figure) || '';
  return [median(0, 'ms'), ratio('ms'), median(0, 'bytes') / 1000 || '', ratio('bytes')];
}

try {
  const [browser, site] = await Promise.all([
    startChromium(),
    startSite({ '/20': table(20), '/400': table(400) }),
  ]);
  const direct = await shape(browser.wsUrl, LINKS.hosted);
  const farBrowser = await shape(browser.wsUrl, LINKS.hosted);
  const beside = await startHandback({ upstream: browser.wsUrl });
  const cases = {
    'far browser': [
      direct,
      { ...farBrowser, url: (await startHandback({ upstream: farBrowser.url })).wsUrl },
    ],
    'far agent': [direct, await shape(beside.wsUrl, LINKS.hosted)],
    'both near': [await shape(browser.wsUrl, null), await shape(beside.wsUrl, null)],
  };
  const rows = [];
  for (const [name, ways] of Object.entries(cases)) {
    for (const size of [20, 400]) {
      rows.push([`${name}, ${size} rows`, ...(await compare(`${site.url}/${size}`, ...ways))]);
    }
  }
  printTable(
    ['40 ms, 20 Mbit/s', 'direct (ms)', 'over direct', 'direct (kB)', 'over direct'],
    rows,
  );
} finally {
  await stopAll();
}
