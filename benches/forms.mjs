// Times a page's form beside the baseline's first picture, with the phone in a second Chromium.
//   node benches/forms.mjs [--link slow-4g] [--rounds 5]
//
// Every page is `signin` of the picture's benchmark, with a form that posts in place of its own.
import { parseArgs } from 'node:util';
import { connectCdp } from '../tests/support/cdp.mjs';
import { startChromium } from '../tests/support/chromium.mjs';
import { CODE, CODE_FIELD, PASSWORD, SIGN_IN_FIELDS, USER } from '../tests/support/forms.mjs';
import { form, formClient } from '../tests/support/forms.mjs';
import { startHandback } from '../tests/support/handback.mjs';
import { stopAll } from '../tests/support/processes.mjs';
import { linkClient } from '../tests/support/seat.mjs';
import { startSite } from '../tests/support/site.mjs';
import { until } from '../tests/support/until.mjs';
import { percentile, printTable } from './figures.mjs';
import { startBaseline } from './picture/baseline.mjs';
import { html } from './picture/pages.mjs';
import { openPhone } from './picture/phone.mjs';
import { LINKS, shape } from './picture/shaper.mjs';

const { values: options } = parseArgs({
  options: {
    link: { type: 'string', default: 'slow-4g' },
    rounds: { type: 'string', default: '5' },
  },
});
const network = LINKS[options.link];
if (!network) throw new Error(`${options.link} is none of slow-4g, 3g, cable`);

const FORMS = {
  code: { fields: CODE_FIELD, values: [CODE] },
  'sign-in': { fields: SIGN_IN_FIELDS, values: [USER, PASSWORD] },
};
const now = () => performance.timeOrigin + performance.now();
const withForm = (fields) => `${html('signin')}<script>document.forms[0].remove()</script>
  <div style="position:absolute;z-index:9;left:100px;top:400px;background:#fff">${form(fields)}</div>`;

let onRequest;
let onField;
const site = await startSite({
  '/done': () => (onRequest(now()), '<h1>Your account</h1>'),
  ...Object.fromEntries(
    Object.entries(FORMS).map(([name, { fields }]) => [`/${name}`, withForm(fields)]),
  ),
});
const nextRequest = () => new Promise((resolve) => (onRequest = resolve));
const [browser, phoneBrowser] = await Promise.all([startChromium(), startChromium()]);
const [direct, phones] = await Promise.all([browser, phoneBrowser].map((b) => connectCdp(b.wsUrl)));
const proxy = await startHandback({ upstream: browser });
const agent = await connectCdp(proxy.wsUrl);
phones.socket.on(
  'message',
  (data) => data.includes('Runtime.bindingCalled') && onField(JSON.parse(data)),
);

/** Runs in the viewer. Reports the first frame in which one of the form's fields has the keyboard. */
function watch() {
  const now = () => performance.timeOrigin + performance.now();
  const report = () => requestAnimationFrame(() => globalThis.hasField(String(performance.now())));
  addEventListener('focusin', ({ target }) => target.matches('#form input') && report());
  addEventListener('submit', () => (globalThis.sentAt = now()), true);
}

/** Calls `use` with a tab that shows the form `name`. */
async function onPage(name, use) {
  const page = await direct.newPage();
  const screen = { width: 1280, height: 720, deviceScaleFactor: 1, mobile: false };
  await page.send('Emulation.setDeviceMetricsOverride', screen);
  await page.goto(`${site.url}/${name}`);
  await page.send('Page.captureScreenshot');
  const result = await use(page);
  await page.close();
  return result;
}

const inTakeover = (name, use) =>
  onPage(name, async ({ targetId }) => {
    const session = await agent.attach(targetId);
    const { url, handoffId } = await session.send('Handoff.raise', {
      reason: 'The site wants you',
    });
    await formClient(url).read();
    const result = await use(url);
    await proxy.operator.delete(`/api/handoffs/${handoffId}`);
    return result;
  });

