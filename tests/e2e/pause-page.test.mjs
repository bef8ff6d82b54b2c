// The page works for the person, whatever the paused agent had switched on.
import assert from 'node:assert/strict';
import test from 'node:test';
import puppeteer from 'puppeteer-core';
import { startSite, until } from '../support/index.mjs';
import { INTERRUPTED, startRig } from '../support/pausing.mjs';
import { openViewer } from '../support/person.mjs';

const rig = await startRig();
const { proxy, held, pause } = rig;
const BIG = '<style>button,input{position:fixed;left:0;top:0;width:300px;height:200px}</style>';
const SPOT = { x: 100, y: 100 };
const script = (source) => (_, response) => (
  response.setHeader('content-type', 'text/javascript'),
  source
);
const site = await startSite({
  '/': `${BIG}<button onclick="location = '/next' + location.search">Go</button>`,
  '/next':
    () => `${BIG}<button style="background:#f00" onclick="window.open('/popup' + location.search)">Open</button><script>
    const frame = document.createElement('iframe');
    frame.src = '${site.crossUrl}/frame' + location.search;
    document.body.append(frame);
    new Worker('/worker.js' + location.search).onmessage = ({ data }) => fetch(data);
    navigator.serviceWorker.register('/service.js' + location.search);
    fetch('/ran/page' + location.search);
  </script>`,
  '/frame': `<script>fetch('/ran/frame' + location.search)</script>`,
  '/popup': `<script>fetch('/ran/popup' + location.search)</script>`,
  // Puppeteer's interception can lose a request that a worker makes as it starts.
  '/worker.js': script(`postMessage('/ran/worker' + location.search)`),
  '/service.js': script(`fetch('/ran/service' + location.search)`),
  '/ask': `${BIG}<button onclick="fetch('/said?' + confirm('Sure?'))">Ask</button>`,
  '/count': `${BIG}<button onclick="fetch('/clicked' + location.search)">Count</button>
    <a style="position:fixed;top:300px" href="#">Other</a>`,
  '/field': `${BIG}<input oninput="fetch('/typed')">`,
});
const asked = (url) => until(() => site.requests.some((request) => request.url === url), url);

const AGENTS = {
  async 'Playwright with routes and bindings'(t, url) {
    const { context, page, targetId } = await rig.playwright(t);
    const seen = [];
    await context.route('**', (route) => (seen.push(route.request().url()), route.continue()));
    await context.exposeFunction('helper', () => 1);
    await context.addInitScript('window.prepared = true');
    await page.goto(url);
    return { targetId, seen, title: () => page.evaluate('location.pathname + prepared') };
  },
  async 'Puppeteer with interception and bindings'(t, url) {
    const browser = await puppeteer.connect({ browserURL: proxy.agentUrl });
    const context = await browser.createBrowserContext();
    t.after(() => browser.disconnect());
    const [page, seen] = [await context.newPage(), []];
    await page.setRequestInterception(true);
    page.on('request', (request) => (seen.push(request.url()), request.continue()));
    await page.exposeFunction('helper', () => 1);
    await page.evaluateOnNewDocument('window.prepared = true');
    await page.goto(url);
    const { targetInfo } = await (await page.createCDPSession()).send('Target.getTargetInfo');
    return { ...targetInfo, seen, title: () => page.evaluate('location.pathname + prepared') };
  },
  async 'an agent that attaches to everything and resumes nothing'(t, url) {
    const agent = await rig.agent(t);
    const page = await agent.newPage(url, { isolated: true });
    const all = { autoAttach: true, waitForDebuggerOnStart: false, flatten: true };
    await Promise.all([
      agent.send('Target.setAutoAttach', all),
      page.send('Target.setAutoAttach', all),
    ]);
    return { ...page, title: () => page.evaluate(`location.pathname + true`) };
  },
};

for (const [index, [name, start]] of Object.entries(AGENTS).entries()) {
  test(`navigations, frames, workers and popups run under ${name}`, async (t) => {
    const agent = await start(t, `${site.url}/?${index}`);
    const { url, handoffId } = await pause(t, agent);
    const person = await openViewer(url);
    await person.click(SPOT);
    for (const part of ['page', 'frame', 'worker', 'service']) await asked(`/ran/${part}?${index}`);
    await person.sees({ x: 20, y: 20 }, [255, 0, 0]);
    await person.click(SPOT);
    await asked(`/ran/popup?${index}`);
    await proxy.answer(handoffId);
    assert.equal(await agent.title(), '/nexttrue');
    if (agent.seen) assert.ok(agent.seen.includes(`${site.url}/ran/page?${index}`));
    await person.close();
  });
}

