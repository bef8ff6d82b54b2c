// The Node and Python clients, built and installed outside the checkout, and every example on their
// pages. Also the skill's commands with agent-browser, and a live link on real Browserless.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { signInAndHandBack, startAccounts } from '../support/accounts.mjs';
import { startBrowserless } from '../support/browserless.mjs';
import { deadAddress, examples, linkFrom, pathWith, startShell } from '../support/examples.mjs';
import { startGuarded, startShop } from '../support/guarded.mjs';
import {
  CHROMIUM_ARGS,
  HANDBACK_BIN,
  ROOT,
  TOOLS,
  chromiumPath,
  connectCdp,
  onStop,
  runProcess,
  startChromium,
  startHandback,
  startProcess,
  startSite,
  tempDir,
  until,
  within,
} from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';
import { CODE_FIELD, startTotpWall } from '../support/totp-wall.mjs';

const project = tempDir();
const PYTHON = join(TOOLS, 'python/bin/python');
const AGENTS = join(ROOT, 'tests/rigs/agents');
const env = {
  PATH: pathWith(),
  PYTHONPATH: [join(project, 'python'), AGENTS].join(':'),
  PYTHONUNBUFFERED: '1',
  HANDBACK_BROWSER_PATH: chromiumPath(),
  ANONYMIZED_TELEMETRY: 'false',
  BROWSER_USE_VERSION_CHECK: 'false',
  BROWSER_USE_CONFIG_DIR: tempDir(),
};

