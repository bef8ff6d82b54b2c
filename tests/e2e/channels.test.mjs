// Webhooks, delivery when a channel is slow or down, the flags, and `handback notify-test`.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import {
  HOSTILE,
  Refused,
  startAgent,
  startService,
  startSlack,
  startTelegram,
} from '../support/chats.mjs';
import {
  freePort,
  makeCertificate,
  runHandback,
  startChromium,
  startHandback,
  startSite,
  startTlsFront,
  until,
} from '../support/index.mjs';
import { linkClient } from '../support/seat.mjs';

const browser = await startChromium();
const site = await startSite({ '/': '<h1>Pay $50</h1>' });
const SECRET = `whsec_${randomBytes(32).toString('base64')}`;

async function start(t, args, env) {
  const agent = await startAgent(browser, site.url, { args, env });
  t.after(async () => {
    await agent.proxy.stop();
    assert.doesNotMatch(agent.proxy.stdout + agent.proxy.stderr, /secret|whsec|\/h\//);
  });
  return agent;
}

async function startWithWebhook(t, args = []) {
  const hook = await startService();
  const url = `${hook.url}/path-secret?key=secret`;
  return { hook, ...(await start(t, ['--webhook-url', url, '--webhook-secret', SECRET, ...args])) };
}

const verified = ({ bytes, headers }) => new Webhook(SECRET).verify(bytes.toString(), headers);
const isEnd = ({ fields }) => fields.type === 'handoff.ended';

test('a webhook gets signed records, and can be a channel with nothing but the link', async (t) => {
  const { hook, ask, wait, proxy } = await startWithWebhook(t);
  const { handoffId, url } = await ask({ reason: 'Größe 😀' });
  const first = await hook.request();
  const raised = verified(first);
  assert.deepEqual(
    [raised.type, raised.handoffId, raised.reason, raised.origin, raised.url],
    ['handoff.raised', handoffId, 'Größe 😀', site.url, url],
  );
  assert.equal(Date.parse(raised.timestamp), raised.raisedAt);
  assert.equal(`${first.path}?${first.query}`, '/path-secret?key=secret');
  assert.throws(() => verified({ ...first, bytes: `${first.bytes} ` }), /signature/);

  const link = linkClient(raised.url);
  const shot = Number((await link.get('/screenshot')).headers['x-handoff-shot']);
  await link.post('/answer', { outcome: 'approved', who: 'pager:on-call', shot });
  assert.equal((await wait()).outcome, 'approved');
  const last = await hook.request(isEnd);
  const { outcome, who, whoVerified, ...rest } = verified(last);
  assert.deepEqual([outcome, who, whoVerified], ['approved', 'pager:on-call', false]);
  for (const field of ['url', 'receipts']) assert.ok(!(field in rest), field);
  assert.notEqual(last.headers['webhook-id'], first.headers['webhook-id']);
  await proxy.stop();
  assert.equal(hook.requests.length, 2);
});

test('a failing channel is retried under one id, no sooner than it asks', async (t) => {
  const { hook, raise, proxy, deliveries } = await startWithWebhook(t);
  const upsets = [
    ({ response }) => response.destroy(),
    () => Promise.reject(new Refused(429, '', { 'retry-after': '2' })),
  ];
  hook.intercept = (request) => upsets.shift()?.(request);
  const { handoffId } = await raise();
  await until(async () => (await deliveries('webhook', 'ok')) === 1);
  const [, limited, taken] = hook.requests;
  assert.ok(taken.at - limited.at >= 1990);
  assert.equal(new Set(hook.requests.map(({ headers }) => headers['webhook-id'])).size, 1);
  assert.ok(taken.headers['webhook-timestamp'] > limited.headers['webhook-timestamp']);
  verified(taken);
  await proxy.answer(handoffId);
  assert.deepEqual((await proxy.event(handoffId)).channels, { webhook: 'ok' });
  assert.equal(await deliveries('webhook', 'failed'), 0);
});

test('a channel that stalls or is dead holds up neither the handoff nor another channel', async (t) => {
  const [slack, dead] = [await startSlack(), `http://127.0.0.1:${await freePort()}/topic-secret`];
  const others = ['--slack-webhook-url', slack.hookUrl, '--ntfy-url', dead];
  const agent = await startWithWebhook(t, [...others, '--channel-timeout', '1h']);
  const { hook, raise, wait, proxy, deliveries } = agent;
  hook.intercept = () => new Promise(() => {});
  const { handoffId } = await raise();
  await hook.request();
  await until(async () => (await deliveries('slack', 'ok')) === 1);
  await proxy.output(/trying again: the connection failed/);
  await proxy.answer(handoffId);
  assert.equal((await wait()).outcome, 'resolved');
  const { ntfy, ...rest } = (await proxy.event(handoffId)).channels;
  assert.match(ntfy, /^retrying: the connection failed: Connection refused/);
  assert.deepEqual(rest, { webhook: 'sending', 'slack-webhook': 'ok' });
  await until(async () => (await deliveries('ntfy', 'failed')) === 1);
  assert.deepEqual(await proxy.stop(), { code: 0, signal: null });
  assert.match(proxy.stderr, /stopping before every channel has had its last message/);
});

test('a request that gets no answer is given up and made again', async (t) => {
  const { hook, raise, proxy } = await startWithWebhook(t, ['--channel-timeout', '300ms']);
  hook.intercept = () => hook.requests.length === 1 && new Promise(() => {});
  await raise();
  await hook.request(({ status }) => status === 200);
  await proxy.output(/no answer in time \(--channel-timeout\)/);
});

test('a redirect is a failure that is neither followed nor retried', async (t) => {
  const { hook, raise, proxy, deliveries } = await startWithWebhook(t);
  hook.intercept = ({ bytes }) => Promise.reject(new Refused(307, `${bytes}`, { location: '/to' }));
  const { handoffId } = await raise();
  await until(async () => (await deliveries('webhook', 'failed')) === 1);
  await proxy.answer(handoffId);
  assert.match((await proxy.event(handoffId)).channels.webhook, /^failed: HTTP 307.*redirects/);
  await until(async () => (await deliveries('webhook', 'failed')) === 2);
  await proxy.stop();
  assert.deepEqual(hook.requests.map(isEnd), [false, true]);
});

test('a shutdown tells the channels of what it cancels', async (t) => {
  const { hook, raise, proxy, deliveries } = await startWithWebhook(t);
  await raise();
  await until(() => deliveries('webhook', 'ok'));
  await proxy.stop();
  assert.deepEqual(
    hook.requests.map(({ fields }) => fields.outcome),
    ['pending', 'cancelled'],
  );
});

test("an agent's request cannot name a channel", async (t) => {
  const { hook, raise } = await startWithWebhook(t);
  await assert.rejects(raise({ webhookUrl: `${hook.url}/mine` }), /invalid_option/);
});

test("Slack's webhook gets the link and the end, and an agent's text stays text", async (t) => {
  const slack = await startSlack();
  const { raise, proxy } = await start(t, ['--slack-webhook-url', slack.hookUrl]);
  const { handoffId, url } = await raise({ reason: `${HOSTILE} `.repeat(40) });
  const { link, live, text } = await slack.message(/An agent needs you/);
  assert.equal(link, url);
  assert.ok(text.includes(HOSTILE.replace('\n', ' ')));
  assert.doesNotMatch(live + slack.requests[0].bytes, /<!|@everyone|<b>|:\/\/evil|evil\.example/);
  await proxy.answer(handoffId, 'aborted');
  assert.equal((await slack.message(/^Could not be done/)).link, undefined);
  assert.deepEqual(slack.violations, []);
});

test("Discord's message is edited at the end, and an agent's text stays text", async (t) => {
  const discord = await startService(({ query }) => (query.get('wait') ? { id: '77' } : ''));
  const limited = new Refused(429, { message: 'You are being rate limited.', retry_after: 0.05 });
  discord.intercept = () => discord.requests.length === 1 && Promise.reject(limited);
  const address = `${discord.url}/api/webhooks/1/secret/?thread_id=5`;
  const { raise, proxy } = await start(t, ['--discord-webhook-url', address]);
  const { handoffId, url } = await raise({ reason: `${HOSTILE} `.repeat(43) });
  const posted = await discord.request(({ status }) => status === 200);
  await proxy.answer(handoffId);
  const edited = await discord.request(({ method }) => method === 'PATCH');
  assert.equal(posted.fields.content, `**An agent needs you**\n<${url}>`);
  assert.equal(edited.fields.content, '**Handed back**');
  assert.equal(`${edited.path}?${edited.query}`, '/api/webhooks/1/secret/messages/77?thread_id=5');
  for (const { embeds, allowed_mentions: mentions } of [posted.fields, edited.fields]) {
    const [{ description }] = embeds;
    assert.ok(description.length <= 4096 && description.includes('@everyone'));
    assert.doesNotMatch(description.replace(/`[^`]*`/g, ''), /[@<*[]|http/);
    assert.deepEqual(mentions, { parse: [] });
  }
});

test('notify-test tries every channel, over TLS too, and passes if all work', async () => {
  const [hook, slack, telegram] = [await startService(), await startSlack(), await startTelegram()];
  const certificate = makeCertificate();
  const secure = `https://localhost:${(await startTlsFront(hook.port, certificate)).port}`;
  const env = {
    SSL_CERT_FILE: certificate.certFile,
    HANDBACK_WEBHOOK_URL: ` ${secure}\r\n`,
    HANDBACK_WEBHOOK_SECRET: `${SECRET}\n`,
    HANDBACK_NTFY_URL: '',
  };
  const args = ['notify-test', ...slack.args, ...telegram.args];
  const { code, stdout } = await runHandback(args, { env });
  assert.deepEqual([code, stdout], [0, 'webhook: ok\nslack: ok\ntelegram: ok\n']);
  assert.equal(verified(hook.requests[0]).type, 'handoff.test');
  for (const chat of [slack, telegram]) assert.match(chat.messages[0].text, /^A test from/);

  const untrusted = await runHandback(['notify-test', '--webhook-url', secure]);
  assert.match(untrusted.stdout, /^webhook: failed: .*certificate/);
});

test('notify-test says what is wrong with each channel', async () => {
  const [slack, telegram] = [await startSlack(), await startTelegram()];
  const changed = ({ args }, flag, value) => args.with(args.indexOf(flag) + 1, value);
  telegram.webhook = 'https://bot.example/secret';
  for (const [args, cause] of [
    [telegram.args, /telegram: failed: answers cannot arrive; remove the bot's webhook/],
    [changed(telegram, '--telegram-token', '1:secret'), /401.*check --telegram-token/],
    [changed(telegram, '--telegram-chat', '-1001'), /chat not found; check --telegram-chat/],
    [changed(slack, '--slack-bot-token', 'xoxb-secret'), /invalid_auth; check --slack-bot-token/],
    [changed(slack, '--slack-app-token', 'xapp-secret'), /invalid_auth; --slack-app-token/],
    [changed(slack, '--slack-channel', 'C0NEW'), /not_in_channel; invite the app/],
    [['--slack-webhook-url', `${slack.hookUrl}x`], /404: no_service; check --slack-webhook-url/],
    [['--discord-webhook-url', site.url], /the reply is not Discord's/],
    [['--ntfy-url', `${site.url}/secret`], /the reply is not ntfy's/],
  ]) {
    const { code, stdout, stderr } = await runHandback(['notify-test', ...args]);
    assert.match(stdout, cause);
    assert.doesNotMatch(stdout + stderr, /secret/);
    assert.equal(code, 1);
  }
});

test('a bad flag is refused by name, and no secret shows in the error or in --help', async () => {
  // The API addresses are loopback ones, in case a check lets something through.
  const env = { HANDBACK_SLACK_API_URL: site.url, HANDBACK_TELEGRAM_API_URL: site.url };
  const slack = '--slack-bot-token xoxb-HUSH --slack-app-token xapp-HUSH --slack-channel';
  for (const [line, cause] of [
    ['', /no channel is set/],
    ['--webhook-url HUSH', /--webhook-url is not a whole address/],
    ['--discord-webhook-url ftp://127.0.0.1/HUSH', /must begin with https/],
    [`--webhook-url ${site.url} --webhook-secret HUSH`, /--webhook-secret must be whsec_/],
    [`--webhook-secret whsec_${'HUSH'.repeat(8)}`, /needs --webhook-url/],
    [`--ntfy-url ${site.url}/HUSH.json`, /--ntfy-url must end in a topic/],
    ['--ntfy-token HUSH', /needs --ntfy-url/],
    ['--telegram-token 1:HUSH', /needs both/],
    ['--telegram-token HUSH --telegram-chat 1', /as BotFather gave it/],
    ['--telegram-token 1:HUSH --telegram-chat family', /--telegram-chat must be/],
    ['--slack-bot-token xoxb-HUSH', /needs all of/],
    [`${slack.replace('xoxb', 'xapp')} C01`, /must begin with xoxb-/],
    [`${slack} general`, /an id like C0123456789/],
    [`${slack} C01 --slack-users walter`, /member ids/],
  ]) {
    const args = ['notify-test', ...line.split(' ').filter(Boolean)];
    const { code, stderr } = await runHandback(args, { env });
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /HUSH/);
    assert.equal(code, 2);
  }
  const help = (await runHandback(['notify-test', '--help'])).stdout;
  const secrets = help.match(/HANDBACK_\w+_(URL|TOKEN|SECRET)/g);
  assert.equal(secrets.length, 11);
  for (const command of ['proxy', 'demo', 'raise', 'mcp', 'hub', 'notify-test']) {
    const hushed = Object.fromEntries(secrets.map((name) => [name, 'HUSH']));
    const { stdout } = await runHandback([command, '--help'], { env: hushed });
    assert.match(stdout, /--telegram-token/);
    assert.doesNotMatch(stdout, /HUSH/);
  }
});

test('a proxy warns at its start if no person can be reached', async () => {
  const hook = ['--webhook-url', site.url];
  for (const [args, warning] of [
    [[], /^no person will hear of a handoff/],
    [hook, /^the links sent to channels open only on this machine/],
    [[...hook, '--public-url', 'http://handback.example'], /^links are unencrypted/],
    [[...hook, '--public-url', 'https://handback.example'], /^$/],
  ]) {
    const env = { HANDBACK_OPERATOR_TOKEN: undefined };
    const proxy = await startHandback({ upstream: browser, args, env });
    await proxy.admin.get('/readyz');
    await proxy.stop();
    assert.match((proxy.stderr.match(/(?<=WARN ).*/g) ?? []).join('\n'), warning);
  }
});
