// What a sidecar with a store keeps of real handoffs, in a real browser.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { post, startGuarded, startShop } from '../support/guarded.mjs';
import {
  connectCdp,
  startChromium,
  startHandback,
  startSite,
  tempDir,
  until,
} from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';

const [CODE, TOKEN] = ['493817', 'c9x1ab0f3c5d7e9a1b2c3d4e5f'];
const site = await startSite({
  '/login': `<body style="margin: 0"><script>document.cookie = 'session=crumbs'</script>
    <form onsubmit="location = '/verify/' + code.value + '?next=hidden'; return false">
    <input id="code" autocomplete="one-time-code" style="width: 200px; height: 50px"></form>`,
  [`/verify/${CODE}`]: `<script>onload = () => history.pushState(0, '', '/welcome/${TOKEN}')</script>`,
});
const browser = await startChromium();
const history = async (sidecar, query = '') =>
  (await sidecar.operator.get(`/api/history?${query}`)).json;

async function raise(sidecar, options) {
  const cdp = await connectCdp(sidecar.wsUrl);
  const page = await cdp.newPage(`${site.url}/login?from=hidden`, { isolated: true });
  return { page, ...(await page.send('Handoff.raise', { reason: 'A code', ...options })) };
}

test('a takeover is kept with its timeline and no secret, and Recent survives a restart', async () => {
  const file = join(tempDir(), 'store.db');
  const args = ['--store', file, '--label', 'team=billing'];
  const sidecar = await startHandback({ upstream: browser, args });
  const { page, handoffId, url } = await raise(sidecar, { storageState: true });
  const first = await openSeat(url);
  await first.pictured();
  first.send('leave');
  await first.closed;
  const person = await openSeat(url);
  await person.pictured();
  person.click(60, 30);
  await person.next('focus', ({ field }) => field);
  person.type(CODE);
  person.key('Enter');
  const moved = async () =>
    (await (await fetch(`${browser.url}/json/list`)).text()).includes(TOKEN);
  await until(moved);
  await person.answer('resolved', { note: `It was ${CODE}.` });
  await page.send('Handoff.wait');
  const [{ agentId }] = (await sidecar.operator.get('/api/agents')).json.agents;
  await sidecar.operator.post(`/api/agents/${agentId}/watch`);
  await sidecar.operator.post(`/api/agents/${agentId}/stop`);
  await sidecar.stop();

  const again = await startHandback({ upstream: browser, args });
  const { handoffs, activities, cursor } = await history(again, 'kind=all&label=team:billing');
  assert.deepEqual([handoffs.map((one) => one.handoffId), cursor], [[handoffId], null]);
  const [{ timeline, note, scope }] = handoffs;
  assert.deepEqual(
    timeline.map(({ type, origin, path, outcome }) => (origin ? origin + path : (outcome ?? type))),
    [
      'raised',
      `${site.url}/login`,
      'joined',
      'left',
      'joined',
      `${site.url}/verify/[redacted]`,
      `${site.url}/welcome/[redacted]`,
      ...(timeline.at(-2).type === 'left' ? ['left'] : []),
      'resolved',
    ],
  );
  assert.deepEqual([note, scope], ['It was [redacted]', { team: 'billing' }]);
  assert.deepEqual(activities.map(({ kind }) => kind).sort(), ['stop', 'watch']);
  const stored = readFileSync(file, 'latin1');
  assert.ok(stored.includes(handoffId));
  for (const secret of [`/${CODE}`, ` ${CODE}`, TOKEN, 'hidden', 'crumbs', url.split('#')[1]]) {
    assert.ok(!stored.includes(secret), secret);
  }
  const feed = await connectCdp(`${again.humanUrl.replace('http', 'ws')}/api/events`, {
    headers: { authorization: `Bearer ${again.operatorToken}` },
  });
  const { recent } = await until(() => feed.messages[0]);
  assert.deepEqual(
    recent.map((one) => one.handoffId),
    [handoffId],
  );
});

test('a record leaves the file after --history, and without --store there is none', async () => {
  const file = join(tempDir(), 'store.db');
  const args = ['--store', file, '--history', '2s'];
  const sidecar = await startHandback({ upstream: browser, args });
  const { handoffId } = await raise(sidecar);
  await sidecar.answer(handoffId);
  await until(() => readFileSync(file, 'latin1').includes(handoffId));
  await until(() => !readFileSync(file, 'latin1').includes(handoffId));
  assert.deepEqual((await history(sidecar)).handoffs, []);

  const reply = await (await startHandback({ upstream: browser })).operator.get('/api/history');
  assert.deepEqual([reply.status, /--store/.test(reply.json.message)], [404, true]);
});

test("a rule's decisions are kept without the query or the fields", async () => {
  const shop = await startShop();
  const proxy = await startGuarded(shop.rules, { args: ['--store', join(tempDir(), 'store.db')] });
  const page = await (await proxy.connect()).newPage(shop.url);
  assert.equal(await post(page, `${shop.url}/admin?key=hidden`), 'failed');
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const paying = post(page, `${shop.url}/pay?key=hidden`, { headers, body: 'to=hidden' });
  await proxy.rule('approved');
  assert.equal(await paying, 'Paid');
  const found = await until(async () => {
    const found = await history(proxy, 'kind=all');
    return found.handoffs.length && found;
  });
  const [[asked], [denied]] = [found.handoffs, found.activities];
  assert.deepEqual([asked.rule, asked.action], ['payments', `POST ${shop.url}/pay`]);
  assert.deepEqual([denied.rule, denied.outcome, denied.path], ['no-admin', 'denied', '/admin']);
  assert.doesNotMatch(JSON.stringify(found), /hidden/);
});
