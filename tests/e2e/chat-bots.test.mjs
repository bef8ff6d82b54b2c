// Approvals in Telegram and Slack, against stand-ins for both and a real browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  HOSTILE,
  PUBLIC_URL,
  Refused,
  startAgent,
  startSlack,
  startTelegram,
} from '../support/chats.mjs';
import { connectCdp, startChromium, startSite, until } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const browser = await startChromium();
const site = await startSite({ '/': '<h1>Pay $50</h1>', '/next': '<body bgcolor=red>Pay $5000' });
const direct = await connectCdp(browser.wsUrl);

async function start(t, starters, args = []) {
  const chats = await Promise.all(starters.map((startChat) => startChat()));
  const agent = await startAgent(browser, site.url, {
    args: [...chats.flatMap((chat) => chat.args), ...args],
  });
  t.after(async () => {
    await agent.proxy.stop();
    for (const chat of chats) assert.deepEqual(chat.violations, []);
    assert.doesNotMatch(agent.proxy.stdout + agent.proxy.stderr, /secret|\/h\//);
  });
  return { chats, chat: chats[0], ...agent };
}

const BOTS = [
  {
    name: 'telegram',
    startChat: startTelegram,
    who: 'telegram:Approver',
    named: ['--telegram-users', ' @approver, 42'],
    stranger: { id: 99, username: 'approver_' },
    elsewhere: -100123,
    isSend: ({ path }) => path.endsWith('sendPhoto'),
    noPictures: new Refused(400, { description: 'Bad Request: PHOTO_INVALID_DIMENSIONS' }),
  },
  {
    name: 'slack',
    startChat: startSlack,
    who: 'slack:approver',
    named: ['--slack-users', 'U0OTHER, u0approver'],
    stranger: { id: 'U0STRANGER', username: 'U0APPROVER' },
    elsewhere: 'C0OTHER',
    isSend: ({ path }) => path.includes('getUploadURL'),
    noPictures: new Refused(200, { ok: false, error: 'missing_scope' }),
  },
];

for (const { name, startChat, who, named, stranger, elsewhere, isSend, noPictures } of BOTS) {
  test(`${name}: an approval arrives with its screenshot, and a press lets the agent go on`, async (t) => {
    const { chat, proxy, ask, wait, deliveries } = await start(
      t,
      [startChat],
      ['--public-url', PUBLIC_URL],
    );
    const { handoffId, url } = await ask({ labels: { team: 'billing' } });
    const asked = await chat.message(/needs your approval/);
    for (const fact of ['Action: Pay $50', 'An invoice is due', site.url, 'team=billing']) {
      assert.ok(asked.text.includes(fact), fact);
    }
    assert.ok(asked.image.length > 1000);
    assert.equal(asked.link, url);
    await until(async () => (await deliveries(name, 'ok')) === 1);

    assert.match(await chat.press(asked, 'Approve'), /approved/i);
    const { outcome, by } = await wait();
    assert.deepEqual([outcome, by], ['approved', 'channel']);
    const edited = await chat.message(new RegExp(`^Approved[^]*By: ${who}`));
    assert.deepEqual([edited.id, edited.buttons, edited.link], [asked.id, {}, undefined]);
    const event = await proxy.event(handoffId);
    assert.deepEqual([event.who, event.channels], [who, { [name]: 'ok' }]);

    const late = await chat.press(asked, 'Deny');
    assert.equal(late, `Too late: it has already ended as approved, by ${who}.`);
    assert.equal(chat.messages.length, 1);
  });

  test(`${name}: only named users in the configured chat can answer, and they get no link`, async (t) => {
    const { chat, ask, wait } = await start(t, [startChat], named);
    await ask();
    const asked = await chat.message(/approval/);
    assert.equal(asked.link, undefined);
    assert.match(await chat.press(asked, 'Approve', { user: stranger }), /may not/);
    assert.match(await chat.press(asked, 'Approve', { chat: elsewhere }), /may not/);
    await chat.press(asked, 'Deny');
    assert.equal((await wait()).outcome, 'denied');
  });

  test(`${name}: after a navigation the new screenshot must be answered`, async (t) => {
    const { chat, page, ask, wait } = await start(t, [startChat], ['--channel-timeout', '1m']);
    const { url } = await ask();
    const old = await chat.message(/approval/);
    await (await direct.attach(page.targetId)).goto(`${site.crossUrl}/next`);
    await (await openSeat(url)).next('shot', ({ id }) => id > 1);

    // The second press comes while the new message is on its way, and must not replace that one.
    let release;
    const held = new Promise((resolve) => (release = resolve));
    chat.intercept = (request) => isSend(request) && held;
    assert.match(await chat.press(old, 'Approve'), /the page has changed/);
    assert.match(await chat.press(old, 'Approve'), /the page has changed/);
    release();
    const fresh = await chat.message(/approval/, ({ id }) => id !== old.id);
    assert.ok(fresh.text.includes(site.crossUrl));
    assert.notDeepEqual(fresh.image, old.image);
    await until(() => chat.messages[0].deleted, 'the old message to go');
    await chat.press(fresh, 'Approve');
    assert.equal((await wait()).outcome, 'approved');
    assert.equal((await chat.message(/^Approved/)).id, fresh.id);
    assert.equal(chat.messages.length, 2);
  });

  test(`${name}: an agent's text stays text, and an action that is cut cannot be approved`, async (t) => {
    const { chat, proxy, ask } = await start(t, [startChat]);
    const long = `${HOSTILE} `.repeat(40);
    const { handoffId } = await ask({ action: long, reason: long });
    const asked = await chat.message(/too long to show/);
    assert.deepEqual(Object.keys(asked.buttons), ['Deny']);
    assert.doesNotMatch(asked.live, /<!|@everyone|<b>|:\/\/evil|evil\.example/);
    assert.equal(asked.text.match(/^Site: /gm).length, 1);
    await proxy.answer(handoffId, 'denied');
    await chat.message(/^Denied[^]*By: an operator/);
  });

  test(`${name}: a takeover is a link, and a refused picture does not lose an approval`, async (t) => {
    const { chat, proxy, raise, ask } = await start(t, [startChat]);
    const { handoffId, url } = await raise();
    const { link, buttons, image } = await chat.message(/An agent needs you\n/);
    assert.deepEqual([link, buttons, image], [url, {}, undefined]);
    await proxy.answer(handoffId);
    await chat.message(/^Handed back/);

    chat.intercept = (request) => isSend(request) && Promise.reject(noPictures);
    await ask();
    const bare = await chat.message(/approval/);
    assert.deepEqual([bare.image, Object.keys(bare.buttons)], [undefined, ['Deny']]);
    await proxy.output(/PHOTO_INVALID_DIMENSIONS|files:write/);
  });
}

test('a race between the link, Telegram and Slack has exactly one winner', async (t) => {
  const { chats, proxy, ask, wait } = await start(t, [startTelegram, startSlack]);
  // Each of the three sets off first once.
  for (const first of [0, 1, 2]) {
    const { handoffId, url } = await ask({ action: `Round ${first}` });
    const asked = await Promise.all(chats.map((chat) => chat.message(RegExp(`Round ${first}`))));
    const seat = await openSeat(url);
    const { id: shot } = await seat.next('shot');
    const racers = [
      async () => (await seat.answer('approved', { shot })).by === 'human' && 'approved human',
      async () => /You denied/.test(await chats[0].press(asked[0], 'Deny')) && 'denied channel',
      async () => /^Approved/.test(await chats[1].press(asked[1], 'Approve')) && 'approved channel',
    ];
    const results = await Promise.all([0, 1, 2].map((n) => racers[(first + n) % 3]()));
    const { outcome, by } = await wait();
    assert.deepEqual(results.filter(Boolean), [`${outcome} ${by}`]);
    assert.equal((await proxy.event(handoffId)).outcome, outcome);
    for (const chat of chats)
      await chat.message(RegExp(`^${outcome}\nAction: Round ${first}`, 'i'));
  }
});

test('Slack is listened to again after it asks for that, turns the socket away or drops it', async (t) => {
  const { chat, proxy, ask, wait } = await start(t, [startSlack]);
  await ask();
  const disconnect = (reason) => (socket) =>
    socket.send(JSON.stringify({ type: 'disconnect', reason }));
  let socket = await chat.socket();
  for (const upset of [
    disconnect('refresh_requested'),
    disconnect('too_many_websockets'),
    (socket) => socket.terminate(),
  ]) {
    upset(socket);
    socket = await chat.socket(socket);
  }
  await proxy.output(/answers: .*too_many_websockets; give each handback its own app/);
  assert.doesNotMatch(proxy.stderr, /refresh_requested/);
  await chat.press(await chat.message(/approval/), 'Deny');
  assert.equal((await wait()).outcome, 'denied');
});

test('a message that Slack calls one too many is sent again', async (t) => {
  const { chat, raise } = await start(t, [startSlack]);
  const refusals = [new Refused(200, { ok: false, error: 'rate_limited' })];
  chat.intercept = ({ path }) =>
    path.endsWith('postMessage') && refusals.length && Promise.reject(refusals.pop());
  await raise();
  await chat.message(/An agent needs you/);
  assert.equal(refusals.length, 0);
});

test('a Slack socket that goes silent is replaced', async (t) => {
  const starter = () => startSlack({ autoPong: false });
  const { chat, proxy } = await start(t, [starter], ['--channel-timeout', '500ms']);
  const first = await chat.socket();
  await proxy.output(/the socket went silent/);
  await chat.socket(first);
});

test('a press made while Telegram is down counts once it is back', async (t) => {
  const { chat, proxy, ask, wait } = await start(t, [startTelegram]);
  await ask();
  const asked = await chat.message(/approval/);
  chat.intercept = () => Promise.reject(new Refused(502, '<h1>Bad Gateway</h1>'));
  chat.cut();
  await proxy.output(/cannot listen for answers: HTTP 502/);
  const reply = chat.press(asked, 'Approve');
  chat.intercept = undefined;
  assert.equal(await reply, 'You approved it.');
  assert.equal((await wait()).outcome, 'approved');
});
