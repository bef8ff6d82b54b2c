// A quick tunnel's name enters the DNS late. handback runs in a namespace with no network, where a
// hosts file stands in for the DNS.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { HANDBACK_BIN, startProcess, tempDir } from '../support/index.mjs';
import { installTunnels } from '../support/tunnels.mjs';

test("no link is made until a quick tunnel's name resolves, and it is not asked for early", async () => {
  const folder = tempDir();
  installTunnels(folder, ['cloudflared']);
  const hosts = join(folder, 'hosts');
  writeFileSync(hosts, '');
  const script = `ip link set lo up; mount --bind ${hosts} /etc/hosts; PATH=${folder} exec "$@"`;
  const args = ['proxy', '--tunnel=cloudflared', '--upstream=127.0.0.1:9222', '--log-level=debug'];
  const proxy = startProcess(
    'unshare',
    ['-rnm', 'sh', '-ec', script, 'sh', HANDBACK_BIN, ...args],
    {
      env: { TUNNEL_HOST: 'new.tunnel.test' },
    },
  );
  const timeOf = async (words) =>
    Date.parse((await proxy.output(new RegExp(`^(\\S+) .*${words}`, 'm')))[1]);
  const [connected, firstAsked] = [await timeOf('waiting for new'), await timeOf('not known yet')];
  assert.ok(firstAsked - connected >= 4900);
  assert.doesNotMatch(proxy.stderr, /listening/);
  writeFileSync(hosts, '192.0.2.1 new.tunnel.test\n');
  await proxy.output(/links begin with https:\/\/new\.tunnel\.test[^]*listening/);
  assert.doesNotMatch(proxy.stderr, /cannot resolve/);
});
