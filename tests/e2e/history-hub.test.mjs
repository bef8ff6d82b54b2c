// A hub's history, on SQLite and on a real PostgreSQL.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { signInAndHandBack, startAccounts } from '../support/accounts.mjs';
import { post, startGuarded, startShop } from '../support/guarded.mjs';
import { OPERATOR_TOKEN, entry, startHub, startSimulatedSidecar } from '../support/hub.mjs';
import { connectCdp, startChromium, startHandback, tempDir, until } from '../support/index.mjs';
import { activity, ended, startJournal } from '../support/journal.mjs';
import { startPostgres } from '../support/postgres.mjs';
import { person, policyFile, providerEnv, signIn, startProvider } from '../support/sign-in.mjs';

const DAY = 86_400_000;
const [browser, postgres] = await Promise.all([startChromium(), startPostgres()]);
const STORES = {
  SQLite: async () => ({ HANDBACK_STORE: join(tempDir(), 'store.db') }),
  PostgreSQL: async () => (await postgres.newStore()).env,
};
const search = (hub, query = '') => hub.operator.get(`/api/history?${query}`);
const reasons = async (hub, query) => {
  const reply = await search(hub, query);
  assert.equal(reply.status, 200, reply.text);
  return reply.json.handoffs.map(({ reason }) => reason);
};
const events = (hub) =>
  hub.stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function startSidecar() {
  const env = { HANDBACK_OPERATOR_TOKEN: OPERATOR_TOKEN };
  const sidecar = await startHandback({ upstream: browser, env });
  const page = await (await connectCdp(sidecar.wsUrl)).newPage(undefined, { isolated: true });
  const raise = (reason) => page.send('Handoff.raise', { reason });
  const end = async (reason) => (await raise(reason), page.send('Handoff.cancel'));
  return Object.assign(sidecar, { page, raise, end });
}

