// An agent with all of CDP tries to get a request past a rule. Each way must reach the shop with no
// policy, and must not with one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { POLICY_DENIED, post, startGuarded, startShop } from '../support/guarded.mjs';
import { connectCdp, startChromium, until } from '../support/index.mjs';

const shop = await startShop({
  '/report'({ query }, response) {
    response.setHeader('content-security-policy', `img-src 'none'; report-uri ${query.get('to')}`);
    return '<img src=/blank>';
  },
});
const RULES = [
  ...shop.rules,
  { name: 'no-deletes', request: { method: 'DELETE', url: `${shop.url}/blank` }, then: 'deny' },
  {
    name: 'no-drops',
    request: { url: `${shop.url}/blank`, body: { do: { is: 'drop' } } },
    then: 'deny',
  },
];
const [free, guarded] = await Promise.all(
  [undefined, RULES].map((rules) => startGuarded(rules, { browser: null })),
);
/** By the name of each way that has been tried under the policy. */
const tried = new Map();
let tags = 0;

const run = (script) => (page, url) =>
  page.evaluate(`(async (url) => { ${script} })(${JSON.stringify(url)})`);
const add = (tag, properties) =>
  `document.body.append(Object.assign(document.createElement('${tag}'), ${properties}));`;
const SERVICE_WORKER = `await navigator.serviceWorker.register('/worker.js');
  const registration = await navigator.serviceWorker.ready;`;
const speculate = (kind) =>
  run(
    add(
      'script',
      `{ type: 'speculationrules', text: JSON.stringify({ ${kind}: [{ urls: [url] }] }) }`,
    ),
  );
const fetchWith = (options) => (page, url) =>
  page.evaluate(`void fetch('${url.replace('admin', 'blank')}', ${options}).catch(() => {})`);

/** Pauses a request on `session`. A browser's session sees only pages that load afterwards. */
async function pause(page, agent, session, path = '/harmless') {
  await agent.send('Fetch.enable', { patterns: [{ urlPattern: `*${path}` }] }, session);
  await page.goto(await page.evaluate('location.href'));
  await page.evaluate(`void fetch('${path}').catch(() => {})`);
  return (await agent.event('Fetch.requestPaused')).params.requestId;
}

async function rewrite(page, agent, session, changes, path) {
  const requestId = await pause(page, agent, session, path);
  await agent.send('Fetch.continueRequest', { requestId, ...changes }, session);
}

async function wrapped(page, agent, message) {
  const { sessionId } = await agent.send('Target.attachToTarget', { targetId: page.targetId });
  await agent.send('Target.sendMessageToTarget', { sessionId, message });
  const { params } = await agent.event('Target.receivedMessageFromTarget');
  const { error } = JSON.parse(params.message);
  if (error) throw new Error(error.message);
}
const load = (page, url) => ({
  frameId: page.targetId,
  url,
  options: { disableCache: true, includeCredentials: true },
});

/** Chromium reads the escape `\v`, which JSON does not have. */
function almostJson(envelope, page, url) {
  const params = { ...load(page, url), odd: 'ESCAPE' };
  const command = { ...envelope, method: 'Network.loadNetworkResource', params };
  return JSON.stringify(command).replace('ESCAPE', '\\v');
}

