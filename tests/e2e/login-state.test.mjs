// What a login's state holds, and what restoring it touches.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { connectCdp, startChromium, startHandback, until } from '../support/index.mjs';
import { PASSWORD, signIn, signInForm, startAccounts } from '../support/accounts.mjs';

const site = await startAccounts({ '/blank': '<title>Blank</title>' });
const at = (host) => `http://${host}.localhost:${site.port}`;
// Each of these is a site of its own, and a secure context.
const [app, provider, advertiser] = ['app', 'provider', 'advertiser'].map(at);
const upstream = await startChromium();
const proxy = await startHandback({ upstream, args: ['--max-login-size', '1MiB'] });
const browser = await chromium.connectOverCDP(proxy.agentUrl);

async function open(t, address, on = browser) {
  const context = await on.newContext();
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(address);
  const cdp = await context.newCDPSession(page);
  const raise = (login) => cdp.send('Handoff.raise', { reason: 'Sign in', login });
  return { context, page, cdp, raise };
}

/** A person signs in on the agent's page. Returns the login and the record. */
async function save({ raise, cdp }) {
  const login = randomUUID();
  const seat = await signIn((await raise(login)).url);
  await seat.answer();
  return { login, ...(await cdp.send('Handoff.wait')) };
}

/** Makes the sign-in pass a page that runs `script` and goes on to the app. */
function passThrough(script) {
  Object.assign(site, { form: signInForm(), next: '/between' });
  site.routes['/between'] = `<meta charset=utf-8><script type=module>
    const done = (request) => new Promise((ok) => (request.onsuccess = () => ok(request.result)));
    await (${script})();
    location = '${app}/callback'</script>`;
  site.routes['/callback'] = (_, response) => {
    site.begin(response);
    return `<script>localStorage.app = 'token'; location = '/account'</script>`;
  };
}

/* global done */
async function storeAllKinds() {
  const opening = indexedDB.open('auth', 3);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore('values');
    opening.result.createObjectStore('empty', { keyPath: ['a', 'b'] });
    const users = opening.result.createObjectStore('users', { keyPath: 'id', autoIncrement: true });
    users.createIndex('byTag', 'tags', { multiEntry: true });
    users.createIndex('byMail', 'mail', { unique: true });
  };
  const database = await done(opening);
  const buffer = new Uint8Array([0, 1, 2, 250, 251, 252, 253, 255]).buffer;
  const loop = { list: [] };
  loop.list[2] = loop;
  let deep = 'bottom';
  for (let n = 0; n < 300; n++) deep = [deep];
  const algorithm = { name: 'HMAC', hash: 'SHA-256' };
  const value = {
    numbers: [0, -0, 0.1 + 0.2, NaN, -Infinity, 2 ** 60, 2n ** 70n],
    texts: ['', '語😀', 'a\ud800b', Object('boxed')],
    others: [undefined, null, true, new Date(86_400_001), /a.b/giu, new RangeError('far')],
    collections: [new Map([[{ k: 1 }, new Set([1, 'x'])]]), JSON.parse('{"__proto__":1}')],
    bytes: [buffer, new Uint16Array(buffer, 2, 2), new DataView(buffer, 1)],
    files: [new Blob(['blob'], { type: 'a/b' }), new File(['file'], 'f.txt', { lastModified: 5 })],
    key: await crypto.subtle.importKey('raw', buffer, algorithm, true, ['sign']),
    loop,
    deep,
  };
  const all = database.transaction(['values', 'users'], 'readwrite');
  for (const key of [1.5, new Date(7), buffer, ['a', 2]]) all.objectStore('values').put(1, key);
  all.objectStore('values').put(value, 'all');
  for (let n = 0; n < 300; n++) all.objectStore('users').add({ mail: n, tags: ['x', `t${n}`] });
  await new Promise((resolve) => (all.oncomplete = resolve));
  localStorage['key\udc00'] = 'compressed\ud800';
  document.cookie = 'chip=1; Secure; SameSite=None; Partitioned';
  document.cookie = 'wide=1; Domain=provider.localhost; Path=/in; Max-Age=999; SameSite=Strict';
}

