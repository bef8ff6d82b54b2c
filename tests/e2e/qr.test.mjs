// Scanning QR codes, with codes from an encoder that shares nothing with the decoder.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { renderSVG } from 'uqr';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const site = await startSite({ '/': '' });
const proxy = await startHandback({ upstream: await startChromium() });
const agent = await connectCdp(proxy.wsUrl);

const draw = (text, size, colours) =>
  `<div style="display:inline-block;margin:31px;width:${size}px">${renderSVG(text, { border: 2, ...colours })}</div>`;

async function show(t, html) {
  site.routes['/'] = `<p>Scan one of these with your phone to go on.</p>${html}`;
  const page = await agent.newPage(site.url, { isolated: true });
  t.after(() => page.close());
  return page;
}

test('four codes of 80 CSS pixels are read at once, and none is fetched', async (t) => {
  const codes = [
    { text: `${site.url}/pair?session=0123456789abcdef0123456789abcdef`, kind: 'url' },
    { text: 'otpauth://totp/Example:user?secret=JBSWY3DPEHPK3PXP&issuer=Example', kind: 'otp' },
    { text: 'tel:+15550100', kind: 'phone' },
    { text: 'https://example.com/\u202egpj.exe', kind: 'hidden' },
  ];
  const page = await show(t, codes.map(({ text }) => draw(text, 80)).join(''));
  Object.assign(codes[0], { open: codes[0].text, host: '127.0.0.1' });
  assert.deepEqual(await page.send('Handoff.scanQr'), { codes });
  assert.ok(!site.requests.some(({ path }) => path === '/pair'));
});

test('a light code on a dark tab in the background is read over HTTP', async (t) => {
  const light = draw('Grüße 日本', 160, { whiteColor: '#111', blackColor: '#eee' });
  const { targetId, browserContextId, evaluate } = await show(t, `<body bgcolor=#111111>${light}`);
  await agent.newPage(undefined, { browserContextId });
  await until(() => evaluate('document.hidden'));
  const { json } = await proxy.agent.get(`/qr?targetId=${targetId}`);
  assert.deepEqual(json, { codes: [{ text: 'Grüße 日本', kind: 'text' }] });
  await until(() => evaluate('document.hidden'));
});

test('the person scans once in two seconds, and the paused agent not at all', async (t) => {
  const page = await show(t, draw('https://аpple.com/', 120));
  const seat = await openSeat((await page.send('Handoff.raise', { reason: 'Scan it' })).url);
  await assert.rejects(page.send('Handoff.scanQr'), /^Error: forbidden/);
  await seat.pictured();
  seat.send('scanQr');
  seat.send('scanQr');
  assert.equal((await seat.next('refused')).code, 'tooSoon');
  assert.deepEqual(
    (await seat.next('qr')).codes.map(({ host }) => host),
    ['xn--pple-43d.com'],
  );
  await seat.answer();
});