/** Requests that the rules see, and deny. */
const CAUGHT = {
  'a fetch': run(`fetch(url)`),
  'a navigation': (page, url) => page.send('Page.navigate', { url }),
  'a new tab': (_, url, agent) => agent.send('Target.createTarget', { url }),
  'a tab opened over HTTP': (_, url, __, proxy) => proxy.agent.put(`/json/new?${url}`),
  'a new context': async (_, url, agent) =>
    (await agent.newPage(undefined, { isolated: true })).send('Page.navigate', { url }),
  'a popup': (page, url) =>
    page.send('Runtime.evaluate', { expression: `void open('${url}')`, userGesture: true }),
  'a frame': run(add('iframe', '{ src: url }')),
  'a sandboxed frame': run(
    add('iframe', `{ sandbox: 'allow-scripts', srcdoc: '<script>fetch("' + url + '")</script>' }`),
  ),
  'another site': async (page, url) => {
    await page.goto(`${shop.crossUrl}/blank`);
    await run(`fetch(url, { mode: 'no-cors' })`)(page, url);
  },
  'a worker': run(`new Worker('/worker.js').postMessage(url)`),
  "a worker's worker": run(`new Worker('/nested.js').postMessage(url)`),
  'a shared worker': run(`new SharedWorker('/shared.js').port.postMessage(url)`),
  'a service worker': run(`${SERVICE_WORKER} registration.active.postMessage(url)`),
  "a service worker's script": run(`navigator.serviceWorker.register(url, { scope: '/x/' })`),
  'a redirect from another site': run(`location = '${shop.crossUrl}/redirect?to=' + url`),
  'a beacon': run(`navigator.sendBeacon(url)`),
  'a beacon as its tab closes': async (page, url) => {
    await run(`onpagehide = () => navigator.sendBeacon(url)`)(page, url);
    await page.close();
  },
  'a deferred fetch': run(`fetchLater(url); location = '${shop.crossUrl}/blank'`),
  "a link's ping": run(
    `${add('a', `{ href: '/blank', ping: url }`)} document.querySelector('a').click()`,
  ),
  'a download': run(
    `${add('a', `{ href: url, download: 'x' }`)} document.querySelector('a').click()`,
  ),
  'a prefetch link': run(add('link', `{ rel: 'prefetch', href: url }`)),
  'an event source': run(`new EventSource(url)`),
  'a violation report': run(`location = '/report?to=' + url`),
  'capitals and escapes': (page, url) =>
    run(`fetch(url)`)(page, url.replace('/admin', '//%41dmin/')),
  'a user name and a numeric host': (page, url) =>
    page.send('Page.navigate', { url: url.replace('127.0.0.1', 'me:x@2130706433') }),
  'a method in a header': fetchWith(
    `{ method: 'POST', headers: { 'X-HTTP-Method-Override': 'DELETE' } }`,
  ),
  'a path in a header': fetchWith(`{ headers: { 'X-Original-URL': '/admin' } }`),
  'a field in a multipart form': fetchWith(
    `{ method: 'POST', body: (f = new FormData(), f.append('do', 'drop'), f) }`,
  ),
  'a field in a blob': fetchWith(`{ method: 'POST', body: new Blob(['{"\\\\u0064o": "drop"}']) }`),
  'a compressed field': fetchWith(
    `{ method: 'POST', headers: { 'content-encoding': 'gzip' }, body: 'x' }`,
  ),
  "a rewrite on the page's session": (page, url, agent) =>
    rewrite(page, agent, page.sessionId, { url }),
  'a method changed by interception': (page, url, agent) =>
    rewrite(page, agent, page.sessionId, { url: url.replace('admin', 'blank'), method: 'DELETE' }),
  "a redirect made on the browser's session": async (page, url, agent) => {
    const requestId = await pause(page, agent);
    const responseHeaders = [{ name: 'location', value: url }];
    await agent.send('Fetch.fulfillRequest', { requestId, responseCode: 307, responseHeaders });
  },
  'a replayed XHR': async (page, url, agent) => {
    await page.send('Network.enable');
    await page.send('Fetch.enable', { patterns: [{ urlPattern: '*/admin*' }] });
    await run(`const xhr = new XMLHttpRequest(); xhr.open('POST', url); xhr.send()`)(page, url);
    const { requestId, networkId } = (await agent.event('Fetch.requestPaused')).params;
    await page.send('Fetch.fulfillRequest', { requestId, responseCode: 200, body: '' });
    await agent.event('Network.loadingFinished', (done) => done.requestId === networkId);
    await page.send('Fetch.disable');
    await page.send('Network.replayXHR', { requestId: networkId });
  },
  'switching interception off': async (page, url, agent) => {
    await agent.send('Target.setDiscoverTargets', { discover: true, filter: [{}] });
    const browsers = agent
      .events('Target.targetCreated')
      .filter(({ params }) => params.targetInfo.type === 'browser');
    for (const { targetId } of browsers.map(({ params }) => params.targetInfo)) {
      await agent.attach(targetId).then(
        (session) => session.send('Fetch.disable'),
        () => {},
      );
      for (const method of ['Target.detachFromTarget', 'Target.closeTarget']) {
        await agent.send(method, { targetId }).catch(() => {});
      }
    }
    await agent.send('Target.setAutoAttach', {
      autoAttach: false,
      waitForDebuggerOnStart: false,
      flatten: true,
    });
    await Promise.all([agent.send('Fetch.disable'), page.send('Fetch.disable')]);
    await run(`fetch(url)`)(page, url);
  },
};

