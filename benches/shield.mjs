// Times what 1,024 secrets cost: relaying beside a handback with none, a key, and memory.
import { randomBytes, randomInt } from 'node:crypto';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { HANDBACK_BIN, startHandback } from '../tests/support/handback.mjs';
import { runProcess, startProcess, stopAll } from '../tests/support/processes.mjs';
import { openSeat } from '../tests/support/seat.mjs';
import { startSite } from '../tests/support/site.mjs';
import { until } from '../tests/support/until.mjs';
import { cpuMs, megabytes, percentile, printTable } from './figures.mjs';

const LOAD = HANDBACK_BIN.replace(/handback$/, 'examples/load');
const SECRETS = 1024;
const KEYS = 100;

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const letters = (first, choices, count) =>
  times(count, () => String.fromCodePoint(first + randomInt(choices))).join('');
const WORDS = `about after again answer because before between change country different every family
  follow great house important large letter little mother number other people picture place point
  right school should small sound spell still study their there thing think three under water where
  which world would write`.split(/\s+/);
const word = () => WORDS[randomInt(WORDS.length)];
const SCRIPTS = [
  () => `${randomBytes(9).toString('base64')}!7`,
  () => `${times(3, word).join('-')}${randomInt(100)}`,
  () => `4${letters(0x30, 10, 15)}`,
  () => `${letters(0x430, 32, 10)}7${letters(0x410, 32, 2)}`,
  () => `${letters(0x3b1, 17, 10)}#42`,
  () => `${letters(0x627, 20, 10)}42`,
  () => `${letters(0x4e00, 3000, 8)}42`,
  () => `Pä55-${letters(0x61, 26, 8)}€`,
];

const site = await startSite({
  '/': `<body style="margin: 0"><input type=password style="display: block; height: 40px"
    onpaste="value = event.clipboardData.getData('text'); return false"
    onkeydown="if (event.key === 'Enter') { sent++; value = '' }">
    <textarea placeholder="Private key" style="height: 40px"></textarea><script>sent = 0</script>`,
  '/text': `<p>${times(3000, word).join(' ')}`,
});

/** handback's processor time and the time on the clock, in milliseconds. */
async function cost(proxy, work) {
  const [cpu, start] = [cpuMs(proxy.pid), performance.now()];
  await work();
  return { clock: performance.now() - start, cpu: cpuMs(proxy.pid) - cpu };
}

/** A person submits the secrets one by one, types some more, and edits a long paste. */
async function enterSecrets(proxy, browser) {
  const agent = await connectCdp(proxy.wsUrl);
  const page = await agent.newPage(site.url, { isolated: true });
  const spy = await (await connectCdp(browser.wsUrl)).attach(page.targetId);
  const seat = await openSeat((await page.send('Handoff.raise', { reason: 'Sign in' })).url);
  await seat.pictured();
  seat.click(40, 20);
  const secrets = times(SECRETS, (at) => SCRIPTS[at % SCRIPTS.length]());
  for (const [at, text] of secrets.entries()) {
    seat.send('paste', { seq: ++seat.seq, text });
    seat.key('Enter');
    if (at % 16 === 15) await until(async () => (await spy.evaluate('sent')) === at + 1, 'Enter');
  }
  const hasLength = (field, length) =>
    until(() => spy.evaluate(`document.querySelector('${field}').value.length === ${length}`));
  const type = (field, from) => async () => {
    for (let typed = 1; typed <= KEYS; typed++) {
      seat.key(letters(0x61, 26, 1));
      if (typed % 20 === 0) await hasLength(field, from + typed);
    }
  };
  const short = await cost(proxy, type('input', 0));
  seat.click(40, 65);
  seat.type(randomBytes(6144).toString('base64'));
  await hasLength('textarea', 8192);
  seat.key('Home', 'press', { modifiers: 2 });
  const long = await cost(proxy, type('textarea', 8192));
  await seat.answer();
  const read = await (await agent.newPage()).evaluate(JSON.stringify(secrets));
  const missed = secrets.filter((_, at) => read[at] !== '[redacted]');
  if (missed.length) throw new Error(`the shield missed ${missed.length}, such as ${missed[0]}`);
  await page.close();
  return [
    ['in a password', short.cpu / KEYS],
    ['at the start of an 8 kB paste', long.cpu / KEYS],
  ];
}

