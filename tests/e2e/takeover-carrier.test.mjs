// The agent whose connection carries a takeover leaves, or stops reading. The person notices nothing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectCdp, startChromium, startHandback, startSite, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';

const site = await startSite({
  '/': ({ query }) => `<body style="margin: 0"><script>log = []</script>
    <input id="box" style="width: 300px; height: 40px" ${query.get('handlers')}>`,
  '/told': '',
});
const BOX = { x: 20, y: 20 };
const browser = await startChromium();
const proxy = await startHandback({ upstream: browser, args: ['--max-held-size', '1MiB'] });
const direct = await connectCdp(browser.wsUrl);
const told = (text) => until(() => site.requests.some(({ url }) => url === `/told?${text}`), text);
const agentsGone = () => until(async () => !(await proxy.metric('agent_connections')));

async function openPage(t, handlers = '') {
  const agent = await connectCdp(proxy.wsUrl);
  const page = await agent.newPage(`${site.url}/?${new URLSearchParams({ handlers })}`);
  t.after(async () => {
    agent.socket.terminate();
    await direct.send('Target.closeTarget', { targetId: page.targetId });
    await agentsGone();
  });
  const read = async (expression) => (await direct.attach(page.targetId)).evaluate(expression);
  return { agent, page, read };
}

async function arrive(t, url, options) {
  const person = await openViewer(url, options);
  t.after(() => person.close());
  return person;
}

const raise = async (page) => (await page.send('Handoff.raise', { reason: 'Help' })).url;

test('an open dialog, and the one after it, are still answered when the agent has left', async (t) => {
  const ask = `onclick="log.push(confirm('First?'), confirm('Second?')); onclick = null"`;
  const { agent, page, read } = await openPage(t, ask);
  const person = await arrive(t, await raise(page));
  await person.click(BOX);
  await person.reads('First?');
  agent.socket.terminate();
  await agentsGone();
  await person.use('OK');
  await person.reads('Second?');
  await person.use('OK');
  await person.type('on');
  await person.handBack();
  assert.deepEqual(await read('[log, box.value]'), [[true, true], 'on']);
});

test('so is a dialog from before the raise, which only the agent was told of', async (t) => {
  const { agent, page, read } = await openPage(t);
  await page.send('Page.enable');
  await page.evaluate(`void setTimeout(() => log.push(confirm('Old?')))`);
  await agent.event('Page.javascriptDialogOpening');
  const person = await arrive(t, await raise(page), { picture: false });
  await person.reads('Old?');
  await agent.close();
  await agentsGone();
  await person.use('OK');
  await person.pictured();
  await person.handBack();
  assert.deepEqual(await read('log'), [true]);
});

test('a dialog that nobody was told of is reported, and Reload gets past it', async (t) => {
  const { page, read } = await openPage(t);
  await page.evaluate(
    `void setTimeout(() => (navigator.sendBeacon('/told?asking'), alert('Unheard')))`,
  );
  await told('asking');
  const person = await arrive(t, await raise(page), { picture: false });
  await person.reads('The page is not responding');
  await person.use('Reload the page');
  await until(async () => {
    await person.click(BOX);
    return read('document.activeElement === box');
  });
  await person.handBack();
});

test('text that is being typed when the agent leaves arrives whole, and Shift comes up', async (t) => {
  const slowly = `oninput="if (value.length === 2) fetch('/told?begun'); for (const end = Date.now() + 15; Date.now() < end; );"
    onkeyup="if (event.key === 'Shift') fetch('/told?up')"`;
  const { agent, page, read } = await openPage(t, slowly);
  const person = await arrive(t, await raise(page));
  const text = 'abcdefghijklmnopqrstuvwxyz-0123456789-abcdefghijklmnopqrstuvwx';
  await person.click(BOX);
  await person.page.keyboard.down('Shift');
  await person.page.keyboard.insertText(text);
  await told('begun');
  agent.socket.terminate();
  await told('up');
  await person.page.keyboard.up('Shift');
  await person.type('!');
  await person.handBack();
  assert.equal(await read('box.value'), `${text}!`);
});

/** Has the page send the agent far more than handback will keep for it, while it reads nothing. */
async function stall(agent, page) {
  await page.send('Runtime.enable');
  agent.socket.pause();
  await (
    await direct.attach(page.targetId)
  ).evaluate(`(async () => {
    for (let n = 0; n < 120; n++) console.log('x'.repeat(200_000)), await new Promise(setTimeout);
  })()`);
}

test('the person goes on when the agent stops reading, and the agent loses nothing', async (t) => {
  const { agent, page, read } = await openPage(t);
  const person = await arrive(t, await raise(page));
  await stall(agent, page);
  await until(async () => {
    await person.click(BOX);
    return read('document.activeElement === box');
  });
  await person.type('still here');
  await person.handBack();
  agent.socket.resume();
  assert.equal(await page.evaluate('box.value'), 'still here');
  assert.equal(agent.events('Runtime.consoleAPICalled').length, 120);
});

test('an operator takes over from an agent that has stopped reading', async (t) => {
  const { agent, page, read } = await openPage(t);
  await stall(agent, page);
  const raised = await proxy.operator.post('/api/handoffs', { reason: 'Stop' });
  assert.equal(raised.json.targetId, page.targetId, raised.text);
  const person = await arrive(t, raised.json.url);
  await person.click(BOX);
  await person.type('mine');
  await person.handBack();
  assert.equal(await read('box.value'), 'mine');
});
