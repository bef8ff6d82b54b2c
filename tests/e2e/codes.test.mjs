// Codes from programs and gateways, on a sidecar and through two replicas of a hub.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, test } from 'node:test';
import { startCodeSite } from '../support/code-site.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { httpClient, runHandback, startChromium, startHandback, until } from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';
import { startService } from '../support/service.mjs';

const CODE_TOKEN = randomBytes(16).toString('hex');
const [browser, site, webhook] = await Promise.all([
  startChromium(),
  startCodeSite(),
  startService(),
]);
const env = { HANDBACK_CODE_TOKEN: CODE_TOKEN, HANDBACK_LOG_LEVEL: 'trace' };
const proxy = await startHandback({
  upstream: browser,
  args: ['--webhook-url', webhook.url],
  env: { ...env, HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN },
});
const hubs = await Promise.all([0, 1].map(() => startHub({ sidecars: [proxy], env })));

const gatewayOf = (port) => httpClient(port.humanUrl, { authorization: `Bearer ${CODE_TOKEN}` });
const text = (code) => `G-${code} is your code for order 771204. Call +1 415 555 0132 by 14:35.`;
const outcomeOf = ({ status, json }) => `${status} ${json.result ?? json.code}`;

after(() => {
  const told = webhook.requests.map(({ bytes }) => bytes).join();
  const printed = [proxy, ...hubs].map(({ stdout, stderr }) => stdout + stderr).join();
  assert.match(told, /handoff\.ended/);
  assert.deepEqual(site.leaksIn(told + printed), []);
});

for (const [name, port, other] of [
  ['sidecar', proxy, proxy],
  ['hub', ...hubs],
]) {
  const linkOf = ({ link }) => linkClient(link.replace(proxy.humanUrl, port.humanUrl));
  const post = (body, to = port) => gatewayOf(to).post('/api/codes', body);
  /** Waits until `port` knows of the code field. */
  const known = ({ handoffId }) =>
    until(async () => (await port.operator.get(`/api/handoffs/${handoffId}`)).json.code?.origin);

  test(`${name}: a link takes a whole text, types its code once, and the agent goes on`, async () => {
    const one = await site.takeover(proxy);
    const send = (message) => linkOf(one).post('/code', { text: message });
    assert.equal(outcomeOf(await send('Your order 771204 has shipped')), '400 no_code');
    assert.equal(outcomeOf(await send(`@bank.example #${one.code}`)), '400 no_code');
    const refused = await send('111 111');
    assert.equal(outcomeOf(refused), '200 refused');
    assert.match(refused.json.message, /^\D+ is not right/);
    assert.deepEqual((await send('Your code is 111111')).json, refused.json);

    const replies = await Promise.all([send(text(one.code)), send(text(one.code))]);
    assert.deepEqual(replies.map(outcomeOf), ['200 passed', '200 passed']);
    const { outcome, by } = await one.ended();
    assert.deepEqual([outcome, by], ['resolved', 'channel']);
    assert.equal(outcomeOf(await send(one.code)), '200 passed');
    assert.equal(outcomeOf(await send('222222')), '409 already_ended');
    assert.deepEqual(one.posts, ['111111', one.code]);
  });

  test(`${name}: a gateway's code goes to the one takeover with its labels`, async () => {
    const [a, b] = [
      await site.takeover(proxy, { labels: { phone: name, account: 'a' } }),
      await site.takeover(proxy, { labels: { phone: name, account: 'b' } }),
    ];
    await Promise.all([a, b].map(known));
    const message = { text: text(a.code), labels: { phone: name } };
    assert.equal(outcomeOf(await post(message)), '409 several_takeovers');

    const reply = await post({ ...message, labels: { account: 'a' } });
    assert.deepEqual(reply.json, { result: 'passed', handoffId: a.handoffId });
    assert.equal((await a.ended()).by, 'channel');
    assert.deepEqual([a.posts, b.posts], [[a.code], []]);
    await b.cancel();
  });

  test(`${name}: a code that beats the raise is kept, and is used once`, async () => {
    const [user, labels] = [site.newUser(), { early: name }];
    const message = { text: text(user.code), labels };
    assert.equal(outcomeOf(await post({ text: 'Your code is 111111', labels })), '202 kept');
    assert.equal(outcomeOf(await post(message)), '202 kept');
    assert.equal(outcomeOf(await post(message, other)), '202 kept');
    assert.equal(outcomeOf(await post({ text: 'Your parcel is here', labels })), '400 no_code');
    const first = await site.takeover(proxy, { user, labels });
    assert.equal((await first.ended()).outcome, 'resolved');

    const second = await site.takeover(proxy, { labels });
    await known(second);
    for (const to of [port, other]) {
      const repeat = await post(message, to);
      assert.equal(outcomeOf(repeat), '200 passed');
      assert.notEqual(repeat.json.handoffId, second.handoffId);
    }
    assert.deepEqual([user.posts, second.posts], [[user.code], []]);
    await second.cancel();
  });

  test(`${name}: the code token opens one route`, async () => {
    const gateway = gatewayOf(port);
    for (const path of ['/api/handoffs', '/api/agents', '/api/codes']) {
      assert.equal((await gateway.get(path)).status, 401, path);
    }
    assert.equal((await gateway.post('/api/handoffs/a/code', { text: '123456' })).status, 401);
    const asked = await port.human.post('/api/codes', { text: '123456' });
    assert.deepEqual(
      [asked.status, asked.headers['www-authenticate']?.slice(0, 5)],
      [401, 'Basic'],
    );
    const wrong = { authorization: `Basic ${btoa(`a:${OPERATOR_TOKEN}`)}` };
    assert.equal((await port.human.post('/api/codes', { text: '123456' }, wrong)).status, 401);
  });
}

