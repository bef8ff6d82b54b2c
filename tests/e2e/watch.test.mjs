// Watching an agent, on a sidecar and through a hub, in a real browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startHub } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { openSeat } from '../support/seat.mjs';

const PASSWORD = 'MW7#MW9$MW4%MW';
const site = await startSite({
  '/': `<body style="margin: 0; background: red"><script>
    seen = [];
    for (const type of ['visibilitychange', 'resize', 'focus', 'blur', 'mousedown', 'keydown'])
      addEventListener(type, () => seen.push(type), true);
  </script>`,
  '/login': `<body style="margin: 0; background: white">
    <input type="password" id="password" style="width: 200px; height: 50px">`,
  '/later': `<body style="margin: 0; background: white">
    <p style="font: bold 60px serif; color: #0f0"><span style="color: black">Yours: </span></p><script>
    function echo(text) {
      document.querySelector('p').append(' ' + text + ' ');
      document.body.style.background = 'blue';
    }
  </script>`,
});
const browser = await startChromium();
const sidecar = await startHandback({ upstream: browser });
const env = { HANDBACK_OPERATOR_TOKEN: sidecar.operatorToken };
const hub = await startHub({ sidecars: [sidecar], env, args: ['--max-pending', '1'] });
const feed = await hub.feed();
const agents = () => feed.filter((change) => change.type === 'agent').map(({ agent }) => agent);

let count = 0;
/** An agent with a page in a context of its own. `row()` is what the hub last said of it. */
async function startAgent(t, path = '/') {
  const client = `agent-${++count}`;
  const cdp = await connectCdp(sidecar.wsUrl, { headers: { 'user-agent': client } });
  t.after(() => cdp.close());
  const page = await cdp.newPage(site.url + path, { isolated: true });
  const row = () => agents().findLast((agent) => agent.client === client);
  const { agentId } = await until(row);
  return { cdp, page, row, agentId, ownId: agentId.split('/')[1] };
}

async function watch(through, id) {
  const reply = await through.operator.post(`/api/agents/${encodeURIComponent(id)}/watch`);
  assert.equal(reply.status, 200, reply.text);
  return reply.json.url;
}

/** Opens the link in a browser. `shows` waits for a colour in the picture's lower corner. */
async function openWatch(t, url) {
  const viewer = await openViewer(url, { device: 'desktop' });
  t.after(() => viewer.page.close());
  const shows = (channel) =>
    viewer.page.waitForFunction((channel) => {
      const canvas = document.getElementById('picture');
      const [x, y] = [canvas.width - 30, canvas.height - 30];
      const pixel = [...canvas.getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3);
      const isIt = pixel.every(
        (value, at) => value > 127 === (channel === 'all' || at === channel),
      );
      return isIt && canvas.checkVisibility();
    }, channel);
  return { page: viewer.page, shows };
}
const [RED, BLUE, WHITE] = [0, 2, 'all'];
const paint = (page, colour) => page.evaluate(`document.body.style.background = '${colour}'`);

test('several watch live, through a hub too, and the agent notices nothing', async (t) => {
  const { cdp, page, agentId, ownId, row } = await startAgent(t);
  await until(() => row().origin === site.url && row().state === 'working');
  await page.send('Page.enable');
  await page.send('Emulation.setDeviceMetricsOverride', {
    width: 700,
    height: 500,
    deviceScaleFactor: 2,
    mobile: false,
  });
  await until(() => page.evaluate(`seen.includes('resize') && (seen = [])`));
  const seat = await openSeat(await watch(sidecar, ownId));
  const link = await watch(hub, agentId);
  assert.ok(link.startsWith(`${hub.humanUrl}/h/`));
  const viewer = await openWatch(t, link);
  await Promise.all([seat.pictured(), viewer.shows(RED)]);
  await viewer.page.getByText('You are watching an agent').waitFor();
  await paint(page, 'blue');
  await viewer.shows(BLUE);

  seat.click(10, 10);
  seat.key('Enter');
  seat.send('answer', { outcome: 'resolved' });
  await until(() => seat.all('refused').length === 5);
  const confirmed = page.evaluate(`confirm('Sure?')`);
  await cdp.event('Page.javascriptDialogOpening');
  await page.send('Page.handleJavaScriptDialog', { accept: true });
  assert.equal(await confirmed, true);
  const felt = `[seen.filter((type) => !/focus|blur/.test(type)), innerWidth, devicePixelRatio]`;
  assert.deepEqual(await page.evaluate(felt), [[], 700, 2]);
  assert.deepEqual(await hub.queue(), []);

  await cdp.close();
  assert.equal((await seat.next('ended')).outcome, 'disconnected');
  await viewer.page.getByText('The agent has left').waitFor();
  const events = sidecar.events().filter((event) => event.agentId === ownId);
  assert.deepEqual(
    events.map(({ event, origin }) => [event, origin]),
    Array(2).fill(['watch', site.url]),
  );
  assert.equal(await sidecar.metric('handoffs_raised_total'), 0);
});

