// Times wall detection as its callers see it, beside the cost of one trivial evaluation.
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { runHandback, startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { startSite } from '../tests/support/site.mjs';
import { SIGN_IN } from '../tests/support/wall-pages.mjs';

const RUNS = 21;

/** Ten elements, one of them an empty box that could hide a closed shadow root. */
const CARD = `<article><div style="height:30px"></div><h2><a href="#">Ferry</a></h2>
  <p>Leaves at <b>nine</b>, back by <i>dark</i>.</p><ul><li>Deck</li><li>Cabin</li></ul></article>`;
const ROW = '<tr><td>Seat</td><td><input name="seat"></td><td>Free</td></tr>';

const site = await startSite({ '/advert': CARD });
const PAGES = {
  'sign-in form': SIGN_IN,
  '1,500 elements, 2 cross-site frames':
    `<iframe src="${site.crossUrl}/advert"></iframe>`.repeat(2) + CARD.repeat(150),
  '50,000 elements': CARD.repeat(5000) + SIGN_IN,
  '50,000 elements, 10,000 of them inputs': `<table>${ROW.repeat(10_000)}</table>`,
};

/** @param {() => Promise<unknown>} work */
async function time(work) {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    const began = performance.now();
    await work();
    times.push(performance.now() - began);
  }
  times.sort((a, b) => a - b);
  return { median: times[RUNS >> 1], worst: times[RUNS - 1] };
}

try {
  const proxy = await startHandback({ upstream: await startChromium() });
  const cdp = await connectCdp(proxy.wsUrl);
  console.log('| page | `Handoff.detect` | slowest | in evaluations | `handback detect` |');
  console.log('|---|--:|--:|--:|--:|');
  for (const [name, html] of Object.entries(PAGES)) {
    site.routes['/'] = `<!doctype html>${html}`;
    const page = await cdp.newPage(site.url);
    await page.evaluate('new Promise((done) => setTimeout(() => requestIdleCallback(done), 500))');
    const baseline = await time(() => page.evaluate('1'));
    const { median, worst } = await time(() => page.send('Handoff.detect'));
    const command = await time(() => runHandback(['detect', '--cdp', proxy.agentUrl]));
    const [detect, slowest, whole] = [median, worst, command.median].map((ms) => ms.toFixed(0));
    const ratio = (median / baseline.median).toFixed(0);
    console.log(`| ${name} | ${detect} ms | ${slowest} ms | ${ratio}× | ${whole} ms |`);
    await page.close();
  }
} finally {
  await stopAll();
}
