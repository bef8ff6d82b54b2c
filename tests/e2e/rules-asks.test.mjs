// The approval that a rule raises: what people see of it, how they answer, and its limits.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startService, startSlack, startTelegram } from '../support/chats.mjs';
import { SIZES, inspect } from '../support/dashboard.mjs';
import { post, startGuarded, startShop } from '../support/guarded.mjs';
import { entry, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import { HANDBACK_BIN, until } from '../support/index.mjs';
import { startMcpServer } from '../support/mcp.mjs';
import { openViewer } from '../support/person.mjs';
import { openSeat } from '../support/seat.mjs';

const shop = await startShop({
  '/secret': '<input type=password style="position: fixed; inset: 0; width: 100%; height: 100%">',
  '/refund': `<meta name=viewport content="width=device-width"><h1>Refund order 7</h1>
    <form method=post action="/pay?form"><input type=hidden name=csrf_token value=t0ken-of-the-form>
    <input name=note value="Arrived broken"><input name=payee value="Acme Ltd">
    <input name=amount value=900.00><input type=password name=password value=hunter2>
    <button>Refund</button></form>`,
});
const proxy = await startGuarded([
  ...shop.rules,
  { name: 'refunds', request: { method: 'POST', url: `${shop.url}/blank` }, then: 'ask' },
  { name: 'reloads', command: 'Page.reload', then: 'ask' },
]);
const agent = await proxy.connect();
const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

async function open(t, path = '/') {
  const page = await agent.newPage(shop.url + path, { isolated: true });
  t.after(async () => {
    for (const ask of await proxy.asks()) {
      await proxy.operator.delete(`/api/handoffs/${ask.handoffId}`);
    }
  });
  return page;
}
const form = (fields) => ({ headers: FORM, body: String(new URLSearchParams(fields)) });
const submit = (page) => page.evaluate('void setTimeout(() => document.forms[0].submit())');
const answer = ({ handoffId }, body) =>
  proxy.operator.post(`/api/handoffs/${handoffId}/answer`, body);

/** What a person is shown of this post. */
async function shown(page, path, options) {
  const sent = post(page, path, options);
  const { request } = await proxy.rule('denied');
  assert.equal(await sent, 'failed');
  return request;
}

test('an agent can neither answer an ask, cancel it, nor get its link or its fields', async (t) => {
  const page = await open(t);
  const sent = post(page, '/pay?own', form({ amount: '900' }));
  const ask = await proxy.pending();
  const { handoffId } = ask;
  assert.deepEqual([ask.via, ask.mode, ask.rule], ['policy', 'approval', 'payments']);
  const request = {
    method: 'POST',
    url: `${shop.url}/pay?own`,
    fields: { amount: '900', own: '' },
  };
  assert.deepEqual(ask.request, request);
  await assert.rejects(agent.send('Handoff.cancel', { handoffId }), /forbidden/);
  assert.equal((await proxy.agent.delete(`/handoffs/${handoffId}`)).status, 403);
  const [listed] = (await agent.send('Handoff.list')).handoffs;
  assert.deepEqual([listed.url, listed.request], [undefined, undefined]);

  // It stands beside a takeover of the same tab, and a changed page does not block it.
  await page.evaluate(`document.body.textContent = 'Something else'`);
  const takeover = await page.send('Handoff.raise', { reason: 'Help' });
  await proxy.answer(handoffId, 'approved');
  assert.equal(await sent, 'Paid');
  await proxy.answer(takeover.handoffId);
  const event = await proxy.event(handoffId);
  assert.deepEqual([event.via, event.rule, event.outcome], ['policy', 'payments', 'approved']);
  assert.equal(await proxy.metric('policy_asks_total', { outcome: 'approved' }), 1);
});

test('secrets are hidden, and a page can neither hide the amount nor push it away', async (t) => {
  const page = await open(t);
  const secrets = {
    'user[password]': 'hunter2',
    note: 'card 4242 4242 4242 4242, key sk_live_0123456789abcdefgh',
    back: '/done?token=hunter2&x=1',
    data: JSON.stringify({ pin: 'hunter2', payee: 'DE89370400440532013000' }),
    token_amount: '4242424242424242',
  };
  const request = await shown(page, '/pay?access_token=hunter2&to=bob', form(secrets));
  assert.equal(request.url, `${shop.url}/pay?access_token=[redacted]&to=bob`);
  assert.deepEqual(request.fields, {
    to: 'bob',
    token_amount: '4242424242424242',
    'data.payee': 'DE89370400440532013000',
    note: 'card [redacted]4242, key [redacted]',
    back: '/done?token=[redacted]&x=1',
    'user[password]': '[redacted]',
    'data.pin': '[redacted]',
    access_token: '[redacted]',
  });
  const mislabelled = { headers: FORM, body: '{"amount":5,"password":"hunter2"}' };
  const { fields } = await shown(page, '/pay', mislabelled);
  assert.deepEqual(fields, { amount: '5', password: '[redacted]' });

  const decoys = Array.from({ length: 300 }, (_, n) => [n % 2 ? `${n}` : `amount_${n}`, '5']);
  const last = [
    ['amount', `9${' '.repeat(5000)}00`],
    ['payee', 'Acme\u202egro.live\u200b\nSite: bank'],
  ];
  const buried = await shown(page, '/pay', form([...decoys, ...last]));
  assert.deepEqual(Object.entries(buried.fields).slice(0, 2), [
    ['amount', '9 00'],
    ['payee', 'Acme[U+202E]gro.live[U+200B] Site: bank'],
  ]);
  assert.equal(buried.omitted, 202);
  assert.equal((await shown(page, '/pay', { body: '<amount>5</amount>' })).unreadable, true);
  assert.doesNotMatch(proxy.stdout + proxy.stderr, /hunter2|4242/);
});

test('requests that come together are asked about one at a time, up to a limit', async (t) => {
  const page = await open(t);
  await page.evaluate(`window.ends = []; (async () => { for (let n = 0; n < 200; n++) {
    fetch('/pay?flood=' + n, { method: 'POST' }).catch(() => ends.push(n));
    if (n < 4) await fetch('/blank');
  } })()`);
  await until(async () => (await page.evaluate('ends.length')) === 168, 'all past 32 to fail');
  assert.equal((await proxy.asks()).length, 1);
  for (const n of ['0', '1', '2']) {
    assert.equal((await proxy.rule('approved')).request.fields.flood, n);
  }
  const granted = await answer(await proxy.pending(), { outcome: 'approved', grantMs: 60_000 });
  assert.equal(granted.json.grantMs, 60_000);
  await until(() => shop.hits('flood').length === 32, 'those that waited');
  const { summary } = (await agent.event('Handoff.blocked', (it) => /32/.test(it.summary))).params;
  assert.match(summary, /"payments".*32 requests are waiting.*Do not try again/);

  // The grant is for that rule in that context alone.
  assert.equal(await post(page, '/pay'), 'Paid');
  assert.equal((await shown(page, '/blank')).url, `${shop.url}/blank`);
  const sent = post(await open(t), '/pay');
  const ask = await proxy.pending();
  for (const bad of [{ grantMs: 3_600_001 }, { grantMs: 0 }, { outcome: 'denied', grantMs: 5 }]) {
    assert.match((await answer(ask, { outcome: 'approved', ...bad })).json.message, /grantMs/);
  }
  await answer(ask, { outcome: 'denied' });
  assert.equal(await sent, 'failed');
});

test('a denial is counted by its rule, and has a wide event', async (t) => {
  assert.equal(await post(await open(t), '/admin?token=hunter2'), 'failed');
  const event = await until(() => proxy.events().find(({ rule }) => rule === 'no-admin'));
  const { verdict, outcome, method, origin, path } = event;
  assert.deepEqual(
    [verdict, outcome, method, origin + path],
    ['deny', 'denied', 'POST', `${shop.url}/admin`],
  );
  const labels = { rule: 'no-admin', verdict: 'deny' };
  assert.equal(await proxy.metric('policy_decisions_total', labels), 1);
});

test("a phone shows a held form's fields above its picture, and can grant", async (t) => {
  const page = await open(t, '/refund');
  await submit(page);
  const ask = await proxy.pending();
  for (const size of [SIZES.small, { device: 'phone' }]) {
    const person = await openViewer(ask.url, size);
    t.after(() => person.close());
    const rows = await person.page.locator('#held :is(dt, dd)').allTextContents();
    assert.deepEqual(rows.slice(0, 4), ['amount', '900.00', 'payee', 'Acme Ltd']);
    const [amount, picture] = await Promise.all(
      ['#held dd >> nth=0', '#stage'].map((it) => person.page.locator(it).boundingBox()),
    );
    assert.ok(amount.y + amount.height < picture.y);
    await inspect(person, 'rule-ask');
    if (size === SIZES.small) {
      await person.close();
      continue;
    }
    await person.page.getByLabel('What to approve').selectOption('300000');
    await person.approve();
  }
  await until(() => shop.hits('form').length, 'the refund');
  assert.equal((await proxy.event(ask.handoffId)).grantMs, 300_000);
});

test("a hub's dashboard and chats show an ask, and approve it without a picture", async (t) => {
  const [telegram, slack, hook] = [await startTelegram(), await startSlack(), await startService()];
  const args = [...telegram.args, ...slack.args, '--webhook-url', hook.url];
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const hub = await startHub({ sidecars: [proxy], args, env });
  const operator = await openViewer(hub.dashboard, { picture: false, ...SIZES.desktop });
  t.after(() => Promise.all([hub.stop(), operator.close()]));

  const page = await open(t);
  const body = JSON.stringify({ amount: 900, payee: '<b>@everyone</b>', password: 'hunter2' });
  const message = { url: '/pay?worker', body };
  shop.routes['/sender.js'] = (_, response) => {
    response.setHeader('content-type', 'text/javascript');
    return `onconnect = ({ ports }) => (ports[0].onmessage = ({ data: { url, body } }) =>
      fetch(url, { method: 'POST', body }))`;
  };
  await page.evaluate(
    `(window.w = new SharedWorker('/sender.js')).port.postMessage(${JSON.stringify(message)})`,
  );
  const said = /Request: POST http.*pay\nRule: payments\nField: amount = 900\n/;
  const [first] = await Promise.all([
    telegram.message(/amount = 900/),
    slack.message(/amount = 900/),
  ]);
  assert.match(first.text, said);
  await until(() => hook.requests.length, 'the webhook');
  assert.equal(hook.requests[0].fields.request.fields.password, '[redacted]');
  await operator.use('Review');
  await operator.page.getByText('There is no picture').waitFor();
  await operator.page.getByText('<b>@everyone</b>').waitFor();
  await inspect(operator, 'rule-review-worker');
  const sent = () => until(() => shop.hits('worker').length, "the worker's request");
  await operator.holdButton('Hold to approve', sent);

  const reloaded = page.send('Page.reload', { ignoreCache: true });
  const command = await telegram.message(/Command: Page.reload/);
  assert.match(command.text, /ignoreCache = true/);
  await operator.use('Review');
  await operator.page.locator('#shot').waitFor();
  await inspect(operator, 'rule-review-command');
  assert.match(await telegram.press(command, 'Allow for 15 min'), /15 minutes/);
  await reloaded;
  await until(() => page.evaluate('!window.w'), 'the new document');
  await page.send('Page.reload');
  assert.deepEqual([...telegram.violations, ...slack.violations], []);
});

test('what a person typed as a secret is hidden under any name, but never as an amount', async (t) => {
  const page = await open(t, '/secret');
  const seat = await openSeat((await page.send('Handoff.raise', { reason: 'Sign in' })).url);
  await seat.pictured();
  seat.click(50, 50);
  seat.type('7351.90');
  await seat.answer('resolved');
  const sent = page.evaluate(`{
    const { value } = document.querySelector('input');
    const body = new URLSearchParams({ q1: value, amount: value });
    fetch('/pay', { method: 'POST', body }).catch(() => {});
  }`);
  assert.deepEqual((await proxy.rule('denied')).request.fields, {
    amount: '7351.90',
    q1: '[redacted]',
  });
  await sent;
});

test('the MCP server waits while a rule asks, and names the rule once', async (t) => {
  const mcp = await startMcpServer(HANDBACK_BIN, ['mcp', '--cdp', proxy.agentUrl]);
  const look = async () => JSON.parse((await mcp.call('detect_wall')).text);
  const page = await open(t, '/refund');
  await look();
  const sent = post(page, '/pay');
  const ask = await proxy.pending();
  const told = look();
  await answer(ask, { outcome: 'denied', note: 'Too much' });
  const [{ rule, summary }, ...more] = (await told).blocked;
  assert.deepEqual([rule, more, await sent], ['payments', [], 'failed']);
  assert.match(summary, /a person denied it.*Do not try again.*Too much/);
  assert.equal((await look()).blocked, undefined);
});

test('a hub drops an ask that no sidecar would make, and warns of a look-alike host', async (t) => {
  const ask = (id, url, fields) =>
    entry({
      handoffId: id,
      mode: 'approval',
      via: 'policy',
      rule: 'payments',
      maxGrantMs: 0,
      request: { method: 'POST', url, fields },
    });
  const sidecar = await startSimulatedSidecar({
    handoffs: [
      ask('reordered', 'https://bank.example/pay', { payee: '\u202emoc.knab' }),
      ask('unicode', 'https://b\u0430nk.example/pay', {}),
      ask('posing', 'https://bank.example@evil.example/pay', {}),
      ask('sound', `https://xn--bnk-6cd.example/${'long/'.repeat(90)}`, { amount: '900' }),
    ],
  });
  const hub = await startHub({ sidecars: [sidecar] });
  await hub.listed({ handoffId: 'sound' });
  assert.equal((await hub.queue()).length, 1);
  const operator = await openViewer(hub.dashboard, { picture: false, ...SIZES.small });
  t.after(() => operator.close());
  await operator.use('Review');
  await operator.page.getByText('can imitate').waitFor();
  await inspect(operator, 'rule-review-look-alike');
});
