// Without --upstream, handback runs a browser of its own and cleans up after it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  ANY_PORTS,
  CHROMIUM_ARGS,
  chromiumPath,
  connectCdp,
  runHandback,
  startHandback,
  startSite,
  tempDir,
  until,
} from '../support/index.mjs';

const quiet = CHROMIUM_ARGS.filter((arg) => arg !== '--no-sandbox').map(
  (a) => `--browser-arg=${a}`,
);
const site = await startSite({ '/': '<title>Stored</title>' });

/** The ids of the browser's processes, as the browser itself lists them. */
async function processesOf(cdp) {
  const { processInfo } = await cdp.send('SystemInfo.getProcessInfo');
  return processInfo.sort((a) => (a.type === 'browser' ? -1 : 0)).map(({ id }) => id);
}

/** A zombie counts as gone: in a container nothing may ever reap it. */
function allGone(pids) {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,stat=']).toString().trim().split('\n');
  return !rows
    .map((row) => row.trim().split(/\s+/))
    .some(([pid, state]) => pids.includes(Number(pid)) && !state.startsWith('Z'));
}

/** A stand-in on PATH that records how it was started, then becomes the real browser. */
function recordingBrowser(name) {
  const folder = tempDir();
  const script = `#!/bin/sh
printf '%s\\n' "$@" > '${folder}/args'; env > '${folder}/env'
exec '${chromiumPath()}' "$@" --headless`;
  writeFileSync(join(folder, name), script, { mode: 0o755 });
  const read = (file) => readFileSync(join(folder, file), 'utf8').split('\n');
  return { path: join(folder, name), args: () => read('args'), env: () => read('env') };
}

test('a browser is found and run, and neither it nor its profile outlives handback', async () => {
  const scratch = tempDir();
  const proxy = await startHandback({ args: quiet, env: { TMPDIR: scratch } });
  const cdp = await connectCdp(proxy.wsUrl);
  assert.equal(await (await cdp.newPage(site.url)).evaluate('document.title'), 'Stored');
  const pids = await processesOf(cdp);
  assert.notDeepEqual(readdirSync(scratch), []);
  await cdp.close();

  proxy.kill('SIGINT');
  assert.equal((await proxy.exited).code, 0);
  await until(() => allGone(pids), 'the browser to end');
  assert.deepEqual(readdirSync(scratch), []);
});

/** Starts a handback whose browser holds a cookie, with its temporary files in `TMPDIR`. */
async function signedIn(TMPDIR, args = []) {
  const proxy = await startHandback({ args: [...quiet, ...args], env: { TMPDIR } });
  const cdp = await connectCdp(proxy.wsUrl);
  const page = await cdp.newPage(site.url);
  await page.evaluate(`document.cookie = 'session=kept; max-age=3600'`);
  return Object.assign(proxy, { page, pids: await processesOf(cdp) });
}

test('neither the browser nor its profile outlives a handback that is killed outright', async () => {
  const scratch = tempDir();
  const proxy = await signedIn(scratch);
  assert.equal(statSync(join(scratch, readdirSync(scratch)[0])).mode & 0o777, 0o700);
  process.kill(-proxy.pid, 'SIGKILL');
  await until(() => allGone(proxy.pids), 'the browser to end');
  await until(() => readdirSync(scratch).length === 0, 'the profile to go');
});