/** Medians for both proxies, measured in turns so that a slow spell falls on both. */
async function compare(title, proxies, work, rounds = 15) {
  const costs = [[], []];
  for (let round = -1; round < rounds; round++) {
    for (const at of round % 2 ? [0, 1] : [1, 0]) {
      const spent = await cost(proxies[at], () => work(at));
      if (round >= 0) costs[at].push(spent);
    }
  }
  const medians = (kind) =>
    costs.map((list) =>
      percentile(
        list.map((one) => one[kind]),
        0.5,
      ),
    );
  const [clock, cpu] = [medians('clock'), medians('cpu')];
  return [title, ...clock, clock[1] / clock[0], ...cpu, cpu[1] / cpu[0]];
}

const HEADER = ['none', `${SECRETS} secrets`, 'ratio', 'processor, none', 'secrets', 'ratio'];

async function fromChromium(proxies) {
  const agents = await Promise.all(proxies.map((proxy) => connectCdp(proxy.wsUrl)));
  const pages = await Promise.all(
    agents.map((agent) => agent.newPage(`${site.url}/text`, { isolated: true })),
  );
  const texts = {
    english: times(160_000, word).join(' '),
    russian: times(25_000, () => letters(0x430, 32, 6)).join(' '),
    chinese: letters(0x4e00, 3000, 170_000),
  };
  for (const page of pages) {
    await page.send('Runtime.enable');
    await page.evaluate(`void (texts = ${JSON.stringify(texts)})`);
  }
  const repeat = (count, send) => async (at) => {
    for (let done = 0; done < count; done++) await send(pages[at]);
    agents[at].raw.length = agents[at].messages.length = 0;
  };
  const flood = `for (let at = 0; at < 2000; at++) console.log(texts.english.substr(at * 200, 200)); console.clear()`;
  const rows = [];
  for (const [title, work] of [
    ['200 small commands', repeat(200, (page) => page.evaluate('1 + 1'))],
    ['a flood of 2,000 events', repeat(1, (page) => page.evaluate(flood))],
    ['3 screenshots', repeat(3, (page) => page.send('Page.captureScreenshot'))],
    ...Object.keys(texts).map((name) => [
      `3 MB of ${name[0].toUpperCase()}${name.slice(1)}`,
      repeat(3, (page) => page.evaluate(`texts.${name}`)),
    ]),
  ]) {
    rows.push(await compare(title, proxies, work));
  }
  printTable(['from Chromium (ms)', ...HEADER], rows);
}

/** The stand-in costs nothing itself, so this is the worst case. It takes over Chromium's port. */
async function fromStandIn(proxies, port) {
  await startProcess(LOAD, ['browser', `127.0.0.1:${port}`]).output(/listening/);
  const rows = [];
  for (const [title, workload, commands] of [
    ['2,000 small commands', 'ping', 2000],
    ['a flood of 200,000 events', 'flood', 20],
    ['40 replies of 2 MiB', 'large', 40],
  ]) {
    const work = async (at) => {
      const address = new URL(proxies[at].wsUrl).host;
      const { code, stderr } = await runProcess(LOAD, ['agents', address, workload, 1, commands]);
      if (code !== 0) throw new Error(stderr);
    };
    rows.push(await compare(title, proxies, work, 11));
  }
  printTable(['from a stand-in (ms)', ...HEADER], rows);
}

try {
  const browser = await startChromium();
  const proxies = await Promise.all([0, 1].map(() => startHandback({ upstream: browser })));
  printTable(
    ['a key, with its picture', 'processor (ms)'],
    await enterSecrets(proxies[1], browser),
  );
  await fromChromium(proxies);
  await browser.stop();
  await fromStandIn(proxies, browser.port);
  printTable(
    ['memory (MB)', ...HEADER.slice(0, 2)],
    [['at its most', ...proxies.map(({ pid }) => megabytes(pid, 'VmHWM'))]],
  );
} finally {
  await stopAll();
}
