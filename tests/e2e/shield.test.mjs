// What the person types into a secret field reaches the site, and never the agent.
import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import test from 'node:test';
import { WebSocketServer } from 'ws';
import { startChromium, startSite, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';
import { openViewer } from '../support/person.mjs';
import { readable } from '../support/secrets.mjs';

const rig = await startRig();
const { proxy, pause } = rig;
const FIELD = { x: 30, y: 30 };

/** A page that copies its fields everywhere on each key, and sends them on Enter. */
const leaky = (fields, method = 'post') => `
  <style>body { margin: 0 } input { width: 60px; height: 60px }</style>
  <form method=${method} action=/done><span id=host>${fields}</span><button hidden></button></form>
  <script>
    const socket = new WebSocket('ws://' + location.host);
    const root = host.firstElementChild?.shadowRoot ?? document;
    const inputs = [...root.querySelectorAll('input')];
    const value = () => inputs.map((input) => input.value).join('');
    inputs.forEach((input, at) => input.addEventListener('input', () => {
      if (input.maxLength === 1) inputs[at + 1]?.focus();
      input.setAttribute('data-copy', input.value);
      console.log('typed:', value());
      document.title = value();
    }));
    addEventListener('keydown', async (event) => {
      if (event.key !== 'Enter') return;
      event.preventDefault();
      const secret = value();
      localStorage.secret = secret;
      socket.send(JSON.stringify({ secret }));
      const headers = { 'x-secret': encodeURIComponent(secret) };
      await fetch('/api', { method: 'POST', headers, body: JSON.stringify({ secret }) });
      document.forms[0].append(Object.assign(document.createElement('input'), { type: 'hidden', name: 'secret', value: secret }));
      document.forms[0].submit();
    });
  </script>`;
const PASSWORD = '<input type=password>';
const site = await startSite({
  '/password': leaky(PASSWORD),
  '/get': leaky(PASSWORD, 'get'),
  '/code': leaky('<input autocomplete=one-time-code>'),
  '/boxes': leaky('<input maxlength=1 inputmode=numeric>'.repeat(6)),
  '/card': leaky('<input autocomplete=cc-number>'),
  '/shadow': leaky(
    `<span><template shadowrootmode=open><style>input { height: 60px }</style>${PASSWORD}</template></span>`,
  ),
  '/framed': () =>
    `<body style="margin:0"><iframe style="border:0" src="${site.crossUrl}/password"></iframe>`,
  '/plain': leaky('<input name=city>'),
  '/api': '',
  '/done': ({ query, body }) => {
    const secret = query.get('secret') ?? new URLSearchParams(body).get('secret');
    return `<p id=echo>${secret.replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`)}</p>`;
  },
  '/basic': ({ headers }, response) => {
    if (headers.authorization) return 'Signed in';
    response.writeHead(401, { 'www-authenticate': 'Basic realm="r"' }).end();
  },
  '/link': '<a href=/basic style="display:block;height:99px">Sign in</a>',
});
const overSockets = [];
new WebSocketServer({ server: site.server }).on('connection', (socket) =>
  socket.on(
    'message',
    (data) => (overSockets.push(JSON.parse(data).secret), socket.send(String(data))),
  ),
);

/** An agent that listens to everything, in frames too, and continues requests from its own copy. */
async function nosyAgent(t, path, on = rig) {
  const agent = await on.agent(t);
  const listen = (sessionId) =>
    Promise.all([
      ...['Page', 'Runtime', 'Network', 'DOM', 'Log', 'Fetch'].map((domain) =>
        agent.send(`${domain}.enable`, {}, sessionId),
      ),
      agent.send(
        'Target.setAutoAttach',
        { autoAttach: true, waitForDebuggerOnStart: true, flatten: true },
        sessionId,
      ),
      agent.send('Runtime.runIfWaitingForDebugger', {}, sessionId),
    ]);
  agent.socket.on('message', (data) => {
    const { method, params, sessionId } = JSON.parse(data);
    if (method === 'Target.attachedToTarget' && sessionId) listen(params.sessionId).catch(() => {});
    if (method !== 'Fetch.requestPaused') return;
    const { url, headers, postData } = params.request;
    const overrides = {
      url,
      headers: Object.entries({ ...headers, 'x-agent': 'was here' }).map(([name, value]) => ({
        name,
        value,
      })),
      postData: postData && Buffer.from(postData).toString('base64'),
    };
    agent
      .send('Fetch.continueRequest', { requestId: params.requestId, ...overrides }, sessionId)
      .catch(() => {});
  });
  await agent.send('Target.setDiscoverTargets', { discover: true });
  const page = await agent.newPage(undefined, { isolated: true });
  await listen(page.sessionId);
  await page.goto(site.url + path);
  await page.send('DOM.getDocument', { depth: -1, pierce: true });
  return { agent, page };
}

async function lookEverywhere({ agent, page }) {
  await page.evaluate(
    `[location.href, document.title, document.body.innerText, { ...localStorage }]`,
  );
  const { root } = await page.send('DOM.getDocument', { depth: -1, pierce: true });
  await page.send('DOM.getOuterHTML', { nodeId: root.nodeId });
  await page.send('DOMSnapshot.captureSnapshot', { computedStyles: [] });
  await page.send('Accessibility.getFullAXTree');
  await page.send('Page.getNavigationHistory');
  await agent.send('Target.getTargets');
  for (const { params, sessionId } of agent.events('Network.requestWillBeSent')) {
    for (const method of ['Network.getRequestPostData', 'Network.getResponseBody']) {
      await agent.send(method, { requestId: params.requestId }, sessionId).catch(() => {});
    }
  }
  return [...agent.raw, (await proxy.agent.get('/json/list')).text];
}

const byKeys = (person, secret) => person.type(secret);
const byPaste = (person, secret) =>
  person.page.evaluate((text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData('text/plain', text);
    document.activeElement.dispatchEvent(
      new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }),
    );
  }, secret);
async function withCorrections(person, secret) {
  await person.type(`${secret.slice(1, -2)}xy`);
  for (const key of ['Backspace', 'Backspace', 'Home', secret[0], 'End']) await person.press(key);
  await person.type(secret.slice(-2));
}

for (const [path, secret, enter] of [
  ['/password', 'Zq7 "&ü<\\w=+%41', byKeys],
  ['/password', 'Qpaste-m4rker', byPaste],
  ['/password', 'Jcorr3cted-marker', withCorrections],
  ['/get', 'Xget m4rker&more', byKeys],
  ['/code', '739184', byKeys],
  ['/boxes', '905827', byKeys],
  ['/boxes', '618493', byPaste],
  ['/card', '4539578763621486', byKeys],
  ['/shadow', 'Vshad0w-marker', byKeys],
  ['/framed', 'Kfr4med-marker', byKeys],
]) {
  test(`a secret entered at ${path} ${enter.name} reaches only the site`, async (t) => {
    const nosy = await nosyAgent(t, path);
    const person = await openViewer((await pause(t, nosy.page)).url);
    await person.click(FIELD);
    await enter(person, secret);
    await person.press('Enter');
    const isDone = ({ path, query, body }) =>
      path === '/done' &&
      (query.get('secret') ?? new URLSearchParams(body).get('secret')) === secret;
    assert.equal(
      (await until(() => site.requests.find(isDone), 'the form')).headers['x-agent'],
      'was here',
    );
    const api = site.requests.findLast(({ path }) => path === '/api');
    assert.deepEqual(
      [JSON.parse(api.body).secret, decodeURIComponent(api.headers['x-secret'])],
      [secret, secret],
    );
    await until(() => overSockets.includes(secret));
    await person.handBack();
    const hasLoaded = `location.pathname === '/done' && document.readyState === 'complete'`;
    if (path !== '/framed') await until(() => nosy.page.evaluate(hasLoaded), 'the next page');

    const logged = nosy.agent
      .events('Runtime.consoleAPICalled')
      .map(({ params }) => params.args[1].value);
    assert.deepEqual(new Set(logged), new Set(['[redacted]']));
    const received = readable(await lookEverywhere(nosy));
    const plain = secret.replaceAll('\\', '');
    assert.deepEqual(
      received.filter((text) => text.includes(secret) || text.includes(plain)),
      [],
    );
    await person.close();
  });
}

test('a secret that the page stores is not in the storageState that the agent gets', async (t) => {
  const { page } = await nosyAgent(t, '/password');
  const { url } = await page.send('Handoff.raise', { reason: 'Sign in', storageState: true });
  const person = await openViewer(url);
  await person.click(FIELD);
  await person.type('St0red-marker');
  await person.press('Enter');
  await until(() =>
    site.requests.some(({ path, body }) => path === '/done' && body.includes('St0red')),
  );
  await person.handBack();
  const { storageState } = await page.send('Handoff.wait');
  assert.deepEqual(storageState.origins[0].localStorage, [{ name: 'secret', value: '[redacted]' }]);
  await person.close();
});

test('HTTP sign-in credentials stay out of later requests that the agent sees', async (t) => {
  const nosy = await nosyAgent(t, '/link');
  const person = await openViewer((await pause(t, nosy.page)).url);
  await person.click(FIELD);
  const inputs = person.page.getByRole('dialog').locator('input:visible');
  await inputs.first().fill('user');
  await inputs.last().fill('Hb4sic-marker');
  await person.use('OK');
  const basic = btoa('user:Hb4sic-marker');
  await until(() =>
    site.requests.some(({ headers }) => headers.authorization === `Basic ${basic}`),
  );
  await person.handBack();
  await until(
    async () => (await nosy.page.evaluate(`fetch('/basic').then((r) => r.text())`)) === 'Signed in',
  );
  const received = (await lookEverywhere(nosy)).join();
  assert.ok(received.includes('Basic [redacted]') && !received.includes(basic));
  await person.close();
});

test('a secret that looks like an id or a piece of a screenshot corrupts nothing', async (t) => {
  const { agent, page } = await nosyAgent(t, '/password');
  const other = await agent.newPage(`${site.url}/link`, { isolated: true });
  const shot = async () => (await other.send('Page.captureScreenshot')).data;
  const before = await shot();
  const secrets = [
    page.targetId,
    page.sessionId.slice(4, 12),
    before.slice(4, 12),
    before.slice(100, 110),
  ];
  const person = await openViewer((await pause(t, page)).url);
  await person.click(FIELD);
  const watcher = await rig.direct.attach(page.targetId);
  for (const secret of secrets) {
    await person.press('Control+a');
    await byPaste(person, secret);
    await until(async () => (await watcher.evaluate('value()')) === secret, 'the paste');
    await watcher.evaluate(`document.forms[0].dispatchEvent(new Event('submit'))`);
  }
  await person.handBack();
  assert.deepEqual(
    await page.evaluate(JSON.stringify(secrets)),
    secrets.map(() => '[redacted]'),
  );
  assert.equal(await shot(), before);
  assert.equal((await page.send('Page.getFrameTree')).frameTree.frame.id, page.targetId);
  assert.equal(agent.messages.findLast(({ id }) => id).sessionId, page.sessionId);
  const listed = (await proxy.agent.get('/json/list')).json.find(({ id }) => id === page.targetId);
  assert.ok(listed.webSocketDebuggerUrl.endsWith(page.targetId));
  await person.close();
});

test("one agent's secret is not taken out of the pages of another's private browser", async (t) => {
  // As with Browserless, the address says nothing of which browser a connection gets.
  const browsers = [rig.browser, await startChromium()];
  t.after(browsers[1].stop);
  const service = await startSite();
  service.server.on('upgrade', (request, socket) => {
    const { port, wsUrl } = browsers[Number(request.url.slice(1))];
    const headers = Object.entries(request.headers).map((header) => `${header.join(': ')}\r\n`);
    const far = connect(port, '127.0.0.1');
    far.write(`GET ${new URL(wsUrl).pathname} HTTP/1.1\r\n${headers.join('')}\r\n`);
    pipeline(socket, far, socket, () => {});
  });
  const hosted = await startRig({
    browser: { ...rig.browser, url: `ws://127.0.0.1:${service.port}` },
  });
  const page = await (
    await hosted.agent(t, '/0')
  ).newPage(`${site.url}/password`, { isolated: true });
  const person = await openViewer((await hosted.pause(t, page)).url);
  await person.click(FIELD);
  await person.type('Pr1vate-marker');
  await person.handBack();
  for (const [path, read] of [
    ['/0', 'order [redacted]'],
    ['/1', 'order Pr1vate-marker'],
  ]) {
    const later = await (
      await hosted.agent(t, path)
    ).newPage(`${site.url}/link`, { isolated: true });
    assert.equal(await later.evaluate(`'order Pr1vate-marker'`), read);
  }
  await person.close();
});

test('ordinary fields are not secret, and with --no-shield none is', async (t) => {
  const bare = await startRig({ browser: rig.browser, args: ['--no-shield'] });
  for (const [on, path, text] of [
    [rig, '/plain', 'Reykjavik'],
    [bare, '/password', 'Unshielded'],
  ]) {
    const { page } = await nosyAgent(t, path, on);
    const person = await openViewer((await on.pause(t, page)).url);
    await person.click(FIELD);
    await person.type(text);
    await person.handBack();
    assert.equal(await page.evaluate(`document.querySelector('input').value`), text);
    await person.close();
  }
});
