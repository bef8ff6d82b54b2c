// Real open-source Browserless, as `make browserless` installs it, on this machine's Chromium.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CHROMIUM_ARGS, chromiumPath } from './chromium.mjs';
import { httpClient } from './http.mjs';
import { TOOLS, freePort, startProcess, tempDir } from './processes.mjs';
import { until } from './until.mjs';

const NODE = join(TOOLS, 'node24/bin/node');
const PACKAGE = join(TOOLS, 'browserless/node_modules/@browserless.io/browserless');

export async function startBrowserless({ token, env }) {
  // It will not start while it has routes for a browser that is not installed.
  for (const name of ['chrome', 'edge', 'firefox', 'webkit']) {
    rmSync(join(PACKAGE, 'build/routes', name), { recursive: true, force: true });
  }
  // It looks for Chromium where Playwright would have downloaded it.
  const folders = { PLAYWRIGHT_BROWSERS_PATH: tempDir(), TMPDIR: tempDir() };
  const ask = ['-p', `require('playwright-core').chromium.executablePath()`];
  const path = execFileSync(NODE, ask, { cwd: PACKAGE, env: folders }).toString().trim();
  mkdirSync(dirname(path), { recursive: true });
  const script = `#!/bin/sh\nexec '${chromiumPath()}' ${CHROMIUM_ARGS.join(' ')} "$@"\n`;
  writeFileSync(path, script, { mode: 0o755 });

  const port = await freePort();
  const server = startProcess(NODE, [join(PACKAGE, 'build/index.js')], {
    cwd: join(TOOLS, 'browserless'),
    env: { ...folders, HOST: '127.0.0.1', PORT: port, TOKEN: token, ...env },
  });
  const api = httpClient(`http://127.0.0.1:${port}`);
  await until(() => api.get(`/active?token=${token}`), 'Browserless to start');
  return Object.assign(server, {
    port,
    /** Its own list of the browsers that it is running. */
    async browsers() {
      const sessions = (await api.get(`/sessions?token=${token}`)).json;
      return [...new Map(sessions.map((session) => [session.browserId, session])).values()];
    },
  });
}
