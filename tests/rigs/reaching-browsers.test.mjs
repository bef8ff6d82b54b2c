// A browser behind a real network proxy, and a desktop one that was switched on at chrome://inspect.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import {
  CHROMIUM_ARGS,
  TOOLS,
  chromiumPath,
  connectCdp,
  freePort,
  http,
  makeCertificate,
  runProcess,
  startChromium,
  startHandback,
  startProcess,
  startTlsFront,
  tempDir,
  track,
  until,
} from '../support/index.mjs';

/** Where it is in a window of 1000 by 700. */
const ALLOW_BUTTON = ['662', '306'];

test('HTTPS_PROXY goes through tinyproxy, and NO_PROXY round it', async () => {
  const libraries = join(TOOLS, 'nss-wrapper/usr/lib');
  const library = readdirSync(libraries, { recursive: true }).find((f) => f.endsWith('wrapper.so'));
  const [hosts, settings] = ['hosts', 'tinyproxy.conf'].map((name) => join(tempDir(), name));
  const names = { LD_PRELOAD: join(libraries, library), NSS_WRAPPER_HOSTS: hosts };
  const port = await freePort();
  writeFileSync(hosts, '127.0.0.1 chrome.browsers.test\n');
  writeFileSync(settings, `Port ${port}\nListen 127.0.0.1\nTimeout 60\nBasicAuth me secret\n`);
  const program = join(TOOLS, 'tinyproxy/usr/bin/tinyproxy');
  const tinyproxy = startProcess(program, ['-d', '-c', settings], { env: names });
  await tinyproxy.output(/Accepting connections/);

  const certificate = makeCertificate('chrome.browsers.test');
  const front = await startTlsFront((await startChromium()).port, certificate);
  const start = (more) =>
    startHandback({
      upstream: `https://chrome.browsers.test:${front.port}`,
      env: {
        ...names,
        SSL_CERT_FILE: certificate.certFile,
        HTTPS_PROXY: `http://me:secret@127.0.0.1:${port}`,
        ...more,
      },
    });
  const [through, round] = [await start(), await start({ NO_PROXY: 'other, .browsers.test' })];
  await (await chromium.connectOverCDP(through.agentUrl)).close();
  await tinyproxy.output(/CONNECT chrome\.browsers\.test:/);
  await tinyproxy.stop();
  await (await chromium.connectOverCDP(round.agentUrl)).close();
  await assert.rejects(connectCdp(through.wsUrl), { body: /through the network proxy/ });
});

test('a desktop Chromium that asks before each connection works by its plain address', async () => {
  const screen = startProcess('Xvfb', ['-displayfd', '1', '-screen', '0', '1000x700x24']);
  const env = { DISPLAY: `:${(await screen.output(/^(\d+)\n/))[1]}` };
  const [profile, port] = [tempDir(), await freePort()];
  // What the switch saves, and the port that it used last.
  const switchedOn = { devtools: { remote_debugging: { 'user-enabled': true } } };
  writeFileSync(join(profile, 'Local State'), JSON.stringify(switchedOn));
  writeFileSync(join(profile, 'DevToolsActivePort'), `${port}\n/devtools/browser/old`);
  const flags = [`--user-data-dir=${profile}`, '--window-size=1000,700', '--window-position=0,0'];
  const desktop = startProcess(chromiumPath(), [...flags, ...CHROMIUM_ARGS, 'about:blank'], {
    env,
  });
  const version = await until(() => http('GET', `http://127.0.0.1:${port}/json/version`));
  assert.equal(version.status, 404);

  async function allow(connecting) {
    track(connecting);
    await until(async () => {
      await runProcess('xdotool', ['mousemove', ...ALLOW_BUTTON, 'click', '1', 'sleep', '1'], {
        env,
      });
      return connecting.settled;
    }, 'the connection to be allowed');
    return connecting;
  }
  for (const upstream of [`127.0.0.1:${port}`, `ws://127.0.0.1:${port}`]) {
    const proxy = await startHandback({ upstream });
    const client = await allow(chromium.connectOverCDP(proxy.agentUrl, { timeout: 0 }));
    const [page] = client.contexts()[0].pages();
    const cdp = await page.context().newCDPSession(page);
    const { handoffId } = await cdp.send('Handoff.raise', { reason: 'r' });
    assert.equal((await proxy.answer(handoffId)).outcome, 'resolved');
    assert.equal(await page.evaluate('6 * 7'), 42);
    await proxy.stop();
  }
  await desktop.stop();
});
