// Times a page of 200 requests under 100 and 1,000 rules, beside the same with no policy, and how
// soon a held request is on the dashboard's feed.
import { parseArgs } from 'node:util';
import { PNG } from 'pngjs';
import { openSocket } from '../tests/support/cdp.mjs';
import { post, startGuarded, startShop } from '../tests/support/guarded.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { nextMessage } from './clock.mjs';
import { cpuMs, percentile, printTable } from './figures.mjs';

const REQUESTS = 200;
const { values: options } = parseArgs({
  options: {
    runs: { type: 'string', default: '41' },
    rules: { type: 'string', default: '100,1000' },
  },
});
const runs = Number(options.runs);
const WARM_UP = Math.ceil(runs / 15);

const PICTURE = PNG.sync.write(new PNG({ width: 8, height: 8 }));
const images = Array.from({ length: REQUESTS }, (_, n) => `<img src="/image?${n}">`).join('');
const shop = await startShop({
  '/page': `<!doctype html>${images}`,
  '/image'(_, response) {
    response.setHeader('content-type', 'image/png').setHeader('cache-control', 'no-store');
    response.end(PICTURE);
  },
});

/** Half name a host each, which lengthens the browser's list. Half name the shop, and must be read. */
function rules(count) {
  const rule = (_, n) => {
    const url = `${n % 2 ? `https://site${n}.example` : shop.url}/orders/*/action${n}`;
    return { name: `rule-${n}`, request: { method: 'POST', url }, then: 'ask' };
  };
  return [...Array.from({ length: count - shop.rules.length }, rule), ...shop.rules];
}

/** As the page times its own load. The agent listens to the network, as Playwright does. */
async function load({ agent, page, proxy }, origin) {
  const [cpu, loaded] = [cpuMs(proxy.pid), nextMessage(agent.socket, 'Page.loadEventFired')];
  await page.send('Page.navigate', { url: `${origin}/page` });
  await loaded;
  const ms = await page.evaluate(`performance.getEntriesByType('navigation')[0].loadEventStart`);
  agent.raw.length = agent.messages.length = 0;
  return { ms, cpu: cpuMs(proxy.pid) - cpu };
}

async function timeAsks({ proxy, page }) {
  const headers = { authorization: `Bearer ${proxy.operatorToken}` };
  const feed = await openSocket(`${proxy.humanUrl.replace('http', 'ws')}/api/events`, { headers });
  await page.goto(shop.url);
  const times = [];
  for (let run = 0; run < runs; run++) {
    const [began, shown] = [performance.now(), nextMessage(feed, `ask${run}x`)];
    const paying = post(page, `/pay?ask${run}x`);
    await shown;
    times.push(performance.now() - began);
    await proxy.rule('approved');
    await paying;
  }
  return times;
}

try {
  const setups = [];
  for (const count of [0, ...options.rules.split(',').map(Number)]) {
    const proxy = await startGuarded(count ? rules(count) : undefined);
    const agent = await proxy.connect();
    const page = await agent.newPage();
    await Promise.all([page.send('Page.enable'), page.send('Network.enable')]);
    setups.push({ count, proxy, agent, page });
  }
  const rows = [];
  for (const [host, origin] of [
    ['no rule names', shop.crossUrl],
    ['gated', shop.url],
  ]) {
    const loads = setups.map(() => []);
    for (let run = 0; run < WARM_UP + runs; run++) {
      for (const step of setups.keys()) {
        const at = (run + step) % setups.length;
        loads[at].push(await load(setups[at], origin));
      }
    }
    const median = (at, field) =>
      percentile(
        loads[at].slice(WARM_UP).map((one) => one[field]),
        0.5,
      );
    for (const [at, { count }] of setups.entries()) {
      const ms = median(at, 'ms');
      rows.push([host, count, ms, ms / median(0, 'ms'), median(at, 'cpu')]);
    }
  }
  printTable(['host', 'rules', 'load, ms', 'against no policy', "handback's CPU, ms"], rows);
  const asks = [];
  for (const setup of setups.slice(1)) {
    const times = await timeAsks(setup);
    asks.push([setup.count, percentile(times, 0.5), percentile(times, 0.95)]);
  }
  printTable(['rules', 'from fetch() to the feed, ms', 'p95, ms'], asks);
} finally {
  await stopAll();
}
