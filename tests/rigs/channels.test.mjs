// Channels and links against a real ntfy server, a real nginx and a real second network address.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { HOSTILE, startAgent } from '../support/chats.mjs';
import {
  HANDBACK_BIN,
  ROOT,
  TOOLS,
  freePort,
  http,
  runHandback,
  runProcess,
  startChromium,
  startProcess,
  startSite,
  tempDir,
  until,
} from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

const browser = await startChromium();
const site = await startSite({
  '/': '<input style="position: fixed; inset: 0; width: 300px; height: 100px">',
});

test('ntfy gets the link, then a quiet replacement, on a topic that needs a token', async () => {
  const [folder, port, token] = [tempDir(), await freePort(), `tk_${'a1'.repeat(14)}b`];
  const [ntfy, root] = [join(TOOLS, 'ntfy/bin/ntfy'), `http://127.0.0.1:${port}`];
  const hash = await runProcess(ntfy, ['user', 'hash'], { input: 'password\npassword\n' });
  startProcess(ntfy, ['serve', '--listen-http', `127.0.0.1:${port}`], {
    env: {
      NTFY_AUTH_FILE: join(folder, 'users.db'),
      NTFY_AUTH_DEFAULT_ACCESS: 'read-only',
      NTFY_AUTH_USERS: `handback:${/\$2\S+/.exec(hash.stdout + hash.stderr)[0]}:admin`,
      NTFY_AUTH_TOKENS: `handback:${token}`,
    },
  });
  await until(async () => (await http('GET', `${root}/v1/health`)).status === 200);
  const topic = ['--ntfy-url', `${root}/agents/`];
  const refused = await runHandback(['notify-test', ...topic]);
  assert.match(refused.stdout, /^ntfy: failed: HTTP 403: forbidden; .*--ntfy-token/);

  const args = [...topic, '--ntfy-token', token];
  const { proxy, ask } = await startAgent(browser, site.url, { args });
  const published = (count) =>
    until(async () => {
      const lines = (await (await fetch(`${root}/agents/json?poll=1`)).text()).split('\n');
      return lines.length > count && JSON.parse(lines[count - 1]);
    });
  const { handoffId, url } = await ask({ action: HOSTILE, reason: '払'.repeat(4096) });
  const start = await published(1);
  assert.deepEqual(
    [start.title, start.click, start.actions[0].url, start.priority, start.attachment],
    ['An agent needs your approval', url, url, 4, undefined],
  );
  assert.ok(start.message.replaceAll('\u2060', '').includes(HOSTILE.replace('\n', ' ')));
  assert.doesNotMatch(start.message, /:\/\/|evil\.example/);
  await proxy.answer(handoffId, 'denied');
  const end = await published(2);
  assert.deepEqual([end.title, end.click, end.priority], ['Denied', undefined, 2]);
  assert.deepEqual([start.sequence_id, end.sequence_id], [handoffId, handoffId]);
});

test('the viewer and the dashboard work under a path, behind the nginx block in the docs', async () => {
  const [folder, port] = [tempDir(), await freePort()];
  const base = `http://127.0.0.1:${port}/handback`;
  const agent = await startAgent(browser, site.url, { args: ['--public-url', `${base}/`] });
  const [, block] = /```nginx\n([^]*?)```/.exec(readFileSync(join(ROOT, 'docs/public-address.md')));
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; master_process off; pid nginx.pid; events {}
     http {
       access_log access.log; ${temporary.map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
       server {
         listen 127.0.0.1:${port};
         ${block.replace('http://127.0.0.1:9224', agent.proxy.humanUrl)}
       }
     }`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  startProcess('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { env });
  await until(async () => (await http('GET', `${base}/`)).status === 200);

  const { url } = await agent.raise();
  assert.ok(url.startsWith(`${base}/h/`));
  const person = await openViewer(url);
  await person.click({ x: 50, y: 50 });
  await person.type('123456');
  await person.handBack();
  assert.equal((await agent.wait()).outcome, 'resolved');
  assert.equal(await agent.page.evaluate(`document.querySelector('input').value`), '123456');

  const approval = await agent.ask();
  const operator = await openViewer(`${base}#${agent.proxy.operatorToken}`, { picture: false });
  await operator.reads('Pay $50');
  await (await openViewer(approval.url, { device: 'phone' })).approve();
  assert.equal((await agent.wait()).outcome, 'approved');

  const log = readFileSync(join(folder, 'access.log'), 'utf8');
  assert.doesNotMatch(log, /"\w+ \/(?!handback|favicon)/);
  for (const secret of [url.split('#')[1], agent.proxy.operatorToken]) {
    assert.ok(!log.includes(secret));
  }
});

test('--lan opens the human port alone, on the private address alone', async () => {
  /** Runs in a network namespace of its own, which has these addresses and no way out. */
  function isolated(addresses, command) {
    const steps = [
      'ip link add wlan0 type veth peer name wlan1',
      ...['lo', 'wlan0', 'wlan1'].map((name) => `ip link set ${name} up`),
      ...addresses.map((address) => `ip address add ${address}/24 dev wlan0`),
      'until ip link show wlan0 | grep -q "state UP"; do sleep 0.05; done',
      'exec "$@"',
    ];
    return startProcess('unshare', ['-rn', 'sh', '-ec', steps.join('\n'), 'sh', ...command]);
  }
  const command = [HANDBACK_BIN, 'proxy', '--lan', '--upstream', 'http://127.0.0.1:9222'];
  const proxy = isolated(['203.0.113.9', '192.168.77.2'], command);
  await proxy.output(/listening/);
  assert.match(proxy.stderr, /links begin with http:\/\/192\.168\.77\.2:9224\n/);
  assert.match(proxy.stderr, /WARN links are unencrypted.*--tls-cert and --tls-key/);
  const inside = async (...words) => {
    const enter = ['-t', proxy.pid, '-U', '-n', '--preserve-credentials'];
    return (await runProcess('nsenter', [...enter, ...words])).stdout;
  };
  assert.deepEqual((await inside('ss', '-Hltn')).match(/[\d.]+:\d+/g).sort(), [
    '127.0.0.1:9223',
    '127.0.0.1:9224',
    '127.0.0.1:9225',
    '192.168.77.2:9224',
  ]);
  const visit = `fetch('http://192.168.77.2:9224/h/1').then((page) => console.log(page.status))`;
  assert.equal(await inside(process.execPath, '-e', visit), '200\n');

  await isolated(['203.0.113.9'], command).output(/--lan found no private network/);
});
