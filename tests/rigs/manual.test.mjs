// The manual is true: its examples run, and the flags, targets and pages that it names exist.
// The examples that need a client library or a server are run beside the tests of those.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import test from 'node:test';
import { chromium } from 'playwright-core';
import { examples, linkFrom, startShell } from '../support/examples.mjs';
import { ANY_PORTS, ROOT, runHandback, tempDir, within } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openViewer } from '../support/person.mjs';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const inFolder = (folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name));
const clients = ['node', 'python', 'skill/handback'].flatMap((name) => inFolder(`clients/${name}`));
const pages = [...inFolder('.'), ...inFolder('docs'), ...clients].filter((p) => p.endsWith('.md'));
const prose = (page) => read(page).replace(/^```[^]*?^```/gm, '');
const found = (pattern, text) => [...text.matchAll(pattern)].map(([, match]) => match);

const { proxy, ...rig } = await startRig();
const addresses = {
  'http://127.0.0.1:9223': proxy.agentUrl,
  'http://127.0.0.1:9224': proxy.humanUrl,
};
const AsyncFunction = (async () => {}).constructor;
const runJs = (code, scope) =>
  new AsyncFunction(...Object.keys(scope), code)(...Object.values(scope));

async function runShell(script, options) {
  const shell = startShell(`set -eo pipefail\n${script}`, options);
  assert.equal((await within(shell.exited, script)).code, 0, shell.stderr);
  return shell.stdout;
}

test('every link leads to a file, and to a heading in it', () => {
  const anchor = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  for (const page of pages) {
    for (const link of found(/\]\((?!https?:)([^)]+)\)/g, prose(page))) {
      const [path, part] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(join(ROOT, target)), `${page}: ${link}`);
      const headings = part && found(/^#+ (.*)/gm, prose(target)).map(anchor);
      assert.ok(!part || headings.includes(part), `${page}: ${link}`);
    }
  }
});