for (const [name, newStore] of Object.entries(STORES)) {
  test(`${name}: every filter works as people type it, and pages never skip or repeat`, async () => {
    const sidecar = await startJournal();
    const hub = await startHub({ sidecars: [sidecar], env: await newStore() });
    const at = Date.now() - 3 * DAY;
    const many = Array.from({ length: 620 }, (_, n) =>
      ended({ at: at - DAY - (n >> 3), reason: `${n}`, labels: { half: `${n % 2}` } }),
    );
    await sidecar.report(many);
    await sidecar.report([
      ended({
        at,
        reason: 'a',
        who: 'Zoë@example.com',
        labels: { team: 'Billing', env: 'live' },
        origin: 'https://xn--bcher-kva.example',
      }),
      ended({
        reason: 'b',
        who: 'telegram:kim',
        outcome: 'aborted',
        scope: { team: 'support' },
        origin: 'http://shop.example:8080',
      }),
      ended({ at: at - 90 * DAY, reason: 'expired', who: 'kim' }),
      activity({ kind: 'rule', outcome: 'denied', rule: 'no-admin', scope: { team: 'support' } }),
    ]);
    const day = new Date(at).toISOString().slice(0, 10);
    for (const [query, found] of [
      ['label=team=billing', 'a'],
      ['label=+TEAM+:+billing+&label=live', 'a'],
      ['label=team', 'ba'],
      ['label=team=billing&label=half=1', ''],
      ['who=ZOË@example.com%0A', 'a'],
      ['who=@Kim', 'b'],
      ['who=telegram:kim&outcome=Aborted&label=&cursor=', 'b'],
      ['who=kim&outcome=resolved', ''],
      ["who=%25'%00", ''],
      ['origin=Bücher.example/', 'a'],
      ['origin=HTTPS://bücher.example:443/cart?x', 'a'],
      ['origin=shop.example', 'b'],
      ['origin=shop.example:8080', 'b'],
      ['origin=https://shop.example', ''],
      ['since=2d', 'b'],
      [`since=${day}&until=${day}`, 'a'],
      [`since=${at}&until=${new Date(at).toISOString()}`, 'a'],
    ]) {
      assert.deepEqual(await reasons(hub, query), [...found], query);
    }
    for (const [query, cause] of [
      ['outcome=aproved', /outcome must be/],
      ['since=31/01/2026', /since must be/],
      ['since=1d&until=2d', /later than/],
      ['cursor=2', /cursor/],
      ['team=billing', /no filter "team"/],
      ['who=a&who=b', /twice/],
      ['origin=http:/shop.example', /scheme/],
    ]) {
      const { status, json } = await search(hub, query);
      assert.deepEqual([status, cause.test(json.message)], [400, true], query);
    }
    const { json } = await search(hub, 'kind=rule&label=support');
    assert.deepEqual([json.handoffs, json.activities[0].pod], [[], sidecar.name]);

    const paged = [];
    for (let cursor = ''; cursor !== null;) {
      const page = (await search(hub, `label=half=1&outcome=resolved&cursor=${cursor}`)).json;
      paged.push(...page.handoffs);
      cursor = page.cursor;
    }
    const times = paged.map(({ time }) => time);
    assert.deepEqual(times, times.toSorted().reverse());
    assert.deepEqual([paged.length, new Set(paged.map(({ reason }) => reason)).size], [310, 310]);
    const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` };
    const file = await fetch(`${hub.humanUrl}/api/history?format=jsonl&kind=all`, { headers });
    const lines = (await file.text()).trimEnd().split('\n');
    assert.deepEqual([lines.length, new Set(lines).size], [623, 623]);
    assert.ok(lines.map((line) => JSON.parse(line)).at(-1).timeline.length);
  });

  test(`${name}: each ending is stored once by two replicas, and through their restart`, async () => {
    const [sidecar, env] = await Promise.all([startSidecar(), newStore()]);
    const start = () => startHub({ sidecars: [sidecar], env });
    const hubs = await Promise.all([start(), start()]);
    const { handoffId } = await sidecar.end('1');
    for (const hub of hubs) {
      const event = await until(() => events(hub).find((event) => event.handoffId === handoffId));
      const own = await sidecar.event(handoffId);
      const pod = new URL(sidecar.humanUrl).host;
      const { time, raisedAt } = event;
      assert.deepEqual(event, { ...own, time, raisedAt, pod, agentId: `${pod}/${own.agentId}` });
    }
    await sidecar.end('2');
    await Promise.all(hubs.map((hub) => (hub.kill('SIGKILL'), hub.exited)));
    // More than a feed's snapshot has.
    const missed = Array.from({ length: 15 }, (_, n) => `${n + 3}`);
    for (const reason of missed) await sidecar.end(reason);
    const [hub] = await Promise.all([start(), start()]);
    await sidecar.raise('last');
    await sidecar.stop();
    await until(async () => (await reasons(hub))[0] === 'last');
    assert.deepEqual((await reasons(hub)).reverse(), ['1', '2', ...missed, 'last']);
    assert.ok((await search(hub)).json.handoffs.every(({ provisional }) => !provisional));
    const [{ recent }] = await (await start()).feed();
    assert.equal(recent.length, 18);
  });
}

test('without its database a hub goes on, and loses nothing even if it restarts', async () => {
  const [sidecar, env] = await Promise.all([startSidecar(), STORES.PostgreSQL()]);
  const first = await startHub({ sidecars: [sidecar], env });
  await sidecar.end('before');
  await until(async () => (await reasons(first)).length);
  await postgres.stop();
  await sidecar.end('during');
  await first.output(/history is waiting for the store/);
  assert.equal((await search(first, 'format=csv')).status, 503);
  first.kill('SIGKILL');
  const hub = await startHub({ sidecars: [sidecar], env });
  await sidecar.end('after a restart');
  await sidecar.stop();
  await until(() => events(hub).some(({ reason }) => reason === 'after a restart'));
  await postgres.start();
  await until(async () => (await reasons(hub)).length >= 3);
  assert.deepEqual(await reasons(hub), ['after a restart', 'during', 'before']);
  const feed = await hub.feed();
  await until(() => JSON.stringify(feed).includes('"before"'));
});

test("a lost sidecar's handoff is provisional until its own account comes", async () => {
  const sidecar = await startSidecar();
  const args = ['--sidecar-timeout', '1s'];
  const hub = await startHub({ sidecars: [sidecar], env: await STORES.PostgreSQL(), args });
  const handoff = await sidecar.raise('A code');
  await hub.listed(handoff);
  const outcomes = async (query) =>
    (await search(hub, query)).json.handoffs.map((one) => `${one.outcome} ${!!one.provisional}`);
  sidecar.kill('SIGSTOP');
  try {
    await until(async () => `${await outcomes()}` === 'disconnected true');
  } finally {
    sidecar.kill('SIGCONT');
  }
  await sidecar.page.send('Handoff.cancel');
  await until(async () => `${await outcomes()}` === 'cancelled false');
  assert.deepEqual(await outcomes('outcome=disconnected'), []);
});

test('what a sidecar reports is sanitized, what is dropped shows, and CSV runs nothing', async () => {
  const [sidecar, other] = [await startJournal(), await startJournal()];
  const old = await startSimulatedSidecar();
  const hub = await startHub({ sidecars: [sidecar, other, old], env: await STORES.SQLite() });
  const formulas = ['=cmd()', ' +1', '-1', '@SUM(A1)', '\t=1', '＝1'];
  const at = Date.now() - 1000;
  await other.report([ended({ handoffId: 'taken', at, reason: 'first', pod: sidecar.name })]);
  await sidecar.report(
    [
      ended({
        handoffId: 'taken',
        at: at + 1,
        reason: 'a "b",\n語',
        url: 'http://x/h/x#leak',
        storageState: { cookies: ['leak'] },
        scope: { namespace: 'leak' },
      }),
      ...formulas.map((reason) => ended({ reason })),
      ended({ path: '/login?leak' }),
      ended({ outcome: 'pending' }),
      { unknown: {} },
    ],
    { id: 'full', at, dropped: 7 },
  );
  const { json, text } = await search(hub, 'until=' + (at + 1));
  assert.deepEqual(
    json.handoffs.map(({ pod }) => pod),
    [sidecar.name, other.name],
  );
  const { gaps } = (await search(hub, 'who=nobody')).json;
  assert.deepEqual(
    gaps.map(({ dropped }) => dropped),
    [3, 7],
  );
  const csv = (await search(hub, 'format=CSV')).text;
  for (const formula of formulas) assert.ok(csv.includes(`,"'${formula}",`), formula);
  assert.ok(csv.includes(',"a ""b"",\n語",') && csv.includes(',"gap",'));
  assert.doesNotMatch(text + csv + hub.stdout, /leak/);

  old.publish(entry({ outcome: 'timeout', reason: 'without a journal' }));
  await until(async () => (await reasons(hub, 'outcome=timeout')).length);
});

test('a sidecar that exits while its hub is away leaves a gap, and no other does', async () => {
  const [lost, closed, staying] = await Promise.all([0, 1, 2].map(startSidecar));
  const [env, args] = [await STORES.SQLite(), ['--sidecar-timeout', '1s']];
  const first = await startHub({ sidecars: [closed, staying], env, args });
  await Promise.all([closed.end('stored'), staying.end('stored')]);
  await until(async () => (await reasons(first)).length === 2);
  await closed.stop();
  // It begins last, so any gap of the others would show before its own.
  const second = await startHub({ sidecars: [lost], env, args });
  await lost.end('stored');
  await until(async () => (await reasons(first)).length === 3);
  await second.stop();
  await lost.raise('cancelled by the exit');
  lost.kill('SIGTERM');
  await lost.output(/history has not stored yet/);
  const gaps = async () => (await search(first, 'kind=all')).json.gaps ?? [];
  await until(
    async () => `${(await gaps()).map(({ pod }) => pod)}` === new URL(lost.humanUrl).host,
  );
  assert.ok((await gaps()).every(({ dropped }) => dropped === undefined));
});

test("a hub keeps what rules and logins did, and shows it only in the sidecar's scope", async () => {
  const [shop, site, provider] = await Promise.all([startShop(), startAccounts(), startProvider()]);
  const rules = [
    ...shop.rules,
    { name: 'free', request: { url: `${shop.url}/blank` }, then: 'allow' },
  ];
  const sidecar = await startGuarded(rules, { browser, args: ['--label', 'team=billing'] });
  const people = ['billing', 'support'].map((team) => ({
    group: team,
    role: 'watcher',
    scope: { team },
  }));
  const env = {
    ...(await STORES.SQLite()),
    ...providerEnv(provider.url),
    HANDBACK_OPERATOR_TOKEN: sidecar.operatorToken,
  };
  const hub = await startHub({
    sidecars: [sidecar],
    env,
    args: ['--policy', policyFile({ people }).path],
  });
  await sidecar.output(/a hub keeps/);
  const agent = await sidecar.connect();
  const page = await agent.newPage(`${shop.url}/blank`, { isolated: true });
  await post(page, `${shop.url}/blank`);
  const paying = post(page, `${shop.url}/pay`);
  await sidecar.rule('approved');
  await paying;
  for (const isFirst of [true, false]) {
    const tab = await agent.newPage(`${site.url}/account`, { isolated: true });
    const { url } = await tab.send('Handoff.raise', { reason: 'Sign in', login: 'shop/bot' });
    if (isFirst) await signInAndHandBack(url);
    await tab.send('Handoff.wait');
  }
  await hub.operator.delete('/api/logins/shop%2Fbot');

  const seenBy = async (team) => {
    const operator = await signIn(hub, provider, person('kim', team));
    return (await operator.get('/api/history?kind=all')).json;
  };
  await until(async () => (await reasons(hub)).includes('Sign in'));
  await sidecar.stop();
  const { handoffs, activities, gaps } = await seenBy('billing');
  assert.equal(gaps, undefined);
  assert.deepEqual(
    handoffs.map(({ rule, login, outcome, provisional }) => [rule ?? login, outcome, provisional]),
    [
      ['shop/bot', 'resolved', undefined],
      ['shop/bot', 'resolved', undefined],
      ['payments', 'approved', undefined],
    ],
  );
  assert.deepEqual(
    activities.map(({ login, method, outcome }) => `${login ?? method} ${outcome}`),
    ['shop/bot restored', 'shop/bot saved', 'POST allowed'],
  );
  assert.ok(activities.every(({ agentId }) => agentId));
  assert.equal((await search(hub, 'kind=login&outcome=forgotten')).json.activities.length, 1);
  assert.deepEqual(await seenBy('support'), { handoffs: [], cursor: null });
  for (const { handoffId } of handoffs) {
    const own = await sidecar.event(handoffId);
    const event = await until(() =>
      events(hub).find((one) => one.event === 'handoff' && one.handoffId === handoffId),
    );
    const { time, raisedAt, pod, agentId, scope } = event;
    assert.deepEqual(event, { ...own, time, raisedAt, pod, agentId, scope });
  }
});