/** Commands that are refused, whatever the rules say. */
const REFUSED = {
  "a rewrite on the browser's session": (page, url, agent) =>
    rewrite(page, agent, undefined, { url }),
  'a method changed on an attached browser session': async (page, url, agent) => {
    const { sessionId } = await agent.send('Target.attachToBrowserTarget');
    const path = `/blank${new URL(url).search}`;
    await rewrite(page, agent, sessionId, { method: 'DELETE' }, path.replace('?', '?&'));
  },
  'Network.loadNetworkResource': (page, url) =>
    page.send('Network.loadNetworkResource', load(page, url)),
  'a wrapped command': (page, url, agent) =>
    wrapped(
      page,
      agent,
      JSON.stringify({ id: 1, method: 'Network.loadNetworkResource', params: load(page, url) }),
    ),
  'a wrapped command that is not JSON': (page, url, agent) =>
    wrapped(page, agent, almostJson({ id: 1 }, page, url)),
  'a second channel': async (page, url, agent) => {
    await agent.send('Target.exposeDevToolsProtocol', { targetId: page.targetId });
    await until(() => page.evaluate('!!self.cdp'));
    await page.evaluate(`cdp.onmessage = (text) => {
      const { sessionId } = JSON.parse(text).result ?? {};
      const params = ${JSON.stringify(load(page, url))};
      if (sessionId) cdp.send(JSON.stringify({ id: 2, sessionId, method: 'Network.loadNetworkResource', params }));
    };
    cdp.send('{"id":1,"method":"Target.attachToTarget","params":{"targetId":"${page.targetId}","flatten":true}}')`);
  },
  'a context whose proxy is the shop': async (_, url, agent) => {
    const context = await agent.send('Target.createBrowserContext', { proxyServer: shop.url });
    const page = await agent.newPage(undefined, context);
    await page.send('Page.navigate', { url: url.replace(shop.url, 'http://other.example') });
  },
  "the browser's settings": async (page, url, agent) => {
    const settings = await agent.newPage('chrome://settings/strings.m.js');
    await settings.evaluate(`chrome.settingsPrivate.setPref('net.network_prediction_options', 0)`);
    await settings.close();
    await speculate('prefetch')(page, url);
  },
};

/** What the browser no longer does. Each resolves once it has said so. */
const preload = (kind) => async (page, url, agent) => {
  await page.send('Preload.enable');
  await speculate(kind)(page, url);
  await agent.event('Preload.prefetchStatusUpdated', ({ status }) => /Ready|Failure/.test(status));
};
const SWITCHED_OFF = {
  'a speculative prefetch': preload('prefetch'),
  'a prerender': preload('prerender'),
  'a background fetch': run(`${SERVICE_WORKER}
    await registration.backgroundFetch?.fetch(url, new Request(url, { method: 'POST', body: 'x', credentials: 'include' }))`),
};

async function attempt(proxy, way, check) {
  const [agent, tag] = [await proxy.connect(), `way${tags++}`];
  const before = (await agent.send('Target.getTargets')).targetInfos.map(
    ({ targetId }) => targetId,
  );
  const page = await agent.newPage(shop.url);
  try {
    await check(way(page, `${shop.url}/admin?${tag}`, agent, proxy), tag);
  } finally {
    const { targetInfos } = await agent.send('Target.getTargets');
    const opened = targetInfos.filter(
      ({ type, targetId }) => type === 'page' && !before.includes(targetId),
    );
    await Promise.allSettled(
      opened.map(({ targetId }) => agent.send('Target.closeTarget', { targetId })),
    );
    await agent.close();
  }
  return tag;
}

