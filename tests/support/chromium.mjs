// Real Chromium for tests. A missing browser fails the test.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { startProcess, tempDir } from './processes.mjs';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const MAC_APPS = ['Chromium', 'Google Chrome'].map(
  (name) => `/Applications/${name}.app/Contents/MacOS/${name}`,
);

export const CHROMIUM_ARGS = [
  '--no-first-run',
  '--disable-gpu',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  // Each new window would load these parts of its own interface, which triples a test's work.
  '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** `CHROMIUM`, or else the first browser found on `PATH`. */
export function chromiumPath() {
  const folders = process.env.PATH.split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env.CHROMIUM ?? [...onPath, ...MAC_APPS].find(existsSync);
  if (!path) throw new Error('no Chromium found: run `make chromium`, or set CHROMIUM to its path');
  return path;
}

/** Starts a headless browser with one blank tab and a debugging port. */
export async function startChromium({ port = 0, args = [] } = {}) {
  const browser = startProcess(chromiumPath(), [
    '--headless',
    `--remote-debugging-port=${port}`,
    `--user-data-dir=${tempDir()}`,
    ...CHROMIUM_ARGS,
    ...args,
    'about:blank',
  ]);
  const [, wsUrl] = await browser.output(/DevTools listening on (ws:\S+)\s/);
  const address = new URL(wsUrl);
  return Object.assign(browser, {
    wsUrl,
    url: `http://${address.host}`,
    port: Number(address.port),
  });
}
