// A person who switches apps, reloads, closes the tab or loses their network: who has the seat then,
// what becomes of their answer, and what the viewer and the queue say.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { OPERATOR_TOKEN, startHub } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, until } from '../support/index.mjs';
import { openViewer } from '../support/person.mjs';
import { comeBack, flakyNetwork, switchApps } from '../support/phone.mjs';
import { openSeat } from '../support/seat.mjs';
import { CODE_WALL, startWalls } from '../support/walls.mjs';

const { raise, submits, proxy, site } = await startWalls();
const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
// These have a browser of their own, with no Playwright on it.
const upstream = await startChromium();
const sidecar = await startHandback({ upstream, env, args: ['--raise-on-wall'] });
const hub = await startHub({ sidecars: [sidecar] });
site.routes['/plain'] = 'A page';

const PHONE = { device: 'phone', viewport: { width: 320, height: 568 } };
const APPROVAL = { options: { mode: 'approval', action: 'Pay $1,240 to Northwind' } };
const FILE_WALL = `<input id="file" type="file" onchange="files[0].text().then((text) => submit(text.length))">`;

/** Waits until the queue's entry passes `check`, and returns it. */
const queued = ({ handoffId }, check, { operator } = proxy) =>
  until(async () => {
    const { json } = await operator.get(`/api/handoffs/${handoffId}`);
    return check(json) && json;
  }, `the queue to show ${check}`);

/** Raises a handoff, and opens it on a phone whose network can fail. */
async function onFlakyPhone(t, body, setup, viewer) {
  const handoff = await raise(t, body, setup);
  const network = await flakyNetwork(handoff.url);
  return { handoff, network, person: await handoff.open({ ...PHONE, ...viewer }, network.link) };
}

async function waitingPerson(handoff) {
  const person = await handoff.open({ picture: false });
  assert.equal(await person.ended(), 'Someone else is here');
  return person;
}

const screenText = ({ page }) => page.locator('#screen-text').innerText();

test('a person who fetches the code from another app keeps the handoff and the seat', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL);
  await person.click(handoff.at.code);
  await person.reads('Code from your app');
  const other = await waitingPerson(handoff);
  await switchApps(person, network);
  const entry = await queued(handoff, ({ away, viewing }) => away && !viewing);
  assert.equal(entry.expiresAt - entry.raisedAt, 300_000);
  await waitingPerson(handoff);

  network.restore();
  await comeBack(person);
  await queued(handoff, ({ away, viewing }) => viewing && !away);
  await person.pictured();
  await person.type('482913');
  await person.press('Enter');
  await submits('482913');
  await person.handBack();
  await other.reads('Someone else answered');
});

test('a person who looked and closed the tab puts it back in the queue', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  await (await handoff.open(PHONE)).page.close({ runBeforeUnload: true });
  const entry = await queued(handoff, ({ viewing }) => !viewing);
  assert.deepEqual(
    [entry.outcome, entry.away, entry.expiresAt - entry.raisedAt],
    ['pending', false, 300_000],
  );
  const next = await handoff.open();
  const [waiting, hidden] = [await waitingPerson(handoff), await waitingPerson(handoff)];
  await switchApps(hidden);
  await next.page.close({ runBeforeUnload: true });
  await waiting.pictured();
  await waiting.handBack();
  await comeBack(hidden);
  await hidden.reads('Handed back');
});

test("an operator's pause is headed as theirs, and outlasts a closed tab", async (t) => {
  // Registered first, as the agent cannot close its context while it is paused.
  t.after(() => proxy.operator.delete(`/api/handoffs/${pause.handoffId}`));
  const { cdp, targetId } = await raise(t, CODE_WALL);
  await cdp.send('Handoff.cancel');
  const asked = { reason: 'Checking on it', targetId };
  const { json: pause } = await proxy.operator.post('/api/handoffs', asked);
  const person = await openViewer(pause.url, PHONE);
  await person.reads('An operator says');
  await person.screenshot('operator');
  await person.page.close({ runBeforeUnload: true });
  const entry = await queued(pause, ({ viewing }) => !viewing);
  assert.deepEqual([entry.outcome, entry.expiresAt], ['pending', pause.expiresAt]);
});

