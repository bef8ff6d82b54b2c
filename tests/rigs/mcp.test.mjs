// `handback mcp` under the official MCP client, beside the Playwright MCP server.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterEach, test } from 'node:test';
import { deadAddress, examples } from '../support/examples.mjs';
import {
  HANDBACK_BIN,
  TOOLS,
  onStop,
  startChromium,
  startHandback,
  tempDir,
  until,
} from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { linkClient } from '../support/seat.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const require = createRequire(join(TOOLS, 'agent-tools/'));
const { Client } = require('@modelcontextprotocol/client');
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');

const wall = await startTotpWall();
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser });
const [settings] = examples('docs/mcp.md', 'json', { 'http://127.0.0.1:9223': proxy.agentUrl });
const { handback, playwright } = JSON.parse(settings).mcpServers;
const HELP = { reason: 'Enter the code' };
const PAY = { reason: 'Ready', mode: 'approval', action: 'Pay $5' };
const pendingNow = async () => (await proxy.operator.get('/api/handoffs')).json.handoffs;
const answer = (link, outcome) => linkClient(link).post('/answer', { outcome });

afterEach(async () => {
  for (const { handoffId } of await pendingNow())
    await proxy.operator.delete(`/api/handoffs/${handoffId}`);
});

/** `elicitation` is the host's capability, and `reply` what its user does when asked. */
async function connect(command, args, { env, elicitation, reply = 'accept', ...options } = {}) {
  const client = new Client(
    { name: 'test', version: '1' },
    { capabilities: { elicitation }, ...options },
  );
  const asked = [];
  if (elicitation) {
    client.setRequestHandler('elicitation/create', async ({ params }, { mcpReq }) => {
      asked.push(params);
      const action = typeof reply === 'function' ? await reply(mcpReq) : reply;
      return params.mode === 'url' ? { action } : { action, content: {} };
    });
  }
  const home = tempDir();
  await client.connect(
    new StdioClientTransport({
      command,
      args,
      cwd: home,
      env: { HOME: home, BROWSER: 'false', ...env },
    }),
  );
  onStop(() => client.close());
  const call = (name, input = {}, how = {}) => client.callTool({ name, arguments: input }, how);
  const ask = async (input, how) => (await call('need_human', input, how)).structuredContent;
  return { client, asked, call, ask, firstAsked: () => until(() => asked[0], 'an elicitation') };
}
const startMcp = (flags = [], options) =>
  connect(HANDBACK_BIN, [...handback.args, '--elicit-link', ...flags], options);

test('a model driving Playwright MCP finds a wall, gets a person, and goes on', async () => {
  const program = join(TOOLS, 'mcp-servers/node_modules', playwright.args[0], 'cli.js');
  const driver = await connect(process.execPath, [program, ...playwright.args.slice(1)]);
  const mcp = await startMcp([], { elicitation: { url: {} } });
  const { tools } = await mcp.client.listTools();
  assert.deepEqual(
    tools.map((tool) => tool.name),
    ['need_human', 'detect_wall'],
  );
  const user = wall.newUser();
  await driver.call('browser_navigate', { url: user.url });
  const [{ kind, reason }] = (await mcp.call('detect_wall')).structuredContent.walls;
  assert.equal(kind, 'one_time_code');

  const progress = [];
  const onprogress = (one) => progress.push(one.progress);
  const asking = mcp.ask({ reason }, { onprogress });
  const { url, elicitationId } = await mcp.firstAsked();
  const snapshot = driver.call('browser_snapshot', {}, { timeout: 600_000 });
  await until(() => proxy.metric('held_commands'), 'the snapshot to be held');
  const person = await openViewer(url);
  await user.passWith(person);
  await until(() => progress.length > 1, 'progress');
  await person.note('Done');
  await person.handBack();

  let result = await asking;
  while (result.outcome === 'pending') result = await mcp.ask({ reason });
  const { summary, ...rest } = result;
  assert.deepEqual(rest, {
    handoffId: elicitationId,
    outcome: 'resolved',
    by: 'human',
    note: 'Done',
  });
  assert.match(summary, /Look at the page again/);
  assert.ok(progress[1] > progress[0]);
  await snapshot;
  assert.ok((await driver.call('browser_snapshot')).content[0].text.includes(user.balance));
  assert.deepEqual((await mcp.call('detect_wall', { pageUrl: '' })).structuredContent, {
    walls: [],
  });
});