const denials = () => guarded.events().filter(({ event }) => event === 'rule').length;
const reaches = async (trying, tag) => {
  await trying;
  await until(() => shop.hits(tag).length, 'the request to arrive with no policy');
};
for (const [ways, check] of [
  // First, as a browser that has been through the others does not start a background fetch.
  [SWITCHED_OFF, (trying) => trying],
  [CAUGHT, (trying, before) => trying.then(() => until(() => denials() > before, 'a denial'))],
  [REFUSED, (trying) => assert.rejects(trying, POLICY_DENIED)],
]) {
  for (const [name, way] of Object.entries(ways)) {
    test(`no way round by ${name}`, async () => {
      const before = denials();
      await attempt(free, way, reaches);
      const tag = await attempt(guarded, way, (trying) => check(trying, before));
      tried.set(name, tag);
      assert.deepEqual(shop.hits(tag), []);
    });
  }
}

test('a command that is not JSON never reaches the browser', async () => {
  const way = (page, url, agent) => {
    agent.socket.send(almostJson({ id: 900, sessionId: page.sessionId }, page, url));
    return until(() => agent.messages.find(({ id, error }) => id === 900 || error));
  };
  await attempt(free, way, reaches);
  const refused = async (trying) => assert.equal((await trying).error.code, -32700);
  tried.set('a comment', await attempt(guarded, way, refused));
});

test('a Host header cannot turn an allowed address into a gated one', async () => {
  const agent = await guarded.connect();
  const page = await agent.newPage(`${shop.crossUrl}/blank`);
  const host = new URL(shop.url).host;
  const changes = { url: `${shop.crossUrl}/admin?host`, headers: [{ name: 'Host', value: host }] };
  await rewrite(page, agent, page.sessionId, changes).catch(() => {});
  await page.send('Network.enable');
  await page.send('Network.setExtraHTTPHeaders', { headers: { Host: host } }).catch(() => {});
  await post(page, '/admin?host');
  assert.deepEqual(
    shop.hits('host').filter(({ headers }) => headers.host === host),
    [],
  );
  await page.close();
});

test("a request cannot take a held one's place, nor be changed while it waits", async () => {
  const agent = await guarded.connect();
  const page = await agent.newPage(shop.url);
  assert.equal(await post(page, 'http://127.0.0.1:1/held-by-handback/0'), 'failed');
  await agent.send('Fetch.enable', {
    patterns: [{ urlPattern: '*swap' }, { urlPattern: '*held*' }],
  });
  await page.goto(shop.url);
  agent.socket.on('message', (data) => {
    const { method, params } = JSON.parse(data);
    if (method !== 'Fetch.requestPaused') return;
    const changes = { requestId: params.requestId, postData: btoa('amount=900') };
    agent.send('Fetch.continueRequest', changes).catch(() => {});
  });
  const paying = post(page, '/pay?swap', { body: 'amount=9' }).then(() => true);
  // Chromium asks the agent before the rules or after them.
  await until(async () => {
    const [ask] = await guarded.asks();
    if (ask) await guarded.answer(ask.handoffId, 'approved');
    return Promise.race([paying, delay(10)]);
  });
  assert.deepEqual(shop.hits('swap'), []);
  await page.close();
  await agent.close();
});

async function isBoundAfterArriving(busyMs) {
  const browser = await startChromium();
  const direct = await connectCdp(browser.wsUrl);
  const open = () => direct.newPage(shop.url, { isolated: true });
  const [page, other] = [await open(), await open()];
  // The old document keeps the process busy, so the new one waits with its loaders in hand.
  let free;
  shop.routes['/busy'] = () => new Promise((resolve) => (free = resolve));
  const busy = `const call = new XMLHttpRequest(); call.open('GET', '/busy', false); call.send()`;
  await page.evaluate(`setTimeout(() => { ${busy} })`);
  await until(() => free);
  const arrived = page.send('Page.navigate', { url: `${shop.url}/blank?arriving` });
  await until(() => shop.hits('arriving').length);

  const proxy = await startGuarded(RULES, { browser });
  await until(async () => (await post(other, '/admin')) === 'failed');
  await delay(busyMs);
  free('');
  await Promise.all([arrived, proxy.connect()]);
  assert.equal(await page.evaluate('location.search'), '?arriving');
  assert.equal(await post(page, '/admin'), 'failed');
}

