// An operator's commands, over HTTP, the command line, a hub and the dashboard.
import assert from 'node:assert/strict';
import { startHub } from '../../tests/support/hub.mjs';
import { until } from '../../tests/support/until.mjs';
import { nextMessage, now, timed } from '../clock.mjs';
import { command } from './callers.mjs';
import { openDashboard } from './screens.mjs';

export async function timeOperator(world, table) {
  const proxy = await world.startSidecar();
  const env = { HANDBACK_OPERATOR_TOKEN: proxy.operatorToken };
  const hub = await startHub({ sidecars: [proxy], env });
  const operator = await openDashboard(proxy);
  const run = (...args) => command(...args, '--url', proxy.dashboard);
  const onFeed = (word) => nextMessage(proxy.feed, word).then(now);
  const succeed = async (request) => {
    const { status, text, json } = await request;
    assert.ok(status < 300, text);
    return json;
  };

  const agent = await proxy.connect({ headers: { 'x-handoff-labels': 'name=timed' } });
  await (await agent.newPage(undefined, { isolated: true })).evaluate('1');
  const ids = new Map();
  for (const server of [proxy, hub]) {
    const listed = async () => (await succeed(server.operator.get('/api/agents'))).agents;
    const found = await until(async () => (await listed()).find(({ labels }) => labels?.name));
    ids.set(server, found.agentId);
  }
  const agentId = ids.get(proxy);
  const row = (list) => operator.page.locator(`${list} > li`, { hasText: 'name=timed' });
  const press = (list, name) => () => row(list).getByRole('button', { name }).click();
  const pause = (server) =>
    succeed(server.operator.post('/api/handoffs', { reason: 'Mine', agentId: ids.get(server) }));
  const cancel = (server, { handoffId }) =>
    succeed(server.operator.delete(`/api/handoffs/${handoffId}`));
  const mine = () => proxy.pending((one) => one.agentId === agentId);
  const stopPath = (server) => `/api/agents/${ids.get(server)}/stop`;

  const others = [];
  for (const count of [1, 25]) {
    while (others.length < count) {
      const other = await proxy.connect();
      const page = await other.newPage(undefined, { isolated: true });
      await page.send('Handoff.raise', { reason: 'A code' });
      others.push(page);
    }
    const beside = `${count} waiting`;

    await table.row(`Listing, ${beside}`, {
      HTTP: () => timed(() => succeed(proxy.operator.get('/api/handoffs'))),
      hub: () => timed(() => succeed(hub.operator.get('/api/handoffs'))),
      CLI: () => timed(() => run('list')),
      dashboard: () => operator.load(proxy.dashboard, '#queue > li'),
    });
    await operator.page.locator('#label').fill('name=timed');
    await operator.page.keyboard.press('Enter');

    const thenCancel = (time) => async () => {
      const ms = await time();
      await cancel(proxy, await mine());
      return ms;
    };
    await table.row(`Pausing an agent, ${beside}`, {
      HTTP: thenCancel(() => timed(() => pause(proxy))),
      hub: thenCancel(() => timed(() => pause(hub))),
      CLI: thenCancel(() => timed(() => run('pause', '--agent-id', agentId))),
      dashboard: thenCancel(() =>
        operator.since(press('#agents', 'Pause and take over'), onFeed('"outcome":"pending"')),
      ),
    });
    for (const viewer of operator.page.context().pages().slice(1)) await viewer.close();

    const paused = (time) => async () => {
      const handoff = await pause(proxy);
      await until(
        async () => (await hub.operator.get(`/api/handoffs/${handoff.handoffId}`)).status === 200,
      );
      return time(handoff);
    };
    await table.row(`Cancelling, ${beside}`, {
      HTTP: paused((handoff) => timed(() => cancel(proxy, handoff))),
      hub: paused((handoff) => timed(() => cancel(hub, handoff))),
      CLI: paused(({ handoffId }) => timed(() => run('cancel', handoffId))),
    });

    const thenResume = (time) => async () => {
      const ms = await time();
      await succeed(proxy.operator.delete(stopPath(proxy)));
      return ms;
    };
    await table.row(`Stopping an agent, ${beside}`, {
      HTTP: thenResume(() => timed(() => succeed(proxy.operator.post(stopPath(proxy))))),
      hub: thenResume(() => timed(() => succeed(hub.operator.post(stopPath(hub))))),
      dashboard: thenResume(() =>
        operator.since(press('#agents', 'Stop'), onFeed('"stopped":true')),
      ),
    });
  }
  await Promise.all([operator.close(), hub.stop()]);
  await proxy.stop();
  for (const page of others) {
    await proxy.direct.send('Target.disposeBrowserContext', {
      browserContextId: page.browserContextId,
    });
  }
}
