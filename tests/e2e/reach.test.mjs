// How a link gets to a person: the terminal, TLS and tunnels.
import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { PNG } from 'pngjs';
import { PUBLIC_URL, startAgent, startService } from '../support/chats.mjs';
import {
  connectCdp,
  makeCertificate,
  runHandback,
  startChromium,
  startHandback,
  startSite,
  tempDir,
  track,
  until,
} from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';
import { startInTerminal } from '../support/terminal.mjs';
import { installTunnels } from '../support/tunnels.mjs';

const browser = await startChromium();
const site = await startSite({ '/': '<h1>A wall</h1>' });
const PORTS = ['--listen', '--human-listen', '--admin-listen'].map((flag) => `${flag}=127.0.0.1:0`);
const PROXY = ['proxy', `--upstream=${browser.url}`, ...PORTS];

/** Runs a proxy that must refuse to start, and returns what it says. */
async function refusal(args, env) {
  const { code, stderr } = await runHandback([...PROXY, ...args], { env });
  assert.equal(code, 2, stderr);
  return stderr;
}

/** Raises a handoff on a proxy whose standard error is a terminal. */
async function raiseOnTerminal(args, reason) {
  const terminal = startInTerminal([...PROXY, ...args]);
  const [, address] = await terminal.output(/agent=(\S+)\s/);
  const page = await (await connectCdp(`ws://${address}`)).newPage(site.url, { isolated: true });
  const { url } = await page.send('Handoff.raise', { reason });
  await page.send('Handoff.cancel');
  await terminal.output(/Cancelled: /);
  terminal.child.stdin.write('\x03');
  await terminal.exited;
  return { url, screen: terminal.stdout };
}

test('a terminal shows a loopback link with how to reach it, and a reason cannot command it', async () => {
  const { url, screen } = await raiseOnTerminal([], 'A code\x1b[2J\r\nLink: https://evil.example');
  assert.match(screen, /Dashboard: http:\/\/127\.0\.0\.1:\d+\/#\S+/);
  assert.deepEqual(screen.match(/^Link: \S+/gm), [`Link: ${url}`]);
  assert.match(screen, /For a phone, add --lan or --tunnel/);
  assert.ok(!screen.includes('\x1b') && !screen.includes('█'));
});

test("a terminal's QR code scans as the link", async () => {
  const { url, screen } = await raiseOnTerminal([`--public-url=${PUBLIC_URL}/`], 'A code');
  assert.ok(url.startsWith(`${PUBLIC_URL}/h/`));
  const rows = screen.match(/(?<=231m)[ ▀▄█]+/g);
  const png = new PNG({ width: rows[0].length * 6, height: rows.length * 12 });
  for (let at = 0; at < png.width * png.height; at++) {
    const [x, y] = [(at % png.width) / 6, at / png.width / 6].map(Math.floor);
    const isDark = (y % 2 ? '▄█' : '▀█').includes(rows[y >> 1][x]);
    png.data.writeUInt32BE(isDark ? 0xff : 0xffffffff, at * 4);
  }
  site.routes['/qr'] =
    `<img src="data:image/png;base64,${PNG.sync.write(png).toString('base64')}">`;
  const { page } = await startAgent(browser, `${site.url}/qr`);
  assert.equal((await page.send('Handoff.scanQr')).codes[0].text, url);
});

test('with a certificate, links are https and the viewer works over TLS', async () => {
  const { certFile, keyFile, cert } = makeCertificate();
  const args = ['--tls-cert', certFile, '--tls-key', keyFile];
  const { page, wait, proxy } = await startAgent(browser, site.url, { args });
  const { url } = await page.send('Handoff.raise', { reason: 'A code' });
  assert.ok(url.startsWith(`${proxy.humanUrl.replace('http', 'https')}/h/`));
  const [response] = await once(get(url, { ca: cert, agent: false }), 'response');
  assert.equal(response.resume().statusCode, 200);
  await assert.rejects(proxy.human.get('/'));
  await (await openSeat(url, { ca: cert })).answer('resolved');
  assert.equal((await wait()).outcome, 'resolved');
});

test('a certificate is read as editors save it, and a wrong one is refused with the cause', async () => {
  const [{ certFile, keyFile, cert, key }, other] = [makeCertificate(), makeCertificate()];
  const both = join(tempDir(), 'both.pem');
  writeFileSync(both, `\ufeff${`${key}${cert}`.replaceAll('\n', ' \r\n  ')}`);
  await startHandback({ upstream: browser, args: ['--tls-cert', both, '--tls-key', both] });
  const pair = (...files) => ['--tls-cert', files[0], '--tls-key', files[1]];
  for (const [args, cause] of [
    [['--tls-cert', certFile], /go together/],
    [pair(keyFile, certFile), /--tls-cert holds no PEM certificate/],
    [pair(certFile, certFile), /--tls-key holds no PEM private key/],
    [pair(certFile, other.keyFile), /not the key of the first certificate/],
    [pair(certFile, key.toString()), /cannot read the file of --tls-key/],
    [['--public-url', 'handback.example'], /write a whole address/],
  ]) {
    const said = await refusal(args);
    assert.match(said, cause);
    assert.ok(!said.includes(readFileSync(keyFile, 'utf8').split('\n')[1]));
  }
});

test('a renewed certificate is served without a restart, once its key has come too', async () => {
  const [old, renewed] = [makeCertificate(), makeCertificate()];
  const args = ['--tls-cert', old.certFile, '--tls-key', old.keyFile];
  const proxy = await startHandback({ upstream: browser, args });
  async function assertServes({ cert }) {
    const request = get(proxy.humanUrl.replace('http', 'https'), { ca: cert, agent: false });
    const [response] = await once(request, 'response');
    const served = response.socket.getPeerCertificate().fingerprint256;
    response.resume();
    assert.equal(served, new X509Certificate(cert).fingerprint256);
  }
  copyFileSync(renewed.certFile, old.certFile);
  await proxy.output(/still serving the old certificate: --tls-key is not the key/);
  await assertServes(old);
  copyFileSync(renewed.keyFile, old.keyFile);
  await proxy.output(/serving the new certificate/);
  await assertServes(renewed);
});

function tunnels(...names) {
  const folder = tempDir();
  return {
    env: { PATH: folder },
    at: (name) => join(folder, name),
    ...installTunnels(folder, names),
  };
}

const isRunning = (pid) => {
  const stat = existsSync(`/proc/${pid}/stat`) ? readFileSync(`/proc/${pid}/stat`, 'utf8') : '';
  try {
    return process.kill(pid, 0) && !/\) Z /.test(stat);
  } catch {
    return false;
  }
};

