// The manual's examples that set up a sidecar or a hub, or answer from a program. Chats, tunnels
// and ntfy are stand-ins.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { startService, startSlack, startTelegram } from '../support/chats.mjs';
import { startCodeSite } from '../support/code-site.mjs';
import { examples, pathWith, startShell } from '../support/examples.mjs';
import { httpClient } from '../support/http.mjs';
import {
  ANY_PORTS,
  freePort,
  runHandback,
  startChromium,
  startHandback,
  tempDir,
  until,
  within,
} from '../support/index.mjs';
import { installTunnels } from '../support/tunnels.mjs';

const CODE = '492817';
const CODE_TOKEN = 'f3b91c07d5e24a68b0c7e19d4a52f836';
const [browser, site] = await Promise.all([startChromium(), startCodeSite()]);
const proxy = await startHandback({
  upstream: browser,
  args: ['--label', 'account=ops', '--label', 'team=billing', '--store', join(tempDir(), 'db')],
  env: { HANDBACK_CODE_TOKEN: CODE_TOKEN },
});

async function runShell(script, options) {
  const shell = startShell(`set -eo pipefail\n${script}`, options);
  assert.equal((await within(shell.exited, script)).code, 0, shell.stdout + shell.stderr);
  return shell.stdout;
}

/** Runs a script that ends in a server, and gives its shell once that listens. */
async function serve(t, script, { env, cwd = tempDir() } = {}) {
  const shell = startShell(`set -e\n${script}`, {
    cwd,
    env: { ...ANY_PORTS, HANDBACK_UPSTREAM: browser.url, HANDBACK_DRAIN_TIMEOUT: '0s', ...env },
  });
  t.after(() => shell.stop());
  await shell.output(/listening agent=/);
  return shell;
}

const startNtfy = () => startService(() => ({ id: 'sent' }));

function folderWith(name, text) {
  const folder = tempDir();
  writeFileSync(join(folder, name), text);
  return folder;
}

async function waitingForCode() {
  const takeover = await site.takeover(proxy, {
    user: Object.assign(site.newUser(), { code: CODE }),
  });
  await takeover.hasField();
  return takeover;
}

test('docs/forms.md answers a form with curl', async () => {
  const { link, posts, cancel } = await waitingForCode();
  const [, script] = examples('docs/forms.md', 'sh');
  assert.equal(JSON.parse(await runShell(script, { env: { link } })).result, 'passed');
  assert.deepEqual(posts, [CODE]);
  await cancel();
});

test('docs/codes.md sends a code by its link, and by its label', async () => {
  const [, script] = examples('docs/codes.md', 'sh');
  const cwd = folderWith('message.eml', `Subject: Sign in\r\n\r\nYour code is ${CODE}.\r\n`);
  for (const line of script.trim().split('\n')) {
    const { link, posts, ended } = await waitingForCode();
    const env = { link, HANDBACK_URL: proxy.humanUrl, HANDBACK_CODE_TOKEN: CODE_TOKEN };
    await runShell(line, { cwd, env });
    const { outcome, by } = await ended();
    assert.deepEqual([outcome, by, posts], ['resolved', 'channel', [CODE]]);
  }
});

test('docs/history.md finds an approval', async () => {
  const { handoffId } = await site.takeover(proxy, { mode: 'approval', action: 'Pay' });
  await proxy.answer(handoffId, 'approved');
  const [script] = examples('docs/history.md', 'sh', { 'http://127.0.0.1:9224': proxy.humanUrl });
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const found = await until(
    async () => JSON.parse(await runShell(script, { env })).handoffs[0],
    'the record',
  );
  assert.equal(found.handoffId, handoffId);
});

test('docs/store.md makes a store, and no key file', async (t) => {
  const cwd = tempDir();
  await serve(t, examples('docs/store.md', 'sh')[0], { cwd });
  await until(() => existsSync(join(cwd, 'handback.db')), 'the store');
  assert.ok(!existsSync(join(cwd, 'handback.db.key')));
});

test('docs/rules.md and docs/walls.md have policies that a sidecar takes', async (t) => {
  const cwd = folderWith('policy.yaml', examples('docs/rules.md', 'yaml')[0]);
  const shell = await serve(t, examples('docs/rules.md', 'sh')[0], { cwd });
  assert.match(shell.stdout, /^refunds: ask$/m);

  const walls = join(folderWith('walls.yaml', examples('docs/walls.md', 'yaml')[0]), 'walls.yaml');
  const { code, stderr } = await runHandback(['policy', 'check', walls]);
  assert.equal(code, 0, stderr);
});

test('docs/channels.md tests ntfy, and starts a tunnel', async (t) => {
  const [ntfy, tunnels] = [await startNtfy(), tempDir()];
  const { runs } = installTunnels(tunnels, ['cloudflared']);
  const [script] = examples('docs/channels.md', 'sh', { 'https://ntfy.sh': ntfy.url });
  await serve(t, script, { env: { PATH: pathWith(tunnels), TUNNEL_HOST: '127.0.0.1' } });
  await ntfy.request();
  assert.equal(runs().length, 1);
});

test('docs/channels.md reaches each team', async () => {
  const [ntfy, telegram, slack] = await Promise.all([
    startNtfy(),
    startTelegram({ groups: [-1001234567890] }),
    startSlack({ channels: ['C0123456789'] }),
  ]);
  telegram.isAdmin = true;
  const [, teams] = examples('docs/channels.md', 'yaml', { 'https://ntfy.example': ntfy.url });
  const bots = [...telegram.args.slice(0, -2), ...slack.args.toSpliced(2, 2)];
  const { code, stdout, stderr } = await runHandback(
    ['notify-test', '--channels', 'teams.yaml', ...bots],
    { cwd: folderWith('teams.yaml', teams) },
  );
  assert.equal(code, 0, stdout + stderr);
  for (const name of ['billing/telegram', 'support/slack', 'rest/ntfy']) {
    assert.ok(stdout.includes(name), stdout);
  }
});

test('docs/kubernetes.md joins a hub to a sidecar without a cluster', async (t) => {
  const [human, hub, admin] = [await freePort(), await freePort(), await freePort()];
  const [, script] = examples('docs/kubernetes.md', 'sh', {
    ':9224': `:${human}`,
    ':9324': `:${hub}`,
    ':9325': `:${admin}`,
  });
  await serve(t, script, { env: { HANDBACK_HUMAN_LISTEN: `127.0.0.1:${human}` } });
  const metrics = async () => (await httpClient(`http://127.0.0.1:${admin}`).get('/metrics')).text;
  await until(async () => /^handback_hub_sidecars_followed 1$/m.test(await metrics()), 'the hub');
});
