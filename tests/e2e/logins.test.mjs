// Who is asked for a login, and when.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startService } from '../support/chats.mjs';
import {
  connectCdp,
  runHandback,
  startChromium,
  startHandback,
  tempDir,
  until,
} from '../support/index.mjs';
import { PASSWORD, signInAndHandBack, signInForm, startAccounts } from '../support/accounts.mjs';

const [site, browser, webhook] = await Promise.all([
  startAccounts(),
  startChromium(),
  startService(),
]);
const store = ['--store', join(tempDir(), 'store.db')];
const proxy = await startHandback({
  upstream: browser,
  args: [...store, '--webhook-url', webhook.url, '--log-level', 'trace'],
});
// Past any pause.
const direct = await connectCdp(browser.wsUrl);
const newLogin = () => `shop/${randomUUID()}`;
const named = (login) => ({ headers: { 'X-Handoff-Login': login } });

/** An agent in a context of its own, which has asked for the account's page. */
async function startAgent(t, { on = proxy, at = site, ...options } = {}) {
  const cdp = await connectCdp(on.wsUrl, options);
  const page = await cdp.newPage(`${at.url}/account`, { isolated: true });
  const { browserContextId } = page;
  const leave = () => cdp.send('Target.disposeBrowserContext', { browserContextId });
  t.after(async () => {
    await direct.send('Target.disposeBrowserContext', { browserContextId }).catch(() => {});
    await cdp.close();
  });
  return Object.assign(page, {
    cdp,
    leave,
    raise: (login, more) => page.send('Handoff.raise', { reason: 'Sign in', login, ...more }),
    wait: (maxWaitMs) => cdp.send('Handoff.wait', { maxWaitMs }),
    title: () => page.evaluate('document.title'),
  });
}

const startAgents = (t, count, options) =>
  Promise.all(Array.from({ length: count }, () => startAgent(t, options)));

/** Has a person sign in under a new name. */
async function saveLogin(t, options) {
  const [login, agent] = [newLogin(), await startAgent(t, options)];
  await signInAndHandBack((await agent.raise(login)).url);
  assert.equal((await agent.wait()).saved, true);
  await agent.leave();
  return login;
}

const told = (login) =>
  webhook.requests.filter(({ bytes }) => String(bytes).includes(login)).length;

test('agents that raise together cost one ask, and a later one none', async (t) => {
  const login = newLogin();
  const agents = await startAgents(t, 4);
  const raised = await Promise.all(agents.map((agent) => agent.raise(login, { reason: login })));
  const [asked, ...others] = raised.filter((record) => record.url);
  assert.deepEqual(others, []);
  const joiners = raised.filter((record) => record !== asked);
  assert.deepEqual(
    joiners.map(({ outcome, waitsFor }) => [outcome, waitsFor]),
    Array(3).fill(['pending', asked.handoffId]),
  );
  const listed = (await proxy.operator.get('/api/handoffs')).json.handoffs;
  assert.equal(listed.filter((record) => record.url).length, 1);
  const joiner = agents[raised.indexOf(joiners[0])];
  const held = joiner.send('Page.getNavigationHistory');
  await until(() => proxy.metric('held_commands'), "a joiner's command to be held");

  await signInAndHandBack(asked.url);
  const ended = await Promise.all(agents.map((agent) => agent.wait()));
  assert.deepEqual(ended.map(({ outcome, by }) => `${outcome} by ${by}`).sort(), [
    'resolved by human',
    ...Array(3).fill('resolved by saved'),
  ]);
  assert.equal((await held).entries.at(-1).title, 'Account');
  for (const agent of agents) assert.equal(await agent.title(), 'Account');

  const late = await startAgent(t);
  const restored = await late.raise(` ${login.toUpperCase()}\n`, {
    reason: login,
    storageState: true,
  });
  assert.deepEqual([restored.outcome, restored.by, restored.url], ['resolved', 'saved', undefined]);
  assert.equal(restored.storageState.cookies[0].name, 'session');
  assert.equal(await late.title(), 'Account');

  await proxy.event(restored.handoffId);
  await until(() => told(login) === 2, 'the raise and the ending to be told');
  assert.equal(await proxy.metric('asks_saved_total', { by: 'joined' }), 3);
  assert.equal(await proxy.metric('asks_saved_total', { by: 'restored' }), 1);
  const uses = proxy.events().filter((event) => event.event === 'login');
  assert.deepEqual(
    uses.map(({ outcome }) => outcome),
    ['saved', ...Array(4).fill('restored')],
  );
  const lists = ['/api/logins', `/api/handoffs/${restored.handoffId}`].map(proxy.operator.get);
  const shown = [await Promise.all(lists), webhook.requests.map(({ bytes }) => String(bytes))];
  const everything = JSON.stringify(shown) + proxy.stdout + proxy.stderr;
  for (const secret of [...site.sessions, PASSWORD]) assert.ok(!everything.includes(secret));
  assert.equal(told(login), 2);
});