test('of two codes that two replicas have kept, only the newer is typed', async () => {
  const [user, labels] = [site.newUser(), { early: 'two replicas' }];
  const post = (hub, code) => gatewayOf(hub).post('/api/codes', { text: text(code), labels });
  assert.equal(outcomeOf(await post(hubs[0], '111111')), '202 kept');
  // A site sends its second code a while after the first.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  assert.equal(outcomeOf(await post(hubs[1], user.code)), '202 kept');
  assert.equal((await (await site.takeover(proxy, { user, labels })).ended()).outcome, 'resolved');
  assert.deepEqual(user.posts, [user.code]);
});

test("an agent cannot claim a label that is another sidecar's", async () => {
  const owner = await startHandback({
    upstream: browser,
    args: ['--label', 'account=ops'],
    env: { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN },
  });
  const hub = await startHub({ sidecars: [proxy, owner], env });
  const [user, labels] = [site.newUser(), { account: 'ops' }];
  const claimer = await site.takeover(proxy, { labels });
  await until(async () =>
    (await hub.queue()).some((one) => one.handoffId === claimer.handoffId && one.code),
  );
  const reply = await gatewayOf(hub).post('/api/codes', { text: text(user.code), labels });
  assert.equal(outcomeOf(reply), '202 kept');
  assert.equal((await (await site.takeover(owner, { user })).ended()).outcome, 'resolved');
  assert.deepEqual([claimer.posts, user.posts], [[], [user.code]]);
  await claimer.cancel();
});

test('after three failures no code is typed', async () => {
  const one = await site.takeover(proxy);
  const results = [];
  for (const code of ['111111', '111112', '111113', one.code]) {
    results.push(outcomeOf(await linkClient(one.link).post('/code', { text: code })));
  }
  assert.deepEqual(results, [...Array(3).fill('200 refused'), '429 too_many_tries']);
  const throughHub = linkClient(one.link.replace(proxy.humanUrl, hubs[0].humanUrl));
  assert.equal(outcomeOf(await throughHub.post('/code', one.code)), '429 too_many_tries');
  assert.equal(one.posts.length, 3);
  assert.equal(await proxy.metric('codes_total', { result: 'too_many_tries' }), 2);
  await one.cancel();
});

