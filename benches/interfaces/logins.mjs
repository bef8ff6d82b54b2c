// Logins: saving, restoring, listing and forgetting. ../logins.mjs times the steps of a restore, and
// agents that wait for one sign-in.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { tempDir } from '../../tests/support/processes.mjs';
import { startKeepingHub } from '../../tests/support/scripted-keeper.mjs';
import { nextMessage, timed } from '../clock.mjs';
import { EVERY_CALLER, command, each, startCallers } from './callers.mjs';
import { openDashboard } from './screens.mjs';

const newStore = () => join(tempDir(), 'store.db');
const COOKIES = Array.from({ length: 12 }, (_, n) => ({ name: `c${n}`, value: `value-${n}` }));
const stored = (kilobytes) =>
  Array.from({ length: kilobytes }, (_, n) => [`key${n}`, 'some words'.repeat(100)]);

/** What a script without handback does to be signed in. */
function put(page, kilobytes) {
  const cookies = COOKIES.map((cookie) => ({ ...cookie, url: new URL(page.url).origin }));
  const items = JSON.stringify(stored(kilobytes));
  return Promise.all([
    page.send('Network.setCookies', { cookies }),
    page.evaluate(`for (const item of ${items}) localStorage.setItem(...item)`),
  ]);
}

async function load(cdp, page) {
  await page.send('Page.enable');
  const loaded = nextMessage(cdp.socket, 'Page.domContentEventFired');
  await Promise.all([page.send('Page.navigate', { url: page.url }), loaded]);
}

async function timeRestoring({ withPage }, table, proxy, { name: size, kilobytes, ways }) {
  const callers = await startCallers(proxy);
  const options = { reason: 'Sign in', login: size };
  await table.row(`Saving ${size}`, {
    direct: () =>
      withPage(proxy.direct, '', async (page) => {
        await put(page, kilobytes);
        const items = () => page.evaluate('JSON.stringify(localStorage)');
        return timed(() => Promise.all([page.send('Network.getCookies'), items()]));
      }),
    HTTP: () =>
      withPage(proxy.cdp, '', async (page) => {
        await put(page, kilobytes);
        const { handoffId } = await page.send('Handoff.raise', { ...options, signInAgain: true });
        return timed(async () => {
          await proxy.answer(handoffId);
          assert.ok((await page.send('Handoff.wait')).saved);
        });
      }),
  });
  await table.row(`Restoring ${size}, with the page's load`, {
    direct: () =>
      withPage(proxy.direct, '', (page) =>
        timed(() => put(page, kilobytes).then(() => load(proxy.direct, page))),
      ),
    ...each(ways, (name) =>
      withPage(proxy.cdp, '', (page) =>
        callers.use(name, page, ({ raise }) =>
          timed(async () => assert.equal((await raise(options)).by, 'saved')),
        ),
      ),
    ),
    header: () =>
      withPage(proxy.direct, '', async ({ targetId, url }) => {
        const agent = await proxy.connect({ headers: { 'x-handoff-login': size } });
        const page = Object.assign(await agent.attach(targetId), { url });
        const time = await timed(() => load(agent, page));
        assert.equal(await page.evaluate('localStorage.length'), kilobytes);
        await agent.close();
        return time;
      }),
  });
  await callers.stop();
}

async function timeListing(table) {
  const store = newStore();
  const hub = await startKeepingHub({ env: { HANDBACK_STORE: store } });
  const operator = await openDashboard(hub);
  const save = (name) => hub.keeper.save(name, 'x'.repeat(20_000));
  let saved = 0;
  for (const count of [5, 900]) {
    while (saved < count) await save(`shop/agent-${saved++}`);
    await table.row(`Listing ${count} logins`, {
      HTTP: () =>
        timed(async () =>
          assert.equal((await hub.operator.get('/api/logins')).json.logins.length, count),
        ),
      CLI: () => timed(() => command('login', 'list', '--url', hub.dashboard)),
      'CLI, on the file': () => timed(() => command('login', 'list', '--store', store)),
      dashboard: () => operator.load(hub.dashboard, '#logins li'),
    });
    const ofOneMore = (forget) => () => save('old').then(() => timed(forget));
    await table.row(`Forgetting one of ${count}`, {
      HTTP: ofOneMore(async () =>
        assert.ok((await hub.operator.delete('/api/logins/old')).status < 300),
      ),
      CLI: ofOneMore(() => command('login', 'forget', 'old', '--url', hub.dashboard)),
      'CLI, on the file': ofOneMore(() => command('login', 'forget', 'old', '--store', store)),
    });
  }
  await Promise.all([operator.close(), hub.stop()]);
}

export async function timeLogins(world, table) {
  for (const [browser, state] of [
    [world.near, { name: '20 kB', kilobytes: 20, ways: EVERY_CALLER }],
    [world.near, { name: '2 MB', kilobytes: 2000, ways: EVERY_CALLER }],
    [world.far, { name: '20 kB far', kilobytes: 20, ways: ['CDP'] }],
  ]) {
    const proxy = await world.startSidecar({ browser, args: ['--store', newStore()] });
    await timeRestoring(world, table, proxy, state);
    await proxy.stop();
  }
  await timeListing(table);
}
