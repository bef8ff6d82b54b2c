// Codes in Telegram and Slack, against stand-ins for both and a real browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startSlack, startTelegram } from '../support/chats.mjs';
import { startCodeSite } from '../support/code-site.mjs';
import { startChromium, startHandback, until } from '../support/index.mjs';
import { linkClient } from '../support/seat.mjs';

const [browser, site] = await Promise.all([startChromium(), startCodeSite()]);
const GROUP = -1001234567890;

async function start(t, chat, args) {
  const env = { HANDBACK_LOG_LEVEL: 'trace' };
  const proxy = await startHandback({ upstream: browser, args, env });
  t.after(async () => {
    await proxy.stop();
    assert.deepEqual(chat.violations, []);
    const sent = chat.requests.map(({ bytes }) => bytes).join();
    assert.deepEqual(site.leaksIn(sent + proxy.stdout + proxy.stderr), []);
  });
  return proxy;
}

const deleted = (written) => until(() => written.deleted, 'the reply to be deleted');

test('telegram: a reply is typed and deleted, and the message says how it went', async (t) => {
  const chat = await startTelegram();
  const proxy = await start(t, chat, [...chat.args, '--telegram-users', '@approver']);
  const one = await site.takeover(proxy);
  const to = await chat.message(/^An agent needs a code[^]*Reply to this message with the code/);

  await deleted(await chat.write(one.code, { to, user: { id: 99, username: 'stranger' } }));
  await chat.message(/^You may not answer this/);
  await deleted(await chat.write(one.code));
  await chat.message(/^Nothing was typed. Send a code as a reply/);
  const elsewhere = await chat.write(one.code, { to, chat: 99 });
  const talk = await chat.write('I will take this one', { to });

  await deleted(await chat.write('111111', { to }));
  const refused = await chat.message(/The page says: \D+ is not right.\nThe site refused the code/);
  assert.deepEqual([refused.id, refused.link], [to.id, one.link]);
  assert.deepEqual([one.posts, talk.deleted, elsewhere.deleted], [['111111'], false, false]);

  await deleted(await chat.write(`Your code is ${one.code}. Valid until 14:35.`, { to }));
  assert.equal((await chat.message(/^The code passed[^]*By: telegram:Approver\n/)).id, to.id);
  const { outcome, by, who, whoVerified } = await proxy.event(one.handoffId);
  assert.deepEqual(
    [outcome, by, who, whoVerified],
    ['resolved', 'channel', 'telegram:Approver', true],
  );
});

test('telegram: a password is never typed, and the code step after it is asked for', async (t) => {
  const chat = await startTelegram({ groups: [GROUP] });
  const proxy = await start(t, chat, [...chat.args.slice(0, -1), String(GROUP)]);
  const one = await site.takeover(proxy, { user: site.newUser({ signsIn: true }) });
  const to = await chat.message(/^An agent needs you/);
  assert.doesNotMatch(to.text, /code/);

  const password = await chat.write('hunter2hunter2', { to });
  await chat.message(/never go through a chat. The reply could not be deleted/);
  assert.deepEqual([one.posts, password.deleted], [[], false]);
  assert.match(proxy.stderr, /make the bot an admin/);

  const link = linkClient(one.link);
  const { formId } = (await link.get('/form')).json;
  await link.post('/form', { formId, values: { username: 'a@example.com', password: 'a-secret' } });
  assert.equal((await chat.message(/^An agent needs a code/)).id, to.id);
  chat.isAdmin = true;
  const aside = await chat.write('222222', { chat: GROUP });
  await deleted(await chat.write(one.code, { to }));
  assert.equal((await one.ended()).outcome, 'resolved');
  assert.deepEqual([one.posts.slice(1), aside.deleted], [[one.code], false]);
});

test('slack: a page that loads late gets a button, whose dialog takes the code', async (t) => {
  const chat = await startSlack();
  const proxy = await start(t, chat, [...chat.args, '--slack-users', 'U0APPROVER']);
  const user = site.newUser();
  let load;
  const loaded = new Promise((resolve) => (load = resolve));
  site.routes['/ready'] = () => loaded;
  site.routes['/late'] = `<script>fetch('/ready').then(() => location = '${user.url}')</script>`;
  const one = await site.takeover(proxy, { user, url: `${site.url}/late` });
  const first = await chat.message(/^An agent needs you/);
  assert.deepEqual(first.buttons, {});
  load('');
  const asked = await chat.message(/^An agent needs a code/);
  assert.equal(asked.id, first.id);

  const stranger = { id: 'U0STRANGER', username: 'stranger' };
  const open = (options) => chat.openDialog(asked, 'Enter the code', options);
  assert.match((await open({ user: stranger })).told, /may not/);
  assert.match((await open({ chat: 'C0OTHER' })).told, /may not/);
  const dialog = await open();
  assert.ok(dialog.text.includes(site.url));
  assert.match(await until(await dialog.send(one.code, stranger)), /may not/);
  await dialog.send('no idea');
  await chat.message(/Nothing was typed: no one code/);
  await dialog.send('111111');
  await chat.message(/The site refused the code/);

  await dialog.send(one.code);
  const ended = await chat.message(/^The code passed[^]*By: slack:approver\n/);
  assert.deepEqual([ended.id, ended.buttons, one.posts], [first.id, {}, ['111111', one.code]]);
  assert.match((await open()).told, /^Too late/);
});
