// Channels by team, on a hub and on a sidecar, against stand-ins for the chats.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startService, startSlack, startTelegram } from '../support/chats.mjs';
import { startCodeSite } from '../support/code-site.mjs';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { runHandback, startChromium, startHandback, tempDir, until } from '../support/index.mjs';

const [browser, site] = await Promise.all([startChromium(), startCodeSite()]);
const [BILLING, SUPPORT] = [-1001, -1002];

function channelsFile(text) {
  const path = join(tempDir(), 'channels.yaml');
  writeFileSync(path, text);
  return ['--channels', path];
}

const startSidecar = (team, args = []) =>
  startHandback({
    upstream: browser,
    args: ['--label', `team=${team}`, ...args],
    env: { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN },
  });

/** The flags of both bots, without a chat. */
async function startBots() {
  const telegram = await startTelegram({ groups: [BILLING, SUPPORT] });
  const slack = await startSlack({ channels: ['C0BILLING', 'C0SUPPORT'] });
  const bots = [...telegram.args.slice(0, -2), ...slack.args.toSpliced(2, 2)];
  return { telegram: Object.assign(telegram, { isAdmin: true }), slack, bots };
}

const TEAMS = `
billing:
  labels: { team: billing }
  telegram-chat: ${BILLING}
  telegram-users: [7000000001, '@other']
  slack-channel: C0BILLING
support:
  labels: { team: support }
  telegram-chat: ${SUPPORT}
  slack-channel: C0SUPPORT
`;

test('a hub tells each team of its own, and takes only their answers for it', async () => {
  const { telegram, slack, bots } = await startBots();
  const sidecars = await Promise.all(
    ['billing', 'support', 'sales'].map((one) => startSidecar(one)),
  );
  const [billing, support, sales] = sidecars;
  const args = [...bots, ...channelsFile(TEAMS)];
  let hub = await startHub({ sidecars, args });

  const approval = { mode: 'approval', action: 'Delete payroll', labels: { team: 'billing' } };
  const payroll = await site.takeover(support, approval);
  const code = await site.takeover(billing);
  const [inTelegram, inSlack] = await Promise.all(
    [telegram, slack].map((chat) => chat.message(/Delete payroll/)),
  );
  assert.deepEqual([inTelegram.chat, inSlack.chat], [SUPPORT, 'C0SUPPORT']);
  assert.match(await telegram.press(inTelegram, 'Approve', { chat: BILLING }), /may not/);
  assert.match(await slack.press(inSlack, 'Approve', { chat: 'C0BILLING' }), /may not/);
  const to = await telegram.message(/needs a code/);
  const button = await slack.message(/needs a code/);
  assert.deepEqual([to.chat, button.chat], [BILLING, 'C0BILLING']);
  const dialog = await slack.openDialog(button, 'Enter the code', { chat: 'C0SUPPORT' });
  assert.match(dialog.told, /may not/);

  const unheard = await site.takeover(sales, { labels: { team: 'billing' } });
  await hub.output(/nobody was told: no channel is for its labels/);
  assert.equal(await hub.metric('handoffs_unheard_total'), 1);
  assert.equal(telegram.requests.filter(({ status }) => status === 409).length, 0);
  assert.equal(slack.requests.filter(({ path }) => path.endsWith('connections.open')).length, 1);

  // The next hub finds each team's messages by their receipts.
  for (const [one, team] of [
    [code, 'billing'],
    [payroll, 'support'],
  ]) {
    const receipts = async () => Object.keys((await hub.record(one)).receipts ?? {}).join();
    const both = `hub/${team}/slack,hub/${team}/telegram`;
    await until(async () => (await receipts()) === both, both);
  }
  await hub.stop();
  await unheard.cancel();
  assert.match((await sales.event(unheard.handoffId)).channels.none, /^failed: no channel/);
  hub = await startHub({ sidecars, args });

  assert.match(await telegram.press(inTelegram, 'Approve'), /You approved/);
  const written = await telegram.write(code.code, { to });
  for (const [sidecar, { handoffId }, outcome] of [
    [support, payroll, 'approved'],
    [billing, code, 'resolved'],
  ]) {
    const event = await sidecar.event(handoffId);
    assert.deepEqual(
      [event.outcome, event.who, event.whoVerified],
      [outcome, 'telegram:Approver', true],
    );
  }
  await until(() => written.deleted, 'the reply to be deleted');
  for (const chat of [telegram, slack]) {
    await chat.message(/^Approved/);
    await chat.message(/^The code passed/);
    assert.deepEqual([chat.messages.length, chat.violations], [2, []]);
  }
  await Promise.all([hub, ...sidecars].map((one) => one.stop()));
});

test('the flags’ channels hear of all, and `otherwise` of what no team has', async () => {
  const hooks = await startService();
  const file = channelsFile(`
billing: { labels: { team: billing }, webhook-url: '${hooks.url}/billing' }
support: { labels: { team: support }, webhook-url: '${hooks.url}/support' }
rest: { otherwise: true, webhook-url: '${hooks.url}/rest' }`);
  for (const [team, told] of [
    ['billing', ['/all', '/billing']],
    ['sales', ['/all', '/rest']],
  ]) {
    hooks.requests.length = 0;
    const proxy = await startSidecar(team, [...file, '--webhook-url', `${hooks.url}/all`]);
    await (await site.takeover(proxy)).cancel();
    await proxy.stop();
    const ends = hooks.requests.filter(({ fields }) => fields.type === 'handoff.ended');
    assert.deepEqual(ends.map(({ path }) => path).sort(), told);
  }
});

test('notify-test tries every team’s channels, and a bad file stops the start', async () => {
  const { telegram, bots } = await startBots();
  const lost = 'sales: { labels: { team: sales }, telegram-chat: -1003 }';
  const tried = await runHandback(['notify-test', ...bots, ...channelsFile(TEAMS + lost)]);
  assert.equal(tried.code, 1);
  assert.match(tried.stdout, /^billing\/slack: ok\nbilling\/telegram: ok\nsales\/telegram: failed/);
  assert.deepEqual(telegram.messages.map(({ chat }) => chat).sort(), [BILLING, SUPPORT]);

  for (const [text, cause] of [
    [TEAMS, /billing: the Slack bot needs all of/],
    ['a: { labels: { team: a } }', /a: it has no channel/],
    ['a: { ntfy-url: secret }', /a: --ntfy-url is not a whole address/],
  ]) {
    const { code, stderr } = await runHandback(['notify-test', ...channelsFile(text)]);
    assert.notEqual(code, 0);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /secret/);
  }
});
