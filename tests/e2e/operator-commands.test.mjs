// What an operator does from a shell, against a sidecar and against a hub.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import {
  ANY_PORTS,
  connectCdp,
  runHandback,
  startChromium,
  startHandback,
  startSite,
  track,
  until,
} from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';
import { startInTerminal } from '../support/terminal.mjs';

const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
const [browser, site] = await Promise.all([startChromium(), startSite({ '/': '<h1>Work</h1>' })]);
const [sidecar, idle] = await Promise.all(
  [1, 2].map(() => startHandback({ upstream: browser, env })),
);
const hub = await startHub({ sidecars: [sidecar, idle] });
const pod = new URL(sidecar.humanUrl).host;
const page = await (await connectCdp(sidecar.wsUrl)).newPage(site.url);

async function succeeds(args, options = { env }) {
  const { code, stdout, stderr } = await runHandback(args, options);
  assert.equal(code, 0, stderr);
  return stdout;
}

for (const [name, url, choice] of [
  ['a sidecar', sidecar.humanUrl, []],
  ['a hub', `${hub.humanUrl}/`, ['--pod', pod]],
]) {
  test(`on ${name}, pause holds the agent, list shows it, and cancel ends it`, async () => {
    const printed = await succeeds(['pause', '--url', url, ...choice, '--reason', 'A look']);
    const [, id, link] = /^HANDOFF_ID=(\w+)\nHANDOFF_URL=(\S+)\n$/.exec(printed);
    const held = track(page.evaluate('1 + 1'));
    await until(() => sidecar.metric('held_commands'), 'the command to be held');
    await (await openSeat(link)).pictured();

    const row = await succeeds(['list', '--url', url]);
    assert.match(row, new RegExp(`^${id}  takeover .*  ${choice[1] ?? ''} *A look\n$`));
    const [listed] = JSON.parse(await succeeds(['list', '--url', url, '--json'])).handoffs;
    assert.deepEqual([listed.url, listed.via], [link, 'operator']);
    // With --cdp it is the agent who asks, whatever is in the environment.
    const asAgent = await runHandback(['cancel', id, '--cdp', sidecar.agentUrl], { env });
    assert.deepEqual([asAgent.code, held.settled], [2, false]);

    const ended = await succeeds(['cancel', '--url', `${url}#${OPERATOR_TOKEN}`], {});
    assert.match(ended, /HANDOFF_COMPLETE by=operator outcome=cancelled/);
    await held.catch(() => {});
    assert.equal(await page.evaluate('1 + 1'), 2);
  });
}

test('a mistake is named, and no token is repeated', async () => {
  for (const [args, cause] of [
    [['pause', '--url', hub.humanUrl], /give --operator-token/],
    [['list', '--url', `${hub.humanUrl}/#HUSH`], /refuses this --operator-token/],
    [['list', '--url', `${sidecar.agentUrl}/#HUSH`], /dashboard as --url/],
    [['list', '--url', `${site.url}/#HUSH`], /dashboard as --url/],
    [['list', '--cdp', sidecar.humanUrl], /a dashboard's as --url/],
    [['pause', '--url', hub.dashboard], /say which browser with agentId or pod/],
    [['pause', '--url', hub.dashboard, '--pod', 'absent'], /no such pod/],
  ]) {
    const { code, stderr } = await runHandback(args);
    assert.equal(code, 2);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, new RegExp(`HUSH|${OPERATOR_TOKEN}`));
  }
});

test('in a terminal the proxy says what to do next, that works, and no JSON shows', async () => {
  const terminal = startInTerminal(['proxy', '--upstream', browser.url], { env: ANY_PORTS });
  const [, address] = await terminal.output(/connectOverCDP\('(\S+)'\)/);
  await (await connectCdp(address.replace('http', 'ws'))).newPage(site.url, { isolated: true });
  const [, words, reason] = await terminal.output(/handback (raise .*) '(.*)'/);
  const raising = runHandback([...words.split(' '), reason]);
  const [, link] = await terminal.output(/Link: (\S+)\s/);
  await (await openSeat(link)).answer();
  assert.equal((await raising).code, 0);
  terminal.child.stdin.write('\x03');
  await terminal.exited;
  assert.match(terminal.stdout, /Handed back/);
  assert.doesNotMatch(terminal.stdout, /[{}]/);

  assert.doesNotMatch(sidecar.stderr, /Next:/);
  assert.equal(sidecar.events()[0].event, 'handoff');
});
