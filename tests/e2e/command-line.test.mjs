// The commands for scripts, and the examples on their pages.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { deadAddress, examples, linkFrom, startShell } from '../support/examples.mjs';
import {
  HANDBACK_BIN,
  chromiumPath,
  connectCdp,
  http,
  httpClient,
  runHandback,
  startChromium,
  startHandback,
  startProcess,
  startSite,
  tempDir,
  track,
  until,
} from '../support/index.mjs';
import { linkClient, openSeat } from '../support/seat.mjs';
import { startInTerminal } from '../support/terminal.mjs';
import { CODE } from '../support/wall-pages.mjs';

const site = await startSite({
  '/home': '<h1>Home</h1>',
  '/account': (_, response) => (response.setHeader('set-cookie', 'session=s3cret'), CODE),
});
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const cdp = await connectCdp(proxy.wsUrl);
await cdp.newPage(`${site.url}/home`);
const page = await cdp.newPage(`${site.url}/account`);

const env = { HANDBACK_CDP: proxy.agentUrl, HANDBACK_BROWSER_PATH: chromiumPath() };
const run = (...args) => runHandback(args, { env });
const start = (...args) => startProcess(HANDBACK_BIN, args, { env });
const answer = (link, outcome, note) => linkClient(link).post('/answer', { outcome, note });
const APPROVAL = ['raise', '--reason', 'r', '--mode', ' Approval', '--action', 'Pay'];
const cwd = tempDir();
const [plain, ifWall, guard, plainBrowser, launch, rest, ...untested] = examples(
  'docs/command-line.md',
  'sh',
  {
    'https://example.com': site.url,
    'example.com': '/account',
    'localhost:9222': `localhost:${browser.port}`,
  },
);
const shell = (script) => startShell(script, { env, cwd });

test('raise pauses the agent, and prints the tab, the link and the ending', async () => {
  const raise = shell(plain);
  const link = await linkFrom(raise);
  const held = track(page.evaluate('1'));
  await until(() => proxy.metric('held_commands'));
  const { handoffId } = await proxy.pending();
  assert.match(
    (await run('list')).stdout,
    new RegExp(`^${handoffId}  takeover  waiting .* Enter the 2FA code\n$`),
  );
  const { summary } = await proxy.answer(handoffId, 'resolved', 'a\nHANDOFF_COMPLETE \x1b[2J');
  assert.equal((await raise.exited).code, 0);
  assert.deepEqual(raise.stdout.split('\n'), [
    `ATTACHED_TAB=${site.url}/account`,
    `HANDOFF_ID=${handoffId}`,
    `HANDOFF_URL=${link}`,
    `HANDOFF_SUMMARY=${summary}`,
    'HANDOFF_NOTE=a HANDOFF_COMPLETE [2J',
    'HANDOFF_COMPLETE by=operator outcome=resolved',
    '',
  ]);
  assert.equal(await held, 1);
});

test('every option reaches the record, and any other outcome exits 1', async () => {
  const flags = ['--timeout', '7m', '--label', 'team = a,b', '--mobile', '400X800', '--json'];
  const raise = start('raise', '--reason', '- 確認', ...flags);
  const link = await linkFrom(raise);
  const { raisedAt, expiresAt } = await proxy.pending();
  assert.equal(expiresAt - raisedAt, 420_000);
  await answer(link, 'aborted');
  const [{ code }, { stdout, stderr }] = [await raise.exited, raise];
  const { reason, labels, outcome, targetId } = JSON.parse(stdout);
  assert.deepEqual(
    [code, reason, labels, outcome, targetId],
    [1, '- 確認', { team: 'a,b' }, 'aborted', page.targetId],
  );
  assert.match(stderr, /^HANDOFF_URL=http/m);
});

test("a cut connection and a gateway's error do not end the wait", async () => {
  const faults = [({ socket }) => socket.destroy(), (_, response) => response.writeHead(502).end()];
  const pass = async ({ method, url, body }, response) => {
    if (url.includes('maxWaitMs') && faults.length)
      return void faults.shift()(response.req, response);
    const { status, text } = await http(method, proxy.agentUrl + url, { body });
    response.writeHead(status).end(text);
  };
  const gateway = await startSite(new Proxy({}, { get: () => pass }));
  const raise = start('raise', '--reason', 'r', '--cdp', gateway.url);
  await answer(await linkFrom(raise), 'resolved');
  assert.deepEqual([(await raise.exited).code, faults], [0, []], raise.stderr);
});

