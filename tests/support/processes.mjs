// Owns everything that a test starts. Each child leads its own process group and is ended by that
// id, also when the test process fails, exits early or is interrupted.
import { spawn } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until, within } from './until.mjs';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const TOOLS = join(ROOT, '.tools');

const GRACE_MS = 5_000;
const stoppers = new Set();
const groups = new Set();
const folders = [];
let stateFolders;

/** Registers `stop` for `stopAll`, and returns a version of it that runs at most once. */
export function onStop(stop) {
  let stopping;
  const stopOnce = () => {
    stoppers.delete(stopOnce);
    return (stopping ??= Promise.resolve().then(stop));
  };
  stoppers.add(stopOnce);
  return stopOnce;
}

/** Stops what is still running, newest first. */
export async function stopAll() {
  for (const stop of [...stoppers].reverse()) await stop().catch(console.error);
}

/** A folder that is removed when the test process ends. */
export function tempDir() {
  // Chromium puts a socket two folders further down, and a socket's path has about 100 bytes.
  folders.push(mkdtempSync(join(tmpdir().length > 20 ? '/tmp' : tmpdir(), 'handback-test-')));
  return folders.at(-1);
}

/** A free port for a server that cannot choose its own, below those that the system hands out. */
export async function freePort() {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    const server = createServer().listen(port, '127.0.0.1');
    if (await once(server, 'listening').catch(() => false)) {
      await once(server.close(), 'close');
      return port;
    }
  }
}

function signalGroup(pid, signal) {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    // macOS says EPERM for a group that holds only zombies.
    if (error.code !== 'ESRCH' && error.code !== 'EPERM') throw error;
  }
}

/**
 * Starts a program and collects its output in `stdout` and `stderr`. It inherits no `HANDBACK_*` or
 * `OTEL_*` variable and has a state folder of its own, so a developer's settings and logins never
 * reach a test.
 */
export function startProcess(command, args = [], { env, ...options } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(HANDBACK|OTEL)_/.test(name));
  const XDG_STATE_HOME = join((stateFolders ??= tempDir()), randomUUID());
  const child = spawn(command, args, {
    detached: true,
    env: { ...Object.fromEntries(inherited), XDG_STATE_HOME, ...env },
    ...options,
  });
  const { pid } = child;
  let ended = false;
  const self = {
    child,
    pid,
    stdout: '',
    stderr: '',
    /** Settles with `{code, signal}` once the program has ended and its output is complete. */
    exited: new Promise((resolve) => {
      child.on('error', (error) => (self.stderr += `${error.message}\n`));
      child.on('close', (code, signal) => {
        ended = true;
        resolve({ code, signal });
      });
    }),
    /** Signals the program alone, not its children. */
    kill: (signal = 'SIGKILL') => child.kill(signal),
    /** Waits for `pattern` in either stream and returns the match. Fails at once on an exit. */
    async output(pattern) {
      const find = () => pattern.exec(self.stderr) ?? pattern.exec(self.stdout);
      await until(() => find() || ended).catch(() => {});
      const match = find();
      if (match) return match;
      throw new Error(`${command} never printed ${pattern}:\n${self.stdout}${self.stderr}`);
    },
    stop: onStop(async () => {
      if (!pid) return self.exited;
      child.kill('SIGTERM');
      await within(self.exited, 'an exit', GRACE_MS).catch(() => {});
      signalGroup(pid, 'SIGKILL');
      groups.delete(pid);
      // A grandchild in another group may still hold the pipes.
      for (const stream of child.stdio) stream?.destroy();
      return self.exited;
    }),
  };
  if (pid) groups.add(pid);
  child.stdin?.on('error', () => {});
  for (const name of ['stdout', 'stderr']) {
    child[name]?.setEncoding('utf8').on('data', (text) => (self[name] += text));
  }
  return self;
}

/** Runs a program to its end, with `input` on its standard input. */
export async function runProcess(command, args, { input, timeoutMs, ...options } = {}) {
  const running = startProcess(command, args, options);
  running.child.stdin?.end(input);
  try {
    const exit = await within(running.exited, `${command} to end`, timeoutMs);
    return { ...exit, stdout: running.stdout, stderr: running.stderr };
  } catch (error) {
    throw new Error(`${error.message}:\n${running.stdout}${running.stderr}`, { cause: error });
  } finally {
    await running.stop();
  }
}

process.on('exit', () => {
  for (const pid of groups) signalGroup(pid, 'SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));