test('a code goes to no password field, and to no approval', async () => {
  const one = await site.takeover(proxy, { user: site.newUser({ signsIn: true }) });
  assert.equal(outcomeOf(await linkClient(one.link).post('/code', one.code)), '404 no_form');
  const approval = await site.takeover(proxy, { mode: 'approval', action: 'Pay' });
  assert.equal(outcomeOf(await linkClient(approval.link).post('/code', '111111')), '403 forbidden');
  assert.deepEqual([one.posts, approval.posts], [[], []]);
  await Promise.all([one.cancel(), approval.cancel()]);
});

test('a person in the viewer keeps the takeover', async () => {
  const one = await site.takeover(proxy);
  await openSeat(one.link);
  await proxy.pending(({ handoffId, viewing }) => handoffId === one.handoffId && viewing);
  assert.equal(outcomeOf(await linkClient(one.link).post('/code', one.code)), '200 passed');
  assert.equal((await one.cancel()).json.outcome, 'cancelled');
});

test('with autoResume the ending is still the channel’s', async () => {
  const one = await site.takeover(proxy, { autoResume: true });
  assert.equal(outcomeOf(await linkClient(one.link).post('/code', one.code)), '200 passed');
  assert.equal((await one.ended()).by, 'channel');
});

test('a gateway may post in its own format, with a password in its address', async () => {
  const form = { 'content-type': 'application/x-www-form-urlencoded' };
  const formats = {
    twilio: (message) => [
      `From=%2B14155550132&NumMedia=0&${new URLSearchParams({ Body: message })}`,
      { ...form, 'x-twilio-signature': 'a' },
    ],
    telnyx: (message) => [{ data: { payload: { text: message, to: [] } } }, {}],
    curl: (message) => [message, form],
  };
  for (const [name, format] of Object.entries(formats)) {
    const one = await site.takeover(proxy, { labels: { via: name } });
    await one.hasField();
    const [body, headers] = format(`${text(one.code)}\n\n@127.0.0.1 #${one.code}`);
    const reply = await proxy.human.post(`/api/codes?label=via%3D${name}`, body, {
      ...headers,
      authorization: `Basic ${btoa(`gateway:${CODE_TOKEN}`)}`,
    });
    assert.match(reply.text, name === 'twilio' ? /^<Response\/>$/ : /passed/);
    assert.deepEqual(one.posts, [one.code]);
  }
  for (const [path, body] of [
    ['', { text: '111111', label: { a: 'b' } }],
    ['?labels=a', { text: '111111' }],
    ['?label=', { text: '111111' }],
    ['?label=a%3Db&label', { text: '111111' }],
    ['', { txt: '111111' }],
    ['', '{"text": 111111'],
  ]) {
    const reply = await gatewayOf(proxy).post(`/api/codes${path}`, body);
    assert.equal(outcomeOf(reply), '400 invalid_option');
    assert.doesNotMatch(reply.text, /111111/);
  }
});

test('handback code takes an argument or an email, for a link or for labels', async () => {
  const one = await site.takeover(proxy, { labels: { by: 'shell' } });
  const refused = await runHandback(['code', '--url', one.link, '111', '111']);
  assert.deepEqual([refused.code, refused.stdout], [1, 'refused\n']);
  assert.match(refused.stderr, /is not right/);

  const args = ['code', '--url', hubs[1].humanUrl, '--label', 'by=shell'];
  const input = `Subject: Sign in\nContent-Type: text/html\n\n<p>Code: <b>${one.code}</b></p>`;
  const passed = await runHandback(args, { input, env: { HANDBACK_CODE_TOKEN: CODE_TOKEN } });
  assert.deepEqual([passed.code, passed.stdout], [0, 'passed\n']);
  assert.match((await runHandback([...args, '111111'])).stderr, /give --code-token/);
  assert.match((await runHandback([...args, '--label', '', '111111'])).stderr, /a label is empty/);
});
