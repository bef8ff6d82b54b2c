// Chromium refuses a Host that is not an IP address or localhost, and in Compose or Kubernetes a
// browser has a name. nss_wrapper gives one to a loopback address, for handback's process alone.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  TOOLS,
  connectCdp,
  httpClient,
  startChromium,
  startHandback,
  tempDir,
} from '../support/index.mjs';

const browser = await startChromium();
const host = `chrome.browsers.test:${browser.port}`;
const libraries = join(TOOLS, 'nss-wrapper/usr/lib');
const library = readdirSync(libraries, { recursive: true }).find((f) => f.endsWith('wrapper.so'));
const env = { LD_PRELOAD: join(libraries, library), NSS_WRAPPER_HOSTS: join(tempDir(), 'hosts') };
writeFileSync(env.NSS_WRAPPER_HOSTS, '127.0.0.1 chrome.browsers.test\n');

test('Chromium by itself refuses its service name', async () => {
  assert.equal((await httpClient(browser.url).get('/json/version', { host })).status, 500);
});

for (const upstream of [`http://${host}`, `ws://${host}${new URL(browser.wsUrl).pathname}`]) {
  test(`a browser is reached by its service name over ${new URL(upstream).protocol}`, async () => {
    const proxy = await startHandback({ upstream, env });
    const raised = await proxy.agent.post('/handoffs', { reason: 'With no agent yet' });
    assert.equal((await proxy.answer(raised.json.handoffId)).outcome, 'resolved');
    const [tab] = (await proxy.agent.get('/json/list')).json;
    const version = (await proxy.agent.get('/json/version')).json;
    for (const address of [tab.webSocketDebuggerUrl, version.webSocketDebuggerUrl, proxy.wsUrl]) {
      assert.ok(address.startsWith(proxy.wsUrl), address);
      assert.match((await (await connectCdp(address)).send('Browser.getVersion')).product, /Chrom/);
    }
  });
}
