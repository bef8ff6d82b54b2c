// Compression on either leg, where the other end is far away. Distance is a relay on loopback, as a
// tunnel is.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { after, before, test } from 'node:test';
import WebSocket from 'ws';
import { shape } from '../../benches/picture/shaper.mjs';
import { connectCdp } from '../support/cdp.mjs';
import { startChromium } from '../support/chromium.mjs';
import { startHandback } from '../support/handback.mjs';
import { stopAll } from '../support/processes.mjs';
import { startFakeBrowser } from '../support/upstream.mjs';
import { until } from '../support/until.mjs';

const FAR = { down: 1e9, up: 1e9, roundTripMs: 20, queueBytes: 1e7 };
const TEXT = 'Zahlung für Bestellung 注文 '.repeat(40_000);
const DEFLATE = { perMessageDeflate: true };

let browser;
before(async () => (browser = await startChromium()));
after(stopAll);

/** Has the browser echo `text`, and returns the bytes that it cost on `link`. */
async function echo(page, link, text) {
  const start = link.bytes();
  assert.ok((await page.evaluate(JSON.stringify(text))) === text);
  return link.bytes() - start;
}

/** Distance is learnt from pings, so the first messages may go as they are. */
const compresses = (page, link) =>
  until(async () => (await echo(page, link, TEXT)) < TEXT.length / 20, 'compression both ways');

test('a far Chromium is spoken to compressed, in pieces too', async () => {
  const link = await shape(browser.url, FAR);
  const proxy = await startHandback({ upstream: link.url });
  const page = await (await connectCdp(proxy.wsUrl)).newPage();
  await compresses(page, link);
  await echo(page, link, randomBytes(5 << 20).toString('base64'));
  await compresses(page, link);
});

test('a far agent is spoken to compressed, if it asks', async () => {
  const proxy = await startHandback({ upstream: browser });
  const link = await shape(proxy.wsUrl, FAR);
  await compresses(await (await connectCdp(link.url, DEFLATE)).newPage(), link);
  const plain = await (await connectCdp(link.url)).newPage();
  assert.ok((await echo(plain, link, TEXT)) > 2 * TEXT.length);
});

test('a near browser is not offered it, and a near agent is sent plain text', async () => {
  const near = await startFakeBrowser();
  // A busy machine can make a peer look far, until one answer is quick.
  await until(async () => {
    const proxy = await startHandback({ upstream: near.wsUrl });
    const agent = new WebSocket(proxy.wsUrl, DEFLATE);
    const [[{ socket: wire }], { socket, request }] = await Promise.all([
      once(agent, 'upgrade'),
      near.accept(),
      once(agent, 'open'),
    ]);
    socket.send(TEXT);
    await once(agent, 'message');
    await proxy.stop();
    return !request.headers['sec-websocket-extensions'] && wire.bytesRead > TEXT.length;
  }, 'no compression');
});

test('a message that inflates past --max-message-size closes the connection', async () => {
  const fake = await startFakeBrowser({ perMessageDeflate: true });
  const link = await shape(fake.wsUrl, FAR);
  const proxy = await startHandback({ upstream: link.url, args: ['--max-message-size', '1MiB'] });
  for (const sender of ['agent', 'browser']) {
    const agent = new WebSocket(proxy.wsUrl, DEFLATE);
    const [{ socket }] = await Promise.all([fake.accept(), once(agent, 'open')]);
    const from = sender === 'agent' ? agent : socket;
    assert.equal(from.extensions, 'permessage-deflate');
    from.send(' '.repeat(8 << 20));
    const [code, reason] = await once(agent, 'close');
    assert.equal(code, 1009, sender);
    assert.match(String(reason), /--max-message-size/);
  }
});