test('a joiner is asked when the asked one goes, and a no ends them all', async (t) => {
  const login = newLogin();
  const [first, ...rest] = await startAgents(t, 4);
  await first.raise(login);
  for (const agent of rest) await agent.raise(login, { reason: login });
  for (const gone of [rest.pop(), first]) {
    await direct.send('Target.closeTarget', { targetId: gone.targetId });
    assert.equal((await gone.wait()).outcome, 'disconnected');
  }
  const next = await proxy.pending((record) => record.reason === login && record.url);
  await proxy.pending((record) => record.waitsFor === next.handoffId);
  const records = await Promise.all(rest.map((agent) => agent.wait(0)));
  assert.deepEqual(records.map(({ url }) => url).filter(Boolean), [next.url]);
  await until(() => told(next.handoffId) === 1, 'the new ask to be told');

  await proxy.answer(next.handoffId, 'aborted');
  for (const agent of rest) assert.equal((await agent.wait()).outcome, 'aborted');
});

test('a state that the site rejects costs one more ask', async (t) => {
  const login = await saveLogin(t);
  site.sessions.clear();
  const agents = [await startAgent(t), await startAgent(t), await startAgent(t, named(login))];
  for (const agent of agents.slice(0, 2)) assert.equal((await agent.raise(login)).by, 'saved');
  const asked = await agents[2].raise();
  for (const agent of agents.slice(0, 2)) {
    assert.equal((await agent.raise(login)).waitsFor, asked.handoffId);
  }
  await signInAndHandBack(asked.url);
  for (const agent of agents) {
    assert.equal((await agent.wait()).outcome, 'resolved');
    assert.equal(await agent.title(), 'Account');
  }
});

test('a sign-in form that is shown to the signed-in too costs no ask', async (t) => {
  const at = Object.assign(await startAccounts(), { redirects: false });
  const login = await saveLogin(t, { at });
  const agent = await startAgent(t, { at });
  await agent.raise(login);
  assert.equal(await agent.title(), 'Sign in');
  assert.equal((await agent.raise(login)).by, 'saved');
  assert.equal(await agent.title(), 'Account');

  at.sessions.clear();
  const rejected = await startAgent(t, { at });
  await rejected.raise(login);
  assert.ok((await rejected.raise(login)).url);
});

test('the header signs in each context that is used, and no other', async (t) => {
  const login = await saveLogin(t);
  const other = await startAgent(t);
  site.requests.length = 0;
  const playwright = await chromium.connectOverCDP(proxy.agentUrl, named(login));
  for (const context of [await playwright.newContext(), await playwright.newContext()]) {
    const page = await context.newPage();
    await page.goto(`${site.url}/account`);
    assert.equal(await page.title(), 'Account');
  }
  await playwright.close();
  assert.ok(site.requests.every(({ path }) => path !== '/sign-in'));
  for (const browserContextId of [other.browserContextId, undefined]) {
    assert.deepEqual(
      (await other.cdp.send('Storage.getCookies', { browserContextId })).cookies,
      [],
    );
  }

  // This page is older than its state, which so has not failed.
  const address = `${proxy.wsUrl}/devtools/page/${other.targetId}`;
  const socket = await connectCdp(address, named(login));
  assert.equal((await socket.send('Network.getCookies')).cookies.length, 1);
  assert.equal((await socket.send('Handoff.raise', { reason: 'Sign in' })).by, 'saved');
  assert.equal(await other.title(), 'Account');
  await socket.close();
});

test('renewed cookies are written back, even if the context closes at once', async (t) => {
  const login = await saveLogin(t);
  for (const renewals of [1, 2]) {
    const agent = await startAgent(t, named(login));
    assert.equal(await agent.title(), 'Account');
    await agent.goto(`${site.url}/renew`);
    await agent.leave();
    const isRenewal = (event) => event.login === login && event.outcome === 'renewed';
    await until(() => proxy.events().filter(isRenewal).length === renewals, 'a write-back');
  }
  assert.equal(await (await startAgent(t, named(login))).title(), 'Account');
});

test('a signed-out state never replaces a good one', async (t) => {
  const leave = (cookie, html) => (_, response) => (response.setHeader('set-cookie', cookie), html);
  const ways = {
    '/logout': leave('session=guest; Path=/', 'Bye'),
    '/deleted': leave('session=; Max-Age=0; Path=/', 'Bye'),
    '/home': leave('session=guest; Path=/', '<a href=/sign-in>Log in</a>'),
  };
  const at = await startAccounts(ways);
  const on = await startHandback({ upstream: browser, args: store });
  const login = await saveLogin(t, { at, on });
  const agents = await startAgents(t, 3, { at, on, ...named(login) });
  await Promise.all(Object.keys(ways).map((path, n) => agents[n].goto(at.url + path)));
  // Nor does a person who hands back without signing in.
  await agents[0].goto(`${at.url}/account`);
  const unsaved = await on.answer((await agents[0].raise()).handoffId);
  assert.equal(unsaved.saved, false);
  assert.match(unsaved.summary, /Nothing was saved: the page is still signed out/);
  await agents[2].goto(`${at.url}/logout`);
  const unchanged = await on.answer((await agents[2].raise()).handoffId);
  assert.match(unchanged.summary, /Nothing was saved: nothing changed/);
  // An exit waits for the write-backs.
  await on.stop();
  assert.equal(await (await startAgent(t, { at, ...named(login) })).title(), 'Account');
});

