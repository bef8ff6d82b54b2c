// What one sidecar uses, for the resource requests in k8s/: beside an idle agent, and while a person
// watches a page that never stops scrolling.
import { setTimeout as delay } from 'node:timers/promises';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { openSeat } from '../tests/support/seat.mjs';
import { startSite } from '../tests/support/site.mjs';
import { cpuMs, megabytes, printTable } from './figures.mjs';

const SECONDS = 5;
const lines = Array.from(
  { length: 3000 },
  (_, n) => `<p>${`Entry ${n * 7919} of the ledger. `.repeat(5)}`,
);

try {
  const site = await startSite({ '/': lines.join('') });
  const proxy = await startHandback({
    upstream: await startChromium({ args: ['--window-size=1280,800'] }),
  });
  const page = await (await connectCdp(proxy.wsUrl)).newPage(site.url);
  async function measure(state) {
    const before = cpuMs(proxy.pid);
    await delay(SECONDS * 1000);
    return [state, (cpuMs(proxy.pid) - before) / SECONDS, megabytes(proxy.pid, 'VmHWM')];
  }
  const idle = await measure('An idle agent');
  await page.evaluate('setInterval(() => scrollBy(0, 9), 16)');
  const { url } = await page.send('Handoff.raise', { reason: 'Measuring' });
  await (await openSeat(url)).pictured();
  printTable(
    ['One sidecar', 'CPU (millicores)', 'Peak memory (MB)'],
    [idle, await measure('A takeover, scrolling')],
  );
} finally {
  await stopAll();
}