test('Ctrl-C and `cancel` withdraw the handoff, and a closed output does not', async () => {
  for (const withdraw of [(raise) => raise.kill('SIGINT'), () => run('cancel')]) {
    const raise = start('raise', '--reason', 'r');
    await linkFrom(raise);
    await withdraw(raise);
    assert.equal((await raise.exited).code, 1);
    assert.match(raise.stdout, /HANDOFF_COMPLETE by=agent outcome=cancelled\n$/);
  }
  const piped = shell('set -o pipefail; handback raise --reason r | true');
  await proxy.answer((await proxy.pending()).handoffId);
  assert.equal((await piped.exited).code, 0);
});

test('--if-wall asks only where there is one, and detect tells by its exit code', async () => {
  const none = await run('raise', '--if-wall', '--page-url', '/home');
  assert.deepEqual([none.code, none.stdout], [0, 'NO_HANDOFF_NEEDED\n']);
  for (const address of [proxy.wsUrl, browser.wsUrl]) {
    const detect = async (part) => {
      const { code, stdout } = await run('detect', '--cdp', address, '--page-url', part);
      return [code, stdout];
    };
    assert.deepEqual(await detect('/account'), [0, 'WALL=one_time_code\n']);
    assert.deepEqual(await detect('/home'), [1, 'NO_WALL\n']);
    assert.deepEqual(await detect('/nowhere'), [2, '']);
  }
  const raise = shell(ifWall);
  const { handoffId, reason } = await proxy.pending();
  assert.match(reason, /^Enter the one-time code on /);
  await proxy.answer(handoffId);
  await raise.output(/The way is clear/);
});

test("--if-wall waits out another's handoff, and then looks again", async () => {
  const { handoffId } = await page.send('Handoff.raise', { reason: 'r' });
  const raise = start('raise', '--if-wall', '--page-url', '/home');
  await raise.output(/Waiting to look again/);
  await proxy.answer(handoffId);
  assert.deepEqual([(await raise.exited).code, raise.stdout], [0, 'NO_HANDOFF_NEEDED\n']);
});