test('a failed try replaces no saved state, though it changes a cookie', async (t) => {
  const at = await startAccounts({
    '/failed': (_, response) => (response.setHeader('set-cookie', 'tries=1'), signInForm()),
  });
  const login = await saveLogin(t, { at });
  const agent = await startAgent(t, { at });
  const { handoffId } = await agent.raise(login, { signInAgain: true });
  await (await direct.attach(agent.targetId)).goto(`${at.url}/failed`);
  assert.match((await proxy.answer(handoffId)).summary, /Nothing was saved: .* still signed out/);
  assert.equal(await (await startAgent(t, { at, ...named(login) })).title(), 'Account');
});

test("another account in the same context never gets into a login's state", async (t) => {
  const at = await startAccounts({
    '/who': ({ headers }) => `<title>${headers.cookie}</title><button>Sign out</button>`,
  });
  const who = async (agent) => (await agent.goto(`${at.url}/who`), agent.title());
  const [ann, bob] = [await saveLogin(t, { at }), await saveLogin(t, { at })];
  const [asAnn, asBob] = [...at.sessions].map((session) => `session=${session}`);
  const on = await startHandback({ upstream: browser, args: store });
  const agent = await startAgent(t, { at, on });
  for (const login of [ann, bob, ann, bob]) {
    assert.equal((await agent.raise(login)).by, 'saved');
    assert.equal(await who(agent), login === ann ? asAnn : asBob);
  }

  // An agent that signs in by itself, where it was signed out by no request.
  const own = await startAgent(t, { at, on, ...named(ann) });
  await own.send('Network.clearBrowserCookies');
  await own.goto(`${at.url}/account`);
  at.next = '/who';
  await own.evaluate(`document.forms[0].password.value = ${JSON.stringify(PASSWORD)};
    document.forms[0].submit()`);
  await until(async () => (await own.title()).startsWith('session='));
  // A later renewal is written back, so theirs would have been.
  await agent.goto(`${at.url}/renew`);
  const isRenewal = (event) => event.login === bob && event.outcome === 'renewed';
  await until(() => on.events().some(isRenewal), 'a write-back');
  await on.stop();
  assert.equal(await who(await startAgent(t, { at, ...named(ann) })), asAnn);
});

test('HTTP, the command line and automatic raises restore too, after a restart', async (t) => {
  const login = await saveLogin(t);
  const [first, second] = await startAgents(t, 2);
  const body = { reason: 'Sign in', targetId: first.targetId };
  assert.equal((await proxy.agent.post('/handoffs', { ...body, login })).json.by, 'saved');
  const raise = ['raise', '--reason', 'Sign in', '--target-id', second.targetId, '--login', login];
  const { stdout } = await runHandback([...raise, '--cdp', proxy.agentUrl]);
  assert.match(stdout, /HANDOFF_COMPLETE by=saved outcome=resolved/);
  for (const agent of [first, second]) assert.equal(await agent.title(), 'Account');

  const on = await startHandback({ upstream: browser, args: [...store, '--raise-on-wall'] });
  const fresh = newLogin();
  const agents = await startAgents(t, 2, { on, ...named(fresh) });
  await on.pending((record) => record.waitsFor);
  await signInAndHandBack((await on.pending((record) => record.url)).url);
  for (const agent of agents) await until(async () => (await agent.title()) === 'Account');
  assert.equal(await (await startAgent(t, { on, ...named(login) })).title(), 'Account');
});

test('with no store in reach a person is asked, and nothing is said to be saved', async (t) => {
  const on = await startHandback({ upstream: browser, env: { XDG_STATE_HOME: '/dev/null/none' } });
  const agent = await startAgent(t, { on });
  await signInAndHandBack((await agent.raise(newLogin())).url);
  const { outcome, saved, summary } = await agent.wait();
  assert.deepEqual([outcome, saved], ['resolved', false]);
  assert.match(summary, /Nothing was saved: /);
});

test('a bad login is refused by name', async (t) => {
  const agent = await startAgent(t);
  await assert.rejects(agent.raise(' '), /invalid_option: login must be a name/);
  await assert.rejects(agent.raise(7), /login must be a string/);
  await assert.rejects(agent.raise('a', { mode: 'approval', action: 'Pay' }), /only to a takeover/);
  await assert.rejects(connectCdp(proxy.wsUrl, named('x'.repeat(200))), /at most 128/);
});
