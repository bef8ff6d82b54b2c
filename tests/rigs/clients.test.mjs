// Real clients that know nothing of handback: each works through it, is paused from outside in the
// middle of its task, and finishes once a person has passed the wall. docs/clients.md rests on this.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterEach, beforeEach, test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import {
  PATIENCE_MS,
  ROOT,
  TOOLS,
  freePort,
  runProcess,
  startChromium,
  startHandback,
  startProcess,
  tempDir,
  track,
  until,
} from '../support/index.mjs';
import { startMcpServer } from '../support/mcp.mjs';
import { openViewer } from '../support/person.mjs';
import { startTotpWall } from '../support/totp-wall.mjs';

const wall = await startTotpWall();
let browser, proxy;
const somethingHeld = () => until(() => proxy.metric('held_commands'), 'a held command');

// Some clients adopt whatever tab they find, so each gets a new browser.
beforeEach(async () => {
  browser = await startChromium();
  proxy = await startHandback({ upstream: browser });
});
afterEach(async () => {
  await proxy.stop();
  await browser.stop();
});

/**
 * Pauses the agent as an operator, lets it try `step`, and has a person pass the wall while it
 * waits. Returns the code that was typed, and the step's promise.
 */
async function pauseDuring(user, step, isWaiting = somethingHeld) {
  const raised = await proxy.operator.post('/api/handoffs', { reason: 'Code', pageUrl: user.url });
  assert.equal(raised.status, 201, raised.text);
  const stepping = track(step());
  await isWaiting();
  const person = await openViewer(raised.json.url);
  const code = await user.passWith(person);
  assert.deepEqual([stepping.settled, user.statements], [false, 0]);
  await person.handBack();
  await person.close();
  return { code, stepping };
}

async function assertClickedOnce(user) {
  await until(() => user.statements > 0, "the agent's click");
  assert.equal(user.statements, 1);
}

function startPython(t, script, user, env) {
  const args = [join(ROOT, 'tests/rigs/agents', script), proxy.agentUrl, user.url];
  const agent = startProcess(join(TOOLS, 'python/bin/python'), args, { env });
  t.after(agent.stop);
  const step = async () => {
    agent.child.stdin.end('\n');
    return (await agent.output(/^found: (.*)\n/m))[1];
  };
  return Object.assign(agent, { step });
}

async function startMcp(t, program, args) {
  const path = join(TOOLS, 'mcp-servers/node_modules/.bin', program);
  const env = { HOME: tempDir(), CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: '1' };
  const server = await startMcpServer(process.execPath, [path, ...args], { cwd: env.HOME, env });
  t.after(server.stop);
  const use = async (name, toolArguments) => {
    const { isError, text } = await server.call(name, toolArguments);
    assert.equal(isError, false, text);
    return text;
  };
  return Object.assign(server, { use });
}

test('Playwright for Node: a locator action waits out the pause', async () => {
  const client = await chromium.connectOverCDP(proxy.agentUrl);
  const [page, user] = [await client.newPage(), wall.newUser()];
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(user.url);
  assert.equal(await page.locator('h1').textContent(), 'Enter your code');

  let evaluating;
  const { stepping } = await pauseDuring(user, () => {
    evaluating = track(page.evaluate(() => document.title));
    return page.getByRole('button', { name: 'Get statement' }).click();
  });
  await stepping;
  await assert.rejects(evaluating, /context was destroyed/);
  await assertClickedOnce(user);
  assert.equal(await page.locator('#balance').textContent(), user.balance);
});

test('Playwright for Python: a locator action waits out the pause', async (t) => {
  const user = wall.newUser();
  const agent = startPython(t, 'playwright_agent.py', user);
  await agent.output(/^at: Enter your code/m);
  assert.equal(await (await pauseDuring(user, agent.step)).stepping, user.balance);
  await assertClickedOnce(user);
  assert.equal((await agent.exited).code, 0, agent.stderr);
});

test('Puppeteer: a locator waits out the pause, and a script for the old page fails', async () => {
  const client = await puppeteer.connect({ browserURL: proxy.agentUrl });
  const [page, user] = [await client.newPage(), wall.newUser()];
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(user.url);
  assert.equal(await page.$eval('h1', (h1) => h1.textContent), 'Enter your code');

  let evaluating;
  const { stepping } = await pauseDuring(user, () => {
    evaluating = track(page.evaluate(() => document.title));
    return page.locator('button').click();
  });
  await stepping;
  await assert.rejects(evaluating, /handoff_interrupted/);
  await assertClickedOnce(user);
});