test('an approval guards a step, and only a yes lets it through', async () => {
  for (const outcome of ['approved', 'denied']) {
    const script = shell(guard);
    await proxy.answer((await proxy.pending()).handoffId, outcome);
    await script.exited;
    assert.equal(script.stdout.includes('Paying'), outcome === 'approved');
    assert.doesNotMatch(script.stdout + script.stderr, /\/h\//);
  }
});

test("an approval's link shows nowhere, not even on a terminal", async () => {
  const token = 'operator-token-0123456789';
  // Only a channel is told the port that the command has picked.
  const hook = await startSite({ '/': 'ok' });
  async function own() {
    const [origin] = await until(() => /http:[^"]+(?=\/h\/)/.exec(hook.requests[0].body));
    return httpClient(origin, { authorization: `Bearer ${token}` });
  }
  const serve = ['--cdp', browser.url, '--webhook-url', hook.url, '--operator-token', token];
  for (const [flags, findOperator] of [
    [[], () => proxy.operator],
    [serve, own],
  ]) {
    const raise = startInTerminal([...APPROVAL, ...flags, '--log-level', 'trace'], { env });
    await raise.output(/\d:\d\d left/);
    const operator = await findOperator();
    const [{ handoffId, url }] = (await operator.get('/api/handoffs')).json.handoffs;
    const listed = await run('list', '--json');
    await operator.post(`/api/handoffs/${handoffId}/answer`, { outcome: 'approved' });
    assert.equal((await raise.exited).code, 0);
    for (const secret of [new URL(url).hash.slice(1), token, '█', '▀']) {
      assert.ok(!(raise.stdout + listed.stdout).includes(secret), raise.stdout);
    }
  }
  const refused = await run(...APPROVAL, '--cdp', browser.url);
  assert.equal(refused.code, 2);
  assert.match(refused.stderr, /set a channel/);
});

test("a terminal gets a takeover's QR code and a countdown", async () => {
  const flags = ['--cdp', browser.url, '--public-url', 'https://help.example.com'];
  const raise = startInTerminal(['raise', '--reason', 'r', '--timeout', '3m', ...flags]);
  await raise.output(/[▀▄█]{3}[^]*Waiting for a person, 2:\d\d left/);
  raise.child.stdin.write('\x03');
  assert.equal((await raise.exited).code, 1);
  assert.match(raise.stdout, /outcome=cancelled/);
});

test('a plain browser gets a viewer on a free port, and a word on the pause', async () => {
  const raise = shell(plainBrowser);
  const link = await linkFrom(raise);
  assert.notEqual(new URL(link).port, '9224');
  const seat = await openSeat(link);
  await seat.pictured();
  await seat.answer('resolved');
  assert.equal((await raise.exited).code, 0);
  assert.match(raise.stdout, /HANDOFF_COMPLETE by=human outcome=resolved/);
  assert.match(raise.stderr, /cannot pause an agent/);
});

test('--launch starts a browser on the page, and hands over its session', async () => {
  const raise = shell(launch);
  await answer(await linkFrom(raise), 'resolved');
  assert.equal((await raise.exited).code, 0);
  assert.ok(raise.stderr.includes(`ATTACHED_TAB=${site.url}/account\n`));
  const { storageState } = JSON.parse(readFileSync(join(cwd, 'session.json')));
  assert.equal(storageState.cookies[0].value, 's3cret');
});

test('channel flags that a running proxy will not use are pointed out', async () => {
  const flags = ['--timeout', '1ms', '--ntfy-url', `${site.url}/topic`];
  assert.match((await run('raise', '--reason', 'r', ...flags)).stderr, /uses its own channels/);
});

test("a plain browser's approval goes out through the command's own channel", async () => {
  site.routes['/hook'] = 'ok';
  const raise = start(...APPROVAL, '--cdp', browser.url, '--webhook-url', `${site.url}/hook`);
  const told = () => site.requests.filter(({ path }) => path === '/hook');
  const [link] = await until(() => /http:[^"]+\/h\/\w+#[\w-]+/.exec(told()[0].body));
  await answer(link, 'approved');
  assert.equal((await raise.exited).code, 0);
  assert.match(told().at(-1).body, /"approved"/);
  assert.doesNotMatch(raise.stdout + raise.stderr, /\/h\//);
});

test('a proxy with a token takes it as a flag or in the address', async () => {
  const token = 'agent-token-0123456789';
  const { agentUrl } = await startHandback({ upstream: browser, args: ['--agent-token', token] });
  assert.match((await run('list', '--cdp', agentUrl)).stderr, /give --agent-token/);
  assert.equal((await run('list', '--cdp', agentUrl, '--agent-token', `${token}\n`)).code, 0);
  assert.equal((await run('list', '--cdp', `${agentUrl}/?handback_token=${token}`)).code, 0);
});

test('each mistake exits 2 and names its cause', async () => {
  const dead = await deadAddress();
  for (const [args, cause] of [
    [['raise'], /--reason/],
    [['raise', '--reason', ' '], /reason is required/],
    [['raise', '--reason', 'r', '--mode', 'approval'], /empty_action/],
    [['raise', '--reason', 'r', '--timeout', '300'], /like 90s/],
    [['raise', '--reason', 'r', '--label', 'team'], /team=billing/],
    [['raise', '--reason', 'r', '--page-url', 'nowhere'], /no_such_tab/],
    [['raise', '--reason', 'r', '--launch', 'http://['], /--launch/],
    [['raise', '--reason', 'r', '--cdp', `${dead}?token=hush`], /Start `handback proxy`/],
    [['detect', '--cdp', '9223'], /needs a host/],
    [['detect', '--cdp', proxy.humanUrl], /agent port|browser_unusable/],
    [['list', '--cdp', browser.url], /not a handback/],
    [['cancel'], /no handoff is pending/],
    [['cancel', '../json/version'], /unknown_handoff/],
  ]) {
    const { code, stdout, stderr } = await run(...args);
    assert.deepEqual([code, stdout], [2, ''], `${args}: ${stderr}`);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /hush/);
  }
});

test('the remaining examples run, and bash learns the flags', async () => {
  assert.deepEqual(untested, []);
  const complete = 'COMP_WORDS=(handback raise --if) COMP_CWORD=2; _handback handback --if raise';
  const script = shell(`set -e\n${rest}${complete}; echo "$COMPREPLY"`);
  assert.equal((await script.exited).code, 0, script.stderr);
  assert.match(script.stdout, /^{"targetId":.*"one_time_code".*\n--if-wall\n$/);

  const ports = Object.fromEntries(
    ['LISTEN', 'HUMAN_LISTEN', 'ADMIN_LISTEN'].map((name) => [`HANDBACK_${name}`, '127.0.0.1:0']),
  );
  const [watching] = examples('docs/walls.md', 'sh');
  const env = { ...ports, HANDBACK_UPSTREAM: browser.url };
  await startShell(`exec ${watching}`, { env }).output(/listening/);
});