test("a reason that handback wrote is not headed as the agent's", async (t) => {
  site.routes['/code'] = CODE_WALL;
  await (await connectCdp(sidecar.wsUrl)).newPage(`${site.url}/code`, { isolated: true });
  const { url, handoffId } = await until(async () =>
    (await hub.operator.get('/api/handoffs')).json.handoffs.find(({ via }) => via === 'auto'),
  );
  t.after(() => hub.operator.delete(`/api/handoffs/${handoffId}`));
  const person = await openViewer(url, PHONE);
  assert.match(
    await person.page.locator('#reason').innerText(),
    /^Paused automatically\s+Enter the/,
  );
  await person.close();
});

test('an explicit grace shows in the viewer and the queue, and so does a blocked agent', async (t) => {
  const options = { humanGoneGraceMs: 90_000 };
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL, { options });
  const facts = person.page.locator('#facts');
  assert.equal(await facts.innerText(), 'Ends if you leave for 1:30');
  const held = handoff.cdp.send('Page.getLayoutMetrics');
  await person.reads(/Agent blocked for 0:\d\d/);
  const blocked = await facts.innerText();
  await until(async () => (await facts.innerText()) > blocked, 'the blocked time to grow');
  await person.screenshot('grace');

  network.cut();
  const { expiresAt } = await queued(handoff, ({ viewing }) => !viewing);
  assert.ok(expiresAt <= Date.now() + 90_000);
  const timer = person.page.getByRole('timer');
  await until(async () => (await timer.innerText()) <= '1:30', 'the clock to show the grace');
  network.restore();
  await queued(handoff, (entry) => entry.expiresAt - entry.raisedAt === 300_000);
  await until(async () => (await timer.innerText()) > '1:30', 'the clock to show the deadline');
  await person.handBack();
  await held;
});

test('a reload keeps the seat from someone who waits, and keeps the note', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const person = await handoff.open(PHONE);
  await waitingPerson(handoff);
  await person.note('Used the backup code');
  await person.page.reload();
  await person.pictured();
  await person.page.locator('#note.marked').waitFor();
  await person.handBack();
  assert.equal((await handoff.wait()).note, 'Used the backup code');
  assert.doesNotMatch(await person.page.evaluate('JSON.stringify(sessionStorage)'), /backup/);
});

test('a Deny that was given in a cut arrives, and nobody else gets the seat', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL, APPROVAL);
  const other = await waitingPerson(handoff);
  network.cut();
  await queued(handoff, ({ away }) => away);
  await person.use('Deny');
  await person.reads('Your answer will be sent');
  await person.screenshot('promised');
  network.restore();
  assert.equal(await person.ended(), 'Denied');
  await other.reads('Someone else answered');
});

test('a promised Deny outlives a reload, and counts after someone has taken over', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL, APPROVAL, {
    fakeClock: true,
  });
  await person.note('Wrong amount');
  await person.stopClock();
  network.cut();
  await person.use('Deny');
  const other = await waitingPerson(handoff);
  await other.use('Take over');
  await other.pictured();
  network.restore();
  await person.page.reload();
  const { outcome, note } = await handoff.wait();
  assert.deepEqual([outcome, note], ['denied', 'Wrong amount']);
  await person.reads('Denied');
});

test('a person whose Deny came too late is told so', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL, APPROVAL);
  network.cut();
  await person.use('Deny');
  const other = await waitingPerson(handoff);
  await other.use('Take over');
  await other.approve();
  network.restore();
  await person.reads('Your answer did not arrive in time. Someone else answered.');
  await person.screenshot('too-late');
});

test('a Hand back that lost the seat is dropped, and the person is told', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL);
  network.cut();
  await person.use('Hand back');
  const other = await waitingPerson(handoff);
  await other.use('Take over');
  await other.pictured();
  network.restore();
  await person.reads('Your answer was not sent');
  await person.screenshot('not-sent');
  await person.use('Take over');
  await person.pictured();
  await person.giveUp();
});

test('a replaced viewer hears of the end', async (t) => {
  const handoff = await raise(t, CODE_WALL);
  const first = await handoff.open(PHONE);
  const second = await waitingPerson(handoff);
  await second.use('Take over');
  assert.equal(await first.ended(), 'Someone else took over');
  await second.pictured();
  await second.handBack();
  await first.reads('Handed back');
  assert.ok(await first.button('Take over').isHidden());
});

test('a viewer that cannot reach handback says so, and tells the truth once it can', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, CODE_WALL, {}, { fakeClock: true });
  const clock = await person.stopClock();
  network.cut();
  await person.reads('Reconnecting');
  await clock.runFor(11_000);
  await person.reads('No connection. Check your network.');
  await person.screenshot('no-connection');
  await person.use('Hand back');
  await clock.fastForward('05:00');
  assert.equal(await person.ended(), 'No connection');
  assert.match(await screenText(person), /may not have arrived. The time is up/);
  await person.screenshot('overdue');
  await handoff.cdp.send('Handoff.cancel');
  network.restore();
  await clock.resume();
  await person.reads('No longer needed');
});

