// A client whose sessions are not flat wraps every command, and handback's are answered all the same.
import assert from 'node:assert/strict';
import test from 'node:test';
import { startSite, until } from '../support/index.mjs';
import { startRig } from '../support/pausing.mjs';

const rig = await startRig();
const site = await startSite({ '/': 'A page' });
const [SEND, RECEIVED] = ['Target.sendMessageToTarget', 'Target.receivedMessageFromTarget'];

/** A session that is not flat, on a connection or on another such session. */
async function attachWrapped(parent, targetId, name = (sessionId) => ({ sessionId })) {
  const { sessionId } = await parent.send('Target.attachToTarget', { targetId });
  const messages = () =>
    parent
      .events(RECEIVED)
      .filter(({ params }) => params.sessionId === sessionId)
      .map(({ params }) => JSON.parse(params.message));
  let lastId = 0;
  return {
    events: (method) => messages().filter((message) => message.method === method),
    async send(method, params) {
      const id = ++lastId;
      const message = JSON.stringify({ id, method, params });
      assert.deepEqual(await parent.send(SEND, { ...name(sessionId), message }), {});
      const { result, error } = await until(() => messages().find((one) => one.id === id));
      if (error) throw new Error(error.message);
      return result;
    },
  };
}

for (const [name, attach] of Object.entries({
  'by its session': attachWrapped,
  'by its target': (agent, targetId) => attachWrapped(agent, targetId, () => ({ targetId })),
  twice: async (agent, targetId) => attachWrapped(await attachWrapped(agent, targetId), targetId),
})) {
  test(`a raise that is wrapped ${name} pauses its own tab, and is answered wrapped`, async (t) => {
    const agent = await rig.agent(t);
    const { targetId } = await agent.send('Target.createTarget', { url: site.url });
    await until(async () => {
      const { targetInfo } = await agent.send('Target.getTargetInfo', { targetId });
      return targetInfo.title && targetInfo.url.startsWith(site.url);
    });
    const session = await attach(agent, targetId);
    const other = await agent.newPage(site.crossUrl, { isolated: true });

    await assert.rejects(session.send('Handoff.raise', { mode: 'x' }), /invalid_/);
    const { handoffId } = await session.send('Handoff.raise', { reason: 'Wrapped' });
    assert.equal((await rig.proxy.pending()).origin, site.url);
    assert.equal(await other.evaluate('1 + 1'), 2);
    const waiting = session.send('Handoff.wait', { handoffId });
    await rig.proxy.answer(handoffId);
    assert.equal((await waiting).outcome, 'resolved');
    await until(() => session.events('Handoff.ended').length === 1);
    assert.deepEqual(agent.events('Handoff.ended'), []);
  });
}

test('one for a session that does not exist raises nothing', async (t) => {
  const agent = await rig.agent(t);
  const message = JSON.stringify({ id: 1, method: 'Handoff.raise', params: { reason: 'Lost' } });
  await assert.rejects(
    agent.send(SEND, { sessionId: 'none', message }),
    /No session with given id/,
  );
  assert.deepEqual((await rig.proxy.operator.get('/api/handoffs')).json.handoffs, []);
});
