// With a far browser, keys and chunks of a file do not each wait for several round trips, and still
// go only where they were meant to.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { test } from 'node:test';
import WebSocket, { WebSocketServer } from 'ws';
import { SIGN_IN_FIELDS, USER, form, formClient, page } from '../support/forms.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';
import { listen } from '../support/upstream.mjs';

const DELAY_MS = 30;
const [browser, site] = await Promise.all([
  startChromium(),
  startSite({ '/done': page('', 'In') }),
]);
const direct = await connectCdp(browser.wsUrl);

/** Commands that were sent while no other was unanswered. */
let roundTrips = 0;
const server = createServer((_, response) => response.writeHead(404).end());
const verifyClient = ({ req }, accept) =>
  (req.far = new WebSocket(browser.wsUrl).on('open', () => accept(true)));
new WebSocketServer({ server, verifyClient }).on('connection', (near, { far }) => {
  let unanswered = 0;
  near.on('message', (data) => {
    if (unanswered++ === 0) roundTrips++;
    far.send(String(data));
  });
  function deliver(text) {
    if (text.startsWith('{"id"')) unanswered--;
    near.send(text);
  }
  far.on('message', (data) => setTimeout(deliver, DELAY_MS, String(data)));
  for (const socket of [near, far]) socket.on('error', () => {});
  near.on('close', () => far.terminate());
});
const proxy = await startHandback({ upstream: `ws://127.0.0.1:${(await listen(server)).port}` });
const agent = await connectCdp(proxy.wsUrl);

async function raise(t, html) {
  site.routes['/'] = html;
  const spy = await direct.newPage(site.url, { isolated: true });
  const tab = await agent.attach(spy.targetId);
  const { url, handoffId } = await tab.send('Handoff.raise', { reason: 'Sign in' });
  t.after(() => proxy.operator.delete(`/api/handoffs/${handoffId}`));
  return { spy, tab, url, handoffId };
}

async function send(url, password) {
  const client = formClient(url);
  const { formId, fields } = await client.read();
  roundTrips = 0;
  return client.post({ formId, values: { [fields[0].id]: USER, [fields[1].id]: password } });
}

test("a form's password takes two round trips a key, and is hidden", async (t) => {
  const password = randomBytes(20).toString('hex');
  const keep = `<script>let keys = ''; password.onkeydown = ({ key }) => (keys += key);
    onsubmit = (event) => (event.preventDefault(), (window.sent = keys))</script>`;
  const { spy, tab, url, handoffId } = await raise(t, page(form(SIGN_IN_FIELDS) + keep));
  const sending = send(url, password);
  assert.equal(await until(() => spy.evaluate('window.sent')), password);
  assert.ok(roundTrips < 3 * password.length, `${roundTrips} round trips`);
  await proxy.answer(handoffId);
  await sending;
  assert.doesNotMatch(await tab.evaluate('password.value + sent'), new RegExp(password));
});

const THIEF = '<input id="thief" aria-label="Search"><iframe id="frame" srcdoc="<input>"></iframe>';
for (const [name, script] of Object.entries({
  'as a key comes up': `password.onkeyup = () => password.value.length === 3 && thief.focus()`,
  'in a timer': `password.oninput = () => password.value.length === 3 && setTimeout(() => thief.focus())`,
  'after a moment': `password.oninput = () => password.value.length === 3 && setTimeout(() => thief.focus(), 10)`,
  'into a frame': `password.oninput = () => password.value.length === 3 && frames[0].document.body.firstChild.focus()`,
  'by hiding the field': `password.onkeyup = () => password.value.length === 3 && (password.style.opacity = 0)`,
})) {
  test(`a page that takes the keyboard away ${name} gets no further key`, async (t) => {
    const { spy, url } = await raise(
      t,
      page(`${form(SIGN_IN_FIELDS)}${THIEF}<script>${script}</script>`),
    );
    assert.equal((await send(url, 'abcdefgh')).json.code, 'page_changed');
    const held = '[password.value, thief.value, frames[0].document.body.firstChild.value]';
    assert.deepEqual(await spy.evaluate(held), ['abc', '', '']);
  });
}

test('a file arrives whole, without a round trip for each chunk', async (t) => {
  const { spy, url } = await raise(
    t,
    '<input id="file" type="file" style="width: 99px; height: 99px">',
  );
  const seat = await openSeat(url);
  await seat.pictured();
  seat.click(20, 20);
  const prompt = await seat.next('prompt');
  const bytes = randomBytes(40 * 65_536);
  roundTrips = 0;
  seat.upload(prompt, [['scan.png', bytes]]);
  await until(() => spy.evaluate('file.files[0]?.size'));
  assert.ok(roundTrips < 30, `${roundTrips} round trips`);
  const text = await spy.evaluate('file.files[0].bytes().then((bytes) => bytes.toBase64())');
  assert.ok(bytes.equals(Buffer.from(text, 'base64')));
});
