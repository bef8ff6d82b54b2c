// Settings that are refused at the start, and settings as people type them.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { ANY_PORTS, runHandback, startHandback, startSite, tempDir } from '../support/index.mjs';

// No agent connects, so nothing dials it.
const { url: upstream } = await startSite();
const { port: takenPort } = await startSite();
const PROXY = ['proxy', '--upstream', upstream];
const HUB = ['hub', '--sidecar', upstream];

async function refusal(args, env) {
  const { code, stderr } = await runHandback(args, { env: { ...ANY_PORTS, ...env } });
  assert.equal(code, 2, stderr);
  return stderr;
}

test('a guessable operator token is refused wherever others could try it', async () => {
  for (const command of [PROXY, HUB]) {
    for (const exposure of [
      '--human-listen=0.0.0.0:0',
      '--human-listen=[::]:0',
      '--lan',
      '--tunnel=auto',
      '--public-url=https://handback.example',
    ]) {
      for (const token of ['4821', 'my-super-secret-operator-token-2027']) {
        const env = { HANDBACK_OPERATOR_TOKEN: token, PATH: tempDir() };
        const said = await refusal([...command, exposure], env);
        assert.match(
          said,
          new RegExp(`--operator-token could be guessed, and ${exposure.split('=')[0]}`),
        );
        assert.match(said, /openssl rand -hex 24/);
        assert.ok(!said.includes(token));
      }
    }
  }
});

test('so is a guessable agent token', async () => {
  const args = [...PROXY, '--listen=0.0.0.0:0', `--agent-token=${'abc123'.repeat(8)}`];
  assert.match(await refusal(args), /--agent-token could be guessed, and --listen/);
});

test('any token will do on loopback, and a random one anywhere', async () => {
  await startHandback({ upstream, args: ['--operator-token=4821', '--agent-token=agent'] });
  const token = randomBytes(24).toString('hex');
  const args = [
    `--operator-token=${token}`,
    '--agent-token=agent',
    '--public-url=https://a.example',
  ];
  await startHandback({ upstream, args });
});

test('every setting is checked before any port is bound', async () => {
  const taken = `--listen=127.0.0.1:${takenPort}`;
  assert.match(await refusal([...PROXY, taken]), /cannot listen/);
  for (const [args, cause] of [
    [['proxy', '--upstream=ftp://host'], /--upstream/],
    [['proxy', '--browser-path=/absent'], /--browser-path/],
    [[...PROXY, '--ntfy-url=topic'], /--ntfy-url/],
    [[...PROXY, '--tunnel=ngrok'], /ngrok on PATH/],
  ]) {
    assert.match(await refusal([...args, taken], { PATH: tempDir() }), cause);
  }
});

test('quotes round a token are refused, by name', async () => {
  for (const [open, close] of ['""', "''", '“”']) {
    for (const name of ['OPERATOR', 'AGENT']) {
      const said = await refusal(PROXY, { [`HANDBACK_${name}_TOKEN`]: `${open}HUSH${close}\r\n` });
      assert.match(said, /-token has quotes round it/);
      assert.doesNotMatch(said, /HUSH/);
    }
  }
});

test('a size may be over 4 GiB, and a wrong one is told what a size is', async () => {
  const sizes = ['--max-message-size=4GiB', '--max-held-size= 8 gb', '--max-upload-size=1.5G'];
  await startHandback({ upstream, args: [...sizes, '--max-body-size=1TiB'] });
  for (const [size, cause] of [
    ['lots', /like 64MiB/],
    ['0', /more than zero/],
    ['2TiB', /at most 1TiB/],
  ]) {
    assert.match(await refusal([...PROXY, `--max-held-size=${size}`]), cause);
  }
});

test('a mistyped scheme is refused at the start, by every flag that takes an address', async () => {
  const place = `127.0.0.1:${takenPort}`;
  const env = { HANDBACK_OPERATOR_TOKEN: 'token' };
  for (const flag of [
    ['proxy', '--upstream'],
    ['hub', '--sidecar'],
    ['detect', '--cdp'],
    ['list', '--url'],
    ['raise', '--reason=A code', '--launch'],
    [...PROXY, '--public-url'],
    [...PROXY, '--webhook-url'],
  ]) {
    for (const scheme of ['http:/', 'HTTPS//', 'ws:', 'http:\\\\', 'http://http://']) {
      assert.match(await refusal([...flag, scheme + place], env), /scheme is mistyped/);
    }
    assert.match(await refusal([...flag, `"http://${place}"`], env), /quotes/);
  }
  await startHandback({ upstream: 'ws:3000' });
});