test("a profile left by a crash goes at the next start, and a live one and a user's stay", async () => {
  const scratch = tempDir();
  const crashed = await signedIn(scratch);
  const [left] = readdirSync(scratch);
  const own = join(scratch, 'handback-mine');
  const live = await signedIn(scratch, ['--profile', own]);
  const kept = readdirSync(scratch).filter((name) => name !== left);
  assert.equal(kept.length, 2);
  assert.ok(existsSync(join(scratch, left, 'profile')));

  // As in a power cut, nothing is left to clean up.
  const children = execFileSync('pgrep', ['-P', `${crashed.pid}`], { encoding: 'utf8' });
  for (const pid of children.match(/\d+/g)) process.kill(-pid, 'SIGKILL');
  crashed.kill('SIGKILL');
  await crashed.exited;
  assert.ok(existsSync(join(scratch, left, 'profile')));
  const next = await signedIn(scratch);
  await next.stop();
  assert.deepEqual(readdirSync(scratch), kept);
  assert.equal(await live.page.evaluate('document.cookie'), 'session=kept');

  live.kill('SIGKILL');
  await until(() => allGone(live.pids), 'the browser to end');
  const again = await startHandback({
    args: [...quiet, '--profile', own],
    env: { TMPDIR: scratch },
  });
  const page = await (await connectCdp(again.wsUrl)).newPage(site.url);
  assert.equal(await page.evaluate('document.cookie'), 'session=kept');
});

test('the keychain is left alone, except by a profile that may have used it', async () => {
  const [fresh, used] = [join(tempDir(), 'new'), tempDir()];
  writeFileSync(join(used, 'Local State'), '{}');
  for (const [profile, isLeftAlone] of [
    [fresh, true],
    [fresh, true],
    [used, false],
  ]) {
    const browser = recordingBrowser('browser');
    const args = [...quiet, '--browser-path', browser.path, '--profile', profile];
    await (await startHandback({ args })).stop();
    assert.equal(browser.args().includes('--password-store=basic'), isLeftAlone);
  }
});

test("the flags reach the browser, and handback's secrets do not", async () => {
  const browser = recordingBrowser('my browser');
  const flags = ['--browser-path', browser.path, '--headful', '--browser-arg=--user-agent=a, b'];
  const proxy = await startHandback({ args: [...quiet, ...flags] });
  const cdp = await connectCdp(proxy.wsUrl);
  assert.equal((await cdp.send('Browser.getVersion')).userAgent, 'a, b');
  assert.ok(browser.args().includes('--remote-debugging-port=0'));
  assert.ok(!browser.args().some((arg) => arg.startsWith('--headless')));
  assert.equal(browser.args().includes('--no-sandbox'), process.getuid() === 0);
  assert.equal(/without its sandbox/.test(proxy.stderr), process.getuid() === 0);
  assert.ok(browser.args().includes('--use-mock-keychain'));
  assert.ok(!browser.env().some((line) => line.startsWith('HANDBACK_')));
});

test('--profile keeps what the browser stored from one run to the next', async () => {
  const profile = join(tempDir(), 'my profile');
  const visit = async (script) => {
    const proxy = await startHandback({ args: [...quiet, '--profile', profile] });
    const cdp = await connectCdp(proxy.wsUrl);
    const value = await (await cdp.newPage(site.url)).evaluate(script);
    await cdp.close();
    proxy.kill('SIGTERM');
    assert.equal((await proxy.exited).code, 0);
    return value;
  };
  await visit(`document.cookie = 'session=kept; max-age=3600'; localStorage.note = 'kept'`);
  assert.ok(existsSync(profile));
  assert.deepEqual(await visit('[document.cookie, localStorage.note]'), ['session=kept', 'kept']);
});

test('a browser that dies is started again for the next agent', async () => {
  const proxy = await startHandback({ args: quiet });
  const first = await connectCdp(proxy.wsUrl);
  const [pid] = await processesOf(first);
  process.kill(pid, 'SIGKILL');
  await first.closed;
  const second = await until(() => connectCdp(proxy.wsUrl), 'a new browser');
  assert.notEqual((await processesOf(second))[0], pid);
});

test('a browser that is missing or will not start gets a message that names the cause', async () => {
  const broken = join(tempDir(), 'broken');
  writeFileSync(broken, '#!/bin/sh\necho "no display to open" >&2; exit 3', { mode: 0o755 });
  for (const [path, named] of [
    [join(tempDir(), 'absent'), /absent/],
    [broken, /no display to open/],
  ]) {
    const { code, stderr } = await runHandback(['proxy', '--browser-path', path], {
      env: ANY_PORTS,
    });
    assert.notEqual(code, 0);
    assert.match(stderr, named);
  }
});