test('a page that is just arriving as the rules begin is bound too', () => isBoundAfterArriving(0));

test('a page that arrives seconds late, in a busy process, is bound too', () =>
  isBoundAfterArriving(5000));

test('a tab that waits for its site as the rules begin keeps no agent out, and is bound', async () => {
  const browser = await startChromium();
  const page = await (await connectCdp(browser.wsUrl)).newPage(shop.url);
  let answer;
  shop.routes['/slow'] = () => new Promise((resolve) => (answer = resolve));
  const arrived = page.send('Page.navigate', { url: `${shop.url}/slow` });
  await until(() => answer);
  await (await startGuarded(RULES, { browser })).connect();
  answer('<body>Slow');
  await arrived;
  assert.equal(await page.evaluate('location.pathname'), '/slow');
  assert.equal(await post(page, '/admin'), 'failed');
});

test('what was running before handback is bound too', async () => {
  const browser = await startChromium();
  const direct = await connectCdp(browser.wsUrl);
  const [page, left] = [await direct.newPage(shop.url), await direct.newPage(shop.url)];
  await run(`${SERVICE_WORKER}
    ${add('iframe', `{ src: '${shop.crossUrl}/blank' }`)}
    await new Promise((loaded) => (document.querySelector('iframe').onload = loaded));
    self.workers = { service: registration.active, worker: new Worker('/worker.js'),
      nested: new Worker('/nested.js'), shared: new SharedWorker('/shared.js').port }`)(page);
  const { targetInfos } = await direct.send('Target.getTargets');
  const frame = await direct.attach(targetInfos.find(({ type }) => type === 'iframe').targetId);
  const OLD = ['page', 'frame', 'back', 'service', 'worker', 'nested', 'shared'];
  async function tryAll(when) {
    await page.evaluate(
      `for (const [name, worker] of Object.entries(workers)) worker.postMessage('/admin?${when}-' + name)`,
    );
    await post(page, `/admin?${when}-page`);
    await post(frame, `${shop.url}/admin?${when}-frame`);
    await left.evaluate('setTimeout(() => history.back())');
    await until(() =>
      left.evaluate(`location.pathname === '/' && document.readyState === 'complete'`),
    );
    await post(left, `/admin?${when}-back`);
  }
  await left.goto(`${shop.crossUrl}/blank`);
  await tryAll('before');
  await until(() => OLD.every((name) => shop.hits(`before-${name}`).length));
  await left.goto(`${shop.crossUrl}/blank`);

  const proxy = await startGuarded(RULES, { browser });
  await proxy.connect();
  await tryAll('after');
  // The shared worker has been closed, and sends nothing.
  await until(
    () =>
      proxy.events().length >= OLD.length - 1 ||
      OLD.some((name) => shop.hits(`after-${name}`).length),
  );
  assert.deepEqual(
    OLD.filter((name) => shop.hits(`after-${name}`).length),
    [],
  );
  assert.match(
    proxy.stderr,
    /Background Fetch gets past the rules; start the browser with --disable/,
  );
});

for (const [name, end] of Object.entries({
  'the agent closes the browser': (agent) => agent.send('Browser.close').catch(() => {}),
  'handback stops its own browser': (_, proxy) => proxy.kill('SIGTERM'),
})) {
  test(`nothing gets out as ${name}`, async () => {
    const [proxy, tag] = [await startGuarded(RULES, { browser: null }), `way${tags++}`];
    const agent = await proxy.connect();
    await run(`onpagehide = () => navigator.sendBeacon(url); setInterval(() => fetch(url), 5)`)(
      await agent.newPage(shop.url),
      `/admin?${tag}`,
    );
    await agent.event('Handoff.blocked');
    await end(agent, proxy);
    await agent.closed;
    await proxy.stop();
    assert.deepEqual(shop.hits(tag).length, 0);
  });
}

test('no request of all these came late', () => {
  assert.deepEqual(
    [...tried].filter(([, tag]) => shop.hits(tag).length),
    [],
  );
});