for (const [choice, names, host, complaint] of [
  ['cloudflared', ['cloudflared'], '192.0.2.1', /failed to request quick Tunnel/],
  ['Auto', ['ngrok', 'lt'], 'run-1.ngrok-free.app', /authentication failed.*ERR_NGROK_105/],
  ['localtunnel', ['lt', 'ngrok'], 'run-1.loca.lt', /connection refused/],
]) {
  test(`--tunnel ${choice} waits for ${names[0]}, gives it the human port alone, and stops it`, async () => {
    const { env, at, runs } = tunnels(...names);
    writeFileSync(at('hold'), '');
    const starting = track(startAgent(browser, site.url, { args: ['--tunnel', choice], env }));
    const run = await until(() => runs()[0]);
    assert.equal(starting.settled, false);
    rmSync(at('hold'));
    const { proxy, raise } = await starting;
    assert.ok((await raise()).url.startsWith(`https://${host}/h/`));
    assert.equal(run.name, names[0]);
    assert.deepEqual(run.args.join(' ').match(/\d{4,}/g), [new URL(proxy.humanUrl).port]);
    assert.doesNotMatch(Object.keys(run.env).join(), /HANDBACK/);
    await until(() => existsSync(at('read')), "the tunnel's output to be read");
    await proxy.stop();
    await until(() => !isRunning(run.pid), 'the tunnel to stop');

    writeFileSync(at('fail'), '');
    const said = await refusal(['--tunnel', choice], env);
    assert.match(said, /exited before its tunnel was ready/);
    assert.match(said, complaint);
    assert.doesNotMatch(said, /HUSH/);
  });
}

test('a tunnel that dies is started again with a new link for channels, and dies with handback', async () => {
  const [{ env, runs }, hook] = [tunnels('cloudflared'), await startService()];
  const args = ['--tunnel', 'auto', '--webhook-url', hook.url];
  const { raise, proxy } = await startAgent(browser, site.url, { args, env });
  const { url } = await raise();
  const first = await hook.request();
  process.kill(runs()[0].pid, 'SIGKILL');
  const second = await hook.request(
    ({ fields }) => fields.url === url.replace('192.0.2.1', '192.0.2.2'),
  );
  assert.notEqual(second.headers['webhook-id'], first.headers['webhook-id']);
  proxy.kill('SIGKILL');
  await until(() => !isRunning(runs()[1].pid), 'the tunnel to stop');
});

test('--tunnel names the program that is missing, and the flags that it cannot go with', async () => {
  const { env } = tunnels();
  assert.match(await refusal(['--tunnel', 'auto'], env), /cloudflared or ngrok or lt on PATH/);
  const args = ['--tunnel', 'ngrok', '--public-url', PUBLIC_URL];
  assert.match(await refusal(args, env), /leave out --public-url/);
});