test('browser-use: its step loop waits, and its model is told so but never the code', async (t) => {
  const user = wall.newUser();
  const agent = startPython(t, 'browser_use_agent.py', user, {
    HOME: tempDir(),
    TMPDIR: tempDir(),
    ANONYMIZED_TELEMETRY: 'false',
    BROWSER_USE_VERSION_CHECK: 'false',
  });
  await agent.output(/^at: Enter your code/m);
  const { code, stepping } = await pauseDuring(user, agent.step, () =>
    agent.output(/Waiting for human handoff/),
  );
  assert.equal(await stepping, user.balance);
  await assertClickedOnce(user);
  assert.match(agent.stdout, /^errors: \[\]$/m);
  assert.match(agent.stdout, /^prompt: .*Waited [\d.]+s .* Result: success/m);
  assert.doesNotMatch(agent.stdout, new RegExp(`\\b${code}\\b`));
});

test('Playwright MCP: a tool call waits out the pause', async (t) => {
  const args = ['--cdp-endpoint', proxy.agentUrl, '--timeout-action', String(PATIENCE_MS)];
  const [mcp, user] = [await startMcp(t, 'playwright-mcp', args), wall.newUser()];
  await mcp.use('browser_navigate', { url: user.url });
  assert.match(await mcp.use('browser_snapshot'), /Enter your code/);

  const snapshot = await (await pauseDuring(user, () => mcp.use('browser_snapshot'))).stepping;
  assert.ok(snapshot.includes(user.balance), snapshot);
  const [, target] = /button "Get statement".*?\[ref=(\w+)\]/.exec(snapshot);
  await mcp.use('browser_click', { element: 'Get statement', target });
  await assertClickedOnce(user);
});

test('Chrome DevTools MCP: a tool call waits out the pause', async (t) => {
  const args = ['--browserUrl', proxy.agentUrl, '--no-usage-statistics', '--no-performance-crux'];
  const [mcp, user] = [await startMcp(t, 'chrome-devtools-mcp', args), wall.newUser()];
  const pages = await mcp.use('new_page', { url: user.url });
  const pageId = Number(/^(\d+): .*\[selected\]/m.exec(pages)[1]);
  const look = () => mcp.use('take_snapshot', { pageId });
  assert.match(await look(), /Enter your code/);

  const snapshot = await (await pauseDuring(user, look)).stepping;
  assert.ok(snapshot.includes(user.balance), snapshot);
  const [, uid] = /uid=(\S+) button "Get statement"/.exec(snapshot);
  await mcp.use('click', { pageId, uid });
  await assertClickedOnce(user);
});

test('Selenium: a command waits out the pause, and the driver raises a handoff of its own', async (t) => {
  const require = createRequire(join(TOOLS, 'selenium/'));
  const [{ Builder, By }, { Options }] = ['', '/chrome'].map((part) =>
    require(`selenium-webdriver${part}`),
  );
  const port = await freePort();
  const server = startProcess('chromedriver', [`--port=${port}`]);
  t.after(server.stop);
  await server.output(/started successfully/);
  const driver = await new Builder()
    .usingServer(`http://127.0.0.1:${port}`)
    .withCapabilities(new Options().debuggerAddress(new URL(proxy.agentUrl).host))
    .build();
  const user = wall.newUser();
  await driver.switchTo().newWindow('tab');
  await driver.get(user.url);
  assert.equal(await driver.findElement(By.css('h1')).getText(), 'Enter your code');

  const { stepping } = await pauseDuring(user, () => driver.findElement(By.css('button')).click());
  await stepping;
  await assertClickedOnce(user);

  const cdp = (method, params = {}) => driver.sendAndGetDevToolsCommand(method, params);
  const raising = cdp('Handoff.raise', { reason: 'r' });
  await proxy.answer((await proxy.pending()).handoffId);
  await raising;
  assert.equal((await cdp('Handoff.wait')).outcome, 'resolved');
  await driver.close();
  await driver.quit();
  assert.doesNotMatch(proxy.stderr, /refused a connection/);
});

test('agent-browser: a command waits out the pause, or is run again after a long one', async () => {
  const program = `agent-browser/bin/agent-browser-${process.platform}-${process.arch}`;
  const env = {
    HOME: tempDir(),
    XDG_RUNTIME_DIR: tempDir(),
    AGENT_BROWSER_IDLE_TIMEOUT_MS: PATIENCE_MS,
  };
  const address = ['--cdp', new URL(proxy.agentUrl).port];
  const run = (...args) =>
    runProcess(join(TOOLS, 'agent-tools/node_modules', program), [...address, ...args], { env });
  const user = wall.newUser();
  await run('open', user.url);
  assert.match((await run('get', 'text', 'h1')).stdout, /Enter your code/);

  async function look() {
    const first = await run('snapshot');
    return /timed out|handoff_interrupted/.test(first.stderr) ? run('snapshot') : first;
  }
  const { stdout, stderr } = await (await pauseDuring(user, look)).stepping;
  assert.ok(stdout.includes(user.balance), stdout + stderr);
  await run('click', `@${/button "Get statement".*?ref=(\w+)/.exec(stdout)[1]}`);
  await assertClickedOnce(user);
  await run('close');
});