test("the agent still signs in to its own proxy for the person's requests", async (t) => {
  const credentials = `Basic ${btoa('agent:proxy-password')}`;
  let challenge = false;
  const page = (html) => (request, response) => {
    if (!challenge || request.headers['proxy-authorization'] === credentials) return html;
    response.writeHead(407, { 'proxy-authenticate': 'Basic realm="proxy"' }).end();
  };
  const gateway = await startSite({
    '/': page(site.routes['/']),
    '/next': page('<title>Through</title>'),
  });
  const settings = { server: gateway.url, username: 'agent', password: 'proxy-password' };
  const agent = await rig.playwright(t, { proxy: settings });
  await agent.page.goto('http://behind-the-proxy.test/');
  challenge = true;
  const person = await openViewer((await pause(t, agent)).url);
  await person.click(SPOT);
  await until(() =>
    gateway.requests.some(
      ({ path, headers }) => path === '/next' && headers['proxy-authorization'] === credentials,
    ),
  );
  await person.handBack();
  await until(async () => (await agent.page.title()) === 'Through', 'the next page');
  await person.close();
});

test('the agent is not told of the world in which handback reads the page', async (t) => {
  const agent = await rig.agent(t);
  const page = await agent.newPage(`${site.url}/field`, { isolated: true });
  await page.send('Runtime.enable');
  const person = await openViewer((await pause(t, page)).url);
  await person.click(SPOT);
  await person.type('a');
  await person.handBack();
  await page.goto(`${site.url}/count`);
  const worlds = agent
    .events('Runtime.executionContextCreated')
    .map(({ params }) => params.context);
  assert.deepEqual(new Set(worlds.map(({ name }) => name)), new Set(['']));
  await person.close();
});

test("Playwright does not dismiss the person's dialog, nor hear of it", async (t) => {
  const agent = await rig.playwright(t);
  await agent.page.goto(`${site.url}/ask`);
  const person = await openViewer((await pause(t, agent)).url);
  await person.click(SPOT);
  await person.use('OK');
  await asked('/said?true');
  await person.handBack();
  await agent.page.click('button');
  await asked('/said?false');
  await person.close();
});

test('a dialog that was open before the pause can be answered by the person', async (t) => {
  const agent = await rig.agent(t);
  const page = await agent.newPage(site.url, { isolated: true });
  await page.send('Page.enable');
  const said = page.evaluate(`confirm('Older')`);
  await agent.event('Page.javascriptDialogOpening');
  const person = await openViewer((await pause(t, page)).url, { picture: false });
  await person.use('OK');
  assert.equal(await said, true);
  await person.close();
});

test("a pause in the middle of Playwright's click does not swallow the person's", async (t) => {
  const agent = await rig.playwright(t);
  await agent.page.goto(`${site.url}/count?middle`);
  // The page stalls on the agent's first move, so its click is armed and cannot finish in time.
  await agent.page.evaluate(() => {
    const stall = () => {
      const request = new XMLHttpRequest();
      request.open('GET', '/stall', false);
      request.send();
    };
    addEventListener('mousemove', stall, { once: true });
  });
  const stalled = new Promise(
    (resolve) => (site.routes['/stall'] = (_, response) => resolve(response)),
  );
  const click = agent.page.click('a').catch(() => {});
  const response = await stalled;
  const { url } = await pause(t, agent);
  response.end();
  const person = await openViewer(url);
  await person.click(SPOT);
  await asked('/clicked?middle');
  await person.handBack();
  await click;
  await person.close();
});

test('held input is never replayed once the person has touched the page', async (t) => {
  const agent = await rig.playwright(t);
  await agent.page.goto(`${site.url}/field`);
  const { url, handoffId } = await pause(t, agent);
  const typing = await held(() => agent.page.keyboard.insertText('agent'));
  const clicking = await held(() => agent.page.mouse.click(10, 10));
  const person = await openViewer(url);
  await person.click(SPOT);
  await person.type('person');
  await person.handBack();
  await assert.rejects(typing.answer, INTERRUPTED);
  await assert.rejects(clicking.answer, INTERRUPTED);
  assert.equal(await agent.page.inputValue('input'), 'person');
  assert.equal((await proxy.event(handoffId)).commandsStale, 4);
  await person.close();
});

test('a script held for one document does not run in the next, even with Page off', async (t) => {
  const page = await (await rig.agent(t)).newPage(`${site.url}/?script`, { isolated: true });
  const { url } = await pause(t, page);
  const old = await held(() => page.evaluate('window.ran = true'));
  const person = await openViewer(url);
  await person.click(SPOT);
  await asked('/ran/page?script');
  await person.handBack();
  await assert.rejects(old.answer, INTERRUPTED);
  assert.equal(await page.evaluate('window.ran'), undefined);
  await person.close();
});
