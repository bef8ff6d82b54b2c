// Times what the proxy costs an agent.
//   node benches/relay.mjs [wire] [playwright] [raise] [neighbour]
import { setTimeout as delay } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { HANDBACK_BIN, startHandback } from '../tests/support/handback.mjs';
import { runProcess, startProcess, stopAll } from '../tests/support/processes.mjs';
import { openSeat } from '../tests/support/seat.mjs';
import { startSite } from '../tests/support/site.mjs';
import { megabytes, percentile, printTable } from './figures.mjs';
import { html } from './picture/pages.mjs';
import { startNginx } from './relay/nginx.mjs';

const LOAD = HANDBACK_BIN.replace(/handback$/, 'examples/load');

/** The median of each contender, run in turns so that a slow spell falls on all of them. */
async function race(rounds, contenders, measure) {
  const times = contenders.map(() => []);
  for (let round = -1; round < rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const index = (turn + round + 1) % contenders.length;
      const time = await measure(contenders[index]);
      if (round >= 0) times[index].push(time);
    }
  }
  return times.map((list) => percentile(list, 0.5));
}

async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Title, workload, connections, commands on each, and messages timed for each command. */
const WORKLOADS = [
  ['command round trip', 'ping', 1, 2000, 1],
  ['2 MiB reply', 'large', 1, 40, 1],
  ['500-byte event in a flood', 'flood', 1, 20, 10_000],
  ['command, 200 connections', 'ping', 200, 50, 1],
];

/** For each workload, its title and the microseconds that a message takes on each route. */
async function load(routes) {
  const rows = [];
  for (const [title, workload, connections, commands, messages] of WORKLOADS) {
    const times = await race(7, routes, async (address) => {
      const args = ['agents', address, workload, connections, commands];
      const { code, stdout, stderr } = await runProcess(LOAD, args);
      if (code !== 0) throw new Error(stderr);
      return (stdout * 1e6) / connections / commands / messages;
    });
    rows.push([title, ...times]);
  }
  return rows;
}

const startStandIn = async (port) =>
  (await startProcess(LOAD, ['browser', `127.0.0.1:${port}`]).output(/listening on (\S+)\n/))[1];

/** Raises a takeover of a new tab, and seats a person. */
async function startTakeover(proxy, address) {
  const page = await (await connectCdp(proxy.wsUrl)).newPage(address, { isolated: true });
  const { url } = await page.send('Handoff.raise', { reason: 'The site wants a password' });
  const seat = await openSeat(url);
  await seat.pictured();
  return seat;
}

const BENCHES = {
  async wire() {
    const direct = await startStandIn(0);
    const proxy = await startHandback({ upstream: `ws://${direct}` });
    const memory = () => megabytes(proxy.pid, 'VmRSS');
    const idle = memory();
    const tuned = await startNginx(direct, 'proxy_buffer_size 64k; proxy_buffers 4 64k;');
    const rows = await load([direct, await startNginx(direct), tuned, new URL(proxy.wsUrl).host]);
    printTable(
      ['µs each', 'direct', 'nginx', 'nginx, 64k', 'handback', 'over nginx', 'over 64k'],
      rows.map((row) => [...row, row[4] / row[2], row[4] / row[3]]),
    );
    const url = `${proxy.wsUrl}/devtools/browser/ping`;
    await Promise.all(Array.from({ length: 200 }, () => connectCdp(url)));
    printTable(['memory (MB)', 'idle', '200 connections'], [['handback', idle, memory()]]);
  },

  /** Another agent's commands, while a person watches a page scroll. */
  async neighbour() {
    const scroll = `<script>move('scroll', 4000)</script>`;
    const site = await startSite({ '/': html('text') + scroll });
    const browser = await startChromium();
    const proxy = await startHandback({ upstream: browser });
    const agents = await Promise.all([browser, proxy].map(({ wsUrl }) => connectCdp(wsUrl)));
    const time = async (title) => {
      const command = (agent) => milliseconds(() => agent.send('Browser.getVersion'));
      const [direct, through] = await race(400, agents, command);
      return [title, direct, through, through - direct];
    };
    const rows = [await time('no handoff')];
    await startTakeover(proxy, site.url);
    rows.push(await time('during a takeover'));
    printTable(["another agent's command (ms)", 'direct', 'handback', 'added'], rows);
  },

  async playwright() {
    const rows = Array.from({ length: 300 }, (_, at) => `<tr><td>Order ${at}<td>${at * 7}`);
    const site = await startSite({
      '/': '<form action=/orders><input name=user><input name=query><button>Go</button></form>',
      '/orders': `<table>${rows.join('')}</table>`,
    });
    const browser = await startChromium();
    const proxy = await startHandback({ upstream: browser });
    const times = await race(21, [browser.url, proxy.agentUrl], (address) =>
      milliseconds(async () => {
        const agent = await chromium.connectOverCDP(address);
        const [page] = agent.contexts()[0].pages();
        for (let visit = 0; visit < 2; visit++) {
          await page.goto(site.url);
          await page.fill('[name=user]', 'agent');
          await page.locator('[name=query]').pressSequentially('open orders');
          await page.click('button');
          for (let row = 0; row < 20; row++) await page.locator('tr').nth(row).innerText();
          await page.content();
          await page.screenshot();
        }
        await agent.close();
      }),
    );
    printTable(
      ['ms', 'direct', 'handback', 'ratio'],
      [['a Playwright script', ...times, times[1] / times[0]]],
    );
  },

  async raise() {
    const proxy = await startHandback({ upstream: await startChromium() });
    const page = await (await connectCdp(proxy.wsUrl)).newPage('data:text/html,<input>');
    const options = { reason: 'The site wants a code', targetId: page.targetId };
    const rows = [];
    for (const [title, raise] of [
      ['Handoff.raise', () => page.send('Handoff.raise', options)],
      ['POST /handoffs', async () => (await proxy.agent.post('/handoffs', options)).json],
    ]) {
      const times = [];
      for (let round = 0; round < 40; round++) {
        await delay(30);
        let record;
        times.push(await milliseconds(async () => (record = await raise())));
        await proxy.answer(record.handoffId);
      }
      rows.push([title, times[0], percentile(times, 0.5), percentile(times, 0.95)]);
    }
    printTable(['raise to link (ms)', 'first', 'p50', 'p95'], rows);
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHES);
for (const name of names) {
  if (!BENCHES[name]) throw new Error(`${name} is none of ${Object.keys(BENCHES).join(', ')}`);
  await BENCHES[name]().finally(stopAll);
}
