// Times the live view beside the baseline, from the pixels of a second Chromium.
//   node benches/picture.mjs [--link slow-4g] [--pages signin,text] [--size 1280x720]
//                            [--scenes keys,scroll] [--no-baseline] [--tls]
//                            [--browser-link hosted] [--touch] [--rounds 1]
import { parseArgs } from 'node:util';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { startSite } from '../tests/support/site.mjs';
import { makeCertificate, startTlsFront } from '../tests/support/upstream.mjs';
import { mean, megabytes, percentile, printTable } from './figures.mjs';
import { startBaseline } from './picture/baseline.mjs';
import { PAGES, html } from './picture/pages.mjs';
import { openPhone } from './picture/phone.mjs';
import { SCENES } from './picture/scenes.mjs';
import { LINKS, shape } from './picture/shaper.mjs';

const FIGURES = {
  key50: 'key to picture, p50 (ms)',
  key95: 'key to picture, p95 (ms)',
  click: 'click to picture, p50 (ms)',
  first: 'link opened to first picture (ms)',
  entry: 'a whole code entry (kB)',
  idle: 'idle with a caret (kB/s)',
  spinner: 'age of the picture, spinner (ms)',
  scroll: 'age of the picture, scrolling (ms)',
  fps: 'frames a second, scrolling',
  frame: 'time for a frame, scrolling (ms)',
  recovery: 'from the fall until the age is normal (ms)',
  fallenAge: 'age of the picture, scrolling after the fall (ms)',
  fallenKey95: 'key to picture, p95, fallen and back (ms)',
  psnr: 'PSNR 1 s after the first picture (dB)',
  scrolledPsnr: 'PSNR 1 s after scrolling (dB)',
  cpu: 'share of a core while typing (%)',
  memory: 'peak memory (MB)',
};

const { values: options } = parseArgs({
  options: {
    link: { type: 'string', default: 'slow-4g' },
    pages: { type: 'string', default: PAGES.slice(0, 4).join() },
    scenes: { type: 'string', default: Object.keys(SCENES).join() },
    size: { type: 'string', default: '1280x720' },
    'browser-link': { type: 'string', default: 'loopback' },
    rounds: { type: 'string', default: '1' },
    tls: { type: 'boolean' },
    touch: { type: 'boolean' },
    'no-baseline': { type: 'boolean' },
  },
});
const [pages, scenes] = [options.pages.split(','), options.scenes.split(',')];
const [width, height] = options.size.split('x').map(Number);
for (const [given, known] of [
  [[options.link, options['browser-link']], Object.keys(LINKS)],
  [pages, PAGES],
  [scenes, Object.keys(SCENES)],
]) {
  const unknown = given.find((name) => !known.includes(name));
  if (unknown) throw new Error(`${unknown} is none of ${known.join(', ')}`);
}

const site = await startSite(Object.fromEntries(PAGES.map((name) => [`/${name}`, html(name)])));
const [browser, phoneBrowser] = await Promise.all([
  startChromium(),
  startChromium({ args: ['--ignore-certificate-errors'] }),
]);
const [direct, phones] = await Promise.all([browser, phoneBrowser].map((b) => connectCdp(b.wsUrl)));
const upstream = await shape(browser.url, LINKS[options['browser-link']]);

/** Puts the same TLS in front of either server. */
async function secured(url) {
  const front = new URL(url);
  front.port = (await startTlsFront(front.port, makeCertificate())).port;
  front.protocol = 'https:';
  return front.href;
}

/** Raises a handoff as a connected agent does, on a fresh proxy. */
async function startTakeover(targetId) {
  const proxy = await startHandback({ upstream });
  const agent = await (await connectCdp(proxy.wsUrl)).attach(targetId);
  const { url } = await agent.send('Handoff.raise', { reason: 'The site wants a code' });
  return { url, pid: proxy.pid, stop: proxy.stop };
}

async function measure(name, isBaseline) {
  const page = await direct.newPage();
  const screen = { width, height, deviceScaleFactor: 1, mobile: false };
  await page.send('Emulation.setDeviceMetricsOverride', screen);
  await page.send('Emulation.setFocusEmulationEnabled', { enabled: true });
  await page.goto(`${site.url}/${name}`);
  await page.send('Page.captureScreenshot');
  const server = await (isBaseline
    ? startBaseline(new URL(upstream.url), page.targetId)
    : startTakeover(page.targetId));
  const link = await shape(
    options.tls ? await secured(server.url) : server.url,
    LINKS[options.link],
  );
  const phone = await openPhone(phones, link.url, options.touch);
  const rig = { phone, page, link, isBaseline, pid: server.pid ?? process.pid };
  const figures = {};
  for (const [scene, play] of Object.entries(SCENES)) {
    if (scene === 'open' || scenes.includes(scene)) Object.assign(figures, await play(rig));
  }
  if (isBaseline) delete figures.cpu;
  else figures.memory = megabytes(server.pid, 'VmHWM');
  await phone.close();
  await Promise.all([link.stop(), server.stop()]);
  await page.close();
  return figures;
}

function medians(rounds) {
  const median = (figure) =>
    percentile(
      rounds.map((round) => round[figure]),
      0.5,
    );
  return Object.fromEntries(Object.keys(rounds[0]).map((figure) => [figure, median(figure)]));
}

try {
  const results = [];
  for (const name of pages) {
    const [baseline, handback] = [[], []];
    for (let round = 0; round < options.rounds; round++) {
      baseline.push(options['no-baseline'] ? {} : await measure(name, true));
      handback.push(await measure(name, false));
    }
    results.push({ baseline: medians(baseline), handback: medians(handback) });
  }
  const round = (value) => Number(value.toPrecision(3));
  const rows = Object.entries(FIGURES)
    .filter(([figure]) => results[0].handback[figure] >= 0)
    .map(([figure, title]) => {
      const pairs = results.map(({ handback, baseline }) => [handback[figure], baseline[figure]]);
      const cells = pairs.map((pair) => pair.filter(Number.isFinite).map(round).join(' / '));
      const ratio = mean(pairs.map(([ours]) => ours)) / mean(pairs.map(([, theirs]) => theirs));
      return [title, ...cells, ratio || ''];
    });
  printTable([`${options.link}, ${options.size}: handback / baseline`, ...pages, 'ratio'], rows);
} finally {
  await stopAll();
}
