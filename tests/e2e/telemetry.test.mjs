// Wide events, metrics and logs: complete, right after failures, never in the way, free of secrets.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startCollector } from '../support/collector.mjs';
import {
  ROOT,
  connectCdp,
  freePort,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
  within,
} from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const browser = await startChromium();
const wall = await startTotpWall();
const manual = readFileSync(join(ROOT, 'docs/telemetry.md'), 'utf8');

async function start(options) {
  const proxy = await startHandback({ upstream: browser, ...options });
  const cdp = await connectCdp(proxy.wsUrl);
  return { proxy, cdp, page: await cdp.newPage(undefined, { isolated: true }) };
}

const scrape = async (proxy) => (await proxy.admin.get('/metrics')).text;
const seriesOf = (text) => text.match(/^[^#\n].*(?= \S+$)/gm);

test('a rescue is described in full, counted, and leaks nothing at the most verbose level', async () => {
  const [collector, hook] = [await startCollector(), await startSite({ '/SECRET-hook': '' })];
  const proxy = await startHandback({
    upstream: `${browser.url}/?token=SECRET-upstream`,
    args: ['--log-level', 'trace', '--agent-token', 'SECRET-agent-token-0123'],
    env: {
      RUST_LOG: 'trace',
      POD_NAME: 'agent-7',
      HANDBACK_WEBHOOK_URL: `${hook.url}/SECRET-hook`,
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_HEADERS: 'x-api-key=SECRET-collector',
    },
  });
  const before = await scrape(proxy);
  await assert.rejects(connectCdp(`${proxy.wsUrl}/?handback_token=SECRET-wrong`));
  const cdp = await connectCdp(`${proxy.wsUrl}/?handback_token=SECRET-agent-token-0123`);
  const user = wall.newUser();
  const page = await cdp.newPage(`${user.url}&q=SECRET-query#SECRET-fragment`, { isolated: true });
  await page.evaluate(`document.cookie = 'id=SECRET-cookie'; localStorage.id = 'SECRET-storage'`);
  await assert.rejects(cdp.send('Handoff.raise', { reason: 'r', pageUrl: 'SECRET-missing' }));
  const options = { reason: 'Code\nplease', labels: { team: 'billing' }, storageState: true };
  const { handoffId, url } = await page.send('Handoff.raise', options);
  const held = track(page.send('Input.insertText', { text: 'SECRET-held' }));
  assert.ok((await proxy.metric('oldest_unattended_handoff_seconds')) > 0);

  const person = await openViewer(url);
  assert.equal(await proxy.metric('viewers'), 1);
  assert.equal(await proxy.metric('handoffs_pending', { mode: 'takeover' }), 1);
  assert.equal(await proxy.metric('oldest_unattended_handoff_seconds'), 0);
  assert.ok((await proxy.metric('oldest_pending_handoff_seconds')) > 0);
  await person.page.reload();
  const code = await user.passWith(person);
  await person.note('SECRET-note');
  await until(() => proxy.metric('channel_deliveries_total', { channel: 'webhook', result: 'ok' }));
  await person.handBack();
  await assert.rejects(held, /handoff_interrupted/);
  const ended = await page.send('Handoff.wait');
  assert.match(JSON.stringify(ended), /SECRET-note.*SECRET-cookie/);

  const event = await proxy.event(handoffId);
  const expected = {
    event: 'handoff',
    mode: 'takeover',
    via: 'sentinel',
    reason: options.reason,
    labels: options.labels,
    targetId: page.targetId,
    origin: wall.url,
    outcome: 'resolved',
    by: 'human',
    humanSeen: true,
    endedEarly: false,
    durationMs: ended.durationMs,
    keys: 7,
    clicks: 1,
    scrolls: 0,
    reconnects: 1,
    commandsHeld: 1,
    commandsStale: 1,
    pod: 'agent-7',
  };
  assert.deepEqual({ ...event, ...expected }, event);
  assert.deepEqual(Object.keys(event.channels), ['webhook']);
  assert.ok(event.timeToLinkMs > 0 && event.frames > 0 && event.bytes > 1000);
  assert.ok(event.timeToViewerMs <= event.timeToFirstFrameMs);
  assert.ok(event.timeToFirstFrameMs <= event.durationMs);
  for (const field of Object.keys(event)) assert.ok(manual.includes(`\`${field}\``), field);

  for (const [name, value, labels] of [
    ['handoffs_total', 1],
    ['handoffs_total', 1, { mode: 'takeover', outcome: 'resolved' }],
    ['handoffs_raised_total', 1, { via: 'sentinel' }],
    ['handoff_duration_seconds_count', 1],
    ['time_to_human_seconds_count', 1],
    ['time_to_link_seconds_count', 1],
    ['time_to_first_frame_seconds_count', 1],
    ['stale_commands_total', 1],
    ['viewer_frames_total', event.frames],
    ['viewer_bytes_total', event.bytes],
    ['viewer_reconnects_total', 1],
    ['refusals_total', 1, { code: 'unauthorized' }],
    ['refusals_total', 1, { code: 'no_such_tab' }],
    ['agent_connections', 1],
    ['upstream_failures_total', 0],
  ]) {
    assert.equal(await proxy.metric(name, labels), value, name);
  }
  assert.ok((await proxy.metric('viewer_round_trip_seconds_count')) > 0);
  const after = await scrape(proxy);
  assert.deepEqual(seriesOf(after), seriesOf(before));

  await person.close();
  await proxy.stop();
  const spans = collector.exports.map(({ body }) => body.toString('latin1')).join();
  assert.ok(spans.includes(handoffId) && proxy.stderr.includes(handoffId));
  const secrets = ['SECRET', 'private=', new URL(url).hash.slice(1), proxy.operatorToken, '/h/'];
  for (const text of [proxy.stdout, proxy.stderr, after, spans]) {
    for (const secret of secrets) assert.ok(!text.includes(secret), `${secret} is in ${text}`);
    assert.doesNotMatch(text, new RegExp(`(?<![\\w.])${code}(?![\\w.])`));
  }
});

test('the manual lists each metric, and no other', async () => {
  const names = (await scrape((await start()).proxy)).match(/(?<=^# TYPE )\S+/gm);
  const own = names.filter((name) => !name.startsWith('handback_process_'));
  assert.deepEqual(manual.match(/(?<=^\| `)handback_(?!process_)\w+/gm).sort(), own.sort());
});

test('traffic is counted by the message and the byte', async () => {
  const proxy = await startHandback({ upstream: browser });
  const cdp = await connectCdp(proxy.wsUrl);
  const command = '{"id":1,"method":"Browser.getVersion"}';
  cdp.socket.send(command);
  await until(() => cdp.raw.length);
  // A message may be passed on a moment before it is counted.
  await until(() => proxy.metric('message_bytes_total', { from: 'agent' }));
  assert.equal(await proxy.metric('messages_total', { from: 'agent' }), 1);
  assert.equal(await proxy.metric('message_bytes_total', { from: 'agent' }), command.length);
  const fromBrowser = () => proxy.metric('message_bytes_total', { from: 'browser' });
  await until(async () => (await fromBrowser()) >= cdp.raw[0].length);
});

test('every way of ending gives exactly one event, shutdown included', async () => {
  const { proxy, cdp, page } = await start();
  const raise = async (options, on = page) =>
    (await on.send('Handoff.raise', { reason: 'r', ...options })).handoffId;
  await proxy.answer(await raise(), 'aborted');
  await proxy.answer(await raise({ mode: 'approval', action: 'Pay' }), 'denied');
  await page.send('Handoff.cancel', { handoffId: await raise() });
  await page.send('Handoff.wait', { handoffId: await raise({ timeoutMs: 1 }) });
  const doomed = await cdp.newPage();
  const handoffId = await raise({}, doomed);
  await (await connectCdp(browser.wsUrl)).send('Target.closeTarget', { targetId: doomed.targetId });
  await cdp.send('Handoff.wait', { handoffId });
  await raise();
  assert.equal((await proxy.stop()).code, 0);
  assert.deepEqual(
    proxy.events().map(({ outcome, by }) => `${outcome} ${by}`),
    [
      'aborted operator',
      'denied operator',
      'cancelled agent',
      'timeout system',
      'disconnected system',
      'cancelled system',
    ],
  );
});

test('the gauges are back at zero after the browser dies in a handoff', async () => {
  const doomed = await startChromium();
  const { proxy, page } = await start({ upstream: doomed, args: ['--upstream-wait', '0s'] });
  const { handoffId, url } = await page.send('Handoff.raise', { reason: 'r' });
  const person = await openViewer(url);
  track(page.evaluate('1'));
  await until(() => proxy.metric('held_commands'));
  doomed.kill('SIGKILL');
  assert.equal((await proxy.event(handoffId)).outcome, 'disconnected');
  const gauges = (await scrape(proxy)).match(/(?<=^# TYPE handback_)\w+(?= gauge)/gm);
  for (const gauge of gauges.filter((name) => !/^(build_|process_|tasks)/.test(name))) {
    await until(async () => (await proxy.metric(gauge)) === 0, `${gauge} to be 0`);
  }
  await until(async () => (await proxy.metric('upstream_failures_total', { cause: 'lost' })) === 1);
  await assert.rejects(connectCdp(proxy.wsUrl));
  assert.ok((await proxy.metric('upstream_failures_total', { cause: 'unreachable' })) >= 1);
  await person.close();
});

/** Ends handoffs whose events together are many times what a pipe holds. */
async function floodEvents(page) {
  for (let n = 0; n < 20; n++) {
    await page.send('Handoff.raise', { reason: 'r'.repeat(100_000) });
    assert.equal((await page.send('Handoff.cancel')).outcome, 'cancelled');
  }
}
const longTexts = ['--max-text-length', '100000'];

test('a reader that stalls delays no handoff, and later gets every event', async () => {
  const { proxy, page } = await start({ args: longTexts });
  proxy.child.stdout.pause();
  await floodEvents(page);
  assert.ok(proxy.events().length < 20);
  proxy.child.stdout.resume();
  await until(() => proxy.events().length === 20, 'every event');
  assert.equal(await proxy.metric('telemetry_dropped_total'), 0);
});

test('a reader that never reads does not keep handback from exiting', async () => {
  const { proxy, page } = await start({ args: longTexts });
  proxy.child.stdout.pause();
  await floodEvents(page);
  proxy.kill('SIGINT');
  await until(() => proxy.child.exitCode === 0, 'a clean exit');
  await proxy.output(/wide events are lost/);
});

test('closed output streams stop nothing, and what they miss is counted', async () => {
  const { proxy, page } = await start({ args: longTexts });
  proxy.child.stdout.destroy();
  proxy.child.stderr.destroy();
  await floodEvents(page);
  await until(
    async () => (await proxy.metric('telemetry_dropped_total', { kind: 'event' })) === 20,
  );
  await until(() => proxy.metric('telemetry_dropped_total', { kind: 'log' }), 'a dropped line');
});

test('a collector that is down or hangs delays no handoff and does not stop an exit', async () => {
  const hanging = await startSite({ '/v1/traces': () => undefined });
  const run = async (endpoint) => {
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_BSP_SCHEDULE_DELAY: '10' };
    const { proxy, page } = await start({ env, args: longTexts });
    await floodEvents(page);
    return proxy;
  };
  const refused = await run(`http://127.0.0.1:${await freePort()}`);
  await until(() => refused.metric('telemetry_dropped_total', { kind: 'span' }), 'a dropped span');
  await refused.output(/the collector took no spans: .*network error/);

  const stuck = await run(hanging.url);
  await until(() => hanging.requests.length, 'an export');
  stuck.kill('SIGINT');
  assert.equal((await within(stuck.exited, 'an exit')).code, 0);
  assert.equal(stuck.events().length, 20);
});
