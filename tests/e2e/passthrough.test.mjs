// With no handoff, handback is a wire: the same bytes, in the same order, at the reader's pace.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import {
  capped,
  connectCdp,
  openSocket,
  startChromium,
  startFakeBrowser,
  startHandback,
  until,
  within,
} from '../support/index.mjs';

const MiB = 1024 * 1024;
const fake = await startFakeBrowser();
const proxy = await startHandback({ upstream: `${fake.wsUrl}/base?token=t&keep=1` });

async function connectPair(through = proxy, path = '', options = {}) {
  const socket = await openSocket(through.wsUrl + path, options);
  const received = [];
  socket.on('message', (data) => received.push(data));
  const closed = new Promise((resolve) => {
    socket.on('close', (code, reason) => resolve({ code, reason: String(reason) }));
  });
  return { agent: { socket, received, closed }, browser: await fake.accept() };
}

async function assertPasses(from, to, texts) {
  const before = to.received.length;
  for (const text of texts) from.socket.send(text);
  await until(() => to.received.length >= before + texts.length, 'every message');
  const arrived = to.received.slice(before);
  assert.equal(arrived.length, texts.length);
  texts.forEach((text, i) => assert.ok(arrived[i].equals(Buffer.from(text)), text.slice(0, 200)));
}

const command = (id, size) => `{"id":${id},"method":"X.y","params":{"a":"${'a'.repeat(size)}"}}`;
const event = (id, size) => `{"method":"X.z","params":{"n":${id},"a":"${'a'.repeat(size)}"}}`;

test('commands arrive byte for byte, however they are written', async () => {
  const { agent, browser } = await connectPair();
  await assertPasses(agent, browser, [
    '{"id":1,"method":"Future.unknownMethod","params":{"n":1.0,"big":12345678901234567890123}}',
    ' {\n"params" : {"b":1,"a":2},\t"method":"Page.enable" ,"id":2 }\r\n',
    '{"id":3,"method":"Runtime.evaluate","params":{"expression":"\\ud800 é 語 🙂 \\u00e9 \\/"}}',
    '{"id":0,"method":"P\\u0061ge.enable","sessionId":""}',
    '{"id":-9999,"method":"Browser.getVersion"}',
    '{"id":4,"method":"X.y","params":{"method":"Handoff.raise","id":7,"sessionId":"inner"}}',
    '{"id":4,"method":"X.y","sessionId":"ABCDEF"}',
  ]);
});

test('answers and events arrive byte for byte', async () => {
  const { agent, browser } = await connectPair();
  await assertPasses(agent, browser, ['{"id":1,"method":"X.y"}', '{"id":2,"method":"X.y"}']);
  await assertPasses(browser, agent, [
    '{"id":1,"result":{"value":"\\ud800 \\u00e9 é","n":1e+21,"z":-0.0}}',
    '{"id":2,"error":{"code":-32601,"message":"\'X.y\' wasn\'t found"}}',
    '{"error":{"code":-32700,"message":"Message must be a valid JSON"}}',
    '{"method":"Future.event","params":{"id":-2147483648,"sessionId":"x"},"sessionId":"ABCDEF"}',
    '{ "params": {}, "method": "Relay.reordered" }',
  ]);
});

test('thousands of messages keep their order in both directions at once', async () => {
  const { agent, browser } = await connectPair();
  const many = (make) => Array.from({ length: 5000 }, (_, i) => make(i, (i * 7919) % 3000));
  await Promise.all([
    assertPasses(agent, browser, many(command)),
    assertPasses(browser, agent, many(event)),
  ]);
});

test('a fragmented message arrives whole, and a ping inside it is answered', async () => {
  const { agent, browser } = await connectPair();
  const text = Buffer.from('{"id":1,"method":"X.y","params":{"a":"語"}}');
  const cut = text.indexOf('語') + 1;
  agent.socket.send(text.subarray(0, cut), { fin: false, binary: false });
  agent.socket.ping('are you there');
  assert.equal(String(await within(once(agent.socket, 'pong'), 'a pong')), 'are you there');
  agent.socket.send(text.subarray(cut), { fin: true, binary: false });
  assert.deepEqual(await until(() => browser.received[0]), text);
});

test('a message larger than WebSocket libraries take by default passes both ways', async () => {
  const { agent, browser } = await connectPair();
  await assertPasses(agent, browser, [command(1, 65 * MiB)]);
  await assertPasses(browser, agent, [event(1, 65 * MiB)]);
});

