// Each limit refuses clearly, under a cap on memory and processor time that the kernel enforces.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import test from 'node:test';
import {
  capped,
  connectCdp,
  openSocket,
  runHandback,
  runProcess,
  startChromium,
  startFakeBrowser,
  startHandback,
  until,
  within,
} from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { linkClient } from '../support/seat.mjs';

const MIB = 2 ** 20;
const browser = await startChromium();
const fake = await startFakeBrowser();

const start = (args, mib = 64) => startHandback({ upstream: fake.wsUrl, args, ...capped(mib) });

async function residentMib({ pid }) {
  const { stdout } = await runProcess('ps', ['-o', 'rss=', '-p', String(pid)]);
  assert.ok(Number(stdout) > 0, 'ps gave no size');
  return Number(stdout) / 1024;
}

async function rawSocket(url) {
  const socket = connect(new URL(url).port, '127.0.0.1');
  await once(socket, 'connect');
  return socket;
}

test('past 10,000 held commands or 64 MiB each further one fails, and what is held stays', async (t) => {
  const { proxy, pause, ...rig } = await startRig({ browser, ...capped(256) });
  const [many, large] = [await rig.agent(t), await rig.agent(t)];
  const page = await many.newPage('', { isolated: true });
  const same = await large.attach(page.targetId);
  const { handoffId } = await pause(t, page);
  const refusal = (promise) => promise.then(assert.fail, ({ message }) => message);
  const held = Array.from({ length: 10_000 }, () => refusal(page.send('Runtime.evaluate')));
  assert.match(await refusal(page.send('Runtime.evaluate')), /^held_limit: .*--max-held-commands/);
  const expression = 'x'.repeat(16 * MIB - 200);
  held.push(...[1, 2, 3, 4].map(() => refusal(same.send('Runtime.evaluate', { expression }))));
  assert.match(
    await refusal(same.send('Runtime.evaluate', { expression })),
    /^held_limit: .*--max-held-size/,
  );
  assert.equal(await proxy.metric('held_commands'), 10_004);
  await proxy.answer(handoffId, 'aborted');
  assert.ok(
    (await Promise.all(held)).every((message) => message.startsWith('handoff_interrupted: ')),
  );
});

test('past --max-held-commands a further /json request fails, and those held still run', async (t) => {
  const { proxy, pause, ...rig } = await startRig({ browser, args: ['--max-held-commands', '2'] });
  const page = await (await rig.agent(t)).newPage('', { isolated: true });
  const { handoffId } = await pause(t, page);
  const activate = () => fetch(`${proxy.agentUrl}/json/activate/${page.targetId}`);
  const held = [activate(), activate()];
  await until(async () => (await proxy.metric('held_commands')) === 2);
  assert.equal((await (await activate()).json()).code, 'held_limit');
  await proxy.answer(handoffId);
  for (const { status } of await Promise.all(held)) assert.equal(status, 200);
});

test('past 1,024 unanswered sentinels each further one fails, and the rest are answered', async (t) => {
  const { proxy, pause, ...rig } = await startRig({ browser, ...capped(64) });
  const agent = await rig.agent(t);
  const { handoffId } = await pause(t, await agent.newPage('', { isolated: true }));
  const waits = Array.from({ length: 1024 }, () => agent.send('Handoff.wait', { handoffId }));
  await assert.rejects(agent.send('Handoff.list'), /concurrency_limit: 1024 /);
  await proxy.answer(handoffId);
  assert.ok((await Promise.all(waits)).every(({ outcome }) => outcome === 'resolved'));
});

test('a handoff stays readable after many later ones have ended', async (t) => {
  const { proxy, ...rig } = await startRig({ browser, ...capped(64) });
  const page = await (await rig.agent(t)).newPage('', { isolated: true });
  const { handoffId, url } = await page.send('Handoff.raise', { reason: 'The first' });
  await proxy.answer(handoffId, 'resolved', 'A note');
  const record = await page.send('Handoff.wait');
  for (let later = 0; later < 130; later++) {
    await page.send('Handoff.raise', { reason: 'A later one' });
    await page.send('Handoff.cancel');
  }
  assert.deepEqual(await page.send('Handoff.wait', { handoffId }), record);
  assert.deepEqual(await page.send('Handoff.cancel', { handoffId }), record);
  await assert.rejects(proxy.answer(handoffId), /409.*already ended as resolved/);
  assert.equal((await linkClient(url).get('/screenshot')).status, 401);
});

test('memory returns after a 100 MB message in each direction', async () => {
  const proxy = await start([], 384);
  const agent = await openSocket(proxy.wsUrl);
  const { socket, received } = await fake.accept();
  const idle = await residentMib(proxy);
  const padding = 'x'.repeat(100e6);
  agent.send(`{"id":1,"method":"A.b","params":{"a":"${padding}"}}`);
  await until(() => received.length === 1, 'the command');
  socket.send(`{"id":1,"result":{"a":"${padding}"}}`);
  const [reply] = await within(once(agent, 'message'), 'the reply');
  assert.ok(reply.length > 100e6);
  await until(async () => (await residentMib(proxy)) < idle + 20, 'the memory to return');
});

test('memory does not build up over many messages of 5 to 30 MB', async () => {
  const proxy = await start([], 192);
  const agent = await openSocket(proxy.wsUrl);
  const { socket } = await fake.accept();
  const idle = await residentMib(proxy);
  for (const size of [30, 5, 20, 10, 25, 15, 30, 5]) {
    socket.send(`{"id":1,"result":{"a":"${'x'.repeat(size * 1e6)}"}}`);
    await within(once(agent, 'message'), 'the reply');
  }
  await until(async () => (await residentMib(proxy)) < idle + 48, 'the memory to return');
});

