// `GET /h/<id>/first`: the picture that comes before the viewer's socket has opened.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startForms } from '../support/forms.mjs';
import { startHub } from '../support/hub.mjs';
import { until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { openSeat } from '../support/seat.mjs';

const { wall, proxy } = await startForms();
const [BLUE, RED, MIDDLE] = [[0, 0, 255], [255, 0, 0], { x: 300, y: 300 }];
const TURNS_RED = `<body style="height:100vh;background:blue" onclick="this.style.background='red'">`;
const PROBE_BYTES = 16;

/** Opens a viewer whose socket connects only when `connect` is called. */
async function openWithoutSocket(t, link, { device, onFirst } = {}) {
  const person = await openViewer('about:blank', { picture: false, device });
  t.after(() => person.close());
  const sockets = [];
  await person.page.routeWebSocket(/\/ws/, (socket) => sockets.push(socket));
  if (onFirst) await person.page.route(/\/first/, onFirst);
  await person.page.goto(link);
  const updates = [];
  async function connect() {
    const near = await until(() => sockets[0], 'the socket to be dialled');
    near.connectToServer().onMessage((message) => {
      if (typeof message !== 'string') updates.push(message);
      near.send(message);
    });
  }
  return { person, connect, updates };
}

function ask(link, viewer = 'one') {
  const [base, token] = link.split('#');
  return fetch(`${base}/first?viewer=${viewer}`, { headers: { authorization: `Bearer ${token}` } });
}

async function first(link, viewer) {
  const reply = await ask(link, viewer);
  assert.equal(reply.status, 200);
  const bytes = Buffer.from(await reply.arrayBuffer());
  const lineEnd = bytes.indexOf('\n');
  return { form: JSON.parse(bytes.subarray(0, lineEnd)), update: bytes.subarray(lineEnd + 1) };
}

test('the picture shows before the socket opens, which goes on from it', async (t) => {
  const { handoff } = await wall(t, TURNS_RED);
  const { person, connect, updates } = await openWithoutSocket(t, handoff.url, { device: 'phone' });
  await person.page.locator('#stage.pictured').waitFor();
  await person.sees(MIDDLE, BLUE);
  await person.screenshot('before the socket');
  await connect();
  await person.pictured();
  assert.equal(updates[0].length, PROBE_BYTES);
  assert.notEqual(updates[0].readUInt32BE(4), 0, 'the probe names the view that was sent');
  await person.click(MIDDLE);
  await person.sees(MIDDLE, RED);
});

test('a first picture that is lost on its way is sent again', async (t) => {
  const { handoff } = await wall(t, TURNS_RED);
  let isLost = false;
  async function onFirst(route) {
    assert.ok((await (await route.fetch()).body()).length > 100);
    await route.abort();
    isLost = true;
  }
  const { person, connect } = await openWithoutSocket(t, handoff.url, { onFirst });
  await until(() => isLost, 'the reply to be lost');
  await connect();
  await person.pictured();
  await person.sees(MIDDLE, BLUE);
});

test('it takes no seat, and shows nothing while someone else has that', async (t) => {
  const { handoff } = await wall(t, '/verify');
  assert.ok((await first(handoff.url)).update.length > PROBE_BYTES);
  const seat = await openSeat(handoff.url);
  t.after(() => seat.socket.close());
  await seat.pictured();
  assert.equal((await first(handoff.url, 'another')).update.length, 0);
  assert.equal((await ask(`${handoff.url}x`)).status, 401);
});

test('an approval has neither part', async (t) => {
  const { handoff } = await wall(t, '/verify', { mode: 'approval', action: 'Pay' });
  const { form, update } = await first(handoff.url);
  assert.deepEqual([form, update.length], [null, 0]);
});

test('a hub passes on both parts, and the socket that follows', async (t) => {
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const hub = await startHub({ sidecars: [proxy], env });
  const { handoff } = await wall(t, '/verify');
  const { url } = await until(async () => (await hub.listed(handoff)).code && hub.listed(handoff));
  const { form, update } = await first(url);
  assert.equal(form.fields[0].label, 'Code from your app');
  const seat = await openSeat(url, { viewer: 'one' });
  t.after(() => seat.socket.close());
  assert.equal((await seat.pictured()).view, update.readUInt32BE(4));
});