test('a watch follows the agent to a background tab, which stays there', async (t) => {
  const { cdp, page, ownId } = await startAgent(t);
  const viewer = await openWatch(t, await watch(sidecar, ownId));
  await viewer.shows(RED);
  const front = await cdp.newPage(site.url, { browserContextId: page.browserContextId });
  await front.send('Page.bringToFront');
  await paint(front, 'white');
  await viewer.shows(WHITE);
  await until(() => page.evaluate(`document.hidden && (seen = [])`));
  for (const [colour, channel] of [
    ['blue', BLUE],
    ['red', RED],
  ]) {
    await paint(page, colour);
    await viewer.shows(channel);
  }
  assert.deepEqual(await page.evaluate('[seen, document.hidden]'), [[], true]);
});

test('nobody watches a takeover, nor sees afterwards what was typed in it', async (t) => {
  const { page, agentId, ownId, row } = await startAgent(t, '/login');
  const viewer = await openWatch(t, await watch(hub, agentId));
  await viewer.shows(WHITE);
  const early = await openSeat(await watch(sidecar, ownId));
  await early.pictured();

  const handoff = await page.send('Handoff.raise', { reason: 'Sign in' });
  await hub.listed(handoff);
  await viewer.page.getByText('Hidden during a takeover').waitFor();
  const late = await openSeat(await watch(sidecar, ownId));
  for (const seat of [early, late]) assert.equal((await seat.next('withheld')).cause, 'takeover');
  await until(() => row().state === 'waiting');
  const person = await openSeat(handoff.url);
  await person.pictured();
  let pictures = 0;
  for (const seat of [early, late]) seat.socket.on('message', (_, binary) => (pictures += binary));
  person.click(60, 30);
  await person.next('focus', ({ field }) => field);
  person.type(PASSWORD);
  await person.next('echo');
  person.key('Enter');
  await person.next('typed', ({ seq }) => seq === 2);
  assert.equal(pictures, 0);
  await person.answer();
  await Promise.all([viewer.shows(WHITE), late.pictured(), until(() => row().state === 'working')]);

  // The most green that any picture has had.
  await viewer.page.evaluate(() => {
    const canvas = document.getElementById('picture');
    const context = canvas.getContext('2d');
    const draw = context.drawImage;
    window.green = 0;
    context.drawImage = (...args) => {
      draw.apply(context, args);
      const { data } = context.getImageData(0, 0, canvas.width, 400);
      let count = 0;
      for (let at = 0; at < data.length; at += 4) count += data[at] < 99 && data[at + 1] > 200;
      window.green = Math.max(window.green, count);
    };
  });
  await page.evaluate('localStorage.typed = password.value');
  await page.goto(site.url);
  await viewer.shows(RED);
  await page.goto(`${site.url}/later`);
  await viewer.shows(WHITE);
  await page.evaluate('echo(localStorage.typed)');
  await viewer.shows(BLUE);
  assert.equal(await viewer.page.evaluate('green'), 0);
  await page.evaluate(`echo('MWMW')`);
  await viewer.page.waitForFunction(() => window.green > 500);
});

test("an operator's pause shows in the agent's row, and a wrong id is refused", async (t) => {
  const { agentId, row } = await startAgent(t);
  const pause = (await hub.operator.post('/api/handoffs', { agentId, reason: 'Look' })).json;
  await until(() => row().state === 'paused');
  await sidecar.answer(pause.handoffId);
  await until(() => row().state === 'working');
  for (const through of [sidecar, hub]) {
    assert.equal((await through.operator.post('/api/agents/nobody/watch')).status, 404);
  }
});