/** All of the origin's storage as text, written without handback's own code. */
async function describeStorage() {
  const done = (request) => new Promise((ok) => (request.onsuccess = () => ok(request.result)));
  const seen = [];
  async function text(value) {
    if (Object(value) !== value) return typeof value + escape(Object.is(value, -0) ? '-0' : value);
    if (seen.includes(value)) return `#${seen.indexOf(value)}`;
    seen.push(value);
    let parts = Object.entries(value).flat();
    if (value instanceof Map || value instanceof Set) parts = [...value];
    else if (Array.isArray(value)) parts.push(value.length);
    else if (ArrayBuffer.isView(value)) parts = [value.buffer, value.byteOffset, value.byteLength];
    else if (value instanceof ArrayBuffer) parts = [...new Uint8Array(value)];
    else if (value instanceof Blob)
      parts = [await value.text(), value.type, value.name, value.lastModified];
    else if (value instanceof CryptoKey) parts = [await crypto.subtle.exportKey('jwk', value)];
    else if (value.constructor !== Object) parts = [String(value), +value];
    let all = value.constructor.name;
    for (const part of parts) all += ` ${await text(part)}`;
    return `(${all})`;
  }
  const found = [Object.entries(localStorage).sort()];
  for (const { name, version } of await indexedDB.databases()) {
    const database = await done(indexedDB.open(name));
    for (const storeName of database.objectStoreNames) {
      const store = database.transaction(storeName).objectStore(storeName);
      const indexes = [...store.indexNames].map((one) => store.index(one));
      found.push(
        [name, version, storeName, store.keyPath, store.autoIncrement],
        indexes.map((one) => [one.name, one.keyPath, one.unique, one.multiEntry]),
        await Promise.all([store.getAllKeys(), store.getAll()].map(done)),
      );
    }
    database.close();
  }
  return unescape(await text(found)).replace(/[\ud800-\udfff]/g, escape);
}

async function storageOf({ context }, origin) {
  const page = await context.newPage();
  await page.goto(`${origin}/blank`);
  return page.evaluate(describeStorage).finally(() => page.close());
}

async function cookiesOf({ cdp }) {
  const { cookies } = await cdp.send('Network.getAllCookies');
  const name = ({ domain, name }) => `${domain} ${name}`;
  const kept = ({ sourceScheme: _, ...cookie }) => ({
    ...cookie,
    expires: Math.round(cookie.expires),
  });
  return Object.fromEntries(cookies.map((cookie) => [name(cookie), kept(cookie)]));
}

test('a state has all that the sites of its sign-in stored, and nothing of others', async (t) => {
  passThrough(storeAllKinds);
  site.form += `<iframe src="${advertiser}/track"></iframe>`;
  site.routes['/track'] = (_, response) => {
    response.setHeader('set-cookie', 'tracker=1; SameSite=None; Secure');
    return '<script>localStorage.tracker = 1</script>';
  };
  const first = await open(t, `${advertiser}/track`);
  await first.page.goto(`${provider}/sign-in`);
  const watcher = await connectCdp(proxy.wsUrl);
  await watcher.send('Target.setDiscoverTargets', { discover: true, filter: [{}] });
  await watcher.send('Target.setAutoAttach', {
    autoAttach: true,
    waitForDebuggerOnStart: true,
    flatten: true,
  });
  const { login, saved } = await save(first);
  assert.equal(saved, true);
  await watcher.send('Target.getTargets');
  assert.doesNotMatch(watcher.raw.join(), /"type":"other"/);
  const tabs = watcher.events('Target.targetCreated').map(({ params }) => params.targetInfo.type);
  assert.equal(...['tab', 'page'].map((kind) => tabs.filter((one) => one === kind).length));
  await watcher.close();
  const [listed] = (await proxy.operator.get('/api/logins')).json.logins;
  assert.deepEqual(
    listed.sites,
    [app, provider].map((origin) => new URL(origin).host),
  );

  const restored = await open(t, `${app}/blank`);
  await restored.page.evaluate(() => (localStorage.draft = 'mine'));
  assert.equal((await restored.raise(login)).by, 'saved');
  assert.deepEqual(await restored.page.evaluate(() => ({ ...localStorage })), {
    app: 'token',
    draft: 'mine',
  });
  const { 'advertiser.localhost tracker': tracker, ...expected } = await cookiesOf(first);
  assert.ok(tracker && expected['provider.localhost chip'].partitionKey);
  assert.deepEqual(await cookiesOf(restored), expected);
  const stored = await storageOf(first, provider);
  assert.match(stored, /bottom.*t299|t299.*bottom/s);
  assert.equal(await storageOf(restored, provider), stored);
  assert.doesNotMatch(await storageOf(restored, advertiser), /tracker/);

  const headers = { 'X-Handoff-Login': login };
  const named = await chromium.connectOverCDP(proxy.agentUrl, { headers });
  assert.equal(await storageOf(await open(t, `${app}/blank`, named), provider), stored);
});

