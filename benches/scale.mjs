// What a handoff costs at the usual size, and with ten times the tabs, frames, connections or pixels.
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { openSeat } from '../tests/support/seat.mjs';
import { startSite } from '../tests/support/site.mjs';
import { megabytes, percentile, printTable } from './figures.mjs';

const USUAL = { tabs: 3, frames: 3, connections: 20, width: 1280, height: 720 };
const SIZES = {
  usual: {},
  '30 tabs': { tabs: 30 },
  '30 frames': { frames: 30 },
  '200 connections': { connections: 200 },
  '4048x2276 pixels': { width: 4048, height: 2276 },
};

async function measure({ tabs, frames, connections, width, height }) {
  const site = await startSite({
    '/': () =>
      `<input autofocus>${`<iframe src="${site.crossUrl}/frame"></iframe>`.repeat(frames)}`,
    '/frame': '<p>Some words <input>',
  });
  const proxy = await startHandback({ upstream: await startChromium() });
  const agents = [];
  while (agents.length < connections) agents.push(await connectCdp(proxy.wsUrl));
  for (let tab = 1; tab < tabs; tab++) await agents[0].newPage(`${site.url}/frame`);
  const page = await agents[0].newPage(site.url);
  const metrics = { width, height, deviceScaleFactor: 1, mobile: false };
  await page.send('Emulation.setDeviceMetricsOverride', metrics);
  const rounds = [];
  while (rounds.length < 9) {
    const marks = [performance.now()];
    const mark = (value) => (marks.push(performance.now()), value);
    const { json } = mark(await proxy.agent.post('/handoffs', { reason: 'Scale' }));
    const seat = await openSeat(json.url);
    await new Promise((drawn) =>
      seat.socket.on('message', (data, isBinary) => isBinary && data.length > 64 && drawn()),
    );
    mark();
    mark(await proxy.answer(json.handoffId));
    rounds.push(marks.slice(1).map((time, at) => time - marks[at]));
  }
  const median = (at) =>
    percentile(
      rounds.map((round) => round[at]),
      0.5,
    );
  return [median(0), median(1), median(2), megabytes(proxy.pid, 'VmHWM')];
}

const rows = [];
for (const [name, size] of Object.entries(SIZES)) {
  rows.push([name, ...(await measure({ ...USUAL, ...size }).finally(stopAll))]);
}
const overUsual = (row) => row.slice(1).map((value, at) => value / rows[0][at + 1]);
const header = ['raise', 'first picture', 'hand back', 'peak memory'];
printTable(['ms and MB', ...header], rows);
printTable(
  ['over usual', ...header],
  rows.slice(1).map((row) => [row[0], ...overUsual(row)]),
);
