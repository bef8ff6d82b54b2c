// The picture in the real viewer follows the page, and the viewer arrives as one guarded reply.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { PNG } from 'pngjs';
import { LINKS, shape } from '../../benches/picture/shaper.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { openSeat } from '../support/seat.mjs';

const lines = Array.from({ length: 150 }, (_, at) => `<p>Line ${at}: ${(at + 7) ** 9 * Math.PI}`);
const site = await startSite({
  '/': `<body style="margin:0;font:18px sans-serif">${lines.join('')}
    <div id=pane style="position:fixed;inset:40px 40px 40px 50%;overflow:auto;background:#fed">
    <div style="width:900px">${lines.join('')}</div></div>`,
});
const browser = await startChromium();
const args = ['--frame-ancestors', 'https://App.example.com/,https://*.example.org'];
const proxy = await startHandback({ upstream: browser, args });
// The tests move the page through a connection that is not paused.
const [direct, agent] = await Promise.all([browser, proxy].map(({ wsUrl }) => connectCdp(wsUrl)));

async function takeover(t, width = 700, height = 420) {
  const page = await direct.newPage(site.url, { isolated: true });
  const screen = { width, height, deviceScaleFactor: 1, mobile: false };
  await page.send('Emulation.setDeviceMetricsOverride', screen);
  const options = { reason: 'Look', targetId: page.targetId };
  const { url, handoffId } = await agent.send('Handoff.raise', options);
  t.after(() => proxy.answer(handoffId).then(page.close));
  return { page, url };
}

/** Waits until no square of 8 pixels on the canvas is far from the page's. */
async function converges(person, page) {
  const png = (base64) => PNG.sync.read(Buffer.from(base64, 'base64'));
  await until(async () => {
    const truth = png((await page.send('Page.captureScreenshot')).data);
    const address = await person.page.evaluate(() => document.querySelector('canvas').toDataURL());
    const seen = png(address.split(',')[1]);
    assert.deepEqual([seen.width, seen.height], [truth.width, truth.height]);
    const errors = new Map();
    for (let at = 0; at < truth.width * truth.height; at++) {
      const square = `${(at % truth.width) >> 3},${(at / truth.width) >> 3}`;
      const error = Math.abs(truth.data[at * 4 + 1] - seen.data[at * 4 + 1]);
      errors.set(square, (errors.get(square) ?? 0) + error / 64);
    }
    assert.deepEqual(
      [...errors].filter(([, error]) => error > 13),
      [],
    );
    return true;
  }, 'the picture to match the page');
}

for (const name of ['loopback', 'slow-4g']) {
  test(`the picture follows scrolling, a resize and a reload on ${name}`, async (t) => {
    const { page, url } = await takeover(t);
    const person = await openViewer((await shape(url, LINKS[name])).url);
    t.after(() => person.close());
    await converges(person, page);
    await page.evaluate(`(async () => {
      for (const [target, x, y] of [[window, 0, 13], [pane, 0, 9], [pane, 7, 0]]) {
        for (let frame = 0; frame < 10; frame++) {
          target.scrollBy(x, y);
          await new Promise(requestAnimationFrame);
        }
      }
    })()`);
    await converges(person, page);
    const screen = { width: 531, height: 333, deviceScaleFactor: 1, mobile: false };
    await page.send('Emulation.setDeviceMetricsOverride', screen);
    await converges(person, page);
    await page.goto(`${site.crossUrl}/`);
    await converges(person, page);
    await person.page.reload();
    await converges(person, page);
  });
}

test('a canvas that the phone discarded is filled again', async (t) => {
  const { page, url } = await takeover(t);
  const person = await openViewer(url);
  t.after(() => person.close());
  await converges(person, page);
  await person.page.evaluate(() => {
    const canvas = document.querySelector('canvas');
    canvas.getContext('2d').reset();
    canvas.dispatchEvent(new Event('contextrestored'));
  });
  await converges(person, page);
});

test('a huge viewport is shrunk to the size limit', async (t) => {
  const { url } = await takeover(t, 5120, 400);
  const seat = await openSeat(url);
  await until(
    () => seat.picture?.width === 2560 && seat.picture.height === 200,
    'a shrunk picture',
  );
});

test("the viewer's page is a compressed reply that only the named sites may frame", async (t) => {
  const path = new URL((await takeover(t)).url).pathname;
  const plain = await proxy.human.get(path);
  assert.doesNotMatch(plain.text, /<script src|<script type|rel="stylesheet"/);
  assert.match(
    plain.headers['content-security-policy'],
    /^default-src 'none';.* frame-ancestors https:\/\/app\.example\.com https:\/\/\*\.example\.org$/,
  );
  for (const [accepted, coding, inflate] of [
    ['gzip, deflate', 'gzip', gunzipSync],
    ['gzip, br', 'br', brotliDecompressSync],
  ]) {
    const { headers, bytes } = await proxy.human.get(path, { 'accept-encoding': accepted });
    assert.equal(headers['content-encoding'], coding);
    assert.deepEqual(inflate(bytes), plain.bytes);
  }
  const again = await proxy.human.get(path, { 'if-none-match': plain.headers.etag });
  assert.equal(again.status, 304);
  assert.equal((await proxy.human.get(`${path}?script=of-another-version`)).status, 410);
});
