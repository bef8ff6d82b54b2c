// Approvals in chats when the page changes or has no picture, directly and through a hub.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startAgent, startSlack, startTelegram } from '../support/chats.mjs';
import { startHub } from '../support/hub.mjs';
import { connectCdp, startChromium, startSite, until } from '../support/index.mjs';
import { linkClient } from '../support/seat.mjs';

const browser = await startChromium();
const direct = await connectCdp(browser.wsUrl);
const site = await startSite({
  '/': '<h1 id=amount>Pay $50</h1>',
  '/wait': () => new Promise((resolve) => (site.release = resolve)),
});

async function start(t, startChat, throughHub, hubArgs = []) {
  const chat = await startChat();
  const agent = await startAgent(browser, site.url, { args: throughHub ? [] : chat.args });
  const env = { HANDBACK_OPERATOR_TOKEN: agent.proxy.operatorToken };
  const args = [...chat.args, ...hubArgs];
  const hub = throughHub && (await startHub({ sidecars: [agent.proxy], args, env }));
  t.after(async () => {
    await Promise.all([agent.proxy.stop(), hub && hub.stop()]);
    assert.deepEqual(chat.violations, []);
  });
  return { chat, hub, inside: await direct.attach(agent.page.targetId), ...agent };
}

const after = (old) => (message) => message.id > old.id;

for (const [name, startChat, throughHub] of [
  ['Telegram', startTelegram, false],
  ['Slack, through a hub', startSlack, true],
]) {
  test(`${name}: a change and a dialog are each shown, and who pressed is verified`, async (t) => {
    const { chat, hub, proxy, inside, ask, wait } = await start(t, startChat, throughHub);
    const asked = await ask();
    const first = await chat.message(/approval/);
    await inside.evaluate(`amount.textContent = 'Pay $500'`);
    assert.match(await chat.press(first, 'Approve'), /the page has changed/);
    const second = await chat.message(/The page has changed: look again/, after(first));
    assert.notDeepEqual(second.image, first.image);

    await inside.send('Page.enable');
    await inside.evaluate(`void setTimeout(() => confirm('Every month?'))`);
    await direct.event('Page.javascriptDialogOpening', (_, e) => e.sessionId === inside.sessionId);
    assert.match(await chat.press(second, 'Approve'), /the page has changed/);
    const third = await chat.message(/Open dialog: “Every month\?”/);
    await chat.press(third, 'Approve');
    assert.equal((await wait()).outcome, 'approved');
    await inside.send('Page.handleJavaScriptDialog', { accept: true });

    assert.equal((await proxy.event(asked.handoffId)).whoVerified, true);
    const { operator } = hub || proxy;
    await until(
      async () => (await operator.get(`/api/handoffs/${asked.handoffId}`)).json.whoVerified,
    );
    assert.doesNotMatch((await chat.message(/^Approved/)).text, /unverified/);
  });
}

test('a message whose screenshot is late has no Approve, and is replaced when it comes', async (t) => {
  const { chat, proxy, inside, ask, wait } = await start(t, startTelegram, true, [
    '--sidecar-timeout=3s',
  ]);
  const stuck = inside.evaluate(
    `const wait = new XMLHttpRequest(); wait.open('GET', '/wait', false); wait.send()`,
  );
  await until(() => site.release);
  const { handoffId } = await ask();
  const blind = await chat.message(/There is no picture here/);
  assert.deepEqual(Object.keys(blind.buttons), ['Deny']);
  site.release('');
  await stuck;
  const pictured = await chat.message(/approval/, ({ image }) => image);

  // What the hub sends for an Approve button that names no screenshot.
  const press = { outcome: 'approved', by: 'channel', who: 'telegram:Approver' };
  const { json } = await proxy.operator.post(`/api/handoffs/${handoffId}/answer?chat=true`, press);
  assert.equal(json.code, 'page_changed');
  await chat.press(pictured, 'Approve');
  assert.equal((await wait()).outcome, 'approved');
});

test('a name that a caller gives is never verified', async (t) => {
  const { chat, hub, proxy, raise } = await start(t, startTelegram, true);
  const feed = await hub.feed();
  const claim = { outcome: 'resolved', who: 'telegram:Boss' };
  for (const answer of [
    ({ url }) => linkClient(url).post('/answer?chat=true', claim),
    ({ handoffId }) =>
      hub.operator.post(`/api/handoffs/${handoffId}/answer?chat=true`, { ...claim, by: 'channel' }),
  ]) {
    const raised = await raise();
    await hub.listed(raised);
    await chat.message(/needs you/, ({ link, text }) =>
      `${link}${text}`.includes(raised.handoffId),
    );
    const forged = await linkClient(raised.url).post('/answer', { ...claim, whoVerified: true });
    assert.equal(forged.status, 400);
    assert.equal((await answer(raised)).status, 200);
    const isEnd = ({ handoff }) => handoff?.handoffId === raised.handoffId && handoff.who;
    const { handoff } = await until(() => feed.find(isEnd));
    for (const { who, whoVerified } of [handoff, await proxy.event(raised.handoffId)]) {
      assert.deepEqual([who, whoVerified], ['telegram:Boss', false]);
    }
  }
  await chat.message(/By: telegram:Boss \(unverified\)/);
});