async function succeed(command, args, cwd = project) {
  const { code, stdout, stderr } = await runProcess(command, args, {
    cwd,
    env,
    timeoutMs: 180_000,
  });
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

async function installNode() {
  await succeed('npm', ['pack', '--pack-destination', project], join(ROOT, 'clients/node'));
  const packed = readdirSync(project).find((name) => name.endsWith('.tgz'));
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  await succeed('npm', ['install', '--offline', '--no-audit', `./${packed}`]);
  for (const name of ['playwright-core', 'puppeteer-core', '@types']) {
    symlinkSync(
      realpathSync(join(ROOT, 'node_modules', name)),
      join(project, 'node_modules', name),
    );
  }
}

async function installPython() {
  const uv = (...args) => succeed(join(TOOLS, 'python/bin/uv'), [...args, '--python', PYTHON]);
  await uv('build', join(ROOT, 'clients/python'), '--out-dir', 'dist');
  const wheel = readdirSync(join(project, 'dist')).find((name) => name.endsWith('.whl'));
  await uv('pip', 'install', '--target', 'python', join('dist', wheel));
}

const [wall, browser] = await Promise.all([
  startTotpWall(),
  startChromium(),
  installNode(),
  installPython(),
]);
const proxy = await startHandback({ upstream: browser });
const client = createRequire(join(project, '/'))('handback');
const [mcpTool] = JSON.parse(readFileSync(join(ROOT, 'src/mcp/tools.json')));

/** The page's `count` examples, aimed at `sidecar` and at a user of the wall. */
function example(page, language, [index, count], sidecar = proxy) {
  const user = wall.newUser();
  const blocks = examples(page, language, {
    '127.0.0.1:9223': new URL(sidecar.agentUrl).host,
    'https://example.com/account': user.url,
  });
  assert.equal(blocks.length, count, `${page} has an example that no test runs`);
  return { user, code: blocks[index] };
}

const startNode = (code) =>
  startProcess(process.execPath, ['--input-type=module', '-e', code], { cwd: project, env });
const startPython = (code, more) =>
  startProcess(PYTHON, ['-c', code], { cwd: project, env: { ...env, ...more } });

/** Types the code through the link that `agent` prints, and hands back. */
async function rescue(agent, user, before = () => {}) {
  const seat = await openSeat(await linkFrom(agent));
  await seat.pictured();
  await before();
  seat.click(CODE_FIELD.x + 20, CODE_FIELD.y + 20);
  seat.type(user.code());
  seat.key('Enter');
  await until(() => user.verified, 'the site to take the code');
  await seat.next('page', (page) => page.title === 'Account' && !page.loading);
  await seat.answer('resolved', { note: 'Thanks' });
}

async function finished(agent) {
  assert.equal((await agent.exited).code, 0, agent.stdout + agent.stderr);
  return agent.stdout;
}

function assertSameTool(tool, schema) {
  assert.deepEqual([tool.name, schema], [mcpTool.name, mcpTool.inputSchema]);
  assert.ok(tool.description.length > 300 && mcpTool.description.startsWith(tool.description));
}

const LIBRARIES = [
  ['Node', 'clients/node/README.md', 'js', startNode],
  ['Python', 'clients/python/README.md', 'python', startPython],
];

describe('examples', { concurrency: 2 }, () => {
  for (const [name, page, language, start] of LIBRARIES) {
    test(`${name}: passes a wall, then waits for an approval`, async () => {
      const own = await startHandback({ upstream: browser });
      const { user, code } = example(page, language, [0, 3], own);
      const agent = start(code);
      await rescue(agent, user);
      const { handoffId } = await own.pending((one) => one.mode === 'approval');
      assert.equal(user.statements, 0);
      await own.answer(handoffId, 'approved');
      assert.ok((await finished(agent)).endsWith(`${user.balance}\n`));
      assert.equal(agent.stdout.match(/\/h\//g).length, 1);
      await until(() => user.statements === 1);
    });

    test(`${name}: starts a proxy with a browser of its own`, async () => {
      const { user, code } = example(page, language, [1, 3]);
      const agent = start(code);
      await rescue(agent, user);
      assert.ok((await finished(agent)).endsWith(`resolved ${user.balance}\n`));
      assert.doesNotMatch(agent.stderr, /no person will hear/);
    });
  }

  test("Node: runs a model's tool call", async () => {
    const { user, code } = example('clients/node/README.md', 'js', [2, 3]);
    const agent = startNode(code);
    await rescue(agent, user);
    assert.match(await finished(agent), /need_human {\s+outcome: 'resolved',[^]*note: 'Thanks'/);
    assertSameTool(client.needHumanTool, client.needHumanTool.inputSchema);
  });

  /** Runs the example with a scripted model, in a browser of its own. */
  async function startBrowserUse(more, prelude = '') {
    const own = await startHandback({ upstream: await startChromium() });
    const { user, code } = example('clients/python/README.md', 'python', [2, 3], own);
    const model =
      'import browser_use, scripted_helped_model as m; browser_use.ChatOpenAI = m.ScriptedModel';
    return { own, user, agent: startPython(`${model}\n${prelude}\n${code}`, more) };
  }

  test('browser-use: the model asks, and the person outlasts the tool call', async () => {
    const impatient = 'import handback_client.browser_use as h; h._TOOL_SECONDS = 1';
    const { own, user, agent } = await startBrowserUse({}, impatient);
    await rescue(agent, user, async () => {
      await own.agent.get(`/handoffs/${(await own.pending()).handoffId}?maxWaitMs=2000`);
    });
    assert.ok(
      (await finished(agent)).endsWith(`${user.balance}. Their note: Thanks\n`),
      agent.stdout,
    );
    assert.equal(await own.metric('handoffs_raised_total'), 1);
  });

  test('browser-use: the hook asks after three failed steps in a row', async () => {
    const { user, agent } = await startBrowserUse({ STUCK: '1' });
    await rescue(agent, user);
    assert.ok(
      (await finished(agent)).endsWith(`${user.balance}. Their note: Thanks\n`),
      agent.stdout,
    );
    assert.equal(agent.stdout.match(/^failing$/gm).length, 3);
  });

  test("the skill finds agent-browser's browser, and its commands see a handoff through", async () => {
    const [user, tools] = [wall.newUser(), tempDir()];
    const program = `agent-browser/bin/agent-browser-${process.platform}-${process.arch}`;
    const script = `#!/bin/sh\nexec '${join(TOOLS, 'agent-tools/node_modules', program)}' "$@"`;
    writeFileSync(join(tools, 'agent-browser'), script, { mode: 0o755 });
    const settings = {
      PATH: pathWith(tools),
      HOME: tools,
      XDG_RUNTIME_DIR: tempDir(),
      TMPDIR: tools,
      HANDBACK_CDP: await deadAddress(),
      AGENT_BROWSER_EXECUTABLE_PATH: chromiumPath(),
      // It splits the list at every comma.
      AGENT_BROWSER_ARGS: CHROMIUM_ARGS.filter((flag) => !flag.includes(',')).join(),
    };
    const close = onStop(() => startShell('agent-browser close', { env: settings }).exited);
    const steps = examples('clients/skill/handback/SKILL.md', 'sh').join('');
    const agent = startShell(
      `agent-browser open '${user.url}'\n${steps}agent-browser get text h1`,
      { env: settings },
    );
    await rescue(agent, user);
    await agent.output(/HANDOFF_COMPLETE by=human outcome=resolved/);
    await agent.output(new RegExp(user.balance));
    await close();
  });

  test('a Browserless script gets its live link on the open-source Browserless', async () => {
    const browserless = await startBrowserless({ token: 'token', env: { TIMEOUT: 600_000 } });
    const own = await startHandback({
      upstream: `ws://127.0.0.1:${browserless.port}/chromium?token=token`,
    });
    const { user, code } = example('docs/live-links.md', 'js', [0, 2], own);
    const agent = startNode(code);
    await rescue(agent, user);
    assert.match(await finished(agent), /\nuserDone\n$/);
    await browserless.stop();
  });

  test('a Cloudflare script hears that its handoff is complete', async () => {
    const own = await startHandback({ upstream: await startChromium() });
    const { user, code: first } = example('docs/live-links.md', 'js', [0, 2], own);
    const { code } = example('docs/live-links.md', 'js', [1, 2], own);
    const agent = startNode(`${first.split('const cdp')[0]}${code}await browser.disconnect();`);
    await own.pending();
    await rescue(agent, user);
    assert.match(await finished(agent), /\ntrue\n$/);
  });
});

test('Python: refusals, cancelling and a lost tab', async () => {
  const checks = join(AGENTS, 'python_client_checks.py');
  const tool = JSON.parse(await succeed(PYTHON, [checks, proxy.agentUrl, browser.url]));
  assertSameTool(tool, tool.input_schema);
});

test('Node: refusals, cancelling and a lost tab', async (t) => {
  const { raiseHand, ensureHuman, runNeedHuman, startProxy, HandbackError } = client;
  const [helped, plain] = await Promise.all(
    [proxy.agentUrl, browser.url].map((url) => chromium.connectOverCDP(url)),
  );
  t.after(() => Promise.all([helped.close(), plain.close()]));
  const page = await helped.newPage();
  assert.equal(await ensureHuman(page), null);
  await assert.rejects(
    raiseHand(page, { reason: '' }),
    (error) => error instanceof HandbackError && error.code === 'invalid_option',
  );
  await assert.rejects(raiseHand(await plain.newPage(), { reason: 'r' }), {
    code: 'no_proxy',
    message: /handback proxy.*startProxy/,
  });
  await assert.rejects(
    raiseHand(page, { reason: 'r', onUrl: () => Promise.reject(new Error('no phone')) }),
    /no phone/,
  );
  assert.match((await runNeedHuman(page, { reason: 'r', mode: 'approval' })).error, /action/);
  assert.match((await runNeedHuman(page, '{"reason":')).error, /JSON/);
  assert.equal((await runNeedHuman(page, '{"reason":"r"}', { timeoutMs: 1 })).outcome, 'timeout');

  const stop = new AbortController();
  const withdrawn = await raiseHand(page, {
    reason: 'r',
    signal: stop.signal,
    onUrl: () => stop.abort(),
  });
  assert.equal(withdrawn.outcome, 'cancelled');

  const others = await proxy.agent.post('/handoffs', { reason: 'r', targetId: withdrawn.targetId });
  const waiting = ensureHuman(page, { signal: AbortSignal.timeout(500) });
  await assert.rejects(waiting, { name: 'TimeoutError' });
  await proxy.answer(others.json.handoffId);

  async function closeTheTab() {
    const { targetId } = await proxy.pending();
    await (await connectCdp(browser.wsUrl)).send('Target.closeTarget', { targetId });
  }
  const lost = await raiseHand(page, { reason: 'r', onUrl: closeTheTab });
  assert.deepEqual([lost.outcome, lost.url], ['disconnected', undefined]);

  await assert.rejects(startProxy({ binary: '/no/such/handback' }), { code: 'proxy_failed' });
  await assert.rejects(startProxy({ binary: HANDBACK_BIN, args: ['--no-such'] }), /--no-such/);
});

test("Node: the wait outlasts Puppeteer's protocolTimeout", async (t) => {
  // On a slow machine a short timeout may fail an earlier step, so the next try gets longer.
  let protocolTimeout = 500;
  const { outcome } = await until(async () => {
    protocolTimeout *= 2;
    const connected = await puppeteer.connect({ browserURL: proxy.agentUrl, protocolTimeout });
    t.after(() => connected.disconnect());
    const options = { reason: 'r', timeoutMs: protocolTimeout + 500, onUrl() {} };
    return client.raiseHand(await connected.newPage(), options);
  });
  assert.equal(outcome, 'timeout');
});

/** The same agent for each API, in tests/rigs/agents/. It prints a line at each step. */
const PATIENT_AGENTS = {
  'Node, Playwright': (...args) => startPatientNode('playwright', ...args),
  'Node, Puppeteer': (...args) => startPatientNode('puppeteer', ...args),
  'Python, sync': (...args) => startPatientPython('sync', ...args),
  'Python, async': (...args) => startPatientPython('async', ...args),
};
function startPatientNode(...args) {
  writeFileSync(join(project, 'patient.mjs'), readFileSync(join(AGENTS, 'patient_agent.mjs')));
  return startProcess(process.execPath, ['patient.mjs', ...args], { cwd: project, env });
}
const startPatientPython = (...args) =>
  startProcess(PYTHON, [join(AGENTS, 'patient_agent.py'), ...args], { cwd: project, env });

for (const [name, start] of Object.entries(PATIENT_AGENTS)) {
  test(`${name}: asks from a route handler, and waits out others' handoffs`, async (t) => {
    const site = await startSite({
      '/': '<form method="post" action="/pay"><button>Pay</button></form>',
      '/pay': '<input autocomplete="one-time-code"><button onclick="remove()">Next</button>',
    });
    const own = await startHandback({ upstream: browser });
    t.after(own.stop);
    const agent = start(own.agentUrl, site.url);
    const posts = () => site.requests.filter(({ method }) => method === 'POST').length;
    const asking = await Promise.race([own.pending(), agent.exited]);
    assert.deepEqual([asking.mode, posts()], ['approval', 0], agent.stderr);
    await own.answer(asking.handoffId, 'approved');
    await agent.output(/^handler: approved$/m);
    await agent.output(/^paid$/m);
    assert.equal(posts(), 1);

    async function pauseDuringNextStep(waitMs) {
      const { targetId } = asking;
      const { handoffId } = (await own.agent.post('/handoffs', { reason: 'r', targetId })).json;
      agent.child.stdin.write('\n');
      await until(() => own.metric('held_commands'), 'the agent to wait');
      await own.agent.get(`/handoffs/${handoffId}?maxWaitMs=${waitMs}`);
      await own.answer(handoffId);
    }
    // The wall is still there afterwards, so the agent asks for itself.
    await pauseDuringNextStep(0);
    await own.answer((await own.pending(({ reason }) => reason === 'Mine')).handoffId);
    await agent.output(/^ensured: resolved$/m);

    // The agent's own timeout is 500 ms.
    await pauseDuringNextStep(1500);
    assert.match(await within(finished(agent), 'the agent to end'), /^clicked$/m);
  });
}

test('the warning of a proxy with no channel comes once a link goes to nobody', async () => {
  const upstream = `'--upstream', '${browser.url}'`;
  const agents = [
    startNode(`import { raiseHand, startProxy } from 'handback';
      import { chromium } from 'playwright-core';
      const browser = await chromium.connectOverCDP((await startProxy({ args: [${upstream}] })).url);
      const page = await browser.newPage();
      console.error('raising');
      await raiseHand(page, { reason: 'r', mode: 'approval', action: 'a', timeoutMs: 3000 });
      await browser.close();`),
    startPython(`import sys, handback_client as h, playwright.sync_api as p
with h.start_proxy(${upstream}) as proxy, p.sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(proxy.url).new_page()
    print("raising", file=sys.stderr)
    h.raise_hand(page, "r", timeout_ms=3000)`),
  ];
  for (const agent of agents) {
    await finished(agent);
    assert.match(agent.stderr, /^raising\n.*no person will hear/m);
  }
});

test('Node: a proxy does not outlive a program that is killed', async () => {
  const agent = startNode(`import { startProxy } from 'handback';
    console.log((await startProxy()).url); setInterval(() => {}, 1000);`);
  const [url] = await agent.output(/http:\S+(?=\s)/);
  const cdp = await connectCdp(url.replace('http', 'ws'));
  agent.kill('SIGKILL');
  assert.match((await cdp.closed).reason, /shutting down/);
});

test('Node: the types take both kinds of page, and catch a missing action', async () => {
  writeFileSync(
    join(project, 'typed.ts'),
    `import { raiseHand, waitOutPauses } from 'handback';
    declare const playwright: import('playwright-core').Page, puppeteer: import('puppeteer-core').Page;
    const { storageState } = await raiseHand(playwright, { reason: 'r', storageState: true });
    await playwright.context().browser()?.newContext({ storageState });
    await raiseHand(puppeteer, { reason: 'r' });
    for (const one of [playwright, playwright.context(), puppeteer]) waitOutPauses(one);
    // @ts-expect-error
    await raiseHand(puppeteer, { reason: 'r', mode: 'approval' });`,
  );
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
  await succeed(join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'typed.ts']);
});

test('a login serves both libraries, and one that the site rejects asks again', async () => {
  const [site, own] = await Promise.all([startAccounts(), startHandback({ upstream: browser })]);
  const account = `${site.url}/account`;
  const [code] = examples('docs/logins.md', 'js', {
    '127.0.0.1:9223': new URL(own.agentUrl).host,
    'https://example.com/account': account,
  });
  const python = (api) => {
    const args = [join(AGENTS, 'login_agent.py'), api, own.agentUrl, account, 'shop/ops-bot'];
    return startProcess(PYTHON, args, { env });
  };
  const starters = [() => startNode(code), () => python('sync'), () => python('async')];
  for (const [turn, start] of starters.entries()) {
    site.sessions.clear();
    // The one that is asked leaves, so this one is asked in its place and gets the link.
    const first = await (await connectCdp(own.wsUrl)).newPage(account, { isolated: true });
    const options = { reason: 'Sign in', login: 'shop/ops-bot', signInAgain: true };
    const { handoffId } = await first.send('Handoff.raise', options);
    const agent = start();
    await own.pending((record) => record.waitsFor === handoffId);
    await first.send('Handoff.cancel');
    await signInAndHandBack(await linkFrom(agent));
    assert.match(await finished(agent), /\nhuman Account\n$/);
    assert.equal(await finished(starters[(turn + 1) % 3]()), 'saved Account\n');
  }
});

test('each library waits while a rule asks, and tells the model of a denial once', async () => {
  const shop = await startShop({
    '/till': `<button onclick="fetch('/pay', { method: 'POST' })">Pay</button>`,
  });
  const guarded = await startGuarded(shop.rules);
  const [cdp, till] = [guarded.agentUrl, `${shop.url}/till`];
  const inNode = `import { chromium } from 'playwright-core';
    import { blockedActions } from 'handback';
    const browser = await chromium.connectOverCDP('${cdp}');
    const page = await browser.newPage();
    await page.goto('${till}');
    await page.click('button');
    for (let told = 0; !told; ) for (const { summary } of await blockedActions(page)) console.log(summary, ++told);
    if ((await blockedActions(page)).length) throw new Error('told twice');
    await browser.close();`;
  const inPython = [
    'from playwright.sync_api import sync_playwright',
    'from handback_client import blocked_actions',
    'with sync_playwright() as p:',
    `  page = p.chromium.connect_over_cdp("${cdp}").new_page()`,
    `  page.goto("${till}")`,
    '  page.click("button")',
    '  while not (blocked := blocked_actions(page)): pass',
    '  print(blocked[0].summary)',
    '  assert not blocked_actions(page)',
  ].join('\n');
  for (const start of [
    () => startNode(inNode),
    () => startPython(inPython),
    () => startProcess(PYTHON, [join(AGENTS, 'blocked_model.py'), cdp, till], { env }),
  ]) {
    const agent = start();
    await until(async () => (await guarded.asks()).length, 'an ask', 120_000);
    await guarded.rule('denied');
    assert.match(await finished(agent), /The rule "payments" refused this.*Do not try again/);
  }
});