test('the README leads to every page, and every table is square', () => {
  const listed = found(/\]\((docs\/[^)#]+)/g, read('README.md'));
  for (const page of pages) {
    assert.ok(!page.startsWith('docs/') || listed.includes(page), `README.md lacks ${page}`);
    for (const table of found(/((?:^\|.*\n)+)/gm, prose(page))) {
      const rows = table.trimEnd().split('\n');
      const cells = (row) => row.split(/(?<!\\)\|/).length;
      for (const row of rows) assert.equal(cells(row), cells(rows[0]), `${page}: ${row}`);
    }
  }
});

test('every make target exists', () => {
  const rules = ['Makefile', ...inFolder('make')].map(read).join('\n');
  const targets = found(/^([\w -]+):/gm, rules).flatMap((names) => names.split(' '));
  for (const page of pages) {
    for (const target of found(/(?:^|`)make ([a-z][\w-]+)/gm, read(page))) {
      assert.ok(targets.includes(target), `${page}: make ${target}`);
    }
  }
});

test('every handback command has the flags that it is given', async () => {
  const helps = {};
  for (const page of pages) {
    const code = found(/(```[^]*?```|`[^`]+`)/g, read(page).replaceAll('\\\n', ' ')).join('\n');
    for (const line of found(/(?:^|[`(]|\$ |xvfb-run -a )handback ([a-z][^`|&#\n]*)/gm, code)) {
      const [command] = /^(?:policy|login) [a-z]+|^\S+/.exec(line);
      const help = await (helps[command] ??= runHandback([...command.split(' '), '--help']));
      assert.equal(help.code, 0, `${page}: handback ${command}`);
      for (const flag of found(/ (--[\w-]+)/g, line)) {
        assert.match(help.stdout, new RegExp(`${flag}(?![\\w-])`), `${page}: handback ${line}`);
      }
    }
  }
  assert.ok(helps.proxy && helps.raise && helps.hub);
});

// These name no tab, so they come before the tests whose tabs may still be closing.
test('docs/protocol.md raises by header', async (t) => {
  const [, code] = examples('docs/protocol.md', 'js', addresses);
  const browser = await runJs(`${code} return browser;`, { chromium });
  t.after(() => browser.close());
  const { handoffId, via } = await proxy.pending();
  assert.equal(via, 'header');
  await proxy.answer(handoffId);
});

test('docs/protocol.md raises, waits and cancels over HTTP', async () => {
  const [script] = examples('docs/protocol.md', 'sh', addresses);
  assert.match(await runShell(script), /"outcome":"pending".*"outcome":"cancelled"/);
});

test('docs/pause.md pauses as the operator, and prints the link', async () => {
  const [script] = examples('docs/pause.md', 'sh', addresses);
  const printed = await runShell(script, { env: { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken } });
  const { handoffId, via, url } = await proxy.pending();
  assert.deepEqual([via, printed], ['operator', `HANDOFF_ID=${handoffId}\nHANDOFF_URL=${url}\n`]);
  await proxy.answer(handoffId);
});

test('docs/agents.md prints a link, and waits for the person', async () => {
  const [script] = examples('docs/agents.md', 'sh');
  const shell = startShell(script, { env: { HANDBACK_CDP: proxy.agentUrl } });
  const { handoffId, url } = await proxy.pending();
  assert.equal(await linkFrom(shell), url);
  await proxy.answer(handoffId);
  assert.equal((await within(shell.exited, script)).code, 0);
});

test('docs/dashboard.md prints an address that signs in', async () => {
  const [script] = examples('docs/dashboard.md', 'sh', { 'handback proxy': 'exec handback proxy' });
  const shell = startShell(script, { env: { ...ANY_PORTS, HANDBACK_UPSTREAM: rig.browser.url } });
  const [, token] = await shell.output(/9224\/#(\w+)\n/);
  const [, human] = await shell.output(/listening .*human=(\S+) /);
  const person = await openViewer(`http://${human}/#${token}`, { picture: false });
  await person.page.getByRole('heading', { name: 'Recent' }).waitFor();
  await person.close();
});

test('docs/clients.md connects', async (t) => {
  const [code] = examples('docs/clients.md', 'js', addresses);
  const context = await runJs(`${code} return context;`, { chromium });
  t.after(() => context.browser().close());
  assert.equal(await (await context.newPage()).evaluate('1 + 1'), 2);
});

for (const page of ['README.md', 'docs/protocol.md']) {
  test(`${page} raises by sentinel and waits for the person`, async (t) => {
    const [code] = examples(page, 'js', addresses);
    const scope = { chromium, ...(await rig.playwright(t)) };
    const leave = code.includes('const browser') ? 'await browser.close();' : '';
    const running = runJs(`${code}${leave} return outcome;`, pick(scope));
    await proxy.answer((await proxy.pending()).handoffId);
    assert.equal(await running, 'resolved');
  });
}

function pick({ chromium, context, page }) {
  return { chromium, context, page };
}

test('docs/approvals.md pays once curl has approved', async (t) => {
  const [[code], [script]] = ['js', 'sh'].map((kind) => examples('docs/approvals.md', kind));
  const agent = await rig.playwright(t);
  await agent.page.setContent(`<button onclick="document.title = 'Paid'">Pay</button>`);
  const running = runJs(code, pick(agent));
  const cwd = tempDir();
  await runShell(script, { cwd, env: { LINK: (await proxy.pending()).url } });
  await running;
  assert.equal(await agent.page.title(), 'Paid');
  assert.ok(statSync(join(cwd, 'page.jpg')).size > 500);
});

test('docs/shield.md reads no password', async (t) => {
  const [code] = examples('docs/shield.md', 'js');
  const agent = await rig.playwright(t);
  await agent.page.setContent('<label>Password <input type=password></label>');
  await agent.page.getByLabel('Password').focus();
  const running = runJs(`${code} return password;`, pick(agent));
  const person = await openViewer((await proxy.pending()).url);
  t.after(() => person.close());
  await person.type('correct horse');
  await person.handBack();
  assert.equal(await running, '[redacted]');
});