for (const mode of ['legacy', { pin: '2026-07-28' }]) {
  const options = { elicitation: { url: {} }, versionNegotiation: { mode } };

  test(`an approval's link goes to the user and not the model (${mode.pin ?? mode})`, async () => {
    const flags = ['--operator-token', proxy.operatorToken, '--public-url', proxy.humanUrl];
    const mcp = await startMcp([...flags, '--max-wait', '200ms'], options);
    assert.equal((await mcp.client.listTools()).tools.length, 2);
    const progress = [];
    const waiting = await mcp.call('need_human', PAY, { onprogress: (one) => progress.push(one) });
    assert.equal(waiting.structuredContent.outcome, 'pending');
    assert.doesNotMatch(JSON.stringify([waiting, progress]), /\/h\//);
    await answer((await mcp.firstAsked()).url, 'approved');
    assert.equal((await mcp.ask(PAY)).outcome, 'approved');
    assert.equal(mcp.asked.length, 1);
  });

  test(`declining the link ends the handoff (${mode.pin ?? mode})`, async () => {
    const mcp = await startMcp([], { ...options, reply: 'decline' });
    assert.equal((await mcp.ask(HELP)).outcome, 'cancelled');
  });

  test(`a dismissed link is offered again (${mode.pin ?? mode})`, async () => {
    const mcp = await startMcp(['--max-wait', '100ms'], { ...options, reply: 'cancel' });
    await until(async () => (await mcp.ask(HELP)) && mcp.asked.length > 1, 'a second offer');
    assert.equal(mcp.asked[1].url, mcp.asked[0].url);
  });
}

test('by default no link is elicited, whatever the host can do', async () => {
  const opener = join(tempDir(), 'browser');
  writeFileSync(opener, '#!/bin/sh\necho "$1" >"$0.link"', { mode: 0o755 });
  const elicitation = { url: {}, form: {} };
  for (const BROWSER of ['false', opener]) {
    const args = [...handback.args, '--max-wait=100ms'];
    const mcp = await connect(HANDBACK_BIN, args, { elicitation, env: { BROWSER } });
    const { handoffId, url } = await mcp.ask(HELP);
    assert.equal(url, (await proxy.pending()).url);
    await proxy.answer(handoffId);
    assert.equal((await mcp.ask(HELP)).outcome, 'resolved');
    assert.deepEqual(mcp.asked, []);
    if (BROWSER === opener) assert.equal(readFileSync(`${opener}.link`, 'utf8'), `${url}\n`);
  }
});

test('a question that is still open is taken back when the handoff ends', async () => {
  let question;
  const reply = ({ signal }) => new Promise(() => (question = signal));
  const mcp = await startMcp(['--max-wait', '100ms'], { elicitation: { url: {} }, reply });
  const { handoffId } = await mcp.ask(HELP);
  await mcp.firstAsked();
  await proxy.answer(handoffId);
  await until(() => question.aborted, 'the question to be cancelled');
});

test('a repeated call waits on the same handoff, but an answer is only for its own action', async () => {
  const mcp = await startMcp(['--max-wait', '100ms'], { elicitation: { form: {} } });
  const { handoffId, summary } = await mcp.ask(PAY);
  assert.match(summary, /Call need_human again/);
  assert.equal((await mcp.ask({ ...PAY, reason: 'Still ready' })).handoffId, handoffId);
  const more = { ...PAY, action: 'Pay $5000' };
  assert.match((await mcp.call('need_human', more)).content[0].text, /^already_raised/);
  await proxy.answer(handoffId, 'approved');
  assert.equal((await mcp.ask(more)).outcome, 'pending');
  assert.deepEqual(mcp.asked, []);
});

test("without URL elicitation the link opens in the user's browser, or else in a form", async () => {
  const opener = join(tempDir(), 'browser');
  writeFileSync(opener, '#!/bin/sh\necho noise; echo "$1" >"$0.new"; mv "$0.new" "$0.link"', {
    mode: 0o755,
  });
  const env = { BROWSER: opener };
  const own = await connect(HANDBACK_BIN, ['mcp', '--cdp', browser.url], { env });
  const asking = own.ask(PAY);
  await until(() => existsSync(`${opener}.link`), 'the browser to open');
  await answer(readFileSync(`${opener}.link`, 'utf8').trim(), 'denied');
  assert.equal((await asking).outcome, 'denied');

  const form = await startMcp(['--no-open', '--max-wait', '100ms'], { env, elicitation: {} });
  const { url } = await form.ask(HELP);
  assert.equal(url, (await proxy.pending()).url);
  assert.ok((await form.firstAsked()).message.endsWith(url));
});

// The SDK ends a call that has timed out with the same notification as an aborted one.
test('the handoff is cancelled when the host cancels or exits', async () => {
  const mcp = await startMcp();
  const stop = new AbortController();
  for (const [how, leave] of [
    [{ signal: stop.signal }, () => stop.abort()],
    [{}, () => mcp.client.close()],
  ]) {
    // A host that exits may still read the call's last answer.
    const told = mcp.ask(HELP, how).catch(() => ({ outcome: 'cancelled' }));
    const { handoffId } = await proxy.pending();
    await leave();
    assert.equal((await told).outcome, 'cancelled');
    const { outcome, by } = await proxy.event(handoffId);
    assert.deepEqual([outcome, by], ['cancelled', 'agent']);
  }
});

test('a call that follows a cancelled one raises anew, however busy that one was', async () => {
  const opener = join(tempDir(), 'browser');
  writeFileSync(opener, '#!/bin/sh\nexec sleep 1', { mode: 0o755 });
  const mcp = await startMcp([], { env: { BROWSER: opener } });
  const stop = new AbortController();
  const first = mcp.ask(HELP, { signal: stop.signal });
  const { handoffId } = await proxy.pending();
  stop.abort();
  const [second] = [mcp.ask(HELP), await assert.rejects(first)];
  const next = await proxy.pending((one) => one.handoffId !== handoffId);
  await proxy.answer(next.handoffId);
  assert.equal((await second).outcome, 'resolved');
});

test('mistakes are results that a model can read, and cookies cannot be asked for', async () => {
  const mcp = await startMcp();
  const lost = await connect(HANDBACK_BIN, ['mcp', '--cdp', await deadAddress()]);
  const alone = await connect(HANDBACK_BIN, ['mcp', '--cdp', browser.url]);
  for (const [server, input, cause] of [
    [alone, PAY, /nobody could be shown this approval/],
    [mcp, {}, /reason is required/],
    [mcp, { ...HELP, mode: 'approval' }, /empty_action/],
    [mcp, { ...HELP, storageState: true }, /unknown option "storageState"/],
    [lost, HELP, /Start `handback proxy`/],
  ]) {
    const { isError, content } = await server.call('need_human', input);
    assert.equal(isError, true);
    assert.match(content[0].text, cause);
  }
});