async function firstPicture(url) {
  const link = await shape(url, network);
  const phone = await openPhone(phones, link.url);
  const { at } = await phone.shows('true').then(async () => (await phone.take()).pictures[0]);
  const first = at - (await phone.evaluate('performance.timeOrigin'));
  await phone.close();
  await link.stop();
  return first;
}

async function baseline({ targetId }) {
  const server = await startBaseline(browser, targetId);
  const first = await firstPicture(server.url);
  await server.stop();
  return first;
}

async function answerInViewer(url, values) {
  const link = await shape(url, network);
  const tab = await phones.newPage(undefined, { isolated: true });
  await tab.send('Emulation.setFocusEmulationEnabled', { enabled: true });
  await Promise.all([tab.send('Page.enable'), tab.send('Runtime.enable')]);
  await tab.send('Runtime.addBinding', { name: 'hasField' });
  await tab.send('Page.addScriptToEvaluateOnNewDocument', { source: `(${watch})()` });
  const ready = new Promise((resolve) => {
    onField = ({ params }) =>
      resolve({ field: Number(params.payload), bytes: link.bytes() / 1000 });
  });
  await tab.send('Page.navigate', { url: link.url });
  const figures = await ready;

  // A person takes longer over typing than the picture does over sharpening.
  await until(() => tab.evaluate(`!!document.querySelector('.live .pictured')`), 'the picture');
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const request = nextRequest();
  for (const text of values) {
    await tab.send('Input.insertText', { text });
    const enter = { type: 'keyDown', key: 'Enter', text: '\r', windowsVirtualKeyCode: 13 };
    await tab.send('Input.dispatchKeyEvent', enter);
  }
  figures.send = (await request) - (await tab.evaluate('sentAt'));
  await phones.send('Target.disposeBrowserContext', { browserContextId: tab.browserContextId });
  await link.stop();
  return figures;
}

async function readForm(url) {
  const asked = now();
  await formClient(url).read();
  return now() - asked;
}

async function postCode(url) {
  const [request, posted] = [nextRequest(), now()];
  const { status, text } = await linkClient(url).post('/code', { text: `Your code is ${CODE}.` });
  if (status !== 200) throw new Error(text);
  return (await request) - posted;
}

try {
  const medians = {};
  for (const [name, { values }] of Object.entries(FORMS)) {
    const rounds = [];
    for (let round = 0; round < Number(options.rounds); round++) {
      rounds.push({
        baseline: await onPage(name, baseline),
        picture: await inTakeover(name, firstPicture),
        ...(await inTakeover(name, (url) => answerInViewer(url, values))),
        read: await inTakeover(name, readForm),
        posted: name === 'code' ? await inTakeover(name, postCode) : undefined,
      });
    }
    const median = (figure) => [
      figure,
      percentile(
        rounds.map((one) => one[figure]),
        0.5,
      ),
    ];
    medians[name] = Object.fromEntries(Object.keys(rounds[0]).map(median));
  }
  const row = (title, figure, target) => [title, ...Object.values(medians).map(figure), target];
  printTable(
    [`${options.link}, median of ${options.rounds}`, ...Object.keys(FORMS), 'target'],
    [
      row("the baseline's first picture (ms)", (m) => m.baseline),
      row("handback's first picture (ms)", (m) => m.picture),
      row('link opened to a field that takes typing (ms)', (m) => m.field),
      row("that over the baseline's first picture", (m) => m.field / m.baseline, 0.55),
      row('sent both ways until then (kB)', (m) => m.bytes, 25),
      row(
        "Send to the site's request, less the way there (ms)",
        (m) => m.send - network.roundTripMs / 2,
        150,
      ),
      row('reading the form, on loopback (ms)', (m) => m.read),
      row("a code posted on loopback to the site's request (ms)", (m) => m.posted, 300),
    ],
  );
} finally {
  await stopAll();
}
