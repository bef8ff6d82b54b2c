// Signing out, in a browser whose back/forward cache is on, which Playwright's is not.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';

const site = await startSite({ '/': '<h1>Elsewhere</h1>' });
const proxy = await startHandback({ upstream: await startChromium() });
const browser = await connectCdp((await startChromium()).wsUrl);
const signedIn = `${proxy.humanUrl}/#${proxy.operatorToken}`;

const reads = (tab, text) =>
  until(async () => (await tab.evaluate('document.body.innerText')).includes(text), text);
const front = (tab) => tab.send('Page.bringToFront');
const holdsToken = async (tab) =>
  (await tab.evaluate('JSON.stringify([sessionStorage, localStorage])')).includes(
    proxy.operatorToken,
  );

async function signIn(browserContextId) {
  const tab = await browser.newPage(signedIn, { isolated: !browserContextId, browserContextId });
  await reads(tab, 'Sign out');
  await tab.evaluate(`addEventListener('pageshow', (event) => (window.cached = event.persisted))`);
  return tab;
}

async function signOut(tab) {
  await front(tab);
  await tab.evaluate(`document.getElementById('sign-out').click()`);
  await reads(tab, 'Operator token');
}

async function back(tab) {
  await front(tab);
  const { currentIndex, entries } = await tab.send('Page.getNavigationHistory');
  await tab.send('Page.navigateToHistoryEntry', { entryId: entries[currentIndex - 1].id });
}

test('Back brings a cached dashboard to life only if nobody has signed out', async () => {
  const tab = await signIn();
  await tab.goto(site.url);
  await back(tab);
  await until(() => tab.evaluate('window.cached'), 'the page to come from the cache');
  await reads(tab, 'Live');

  await tab.goto(`${proxy.humanUrl}/?label=team`);
  await reads(tab, 'Live');
  await signOut(tab);
  await back(tab);
  await until(() => tab.evaluate(`location.search === ''`));
  await reads(tab, 'Operator token');
  assert.equal(await holdsToken(tab), false);
});

test('signing out ends it in the other tabs, and in one that is away', async () => {
  const tab = await signIn();
  const [other, away] = [await signIn(tab.browserContextId), await signIn(tab.browserContextId)];
  await away.goto(site.crossUrl);
  await signOut(tab);
  await until(async () => !(await holdsToken(other)), 'the other tab to forget the token');
  await back(away);
  for (const one of [away, other]) {
    await front(one);
    await reads(one, 'Operator token');
    assert.equal(await holdsToken(one), false);
  }
  const again = await signIn(tab.browserContextId);
  await again.goto(`${proxy.humanUrl}/?label=team`);
  await reads(again, 'Live');
});

test("a viewer's tab has neither the operator token nor a way back to the dashboard", async () => {
  const agent = await (await connectCdp(proxy.wsUrl)).newPage(site.url, { isolated: true });
  await agent.send('Handoff.raise', { reason: 'A code' });
  const tab = await signIn();
  await reads(tab, 'A code');
  const expression = `document.getElementById('next').click()`;
  await tab.send('Runtime.evaluate', { expression, userGesture: true });
  const { targetId } = await until(async () =>
    (await browser.send('Target.getTargets')).targetInfos.find(({ url }) => url.includes('/h/')),
  );
  const viewer = await browser.attach(targetId);
  await reads(viewer, 'A code');
  assert.deepEqual([await holdsToken(viewer), await viewer.evaluate('opener')], [false, null]);
  assert.equal(await holdsToken(tab), true);
});
