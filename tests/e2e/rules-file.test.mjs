// The policy file: `handback policy check`, and what a running handback makes of each kind of edit.
import assert from 'node:assert/strict';
import {
  appendFileSync,
  closeSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { examples } from '../support/examples.mjs';
import { startHub } from '../support/hub.mjs';
import {
  ANY_PORTS,
  connectCdp,
  runHandback,
  startChromium,
  startHandback,
  tempDir,
  until,
} from '../support/index.mjs';

const upstream = await startChromium();
const rule = (name, command) => `  - { name: ${name}, command: ${command}, then: deny }\n`;
const [START, REST] = [`rules:\n${rule('first', 'Page.reload')}`, rule('last', 'SystemInfo.*')];

function fileWith(content) {
  const file = join(tempDir(), 'policy.yaml');
  writeFileSync(file, content);
  return file;
}

test("check gives the manual's verdicts, however the file was saved", async () => {
  const [policy] = examples('docs/rules.md', 'yaml');
  const typed = `\ufeff${policy.replaceAll('POST', 'post').replaceAll('\n', '\r\n')}`;
  const refund = ['--request', ' post https://shop.example/orders/7/refund\n'];
  for (const content of [policy, typed, Buffer.from(typed, 'utf16le')]) {
    const file = fileWith(content);
    for (const [args, said] of [
      [[], /is good\. Rules: 4\./],
      [[...refund, '--body', 'amount=20'], /^small-refunds: allow\n$/],
      [[...refund, '--body', '{"amount": 900}'], /^refunds: ask\n$/],
      [['--request', 'https://shop.example/ADMIN/x'], /^no-admin: deny\n$/],
      [['--request', 'GET https://shop.example/'], /^no rule matches: allow\n$/],
      [['--command', 'DOM.setFileInputFiles'], /^no-uploads: deny\n$/],
    ]) {
      const { code, stdout, stderr } = await runHandback(['policy', 'check', file, ...args]);
      assert.equal(code, 0, stderr);
      assert.match(stdout, said);
    }
  }
});

test('a bad file fails the check and stops the start, with its cause', async () => {
  for (const [file, cause] of [
    [fileWith('rules:\n  - { name: a, comand: Page.reload, then: deny }'), /comand.*line 2, col/s],
    [fileWith('rules:\n'), /empty/],
    [fileWith('rules:\n  - name:\u00a0a'), /line 2 has a no-break space/],
    [fileWith(Buffer.from('rules: [] # caf\xe9', 'latin1')), /not UTF-8/],
    [fileWith(`rules: []\n#${'x'.repeat(1 << 20)}`), /at most/],
    [join(tempDir(), 'missing.yaml'), /missing\.yaml: it cannot be read/],
  ]) {
    for (const args of [
      ['policy', 'check', file],
      ['proxy', '--upstream', upstream.url, '--policy', file],
      ['hub', '--sidecar', upstream.url, '--policy', file],
    ]) {
      const { code, stderr } = await runHandback(args, { env: ANY_PORTS });
      assert.equal(code, 2);
      assert.match(stderr, cause);
    }
  }
  const check = ['policy', 'check', fileWith(START), '--request', 'POST shop.example'];
  assert.match((await runHandback(check)).stderr, /a method and an address/);
});

test("a wall's selector must be CSS", async () => {
  const wall = (selector) =>
    `  - url: https://a.example/*\n    selector: ${selector}\n    name: w${selector.length}\n`;
  const check = (...selectors) =>
    runHandback(['policy', 'check', fileWith(`walls:\n${selectors.map(wall).join('')}`)]);
  for (const [selector, cause] of [
    ['#captcha', /put it in quotes.* line \d/],
    ['"#a["', /bracket.* line 3/],
    ['text=Verify', /Playwright/],
    ['//div[@id="a"]', /XPath/],
    ['p:has-text("Code")', /Playwright/],
    ['"#2fa"', /digit/],
    ['a:not(.b', /parenthesis/],
  ]) {
    const { code, stderr } = await check(selector);
    assert.equal(code, 2, selector);
    assert.match(stderr, cause);
  }
  const good = ['iframe[src*="//a.b/[1]" i]', 'a > .w-1\\/2:not([b=c]), p:focus-visible', '.é'];
  assert.match((await check(...good)).stdout, /Walls: 3/);
});

test('no edit lifts a rule until it is whole and good', async () => {
  const file = fileWith(START + REST);
  const proxy = await startHandback({ upstream, args: ['--policy', file] });
  const agent = await connectCdp(proxy.wsUrl);
  const verdict = () => agent.send('SystemInfo.getProcessInfo').then(() => 'allowed', String);
  const isBad = (value) => until(async () => (await proxy.metric('policy_file_bad')) === value);

  for (const [spoil, cause] of [
    [() => writeFileSync(file, ''), /empty.*the old policy stays/],
    [() => writeFileSync(file, 'rules: [{'), /line 1.*the old policy stays/],
    [() => rmSync(file), /cannot be read.*the old policy stays/],
  ]) {
    spoil();
    await proxy.output(cause);
    await isBad(1);
    assert.match(await verdict(), /policy_denied: .*"last"/);
  }
  // Its first half is a good policy too.
  writeFileSync(file, START);
  for (const end = Date.now() + 1200; Date.now() < end;) {
    assert.match(await verdict(), /policy_denied/);
  }
  appendFileSync(file, REST);
  await isBad(0);
  assert.match(await verdict(), /policy_denied/);

  renameSync(fileWith(START), file);
  await until(async () => (await verdict()) === 'allowed', 'the rule to be lifted');
});

test('a writer that stalls or dies after a good first half lifts nothing', async () => {
  async function follow(content, edit) {
    const file = fileWith(content);
    const proxy = await startHandback({ upstream, args: ['--policy', file] });
    await edit(file, proxy);
    await proxy.output(/in force rules=3/);
    assert.doesNotMatch(proxy.stderr, /in force rules=1/);
    assert.equal(await proxy.metric('policy_file_bad'), 0);
  }
  const MORE = REST + rule('more', 'Page.close');
  async function stall(file, proxy) {
    const writer = openSync(file, 'w');
    writeFileSync(writer, START);
    await proxy.output(/has not closed it yet; the old policy stays/);
    writeFileSync(writer, MORE);
    closeSync(writer);
  }
  const removeAndStall = (file, proxy) => (rmSync(file), stall(file, proxy));
  async function die(file, proxy) {
    writeFileSync(file, START);
    await proxy.output(/may be cut short; the old policy stays/);
    writeFileSync(file, `${START}${MORE}...\r\n# Done\n`);
  }
  // Only Linux tells who has a file open.
  const stalls = process.platform === 'linux' ? [stall, removeAndStall] : [];
  await Promise.all([
    ...stalls.map((edit) => follow(START + REST, edit)),
    follow(`${START}${REST}...\n`, die),
  ]);
});

test("a ConfigMap's swap of its symlink is followed, by a hub too", async () => {
  const folder = tempDir();
  function mount(version, content) {
    mkdirSync(join(folder, version));
    writeFileSync(join(folder, version, 'policy.yaml'), content);
    symlinkSync(version, join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  }
  mount('..1', START);
  symlinkSync('..data/policy.yaml', join(folder, 'policy.yaml'));
  const args = ['--policy', join(folder, 'policy.yaml')];
  const proxy = await startHandback({ upstream, args });
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const hub = await startHub({ sidecars: [proxy], args, env });
  mount('..2', START + REST);
  await Promise.all([proxy, hub].map((one) => one.output(/in force rules=2/)));
  mount('..3', 'rules: 7');
  await until(async () => (await hub.metric('policy_file_bad')) === 1, "the hub's metric");
});