/** Opens the page's file chooser. Returns a function that picks a file of so many bytes. */
async function openPicker(person, handoff) {
  await person.click(handoff.at.file);
  const input = person.page.getByRole('dialog').locator('input');
  await input.waitFor();
  return (bytes) =>
    input.setInputFiles({ name: 'a.txt', mimeType: 'text/plain', buffer: Buffer.alloc(bytes, 97) });
}

for (const [system, isTold] of [
  ['Android', true],
  ['iOS', false],
]) {
  test(`a file that is picked on a dead socket is sent at once, as on ${system}`, async (t) => {
    const { handoff, network, person } = await onFlakyPhone(t, FILE_WALL, {}, { fakeClock: true });
    const pick = await openPicker(person, handoff);
    const clock = await person.stopClock();
    network.silence();
    if (isTold) await comeBack(person);
    await pick(100_000);
    const redialled = person.page.waitForEvent('websocket');
    await clock.runFor(999);
    await redialled;
    await clock.resume();
    await submits(100_000);
  });
}

for (const [what, meanwhile] of Object.entries({
  'a slow upload': (_, letThrough) => letThrough(),
  'an upload that a cut starts again': (network) => (network.cut(), network.restore()),
})) {
  test(`Hand back waits for ${what}`, async (t) => {
    const { handoff, network, person } = await onFlakyPhone(t, FILE_WALL);
    const pick = await openPicker(person, handoff);
    const stalled = network.stallAfter(100_000);
    await pick(8e6);
    const letThrough = await stalled;
    await person.use('Hand back');
    await person.reads('Handing back once the file is sent');
    await person.screenshot('uploading');
    meanwhile(network, letThrough);
    assert.equal(await person.ended(), 'Handed back');
    await submits(8e6);
  });
}

test('Hand back does not go ahead if the upload is cancelled', async (t) => {
  const { handoff, network, person } = await onFlakyPhone(t, FILE_WALL);
  const pick = await openPicker(person, handoff);
  network.cut();
  await pick(1000);
  await person.use('Hand back');
  await person.use('Cancel');
  network.restore();
  await person.reads('The file was not sent');
  await person.giveUp();
});

test('a reply to a prompt goes before a Hand back that was given in the same cut', async (t) => {
  const body = `<button id="go" onclick="submit(prompt('Code?'))">Go</button>`;
  const { handoff, network, person } = await onFlakyPhone(t, body);
  await person.click(handoff.at.go);
  await person.page.getByLabel('Your answer').fill('8812');
  network.cut();
  await person.use('OK');
  await person.use('Hand back');
  network.restore();
  await submits('8812');
  await handoff.resumes();
});

test('the hub too tells a person who is away from one who has left', async (t) => {
  const agent = await connectCdp(sidecar.wsUrl);
  const page = await agent.newPage(`${site.url}/plain`, { isolated: true });
  t.after(() => page.send('Handoff.cancel').then(() => agent.socket.close()));
  const handoff = await page.send('Handoff.raise', { reason: 'A code' });
  const link = handoff.url.replace(sidecar.humanUrl, hub.humanUrl);
  await queued(handoff, ({ outcome }) => outcome === 'pending', hub);

  const looker = await openSeat(link);
  await queued(handoff, ({ viewing }) => viewing, hub);
  looker.socket.close();
  assert.equal((await queued(handoff, ({ viewing }) => !viewing, hub)).away, false);

  const network = await flakyNetwork(link);
  const person = await openViewer(network.link, PHONE);
  await switchApps(person, network);
  await queued(handoff, ({ away }) => away, hub);
  await person.close();
});

test('a link that was cut off anywhere says so, on a sidecar and on the hub', async () => {
  const person = await openViewer('about:blank', { ...PHONE, picture: false });
  for (const { operator, humanUrl } of [proxy, hub]) {
    for (const path of ['/h', '/h/', '/h/ab', '/h/#token', '/h/abc/def#token']) {
      await person.page.goto('about:blank');
      await person.page.goto(humanUrl + path);
      assert.equal(await person.ended(), 'This link is incomplete', path);
    }
    const { status, json } = await operator.get('/h/');
    assert.deepEqual([status, json.code], [404, 'not_found']);
  }
  await person.screenshot('cut');
  await person.close();
});