for (const path of ['/order', '/order#top']) {
  test(`the site hears one GET for ${path}, and its signed-out page cannot spoil the state`, async (t) => {
    passThrough(async () => {
      const opening = indexedDB.open('auth', 2);
      opening.onupgradeneeded = () => opening.result.createObjectStore('tokens').put('jwt', 'own');
      (await done(opening)).close();
    });
    const { login } = await save(await open(t, `${app}/sign-in`));
    site.routes['/worker.js'] = (_, response) => {
      response.setHeader('content-type', 'text/javascript');
      return `onfetch = ({ request }) => request.mode === 'navigate' && fetch('/worker-saw')`;
    };
    site.routes['/order'] = `<link rel=icon href=data:,><button>Stay</button><script>
    indexedDB.open('auth').onsuccess = ({ target }) => (self.held = target.result);
    if (!localStorage.app) {
      onpagehide = () => localStorage.clear();
      setInterval(onpagehide);
      onbeforeunload = (event) => event.preventDefault();
    }</script>`;
    const agent = await open(t, `${app}/blank`);
    await agent.page.evaluate(async (path) => {
      await navigator.serviceWorker.register('/worker.js');
      await navigator.serviceWorker.ready;
      document.body.innerHTML = `<form method=post action=${path}><input name=item></form>`;
      document.forms[0].submit();
    }, path);
    await agent.page.click('button');
    await agent.page.waitForFunction('self.held');
    await until(() => site.requests.some(({ path }) => path === '/worker-saw'));
    site.requests.length = 0;

    assert.equal((await agent.raise(login)).by, 'saved');
    assert.equal(agent.page.url(), app + path);
    assert.equal(await agent.page.evaluate('localStorage.app'), 'token');
    const heard = () => site.requests.map(({ method, path }) => `${method} ${path}`);
    await until(() => heard().includes('GET /worker-saw'));
    const ofSite = heard().filter((request) => request !== 'GET /worker.js');
    assert.deepEqual(ofSite.sort(), ['GET /order', 'GET /worker-saw']);
    assert.match(await storageOf(agent, app), /jwt/);
  });
}

test('a state is restored under a strict, cached, sandboxed, failed or blocked page', async (t) => {
  passThrough(() => {});
  const { login } = await save(await open(t, `${app}/sign-in`));
  const strict = `default-src 'none'; require-trusted-types-for 'script'; report-uri /report`;
  for (const [name, headers, prepare] of [
    ['strict', { 'content-security-policy': strict }],
    ['cached', { 'cache-control': 'max-age=600' }],
    ['sandboxed', { 'content-security-policy': 'sandbox' }],
    ['failed', {}, (page) => page.goto(`${app}/failed?empty`).catch(() => {})],
    [
      'blocked',
      {},
      (page) => Promise.all([page.waitForEvent('dialog'), page.evaluate('setTimeout(alert)')]),
    ],
  ]) {
    site.routes[`/${name}`] = ({ query, headers: { cookie } }, response) => {
      if (cookie) return '<link rel=icon href=data:,><title>Signed in</title>';
      response.writeHead(query.has('empty') ? 403 : 200, headers);
      return query.has('empty') ? '' : '<title>Signed out</title>';
    };
    const agent = await open(t, `${app}/${name}`);
    await prepare?.(agent.page);
    const before = site.requests.length;
    assert.equal((await agent.raise(login)).by, 'saved', name);
    await until(async () => (await agent.page.title()) === 'Signed in', name);
    assert.equal(await agent.page.evaluate('localStorage.app'), 'token', name);
    // The first page's own request for an icon may come, or be reported, this late.
    const heard = site.requests
      .slice(before)
      .filter(({ url, body }) => !/favicon/.test(url + body));
    assert.deepEqual(
      heard.map(({ path }) => path),
      [`/${name}`],
    );
  }
});