test('more agents connect than the soft limit on descriptors allows', async () => {
  const { wsUrl } = await startFakeBrowser();
  const proxy = await startHandback({ upstream: wsUrl, ulimits: ['-Sn 64'] });
  for (let count = 0; count < 100; count++) await openSocket(proxy.wsUrl);
  assert.equal(await proxy.metric('agent_connections'), 100);
});

test('a frame that announces over 256 MiB is refused before it is read', async () => {
  const proxy = await start();
  const agent = await connectCdp(proxy.wsUrl);
  await fake.accept();
  const header = Buffer.alloc(14);
  header.set([0x81, 0xff]);
  header.writeBigUInt64BE(BigInt(256 * MIB + 1), 2);
  agent.socket._socket.write(header);
  assert.deepEqual(await agent.closed, {
    code: 1009,
    reason: 'The message is over --max-message-size.',
  });
});

test('bad input ends its own connection at most', async (t) => {
  const { proxy, pause, ...rig } = await startRig({ browser, ...capped(64) });
  const good = await rig.agent(t);
  const page = await good.newPage('', { isolated: true });
  await pause(t, page);
  const deep = '['.repeat(100_000) + ']'.repeat(100_000);
  const bad = await rig.agent(t);
  const messages = [
    '',
    'null',
    '{"id":1.5,"method":"A.b"}',
    '{"id":1,"method":"\\ud800"}',
    `{"id":2,"method":"Handoff.raise","params":{"labels":${deep}}}`,
    `{"id":3,"method":"Handoff.wait","params":"${'x'.repeat(MIB)}"}`,
    '{"id":4,"method":"Handoff.cancel","params":{"handoffId":"\\ud800"}}',
    Buffer.from([0xff]),
  ];
  messages.forEach((message) => bad.socket.send(message));
  await until(
    () => bad.messages.filter(({ error }) => error).length === messages.length,
    'an error each',
  );
  assert.match(bad.messages.find(({ id }) => id === 3).error.message, /^too_large: /);
  bad.socket.send(Buffer.from([0xff]), { binary: false });
  assert.equal((await bad.closed).code, 1002);
  for (const url of [proxy.agentUrl, proxy.humanUrl, proxy.adminUrl]) {
    const socket = await rawSocket(url);
    assert.match(await text(socket.end('\0\r\n\r\n')), /^HTTP\/1.1 400/);
  }
  assert.equal((await good.send('Handoff.list')).handoffs.length, 1);
  assert.doesNotMatch(proxy.stderr, /panicked/);
});

test('a time limit of zero is refused, since it does not mean no limit', async () => {
  for (const flag of ['--browser-timeout', '--request-timeout', '--max-timeout']) {
    const { code, stderr } = await runHandback(['proxy', flag, '0']);
    assert.equal(code, 2);
    assert.match(stderr, new RegExp(`${flag}.*more than zero`));
  }
});

test('a large or slow request is refused', async () => {
  const proxy = await start(['--request-timeout', '1s']);
  const head = (more) =>
    `POST /handoffs HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n${more}`;
  const answer = async (request) => {
    const socket = await rawSocket(proxy.agentUrl);
    socket.write(request);
    return within(text(socket), 'the connection to close');
  };
  const [large, slowBody, slowHead] = await Promise.all([
    answer(head('content-length: 1000000000\r\n\r\n')),
    answer(head('content-length: 10\r\n\r\n{')),
    answer(head('x-never: end')),
  ]);
  assert.match(large, /^HTTP\/1.1 413[^]*--max-body-size/);
  assert.match(slowBody, /^HTTP\/1.1 408[^]*--request-timeout/);
  assert.doesNotMatch(slowHead, /^HTTP\/1.1 2/);
});

test('past --max-connections a new one gets 503, until one closes', async () => {
  const proxy = await start(['--max-connections', '2']);
  const open = [await connectCdp(proxy.wsUrl), await connectCdp(proxy.wsUrl)];
  const { status, json } = await proxy.agent.get('/handoffs');
  assert.deepEqual([status, json.code], [503, 'concurrency_limit']);
  assert.equal((await proxy.admin.get('/healthz')).status, 200);
  await open[0].close();
  await until(async () => (await proxy.agent.get('/handoffs')).status === 200, 'room');
});

test('too many wrong tokens get 429, and the right one still works', async () => {
  const proxy = await start(['--max-failed-tokens', '2']);
  const statuses = [];
  for (const guess of ['a', 'b', 'c']) {
    statuses.push(
      (await proxy.human.get('/api/handoffs', { authorization: `Bearer ${guess}` })).status,
    );
  }
  assert.deepEqual(statuses, [401, 401, 429]);
  assert.equal((await proxy.operator.get('/api/handoffs')).status, 200);
});

test('an agent that owes a pong is sent no run of pings, even after a large message', async () => {
  const proxy = await start(['--browser-timeout', '3s']);
  const agent = await openSocket(proxy.wsUrl, { autoPong: false });
  agent.pong();
  const beats = { ping: 0, pong: 0 };
  for (const kind of ['ping', 'pong']) agent.on(kind, () => beats[kind]++);
  agent.send(`{"id":1,"method":"A.b","params":{"a":"${'x'.repeat(5e6)}"}}`);
  await until(() => beats.pong >= 1, 'a heartbeat that needs no answer');
  assert.ok(beats.ping <= 3, `${beats.ping} pings`);
});