test('the size limit is exact, and a message past it ends only its own connection', async () => {
  const small = await startHandback({ upstream: fake.wsUrl, args: ['--max-message-size', '1MiB'] });
  const bystander = await connectPair(small);
  for (const [from, to, make] of [
    ['agent', 'browser', command],
    ['browser', 'agent', event],
  ]) {
    const pair = await connectPair(small);
    const room = MiB - make(1, 0).length;
    await assertPasses(pair[from], pair[to], [make(1, room)]);
    pair[from].socket.send(make(2, room + 1));
    const { code, reason } = await within(pair.agent.closed, 'the agent to be closed');
    assert.equal(code, 1009, from);
    assert.match(reason, /max-message-size/);
    await within(pair.browser.closed, 'the browser to be closed');
    assert.equal(pair[to].received.length, 1);
  }
  await assertPasses(bystander.agent, bystander.browser, [command(1, 10)]);
});

for (const [from, to, make] of [
  ['agent', 'browser', command],
  ['browser', 'agent', event],
]) {
  test(`the ${from} is held back while the ${to} does not read, and nothing is lost`, async () => {
    const small = await startHandback({ upstream: fake.wsUrl, ...capped(48) });
    const pair = await connectPair(small);
    const bystander = await connectPair(small);
    const total = 400;
    let written = 0;
    pair[to].socket.pause();
    const writing = (async () => {
      for (; written < total; written++) {
        await new Promise((resolve) => pair[from].socket.send(make(written, MiB / 4), resolve));
      }
    })();
    // Round trips on another connection are the clock: they slow down with the machine.
    for (let still = 0, last; still < 100; still = written === last ? still + 1 : 0) {
      last = written;
      await assertPasses(bystander.browser, bystander.agent, [event(0, 0)]);
    }
    assert.ok(written < total / 2, `${written} of ${total} messages were taken`);
    await assertPasses(pair[to], pair[from], [(to === 'agent' ? command : event)(1, 0)]);

    pair[to].socket.resume();
    await writing;
    await until(() => pair[to].received.length === total, 'every message');
    pair[to].received.forEach((data, i) => assert.ok(data.equals(Buffer.from(make(i, MiB / 4)))));
  });
}

test("the path and query of --upstream are defaults that the agent's override", async () => {
  const dialled = async (path) => {
    const { url } = (await connectPair(proxy, path)).browser.request;
    const [pathname, query] = url.split('?');
    return [pathname, ...query.split('&').sort()];
  };
  assert.deepEqual(await dialled(''), ['/base', 'keep=1', 'token=t']);
  assert.deepEqual(await dialled('/chromium?token=mine&launch=%7B%22a%22%3A+1%7D&a=1&a=2'), [
    '/chromium',
    'a=1',
    'a=2',
    'keep=1',
    'launch=%7B%22a%22%3A+1%7D',
    'token=mine',
  ]);
});

test("end-to-end headers are kept, and handback's own are not sent on", async () => {
  const headers = { authorization: 'Basic eDp5', 'x-api-key': 'k', 'x-handoff-labels': 'team=a' };
  const seen = (await connectPair(proxy, '', { headers })).browser.request.headers;
  assert.equal(seen.authorization, 'Basic eDp5');
  assert.equal(seen['x-api-key'], 'k');
  assert.equal(seen['x-handoff-labels'], undefined);
  assert.equal(seen.host, `127.0.0.1:${fake.port}`);
});

test('what a side sent before closing is delivered, and its close is passed on', async () => {
  const first = await connectPair();
  first.browser.socket.send(event(1, MiB));
  first.browser.socket.close(4000, 'session over');
  assert.deepEqual(await first.agent.closed, { code: 4000, reason: 'session over' });
  assert.equal(first.agent.received.length, 1);

  const second = await connectPair();
  second.agent.socket.send(command(1, MiB));
  second.agent.socket.close(1000);
  await within(second.browser.closed, 'the browser to be closed');
  assert.equal(second.browser.received.length, 1);
});

test('a browser that closes as soon as it is dialled has its reason passed on', async () => {
  const curt = await startFakeBrowser({ onOpen: (socket) => socket.close(4001, 'no credit') });
  const through = await startHandback({ upstream: curt.wsUrl });
  for (let round = 0; round < 50; round++) {
    const { closed } = await connectCdp(through.wsUrl);
    assert.deepEqual(await closed, { code: 4001, reason: 'no credit' });
  }
});

test('real Chromium takes and gives large messages through handback', async () => {
  const real = await startHandback({ upstream: await startChromium() });
  const page = await (await connectCdp(real.wsUrl)).newPage();
  assert.equal(await page.evaluate(`'${'a'.repeat(20 * MiB)}'.length`), 20 * MiB);
  assert.equal((await page.evaluate(`'b'.repeat(${20 * MiB})`)).length, 20 * MiB);
  assert.equal(await page.evaluate(`'\\ud800'`), '\ud800');
  await assert.rejects(page.send('Future.unknownMethod'), { code: -32601 });
});
