import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { HandbackError } from './errors.js';
import { holdWarning } from './link.js';

export interface ProxyOptions {
  /** Flags of `handback proxy`, such as `['--headful', '--profile', './profile']`. */
  args?: string[];
  /** The program. By default `HANDBACK_BIN`, or else `handback` on the PATH. */
  binary?: string;
}

export interface Proxy {
  /** For Playwright's `connectOverCDP` and Puppeteer's `browserURL`. */
  url: string;
  /** Stops the proxy and its browser. They also stop when this process ends. */
  stop(): Promise<void>;
}

const FREE_PORTS = {
  HANDBACK_LISTEN: '127.0.0.1:0',
  HANDBACK_HUMAN_LISTEN: '127.0.0.1:0',
  HANDBACK_ADMIN_LISTEN: '127.0.0.1:0',
};

/** Starts `handback proxy` with a browser of its own, on free ports. Its warnings are passed on. */
export async function startProxy(options: ProxyOptions = {}): Promise<Proxy> {
  const { args = [], binary = process.env.HANDBACK_BIN ?? 'handback' } = options;
  // The address is read from the log, so the level is not the caller's to choose.
  const child = spawn(binary, ['proxy', '--exit-with-stdin', '--log-level=info', ...args], {
    env: { ...FREE_PORTS, ...process.env },
    stdio: ['pipe', 'ignore', 'pipe'],
  });
  // The link of an automatic handoff never comes to this process.
  const raisesByItself = args.some((flag) => flag.startsWith('--raise-on-'));
  const said: string[] = [];
  const exited = new Promise((resolve) => child.on('close', resolve));
  const url = await new Promise<string>((resolve, reject) => {
    const fail = (why: string, cause?: Error) =>
      reject(new HandbackError('proxy_failed', `${binary} did not start: ${why}`, { cause }));
    child.on('error', (cause) =>
      fail(`${cause.message}. Install handback, or name it with the binary option.`, cause),
    );
    void exited.then(() => fail(said.join('\n')));
    createInterface(child.stderr).on('line', (line) => {
      const [, address] = / listening agent=(\S+)/.exec(line) ?? [];
      if (address) resolve(`http://${address}`);
      else if (!raisesByItself && line.includes(' no person will hear ')) holdWarning(line);
      else if (/^\S+ +(WARN|ERROR) /.test(line)) console.error(line);
      else if (said.push(line) > 10) said.shift();
    });
  });
  // An agent that forgets to stop it must still be able to exit.
  for (const handle of [child, child.stdin as Socket, child.stderr as Socket]) handle.unref();
  return {
    url,
    async stop() {
      for (const handle of [child, child.stderr as Socket]) handle.ref();
      child.stdin.destroy();
      await exited;
    },
  };
}
