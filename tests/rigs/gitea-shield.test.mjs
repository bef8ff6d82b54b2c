// A person signs in to a real Gitea, with a password and a code, and the agent learns neither.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { WebSocket, WebSocketServer } from 'ws';
import { startGitea } from '../support/gitea.mjs';
import { onStop, startChromium, startHandback, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { readable } from '../support/secrets.mjs';

const [gitea, browser] = await Promise.all([startGitea(), startChromium()]);
const proxy = await startHandback({ upstream: browser, env: { HANDBACK_LOG_LEVEL: 'trace' } });

/** Stands between the agent and handback, and keeps all that the agent is sent. */
async function startTap() {
  const received = [];
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onStop(() => server.close());
  server.on('connection', (agent) => {
    const far = new WebSocket(proxy.wsUrl);
    const opened = once(far, 'open');
    agent.on('message', (data) => opened.then(() => far.send(String(data))));
    agent.on('close', () => far.close());
    far.on('message', (data) => agent.send(received[received.push(String(data)) - 1]));
  });
  await once(server, 'listening');
  return { url: `ws://127.0.0.1:${server.address().port}`, received };
}

test('a sign-in with TOTP through the viewer leaks nothing', async (t) => {
  const user = await gitea.newUser();
  const direct = await chromium.connectOverCDP(browser.url);
  const enrolling = await (await direct.newContext()).newPage();
  await gitea.signIn(enrolling, user);
  await gitea.enrolTotp(enrolling, user);
  await direct.close();

  const tap = await startTap();
  const agent = await chromium.connectOverCDP(tap.url);
  t.after(() => agent.close());
  const context = await agent.newContext({ viewport: { width: 900, height: 600 } });
  const page = await context.newPage();
  await page.route('**/user/*', (route) =>
    route.continue({ postData: route.request().postData() ?? undefined }),
  );
  await page.goto(`${gitea.url}/user/login`);
  await page.fill('#user_name', user.name);
  const cdp = await context.newCDPSession(page);

  /** The person types into one field, and hands back with the form still to be sent. */
  async function askFor(selector, text) {
    const { x, y, width, height } = await page.locator(selector).boundingBox();
    const { url } = await cdp.send('Handoff.raise', { reason: 'Sign in', storageState: true });
    const person = await openViewer(url);
    await person.click({ x: x + width / 2, y: y + height / 2 });
    await person.type(text());
    return person;
  }

  let person = await askFor('#password', () => user.password);
  await person.press('Enter');
  await page.waitForURL(/two_factor/, { waitUntil: 'commit' });
  await person.handBack();
  await cdp.send('Handoff.wait');
  await person.close();

  let code;
  person = await askFor('#passcode', () => (code = user.code()));
  await person.handBack();
  await cdp.send('Handoff.wait');
  await person.close();
  assert.equal(await page.inputValue('#passcode'), '[redacted]');
  await page.locator('body').ariaSnapshot();
  await page.content();
  await cdp.send('DOMSnapshot.captureSnapshot', { computedStyles: [] });
  await cdp.send('Accessibility.getFullAXTree');
  await page.press('#passcode', 'Enter');
  await page.waitForURL(`${gitea.url}/`);
  assert.ok((await page.content()).includes(user.name));
  await cdp.send('Page.getNavigationHistory');
  await context.storageState();

  await until(() => proxy.events().length === 2, 'both events');
  const seen = [...readable(tap.received), proxy.stdout, proxy.stderr];
  assert.ok(seen.some((text) => text.includes('password=[redacted]')));
  assert.ok(seen.some((text) => text.includes('passcode=[redacted]')));
  const secret = new RegExp(`${user.password}|(?<![\\d.])${code}(?!\\d)`);
  assert.deepEqual(
    seen.filter((text) => secret.test(text)),
    [],
  );
});