test('a page in another process starts with every restored item', async (t) => {
  passThrough(() => {
    for (let n = 1; n < 10_000; n++) localStorage[`item-${n}`] = n;
  });
  site.routes['/count'] = ({ headers: { cookie } }, response) => {
    if (cookie) response.setHeader('cross-origin-opener-policy', 'same-origin');
    return '<script>document.title = localStorage.length</script>';
  };
  const { login } = await save(await open(t, `${app}/sign-in`));

  const raising = await open(t, `${app}/count`);
  assert.equal((await raising.raise(login)).by, 'saved');
  assert.equal(await raising.page.title(), '10000');

  const headers = { 'X-Handoff-Login': login };
  const named = await chromium.connectOverCDP(proxy.agentUrl, { headers });
  assert.equal(await (await open(t, `${app}/count`, named)).page.title(), '10000');

  const scriptless = await browser.newContext({ javaScriptEnabled: false });
  t.after(() => scriptless.close());
  const page = await scriptless.newPage();
  await page.goto(`${app}/count`);
  const cdp = await scriptless.newCDPSession(page);
  assert.equal((await cdp.send('Handoff.raise', { reason: 'Sign in', login })).by, 'saved');
  assert.equal(await page.evaluate('localStorage.length'), 10_000);
});

for (const args of [[], ['--no-shield']]) {
  test(`a password that the site stores is not saved ${args}`, async (t) => {
    passThrough(async () => {
      const { typed } = sessionStorage;
      const utf8 = new TextEncoder().encode(typed);
      localStorage.whole = typed;
      localStorage[typed] = 'as a key';
      localStorage.json = JSON.stringify({ password: typed, token: 'kept-1' });
      localStorage.savedPassword = 'staple of the agent';
      localStorage.user = JSON.stringify({ pwd: 'the "agent" staple', id: 7 });
      localStorage.basic = btoa(`ann:${String.fromCharCode(...utf8)}`);
      document.cookie = `remember=kept-2&pw=${encodeURIComponent(typed)}`;
      const wide = Uint16Array.from(typed, (one) => one.charCodeAt(0));
      const value = { typed, utf8, wide, blob: new Blob([typed]), [typed]: 1, token: 'kept-3' };
      value.Password = 'staple of the agent';
      const opening = indexedDB.open('auth');
      opening.onupgradeneeded = () => opening.result.createObjectStore('all').put(value, 1);
      await done(opening);
    });
    site.form = signInForm('sessionStorage.typed = this.password.value');
    const own = await startHandback({ upstream, args });
    const through = await chromium.connectOverCDP(own.agentUrl);
    const { login, summary } = await save(await open(t, `${provider}/sign-in`, through));
    assert.match(summary, /without a typed secret/);

    // Read past the shield.
    const agent = await open(t, `${provider}/blank`);
    const { targetInfo } = await agent.cdp.send('Target.getTargetInfo');
    const { targetId } = targetInfo;
    await own.agent.post('/handoffs', { reason: 'Sign in', login, targetId });
    const direct = await (await connectCdp(upstream.wsUrl)).attach(targetId);
    assert.deepEqual(await direct.evaluate('({ ...localStorage })'), {
      json: '{"password":"","token":"kept-1"}',
      user: '{"pwd":"","id":7}',
    });
    assert.equal(await direct.evaluate('document.cookie'), 'remember=kept-2&pw=');
    const stored = await direct.evaluate(`(${describeStorage})()`);
    assert.match(stored, /kept-3/);
    assert.ok(!stored.includes('staple') && !stored.includes(`number${PASSWORD.charCodeAt(0)}`));
  });
}

test('a state past the limit is refused, and the agent goes on', async (t) => {
  passThrough(() => (localStorage.cache = 'x'.repeat(2 << 20)));
  const { outcome, saved, summary } = await save(await open(t, `${provider}/sign-in`));
  assert.deepEqual([outcome, saved], ['resolved', false]);
  assert.match(summary, /Nothing was saved: .*--max-login-size/);
});
